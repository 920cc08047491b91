"""Beside Flower's simulation: the overhead of a round, and a whole mission on MNIST.

Overhead is measured in two shapes. `star` is Flower's own: the ground talks to every satellite directly.
`sky` is the default mission, in which primaries merge and relay, and links open and close.
"""

import json
import subprocess
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import flightsw_ground
from benchmark_support import PRESHARED, alternating, generated_table, mission, peer_environment, wall_s
from flightsw_ground import Run
from flightsw_ground.world.orbits import DEFAULT_STATIONS
from support import write_plugin

FLOWER_PYTHON = Path(sys.prefix) / "flower" / "bin" / "python"
pytestmark = pytest.mark.skipif(not FLOWER_PYTHON.exists(), reason="`make bench` installs Flower")

ROUNDS = {50: 21, 500: 5, 5000: 3}
TIMES_AS_FAST = {50: {"pooled": 5, "process": 2}, 500: {"pooled": 5, "process": 1}, 5000: {"pooled": 5}}
SHAPES = {
    "star": {"training.mode": "flat", "links.always_connected": True, "links.isl.topology": "none"},
    "sky": {},
}
MILLION = {
    "model.learner": "mlp",
    "model.hidden": [1000, 957],
    "payload.codec": "float32",
    "links.ground.bit_rate_bps": 2_000_000,
    "budgets.memory_mib": 256,
    "budgets.store_mib": 256,
}
NO_TRAINING = """
    from dataclasses import dataclass
    from flightsw import hookimpl

    @dataclass(frozen=True)
    class Idle:
        name = "idle"

        def evaluations(self, steps, rows, gradient_evaluations):
            # The mission time of a real training, in which links and other satellites go on.
            return steps * min(rows, 32) * gradient_evaluations()

        def minimize(self, objective, steps, round_number):
            return objective.start + 0.001

    @hookimpl
    def optimizers():
        return [Idle]
"""


def flower(app, clients, **arguments):
    # With only loopback, since Ray looks up an outside address and both would report usage.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    script = Path(__file__).with_name("flower") / "simulate.py"
    with TemporaryDirectory() as home:
        quiet = {"FLWR_TELEMETRY_ENABLED": "0", "RAY_USAGE_STATS_ENABLED": "0", "FLWR_HOME": home}
        done = subprocess.run(
            [*isolated, FLOWER_PYTHON, script, app, str(clients), json.dumps(arguments)],
            env=peer_environment() | quiet,
            capture_output=True,
            text=True,
            check=False,
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def overhead_ms(folder, satellites, rounds, settings):
    """For each update, from the end of the first round to the end of the last."""
    ends_s = []
    size = {"constellation.count": satellites, "training.rounds": rounds, "training.optimizer": "idle"}
    run = flightsw_ground.run(
        "default",
        PRESHARED | size | settings,
        out=folder / "run",
        overwrite=True,
        plugins=[write_plugin(folder, NO_TRAINING)],
        progress=lambda row: ends_s.append(time.perf_counter()),
    )
    assert len(ends_s) == rounds
    return 1e3 * (ends_s[-1] - ends_s[0]) / sum(row["updates"] for row in run.rounds[1:])


def overheads_ms(folder, satellites, rounds, missions, runs=3):
    """Those of some missions with one model, by name, and Flower's for a model of that size."""

    def flower_ms():
        parameters = Run(folder / "run").summary["parameters"]
        return 1e3 * flower("idle_app", satellites, rounds=rounds, parameters=parameters)

    ours = {name: partial(overhead_ms, folder, satellites, rounds, each) for name, each in missions.items()}
    figures = alternating(runs, **ours, flower=flower_ms)
    return {name: {"flightsw": figures[name], "flower": figures["flower"]} for name in missions}


def larger_than_the_default_shell(folder, satellites):
    """With rows for every satellite, in Statlog's shape so that the model is the same, and more antennas."""
    stations = [
        {"name": each.name, "lat_deg": each.lat_deg, "lon_deg": each.lon_deg, "antennas": satellites // 125}
        for each in DEFAULT_STATIONS
    ]
    return {
        "constellation.walker": f"53:{satellites}/100/39",
        "stations": stations,
        "data.source": generated_table(folder / "table.csv", 12 * satellites, features=36, classes=6),
    }


@pytest.mark.parametrize("satellites", ROUNDS)
def test_overhead(tmp_path, record, satellites):
    """The largest is flown once, since it is long and has 10,000 updates."""
    is_largest, missions, targets = satellites == max(ROUNDS), {}, {}
    larger = larger_than_the_default_shell(tmp_path, satellites) if is_largest else {}
    for (isolation, times), shape in product(TIMES_AS_FAST[satellites].items(), SHAPES):
        name = f"{satellites:,} satellites, {isolation}, {shape}"
        missions[name], targets[name] = SHAPES[shape] | larger | {"runtime.isolation": isolation}, times
    measured = overheads_ms(tmp_path, satellites, ROUNDS[satellites], missions, 1 if is_largest else 3)
    for name, figures in measured.items():
        record(f"Overhead of an update, {name}", "ms", at_least=targets[name], **figures)


def test_a_million_parameters(tmp_path, record):
    """Both send four bytes for each parameter, each way."""
    missions = {
        each: SHAPES["star"] | MILLION | {"runtime.isolation": each} for each in ("pooled", "process")
    }
    for isolation, figures in overheads_ms(tmp_path, 50, 4, missions).items():
        record(f"Overhead of an update of a million parameters, {isolation}", "ms", at_least=1, **figures)


def test_mnist(tmp_path, record, real_data):
    """Each side from a new process to its last score. Ours also frames, seals, and writes a report."""
    path, steps, theirs = str(real_data / "mnist.npz"), 20, {}
    ours = mission(
        tmp_path, PRESHARED | {"data.source": path, "model.learner": "mlp", "training.steps": steps}
    )

    def flower_s():
        updates, started_s = [row["updates"] for row in Run(tmp_path).rounds], time.perf_counter()
        theirs.update(flower("mnist_app", 50, path=path, updates=updates, steps=steps))
        return time.perf_counter() - started_s

    times_s = alternating(flightsw=lambda: wall_s(ours), flower=flower_s)
    summary = Run(tmp_path).summary
    record(f"MNIST, {summary['updates_aggregated']:,} updates of {steps} steps", "s", at_least=3, **times_s)
    record("Its test accuracy", "", flightsw=summary["test_accuracy"], flower=theirs["test_accuracy"])
    for same in ("parameters", "updates_aggregated"):
        assert summary[same] == theirs[same]
    assert min(summary["test_accuracy"], theirs["test_accuracy"]) > 0.9
