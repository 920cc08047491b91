"""The main job, at full size."""

import csv
import json
import os

import pytest

import flightsw_ground
from flightsw_ground import Run
from support import as_arguments, assert_accounted, flightsw

SHORT = {"training.rounds": 3, "links.frame_loss": 0.1}


def test_the_default_mission_learns_within_its_memory(tmp_path):
    done = flightsw("run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    [folder] = (tmp_path / "runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["satellites"], summary["rounds_completed"], summary["stop_reason"]) == (50, 36, "rounds")
    assert summary["test_accuracy"] >= 0.83
    assert 20 < summary["peak_rss_mib"] <= 48
    assert summary["encrypted"]
    assert all(line["fits"] for line in summary["verdict"])
    assert_accounted(Run(folder))
    with (folder / "rounds.csv").open(encoding="utf-8-sig") as file:
        initial, *rounds = csv.DictReader(file)
    assert initial["round"] == "0"
    assert len(rounds) == 36
    assert all(all(row.values()) for row in rounds)
    assert float(rounds[-1]["server_test_accuracy"]) == summary["test_accuracy"]
    assert f"{summary['test_accuracy']:.3f}" in done.stdout
    assert str(folder / "report.html") in done.stdout


@pytest.mark.slow
def test_real_starlink_orbits_learn_too_with_heavy_loss(tmp_path, real_data):
    settings = {"constellation.file": real_data / "starlink.tle", "runtime.isolation": "inline"}
    settings |= {"links.frame_loss": 0.2, "links.bit_error_rate": 1e-5, "security.keys": "preshared"}
    run = flightsw_ground.run("default", settings, out=tmp_path)
    assert run.summary["test_accuracy"] >= 0.83
    assert run.summary["repeats_refused"] > 100
    assert_accounted(run)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot pin a process to one core here")
def test_cores_and_isolation_change_no_event_and_the_seed_does(tmp_path):
    def record(name, settings, scenario="default", **options):
        done = flightsw("run", scenario, *as_arguments(settings), "--out", tmp_path / name, **options)
        assert done.returncode == 0, done.stderr
        run = Run(tmp_path / name)
        return run.summary["model_sha256"], run.summary["bytes_on_air"], run.rounds, run.events()

    one_core = {min(os.sched_getaffinity(0))}
    expected = record("all", SHORT)
    assert record("one", SHORT, preexec_fn=lambda: os.sched_setaffinity(0, one_core)) == expected
    assert record("inline", {"runtime.isolation": "inline"}, tmp_path / "all" / "scenario.toml") == expected
    assert record("seed", SHORT | {"seed": 2, "runtime.isolation": "inline"})[0] != expected[0]
