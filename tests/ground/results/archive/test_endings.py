"""How a mission in processes ends, or does not, when its shell turns on it."""

import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from data_support import save
from flightsw_ground import InputError, Run
from flightsw_ground.results.archive.layout import DERIVED
from support import SMALL, as_arguments, command, fly, write_plugin

PAIR = SMALL | {"constellation.count": 2, "links.always_connected": True, "runtime.isolation": "process"}
CHATTY = """
import flightsw, sys

@flightsw.hookimpl
def onboard_round_started():
    print("on board", flush=True)
    print("on board", file=sys.stderr)
"""


def has_a_round(folder):
    return (folder / "archive.sqlite").exists() and bool(Run(folder).rounds)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_run_as_ctrl_c_does_even_if_it_comes_twice(tmp_path, ending):
    settings = as_arguments(PAIR | {"training.rounds": 300, "duration_s": 180_000})
    with subprocess.Popen(
        command("run", *settings, "--out", tmp_path),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    ) as mission:
        while mission.poll() is None and not has_a_round(tmp_path):
            time.sleep(0.05)
        for _ in range(2):
            mission.send_signal(ending)
            time.sleep(0.05)
        said = mission.communicate()[1]
    assert (mission.returncode, f"finished are in {tmp_path}" in said) == (130, True)
    assert {path.name for path in tmp_path.iterdir()} >= set(DERIVED) - {"satellites.csv", "stations.csv"}


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["process", "inline"])
def test_a_closed_pipe_does_not_end_the_mission(tmp_path, isolation):
    settings = as_arguments(PAIR | {"runtime.isolation": isolation})
    arguments = command("run", *settings, "--plugin", write_plugin(tmp_path, CHATTY), "--out", tmp_path)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as mission:
        assert any(b"on board" in line for line in mission.stdout)
        mission.stdout.close()
    summary = Run(tmp_path).summary
    assert (mission.returncode, summary["rounds_completed"], summary["resets"]) == (0, 3, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="memory is enforced on Linux only")
def test_rows_that_do_not_fit_are_refused_with_the_memory_that_is_enough(tmp_path):
    values = np.random.default_rng(0).integers(0, 10, (16, 70_000))
    columns = {f"x{i}": column for i, column in enumerate(values.tolist())}
    table = save(tmp_path / "t.csv", columns | {"label": (values[0] % 2).tolist()})
    settings = PAIR | {"constellation.count": 1, "data.source": str(table), "model.features": 16}
    with pytest.raises(InputError, match=r"needs \d+ MiB: .* [1-9]\.\d for its rows") as refusal:
        fly(tmp_path, settings | {"budgets.memory_mib": 46})
    assert not (tmp_path / "run").exists()
    needed = int(re.search(r"needs (\d+)", str(refusal.value))[1])
    summary = fly(tmp_path, settings | {"budgets.memory_mib": needed + 1, "training.rounds": 1}).summary
    assert summary["resets"] == 0
    assert summary["peak_rss_mib"] > 46
