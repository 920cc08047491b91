"""Whole missions through the command line: beside the release, on each host, and as they grow."""

import os
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmark_support import (
    PRESHARED,
    alternating,
    generated_table,
    mission,
    peer_environment,
    wall_s,
    wall_s_and_peak_pss_gib,
)
from flightsw_ground import Run
from support import as_arguments

RELEASE = Path(sys.prefix) / "released" / "bin" / "flightsw"


def on_cores(count, arguments):
    cores = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *arguments]


@pytest.mark.skipif(not RELEASE.exists(), reason="`make bench` installs the release")
def test_the_default_mission_beside_the_release(tmp_path, record):
    """With pre-shared keys, from a new process to the report. Then what BB84 adds to that."""
    released = [RELEASE, "run", *as_arguments(PRESHARED), "--out", tmp_path / "release", "--overwrite"]
    times_s = alternating(
        release=partial(wall_s, released, env=peer_environment()),
        now=partial(wall_s, mission(tmp_path / "now", PRESHARED)),
        bb84=partial(wall_s, mission(tmp_path / "bb84", {})),
    )
    release, now, bb84 = (Run(tmp_path / name).summary for name in times_s)
    assert release["rounds_completed"] == now["rounds_completed"] == bb84["rounds_completed"] == 36
    bb84_s = times_s.pop("bb84")
    record("The default mission with pre-shared keys", "s", at_most=2 / 3, **times_s)
    record("The default mission", "s", bb84=bb84_s)
    added_ms = 1e3 * (bb84_s - times_s["now"]) / bb84["links_keyed"]
    record(f"What BB84 adds, for each of {bb84['links_keyed']} links", "ms", at_most=30, added=added_ms)


def test_pooled_beside_inline(tmp_path, record):
    settings = PRESHARED | {"constellation.count": 500, "training.rounds": 12}

    def on_host(name):
        arguments = mission(tmp_path / name, settings | {"runtime.isolation": name})
        return partial(wall_s, on_cores(2, arguments))

    times_s = alternating(pooled=on_host("pooled"), inline=on_host("inline"))
    record("500 satellites and 12 rounds, on two cores", "s", at_least=1.6, **times_s)
    assert len({Run(tmp_path / name).summary["model_sha256"] for name in times_s}) == 1


def test_a_thousand_satellites_beside_a_hundred(tmp_path, record, real_data):
    """Each is one run, since the larger is long."""
    settings = PRESHARED | {"data.source": real_data / "eurosat-rgb.zip", "runtime.isolation": "pooled"}
    wall_s(mission(tmp_path, settings | {"training.rounds": 1}))  # so that both find the features cached
    (small_s, _), (large_s, large_gib) = (
        wall_s_and_peak_pss_gib(mission(tmp_path, settings | {"constellation.count": count}))
        for count in (100, 1000)
    )
    record("EuroSAT for six hours, pooled", "s", at_most=12, hundred=small_s, thousand=large_s)
    record("Memory in all (PSS) of that thousand", "GiB", at_most=8, peak=large_gib)


GROWTH = {
    "rounds": lambda folder, times: {"training.rounds": 6 * times, "training.round_s": 0},
    "duration": lambda folder, times: {"duration_s": 21600 * times, "training.round_s": 3400 * times},
    "rows": lambda folder, times: {"data.source": generated_table(folder / "table.csv", 20_000 * times)},
    "parameters": lambda folder, times: {"model.layers": 4 * times},
}


@pytest.mark.parametrize("what", GROWTH)
def test_ten_times_as_much(tmp_path, record, what):
    times_s, peaks_mib = {}, {}
    for name, times in (("once", 1), ("tenfold", 10)):
        settings = PRESHARED | {"training.rounds": 6} | GROWTH[what](tmp_path, times)
        times_s[name] = wall_s(mission(tmp_path / "run", settings))
        peaks_mib[name] = Run(tmp_path / "run").summary["peak_rss_mib"]
    record(f"Time for ten times the {what}", "s", at_most=12, **times_s)
    record(f"Memory on board for ten times the {what}", "MiB", at_most=1.1, **peaks_mib)


def test_two_cores_beside_one(tmp_path, record):
    arguments = mission(tmp_path, PRESHARED | {"training.steps": 3000, "training.rounds": 2})
    two_s, one_s = (wall_s(on_cores(count, arguments)) for count in (2, 1))
    record("Where training dominates", "s", at_least=1.7, two_cores=two_s, one_core=one_s)


def test_help_beside_an_empty_typer_program(record):
    empty = [sys.executable, "-c", "import typer; typer.run(lambda: None)", "--help"]
    ours = [Path(sys.executable).with_name("flightsw"), "--help"]
    times_ms = alternating(15, typer=lambda: 1e3 * wall_s(empty), flightsw=lambda: 1e3 * wall_s(ours))
    record("--help", "ms", at_most=1.3, **times_ms)
