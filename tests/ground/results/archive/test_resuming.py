import shutil

import pytest

import flightsw_ground
from data_support import blobs, save
from flightsw_ground import InputError, Run
from support import flightsw, fly

TINY = {"constellation.count": 3, "links.always_connected": True, "training.rounds": 4}


def stop_after(number):
    def progress(row):
        if row["round"] == number:
            raise KeyboardInterrupt

    return progress


def interrupted(folder, settings=None):
    with pytest.raises(KeyboardInterrupt):
        fly(folder, TINY | (settings or {}), progress=stop_after(3))
    return folder / "run"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return interrupted(tmp_path_factory.mktemp("resuming"))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "report.html"}


def test_a_resume_ends_as_the_whole_run_would_have(folder, tmp_path):
    resumed = flightsw_ground.run(resume=folder)
    assert (resumed.folder, resumed.rounds) == (folder, fly(tmp_path / "whole", TINY).rounds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"training.rounds": 1}, "round 2 .* ends without"),
        ({"duration_s": 2000}, "round 2 .* other models or times"),
        ({"training.learning_rate": 0.5}, "round 1 .* other models"),
    ],
)
def test_a_resume_that_would_lose_rounds_needs_overwrite(folder, change, cause):
    before = files(folder)
    with pytest.raises(InputError, match=f"{cause}.*--overwrite"):
        flightsw_ground.run(overrides=change, resume=folder)
    assert files(folder) == before
    replaced = flightsw_ground.run(overrides=change, resume=folder, overwrite=True)
    assert change.items() <= replaced.settings.items()


def test_a_resume_that_is_stopped_early_loses_no_round(folder):
    before = files(folder)
    with pytest.raises(KeyboardInterrupt):
        flightsw_ground.run(resume=folder, progress=stop_after(1))
    assert files(folder) == before


def test_a_folder_in_which_a_mission_is_flying_is_refused(tmp_path):
    def intrude(row):
        if row["round"] == 2:
            result = flightsw("run", "--resume", tmp_path / "run")
            assert (result.returncode, "another flightsw is using" in result.stderr) == (2, True)
            with pytest.raises(InputError, match="another flightsw is using"):
                fly(tmp_path, TINY)

    assert len(fly(tmp_path, TINY, progress=intrude).rounds) == 4


def test_data_may_move_but_not_change(tmp_path):
    table = save(tmp_path / "t.csv", blobs(300))
    folder, moved = interrupted(tmp_path, {"data.source": str(table)}), shutil.copy(table, tmp_path / "u.csv")
    save(table, blobs(301))
    with pytest.raises(InputError, match=r"t\.csv has changed"):
        flightsw_ground.run(resume=folder)
    assert len(flightsw_ground.run(overrides={"data.source": str(moved)}, resume=folder).rounds) == 4


def test_another_model_gets_preprocessing_of_its_own(folder, tmp_path):
    other = flightsw_ground.run(overrides={"model.features": 2}, resume=folder, out=tmp_path / "other")
    widths = [run.model.preprocessing.transform([[90] * 36]).shape[1] for run in (other, Run(folder))]
    assert widths[0] == 2 < widths[1]


def test_a_run_keeps_its_circuit(tmp_path):
    circuit = tmp_path / "mine.qasm"
    circuit.write_text(
        'OPENQASM 3; include "stdgates.inc"; input float x0; input float w0; qubit[1] q; ry(x0) q; ry(w0) q;'
    )
    table = save(tmp_path / "t.csv", blobs(300))
    folder = interrupted(tmp_path, {"model.circuit": str(circuit), "data.source": str(table)})
    circuit.unlink()
    again = flightsw_ground.run(folder / "scenario.toml", out=tmp_path / "again")
    assert flightsw_ground.run(resume=folder).rounds == again.rounds


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sequential", "asynchronous", "orbital"])
def test_each_mode_repeats_its_rounds(tmp_path, mode):
    settings = {"constellation.count": 12, "links.always_connected": False, "training.mode": mode}
    folder = interrupted(tmp_path, settings)
    assert flightsw_ground.run(resume=folder).rounds == fly(tmp_path / "whole", TINY | settings).rounds
