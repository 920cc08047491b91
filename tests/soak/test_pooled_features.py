"""Pooled isolation with each feature that crosses the wire in a way of its own."""

import re
import signal
import subprocess

import numpy as np
import psutil
import pytest

import flightsw_ground
from flightsw_ground import Run
from operations_rig import eventually, free_port, started
from support import SMALL, as_arguments, command, fly, write_plugin

QUICK = {"security.keys": "preshared", "links.always_connected": True, "training.rounds": 2}
POOLED = {"runtime.isolation": "pooled"}
FEATURES = {
    "a QPU": {
        "training.backend": "fake:manila",
        "training.steps": 1,
        "training.batch_size": 2,
        "training.shots": 16,
        "training.rounds": 1,
        "qpu.uses": ["training"],
        "faults": [{"kind": "reset", "at_s": 0.05}],
    },
    "teleportation": {"security.teleport_parameters": 2},
    "a model larger than any socket": {
        "model.learner": "mlp",
        "model.hidden": [1000, 1000],
        "payload.codec": "float32",
        "training.steps": 1,
        "training.rounds": 1,
        "compute.flops": 1e11,
        "links.ground.bit_rate_bps": 1e8,
        "budgets.memory_mib": 200,
        "budgets.store_mib": 200,
    },
}
ENDLESS_LOOP = """
    from pathlib import Path
    from flightsw import hookimpl

    @hookimpl
    def onboard_round_started(satellite):
        if Path("/proc/self/oom_score_adj").read_text() == "1000\\n":
            Path({mark!r}).touch()
            while True:
                pass
"""


def assert_same_as_inline(folder, settings):
    pooled, inline = fly(folder / "pooled", settings | POOLED), fly(folder / "inline", settings)
    assert pooled.events() == inline.events()
    assert pooled.summary["model_sha256"] == inline.summary["model_sha256"]


@pytest.mark.parametrize("feature", FEATURES)
def test_it_gives_the_same_mission_as_inline(tmp_path, feature):
    assert_same_as_inline(tmp_path, QUICK | FEATURES[feature])


def test_pytorch_gives_the_same_mission_as_inline(tmp_path):
    pytest.importorskip("torch")
    rng, path = np.random.default_rng(0), tmp_path / "images.npz"
    np.savez(
        path, x_train=rng.integers(255, size=(400, 12, 12), dtype="u1"), y_train=rng.integers(3, size=400)
    )
    settings = {"data.source": str(path), "model.learner": "torch", "budgets.memory_mib": 600}
    assert_same_as_inline(tmp_path, QUICK | settings)


def test_a_live_mission_gives_the_same_model(tmp_path):
    live = {
        "telemetry.live_speed": 1000,
        "telemetry.port": free_port(),
        "telemetry.command_port": free_port(),
    }
    paced, plain = fly(tmp_path / "paced", QUICK | POOLED | live), fly(tmp_path / "plain", QUICK)
    assert paced.summary["model_sha256"] == plain.summary["model_sha256"]


def test_a_seat_is_flown_beside_the_workers(tmp_path):
    plain, seat = fly(tmp_path, QUICK | {"security.keys": "bb84"}), "SAT-1-05"
    settings = as_arguments(POOLED | {"runtime.seats": seat, "runtime.seat_port": 0})
    with started("run", plain.folder / "scenario.toml", "--out", tmp_path / "seated", *settings) as mission:
        address = next(found[1] for line in mission.stderr if (found := re.search(r"--connect (\S+)", line)))
        token = mission.stderr.readline().split()[-1]
        with started("onboard", "--connect", address) as joiner:
            joiner.communicate(token + "\n")
        assert (mission.wait(), joiner.returncode) == (0, 0)
    run = Run(tmp_path / "seated")
    assert run.events() == plain.events()
    assert seat in run.summary["budgets_enforced_on"]


def test_a_sweep_gives_the_same_models(tmp_path):
    vary = {"runtime.isolation": ["pooled", "inline"]}
    scenario = fly(tmp_path, QUICK).folder / "scenario.toml"
    pooled, inline = flightsw_ground.sweep(scenario, vary=vary, seeds=1, out=tmp_path / "sweep")
    assert pooled["model_sha256"] == inline["model_sha256"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_that_is_stuck_does_not_outlive_the_run(tmp_path, ending):
    mark = tmp_path / "stuck"
    plugin = write_plugin(tmp_path, ENDLESS_LOOP.format(mark=str(mark)))
    settings = as_arguments(SMALL | QUICK | POOLED | {"budgets.hook_cpu_s": 1000})
    with subprocess.Popen(
        command("run", *settings, "--plugin", plugin, "--out", tmp_path / "run"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        eventually(mark.exists)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(ending)
    _, left = psutil.wait_procs(family, timeout=5)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
