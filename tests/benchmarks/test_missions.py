"""Whole missions, through the command line and the Python API: beside their peers, and as they grow."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import flightsw_ground
from benchmark_support import PRESHARED, alternating, mission, wall_s, wall_s_and_peak_pss_gib
from flightsw_ground import Run
from flightsw_ground.data.tables import write_csv
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from support import write_plugin

PAPERS = PRESHARED | {
    "model.circuit": "zz-real-amplitudes",
    "training.optimizer": "cobyla",
    "training.steps": 100,
}
FLOWER_PYTHON = Path(sys.prefix) / "flower" / "bin" / "python"
NO_TRAINING = """
    from dataclasses import dataclass
    from flightsw import hookimpl

    @dataclass(frozen=True)
    class Idle:
        name = "idle"

        def evaluations(self, steps, rows, gradient_evaluations):
            return 0

        def minimize(self, objective, steps, round_number):
            return objective.start + 0.001

    @hookimpl
    def optimizers():
        return [Idle]
"""


def test_a_whole_mission_beside_a_loop_of_vqc_fits(tmp_path, record):
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit_machine_learning.algorithms import VQC
    from qiskit_machine_learning.optimizers import COBYLA

    ours_s = wall_s(mission(tmp_path, PAPERS))
    dataset, fits_s = prepare_flight(load("default", PAPERS)).dataset, []
    for shard in list(dataset.shards.values())[:3]:
        model = VQC(
            feature_map=zz_feature_map(4, reps=1),
            ansatz=real_amplitudes(4, reps=3),
            optimizer=COBYLA(maxiter=100),
            interpret=lambda outcome: outcome % 6,
            output_shape=6,
        )
        started_s = time.perf_counter()
        model.fit(shard.train.features, np.eye(6)[shard.train.labels])
        fits_s.append(time.perf_counter() - started_s)
    fits = Run(tmp_path).summary["updates_trained"]
    record(f"{fits} fits (the peer's extrapolated from 3)", "s", flightsw=ours_s, vqc=fits * np.mean(fits_s))


@pytest.mark.skipif(not FLOWER_PYTHON.exists(), reason="`make bench` installs Flower")
@pytest.mark.parametrize(("satellites", "rounds"), [(50, 21), (500, 6)])
def test_overhead_beside_flower(tmp_path, record, satellites, rounds):
    settings = PRESHARED | {
        "constellation.count": satellites,
        "training.rounds": rounds,
        "training.optimizer": "idle",
    }
    ends_s = []
    run = flightsw_ground.run(
        "default",
        settings,
        out=tmp_path,
        plugins=[write_plugin(tmp_path, NO_TRAINING)],
        progress=lambda row: ends_s.append(time.perf_counter()),
    )
    ours_s = (ends_s[-1] - ends_s[0]) / sum(row["updates"] for row in run.rounds[1:])
    script = [
        FLOWER_PYTHON,
        Path(__file__).with_name("flower_rounds.py"),
        satellites,
        rounds,
        run.summary["parameters"],
    ]
    # With only loopback, since Ray looks up an outside address and both would report usage.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    quiet = os.environ | {
        "FLWR_TELEMETRY_ENABLED": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "FLWR_HOME": str(tmp_path),
    }
    done = subprocess.run(
        [*isolated, *map(str, script)], env=quiet, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    flower_s = float(done.stdout.split()[-1])
    record(f"Per client and round, at {satellites}", "ms", flightsw=1e3 * ours_s, flower=1e3 * flower_s)


def test_a_thousand_satellites_beside_a_hundred(tmp_path, record, real_data):
    settings = PRESHARED | {"data.source": real_data / "eurosat-rgb.zip"}
    small, large = (
        wall_s_and_peak_pss_gib(mission(tmp_path / str(count), settings | {"constellation.count": count}))
        for count in (100, 1000)
    )
    record("EuroSAT for six hours", "s", hundred=small[0], thousand=large[0])
    record("Peak PSS of 1,000 satellites", "GiB", target=8, measured=large[1])


def table(path, rows):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=rows)
    features = rng.normal(size=(4, 12))[labels] + rng.normal(size=(rows, 12))
    write_csv(path, [*"abcdefghijkl", "label"], np.column_stack([features.round(4), labels]).tolist())
    return path


GROWTH = {
    "rounds": lambda folder, times: {"training.rounds": 12 * times, "training.round_s": 0},
    "duration": lambda folder, times: {
        "duration_s": 21600 * times,
        "training.rounds": 12,
        "training.round_s": 1700 * times,
    },
    "rows": lambda folder, times: {
        "data.source": table(folder / "t.csv", 20_000 * times),
        "training.rounds": 12,
    },
    "parameters": lambda folder, times: {"model.layers": 4 * times, "training.rounds": 12},
}


@pytest.mark.parametrize("what", GROWTH)
def test_ten_times_as_much(tmp_path, record, what):
    times_s, peaks_mib = [], []
    for times in (1, 10):
        times_s.append(wall_s(mission(tmp_path / "run", PRESHARED | GROWTH[what](tmp_path, times))))
        peaks_mib.append(Run(tmp_path / "run").summary["peak_rss_mib"])
    record(f"Time for ten times the {what}", "s", once=times_s[0], tenfold=times_s[1])
    record(f"Memory on board for ten times the {what}", "MiB", once=peaks_mib[0], tenfold=peaks_mib[1])


def test_two_cores_beside_one(tmp_path, record):
    arguments = mission(tmp_path, PRESHARED | {"training.steps": 3000, "training.rounds": 4})
    cores = sorted(os.sched_getaffinity(0))
    two_s, one_s = (
        wall_s(arguments, preexec_fn=lambda n=n: os.sched_setaffinity(0, cores[:n])) for n in (2, 1)
    )
    record("Where training dominates", "s", two_cores=two_s, one_core=one_s)


def test_help_beside_an_empty_typer_program(record):
    empty = [sys.executable, "-c", "import typer; typer.run(lambda: None)", "--help"]
    ours = [Path(sys.executable).with_name("flightsw"), "--help"]
    times_ms = alternating(15, typer=lambda: 1e3 * wall_s(empty), flightsw=lambda: 1e3 * wall_s(ours))
    record("--help", "ms", at_most=1.3, **times_ms)


CHOICES = {
    "training.mode": ["simultaneous", "sequential", "asynchronous", "flat", "orbital"],
    "routing.protocol": ["contact-graph"],
    "security.keys": ["bb84", "decoy-bb84", "e91", "ml-kem"],
    "security.cipher": ["fernet", "otp"],
    "runtime.isolation": ["inline"],
    "links.frame_loss": [0.2],
}


@pytest.mark.parametrize(
    ("key", "value"), [(key, value) for key, values in CHOICES.items() for value in values]
)
def test_the_default_mission_with_one_change(tmp_path, benchmark, key, value):
    benchmark.group = "The default mission on pre-shared keys, with one change"
    benchmark.pedantic(wall_s, [mission(tmp_path, PRESHARED | {key: value})])
