"""Folders with paid jobs, as the first release left them, less their reports.

`qpu` has two runs of `SETTINGS` against the stand-in: `finished`, and `stopped`, whose second job failed.
`sweep` is the same at two seeds, with only the evaluation on the QPU.
"""

import tarfile
from pathlib import Path

import pytest

import flightsw_ground
from flightsw import InputError
from flightsw_ground import Run, load_model, make_report, qpu, sweep
from flightsw_ground.qpu.ledger import Diverged
from ibm_stand_in import SHORT_SETTINGS, StandIn

SETTINGS = SHORT_SETTINGS | {"duration_s": 7200}
SWEPT = SETTINGS | {"qpu.uses": ["evaluation"]}


@pytest.fixture
def ibm(tmp_path, monkeypatch):
    for name in ("qpu", "sweep"):
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as packed:
            packed.extractall(tmp_path, filter="data")
    server = StandIn(tmp_path)
    server.enter(monkeypatch)
    yield server
    server.close()


def test_a_journal_opens_whole_and_its_run_is_reported(ibm, tmp_path):
    run = Run(tmp_path / "qpu/finished")
    jobs = qpu.jobs(run.folder)
    assert [(job.job_id, job.state) for job in jobs] == [(f"job{n}", "done") for n in range(3)]
    assert sum(job.cost_s for job in jobs) == pytest.approx(run.summary["qpu_s"])
    assert [job.state for job in qpu.jobs(tmp_path / "qpu/stopped")] == ["done", "failed"]
    page = make_report(run).read_text("utf-8")
    assert "ibm_manila: 3 jobs" in page and "does not record which versions" in page


def test_a_finished_run_s_evaluation_is_not_paid_for_again(ibm, tmp_path):
    run = Run(tmp_path / "qpu/finished")
    figures = qpu.evaluate(run, spend=True)
    for key in ("qpu_accuracy", "qpu_loss", "qpu_ideal_loss"):
        assert figures[key] == pytest.approx(run.summary[key])
    assert ibm.requests == []


@pytest.mark.slow
def test_a_stopped_run_goes_on_with_its_paid_result_or_sends_nothing(ibm, tmp_path):
    folder = tmp_path / "qpu/stopped"
    paid, failed = qpu.jobs(folder)
    try:
        flightsw_ground.run(resume=folder, out=tmp_path / "replay", spend=True)
    except Diverged:
        assert ibm.jobs == []
    else:
        keys = [job.request["tags"][1].removeprefix("key-") for job in ibm.jobs]
        assert (len(keys), keys[0]) == (2, failed.key) and paid.key not in keys


@pytest.mark.parametrize("name", ["finished", "stopped"])
@pytest.mark.parametrize(
    "change",
    [{"training.learning_rate": 0.5}, {"qpu.satellites": ["SAT-1-04"]}, {"qpu.uses": ["evaluation"]}],
)
def test_a_resume_that_cannot_replay_sends_nothing_and_says_why(ibm, tmp_path, name, change):
    folder = tmp_path / "qpu" / name
    before = qpu.jobs(folder), Run(folder).rounds
    with pytest.raises(
        InputError, match=r"has changed since that job was paid for.*Nothing was sent"
    ) as raised:
        flightsw_ground.run(overrides=change, resume=folder, out=tmp_path / "replay", spend=True)
    assert "To go on" not in " ".join(raised.value.__notes__)
    assert ibm.requests == [] and (qpu.jobs(folder), Run(folder).rounds) == before


def test_a_resume_in_place_that_cannot_replay_leaves_the_run_whole(ibm, tmp_path):
    """With `overwrite`, the new flight has replaced the archive by the time that it asks for a job."""
    folder = tmp_path / "qpu/stopped"
    before = qpu.jobs(folder), Run(folder).archive.read_bytes(), load_model(folder).parameters.tolist()
    for change in ({"training.learning_rate": 0.5}, {"data.validation_fraction": 0.2}):
        with pytest.raises(Diverged, match="Nothing was sent"):
            flightsw_ground.run(overrides=change, resume=folder, overwrite=True, spend=True)
        saved = load_model(folder / "model.npz").parameters.tolist()
        assert (qpu.jobs(folder), Run(folder).archive.read_bytes(), saved) == before
        assert "did not finish" in make_report(folder).read_text("utf-8")
    with pytest.raises(InputError, match=r"left as it was|Nothing was sent"):
        flightsw_ground.run(overrides={"training.learning_rate": 0.5}, resume=folder, spend=True)
    assert Run(folder).archive.read_bytes() == before[1] and ibm.requests == []


@pytest.mark.slow
def test_a_sweep_s_paid_runs_are_kept_and_reported(ibm, tmp_path):
    folder, lines = tmp_path / "sweep", []
    runs = [Run(home) for home in sorted(folder.glob("runs/*"))]
    rows = sweep("ibm-open", SWEPT, seeds=2, out=folder, spend=True, progress=lines.append)
    assert [row["model_sha256"] for row in rows] == [run.summary["model_sha256"] for run in runs]
    assert "2 finished already, 0 to fly" in lines[0] and "another version of flightsw" in lines[1]
    assert "2 paid runs from before a change" in (folder / "report.html").read_text("utf-8")
    assert make_report(runs[0]).is_file()
    for changes, repeat in (({}, True), ({"training.shots": 128}, False)):
        with pytest.raises(InputError, match="dealt to earlier runs"):
            sweep("ibm-open", SWEPT | changes, seeds=2, out=folder, spend=True, repeat=repeat)
    assert ibm.requests == []
