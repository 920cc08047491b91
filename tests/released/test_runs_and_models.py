"""What release 0.1.0 stored, and what it then predicted. The files are never made again."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flightsw_ground
from damage import assert_refused_or_unharmed, readings
from flightsw_ground import InputError, Run, export, load_model, make_report, read_telemetry


@pytest.fixture
def released(tmp_path):
    for name in ("runs.tar.xz", "models.tar.xz"):
        with tarfile.open(Path(__file__).with_name(name)) as files:
            files.extractall(tmp_path, filter="data")
    return tmp_path


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(("name", "rounds"), [("run", 3), ("interrupted", 2)])
def test_a_run_opens_whole_and_is_reported(released, name, rounds):
    folder = released / name
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    tables = {path.name: pd.read_csv(path) for path in folder.glob("*.csv")}
    run = Run(folder)
    assert (run.summary, len(run.rounds)) == (json.loads(before["summary.json"]), rounds)
    assert f"{run.summary['test_accuracy']:.3f}" in make_report(folder).read_text("utf-8")
    for name in ("archive.sqlite", "summary.json", "scenario.toml"):
        assert (folder / name).read_bytes() == before[name], name
    for name, table in tables.items():
        pd.testing.assert_frame_equal(pd.read_csv(folder / name)[table.columns], table)


def test_a_run_predicts_the_same(released):
    then = expected(released)
    for path in (released / "run", released / "run" / "model.npz"):
        np.testing.assert_allclose(load_model(path).predict_proba(then["rows"]), then["probabilities"], 1e-9)


def test_a_run_is_exported(released):
    run, then = Run(released / "run"), expected(released)
    assert run.event_counts == then["event_counts"]
    assert len(read_telemetry(run)) == then["telemetry_packets"] > 0
    assert export(run, "telemetry").read_bytes() == (released / "telemetry.bin").read_bytes()
    assert json.loads((export(run, "qiskit") / "model.json").read_text())["classes"] == [*run.model.classes]
    assert run.satellites[0]["satellite"] in export(run, "xtce").read_text("utf-8")
    assert export(run, "pcap").stat().st_size > 1000
    assert any(export(run, "yamcs").iterdir())


@pytest.mark.filterwarnings("ignore:Empty cells")
@pytest.mark.parametrize(("kind", "new", "tolerance"), [("table", "new.csv", 1e-9), ("images", "new", 1e-3)])
def test_a_saved_model_predicts_the_same(released, kind, new, tolerance):
    """Images' features are float32, whose rounding moves the release's own answers by 7e-5 between CPUs."""
    model, then = load_model(released / kind / "model.npz"), expected(released / kind)
    assert list(model.classes) == then["classes"]
    np.testing.assert_allclose(model.predict_proba(released / kind / new), then["probabilities"], tolerance)


def test_a_resumed_run_uses_its_archive_s_preprocessing(released):
    earlier, rows = Run(released / "interrupted"), expected(released)["rows"]
    resumed = flightsw_ground.run(resume=earlier.folder, out=released / "resumed")
    fresh = flightsw_ground.run(earlier.scenario, {"data.calibration": "sample"}, out=released / "fresh")
    then, now, refitted = (each.model.preprocessing.transform(rows) for each in (earlier, resumed, fresh))
    assert np.array_equal(now, then)
    assert not np.allclose(refitted, then)
    asked = flightsw_ground.run(
        overrides={"data.calibration": "sample"}, resume=earlier.folder, out=released / "asked"
    )
    assert np.array_equal(asked.model.preprocessing.transform(rows), refitted)
    shards = [[each["samples"] for each in run.satellites] for run in (resumed, Run(released / "run"))]
    assert shards[0] == shards[1]


def test_damage_never_changes_the_model_of_an_archive_with_no_checksums(released):
    folder, rows = released / "run", expected(released)["rows"]
    predict = readings(folder, rows)["predict"]
    assert_refused_or_unharmed(folder / "archive.sqlite", predict, trials=100)


def test_damage_to_an_archive_with_no_checksums_is_never_a_traceback(released):
    archive = released / "run" / "archive.sqlite"
    whole = archive.read_bytes()
    for key in (b'"test_accuracy"', b'"end_s"', b"[training]", b"preprocessing_centre", b"\x93NUMPY"):
        archive.write_bytes(whole.replace(key, key[:2] + bytes([key[2] ^ 1]) + key[3:]))
        with pytest.raises(InputError, match=r"archive\.sqlite"):
            make_report(archive.parent)
            flightsw_ground.run(resume=archive.parent, out=released / "resumed")
