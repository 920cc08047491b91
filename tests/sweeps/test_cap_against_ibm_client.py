import re

import pytest

from flightsw import InputError
from flightsw_ground.scenario.layers import parse_assignments
from flightsw_ground.sweeps.running import sweep
from ibm_stand_in import SHORT_MISSION, StandIn


def test_one_cap_holds_over_the_sweep_and_a_restart_pays_nothing(tmp_path, monkeypatch, guard):
    scenario, *assignments = SHORT_MISSION
    settings = parse_assignments([each.removeprefix("--set=") for each in assignments]) | {
        "qpu.uses": ["evaluation"]
    }

    def fly(cap_s, **arguments):
        return sweep(
            scenario, settings | {"qpu.cap_s": cap_s}, seeds=2, workers=1, out=tmp_path / "out", **arguments
        )

    server = StandIn(tmp_path)
    try:
        server.enter(monkeypatch)
        monkeypatch.setenv("PYTHONPATH", guard)  # which allows Dask's loopback ports as well
        with pytest.raises(InputError, match="pass --spend") as refusal:
            fly(100)
        needed_s = float(re.search(r"about ([\d.]+)", str(refusal.value))[1])
        with pytest.raises(InputError, match="the sweep needs about"):
            fly(0.75 * needed_s, spend=True)
        assert server.jobs == []
        rows = fly(needed_s + 4, spend=True)
        assert rows.failures == {} and len(server.jobs) == 2 and 0 < server.billed_s <= needed_s + 4
        assert all((rows.folder / row["run"] / "qpu.sqlite").exists() for row in rows)
        assert fly(100) == rows and len(server.jobs) == 2
    finally:
        server.close()
