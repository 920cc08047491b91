"""A memory budget is refused before launch if a satellite's rows and model would not fit in it."""

import re
import sys

import pytest

from flightsw_ground import InputError, MissionFailed, run
from support import SMALL, write_plugin

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory budgets are enforced on Linux only")

SETTINGS = {key: value for key, value in SMALL.items() if key != "constellation.walker"}
SETTINGS |= {"runtime.isolation": "process", "security.keys": "preshared", "links.always_connected": True}
SETTINGS |= {"model.learner": "logistic", "training.rounds": 2}


def two_groups(**budgets_mib):
    groups = [{"name": name, "walker": "53:2/1/0", "node_deg": node} for name, node in (("a", 0), ("b", 30))]
    own = {f"groups.{name}.budgets.memory_mib": budget for name, budget in budgets_mib.items()}
    return SETTINGS | {"groups": groups} | own


@pytest.mark.slow
def test_what_a_refusal_says_to_set_lets_a_large_model_fly(tmp_path):
    settings = two_groups(b=20) | {
        "model.learner": "mlp",
        "model.hidden": [1024, 1024],
        "budgets.store_mib": 99,
    }
    with pytest.raises(InputError, match=r"copies of the model") as refusal:
        run(settings, out=tmp_path)
    remedy = {key: int(value) for key, value in re.findall(r"--set (\S+)=(\d+)", str(refusal.value))}
    assert remedy.keys() == {"budgets.memory_mib", "groups.b.budgets.memory_mib"}
    summary = run(settings | remedy, out=tmp_path).summary
    assert summary["updates_aggregated"] == 8
    assert 0.6 * min(remedy.values()) < summary["peak_rss_mib"]


def test_each_group_is_held_to_its_own_budget(tmp_path):
    source = """
        from flightsw import hookimpl

        @hookimpl
        def onboard_round_started(satellite):
            b"x" * (40 << 20)
    """
    with pytest.raises(MissionFailed) as failed:
        run(two_groups(b=128), out=tmp_path / "run", plugins=[write_plugin(tmp_path, source)])
    [fault] = failed.value.run.summary["faults"]
    assert (fault["cause"], [name[0] for name in fault["nodes"]]) == ("memory", ["a", "a"])
