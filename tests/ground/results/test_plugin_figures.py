from dataclasses import dataclass

import numpy as np
import pytest

from flightsw import Event, Figures, Satellite, Service, on_boot
from offering import offering
from operations_rig import FOUR, NAMES
from support import fly

MISSION = FOUR | {"model.learner": "logistic", "training.rounds": 1}


class Woke(Event):
    """A satellite said where it is in the plan."""

    position: int


def giving(figures):
    @dataclass(frozen=True)
    class Census(Service):
        name = "census"
        declares = (Woke,)

        @on_boot(Satellite)
        async def wake(self, satellite):
            satellite.emit(Woke(satellite.plan.index[satellite.name]))

        def figures(self, mission, recorded):
            return figures({name: event.position for name, [event] in recorded.by_node(Woke).items()})

    return [offering(Census)]


def test_figures_reach_the_results_and_take_none_of_flightsws_names(tmp_path):
    def figures(positions):
        summary = {"total": np.sum([0, *positions.values()]), "satellites": -1, "fits": "surely"}
        columns = {"position": positions.get, "samples": {NAMES[0]: -1}.get}
        return Figures(summary, columns, {"Census": "<b>4</b>"})

    run = fly(tmp_path, MISSION, plugins=giving(figures))
    wanted = {
        "total": 10,
        "satellites": 4,
        "service census: satellites": -1,
        "service census: fits": "surely",
    }
    assert (wanted | {"epsilon": None}).items() <= run.summary.items()
    assert [row["position"] for row in run.satellites] == [1, 2, 3, 4]
    assert [row["service census: samples"] for row in run.satellites] == [-1, None, None, None]
    assert "Census: &lt;b&gt;4&lt;/b&gt;" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    "figures",
    [
        lambda positions: Figures({"ratio": 1 / (4 - len(positions))}),
        lambda positions: Figures(satellites={"ratio": lambda name: 1 / (4 - positions[name])}),
    ],
    ids=["summary", "column"],
)
def test_figures_that_fail_cost_the_mission_nothing_and_are_noted(tmp_path, figures):
    run = fly(tmp_path, MISSION, plugins=giving(figures))
    assert run.summary["rounds_completed"] == 1 and "ratio" not in run.summary | run.satellites[0]
    assert "The service census failed to give its figures: ZeroDivisionError" in run.summary["notes"][-1]
