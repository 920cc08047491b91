import re

import pytest

from flightsw import InputError
from flightsw_ground.sweeps.running import sweep
from ibm_stand_in import SHORT_SETTINGS


@pytest.mark.slow
def test_one_cap_holds_over_the_sweep_and_a_restart_pays_nothing(tmp_path, ibm):
    def fly(cap_s, changes=(), **arguments):
        settings = SHORT_SETTINGS | {"qpu.uses": ["evaluation"], "qpu.cap_s": cap_s} | dict(changes)
        return sweep("ibm-open", settings, seeds=2, workers=1, out=tmp_path / "out", **arguments)

    with pytest.raises(InputError, match="pass --spend") as refusal:
        fly(100)
    needed_s = float(re.search(r"about ([\d.]+)", str(refusal.value))[1])
    with pytest.raises(InputError, match="the sweep needs about"):
        fly(0.75 * needed_s, spend=True)
    assert ibm.jobs == []
    rows = fly(needed_s + 4, spend=True)
    assert rows.failures == {} and len(ibm.jobs) == 2 and 0 < ibm.billed_s <= needed_s + 4
    assert all((rows.folder / row["run"] / "qpu.sqlite").exists() for row in rows)
    assert fly(100) == fly(100, spend=True, repeat=True) == rows

    renamed = fly(100, spend=True, cases={"baseline": {}})
    assert [row["run"] for row in renamed] == [row["run"] for row in rows] and len(ibm.jobs) == 2
    with pytest.raises(InputError, match="pass --spend"):  # Another setting makes another run.
        fly(100, {"training.shots": 128})
