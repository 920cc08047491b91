"""Every feature of the ground, with learners that have no circuit: the built-in two, and a stranger's."""

import io
import os
import re
import shutil
from html import unescape

import numpy as np
import pandas as pd
import pytest

import flightsw_ground
from data_support import blobs, save
from flightsw_ground import InputError, Run, export, load_model, make_report, qpu, sweep
from flightsw_ground.scenario.layers import builtin_names
from flightsw_ground.scenario.loading import load
from operations_rig import FOUR
from support import as_arguments, flightsw, fly, write_plugin

STRANGER = """
    from dataclasses import dataclass

    import numpy as np

    from flightsw import Event, Metric, hookimpl, option
    from flightsw.learning import Architecture, Learner, ModelDesign

    class Drifted(Event):
        "A centroid moved a long way."
        warning = "centroid|centroids drifted"

    MOVES = Metric("centroid_moves", "How often a satellite moved its centroids.")

    class Nearest(Architecture):
        def __init__(self, design, sharpness):
            self.layout = {"centroids": (design.class_count, design.feature_count)}
            self.flops_per_row = 3 * self.parameter_count
            self.sharpness = sharpness * float(design.files["scale"])

        def probabilities(self, parameters, features):
            scores = -self.sharpness * ((features[:, None] - self.split(parameters)[0]) ** 2).sum(-1)
            odds = np.exp(scores - scores.max(1, keepdims=True))
            return odds / odds.sum(1, keepdims=True)

    @dataclass(frozen=True)
    class Centroids(Learner):
        name = "centroids"
        declares = (Drifted, MOVES)
        work_metric = Metric("distances_taken", "Rows that were measured against every centroid.")
        sharpness: float = option(1.0, "How fast probability falls with distance.", gt=0)

        def design(self, problem):
            zeros = np.zeros(problem.class_count * problem.feature_count)
            return ModelDesign(problem.feature_count, problem.class_count, zeros, {"scale": b"0.5"})

        def architecture(self, design):
            return Nearest(design, self.sharpness)

        def objective(self, usual, satellite, round_number):
            satellite.emit(Drifted())
            satellite.count(MOVES)
            return usual

        def evaluations(self, objective, steps):
            return len(objective.labels)

        def fit(self, objective, steps, round_number):
            [centroids] = objective.architecture.split(objective.start.copy())
            for label in np.unique(objective.labels):
                centroids[label] = objective.features[objective.labels == label].mean(0)
            return centroids.ravel()

    @hookimpl
    def learners():
        return [Centroids]
"""
NAMESAKE = """
    from flightsw import hookimpl

    @hookimpl
    def onboard_round_started(satellite, round_number):
        for name in ("qkd_exchange", "model_hop", "update_trained", "roles_assigned", "satellite_lost",
                     "model_published", "reset", "command_executed"):
            satellite.event(name, mine=True)
        for name in ("qpu_accuracy", "qpu_device", "confusion", "classical_accuracy", "test_accuracy"):
            satellite.count(name, 7)
"""
LEARNERS = {"mlp": {"model.hidden": [8]}, "logistic": {}, "centroids": {"model.sharpness": 3.0}}
QUANTUM_WORDS = re.compile(r"circuit|qubit|quantum advantage", re.IGNORECASE)


def words(path):
    """The page's text, with the titles and labels of its charts."""
    page = path.read_text("utf-8").partition("<script>")[0]
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return save(tmp_path_factory.mktemp("rows") / "rows.csv", blobs(400, classes=3))


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return write_plugin(tmp_path_factory.mktemp("plugin"), STRANGER)


@pytest.fixture(scope="module")
def settings(table):
    common = FOUR | {"data.source": str(table), "training.steps": 10, "telemetry.housekeeping_s": 50}
    return {name: common | {"model.learner": name} | own for name, own in LEARNERS.items()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, settings, stranger):
    return {
        name: fly(tmp_path_factory.mktemp(name), own, plugins=[stranger]) for name, own in settings.items()
    }


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_report_needs_no_plugin_and_speaks_of_no_circuit(runs, learner):
    text = words(make_report(runs[learner].folder))
    assert f"{learner} on rows.csv" in text and "this model" in text
    assert QUANTUM_WORDS.findall(text) == []
    work = "Distances taken" if learner == "centroids" else "Forward passes"
    assert re.search(rf"{work}: [1-9]", text)


def test_a_report_explains_what_a_plugin_declares(runs):
    text = words(make_report(runs["centroids"].folder))
    assert "centroid_moves 12 How often a satellite moved its centroids." in text
    assert "drifted 12 A centroid moved a long way." in text and "12 centroids drifted" in text


def test_a_plugin_that_uses_built_in_names_changes_nothing_that_the_report_draws(settings, tmp_path):
    run = fly(tmp_path, settings["logistic"], plugins=[write_plugin(tmp_path, NAMESAKE)])
    text = words(run.folder / "report.html")
    assert "plugin.py: qkd_exchange 12" in text and "plugin.py: qpu_accuracy 84" in text
    assert "Did anything go wrong? It did what was asked 12 of 12" in text and '"health":[]' in text
    assert "On the QPU" not in text and "QBER" not in text


def test_a_comparison_charts_each_learners_own_work(runs, settings, tmp_path):
    folders = [run.folder for run in runs.values()]
    text = words(make_report(*folders, out=tmp_path / "classical.html"))
    assert "model.learner mlp logistic centroids" in text and "Forward passes" in text
    assert QUANTUM_WORDS.findall(text) == []
    circuit = fly(tmp_path, settings["logistic"] | {"model.learner": "circuit", "training.rounds": 1})
    assert "Circuit evaluations" in words(make_report(*folders, circuit, out=tmp_path / "all.html"))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_saved_model_predicts_as_its_run_did(runs, table, stranger, learner):
    run, rows = runs[learner], pd.read_csv(table)
    expected = run.model.predict_proba(table)
    assert np.mean(run.model.predict(table) == rows["label"].astype(str)) > 0.8
    for path in (run.folder, run.folder / "model.npz"):
        assert np.array_equal(load_model(path, plugins=[stranger]).predict_proba(table), expected)


def test_predict_runs_a_learner_only_if_it_is_given(runs, table, stranger, tmp_path):
    run = runs["centroids"]
    assert (run.folder / "flown-plugin-1.py").exists()
    refused = flightsw("predict", run.folder, table)
    assert (
        refused.returncode == 2
        and "'centroids'. Install it, or give its file with --plugin" in refused.stderr
    )
    printed = pd.read_csv(io.StringIO(flightsw("predict", run.folder, table, "--plugin", stranger).stdout))
    assert printed.iloc[:, 2:].to_numpy() == pytest.approx(run.model.predict_proba(table), abs=1e-6)
    edited = STRANGER.replace("(design.class_count, design.feature_count)", "(design.class_count, 99)")
    with pytest.raises(InputError, match="has changed since this model was trained"):
        load_model(run.folder, plugins=[write_plugin(tmp_path, edited)])


def test_a_learners_file_cannot_replace_part_of_the_saved_model(settings, tmp_path):
    plugin = write_plugin(tmp_path, STRANGER.replace('"scale"', '"classes"'))
    with pytest.raises(InputError, match=r"a file 'classes', a name that model\.npz uses"):
        fly(tmp_path, settings["centroids"], plugins=[plugin])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_resume_ends_as_the_whole_run_did(runs, settings, stranger, tmp_path, learner):
    def stop(row):
        if row["round"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fly(tmp_path, settings[learner], plugins=[stranger], progress=stop)
    if learner == "centroids":
        with pytest.raises(InputError, match=r"no such plugin(?s:.*)flown-plugin-1\.py"):
            flightsw_ground.run(resume=tmp_path / "run")
    assert flightsw_ground.run(resume=tmp_path / "run", plugins=[stranger]).rounds == runs[learner].rounds


def test_a_replay_with_another_learner_fits_its_own_preprocessing(runs, settings, stranger, tmp_path):
    change = {"model.learner": "logistic"}
    replay = flightsw_ground.run(
        overrides=change, resume=runs["mlp"].folder, out=tmp_path, plugins=[stranger]
    )
    assert replay.summary["model_sha256"] == runs["logistic"].summary["model_sha256"]


@pytest.mark.slow
def test_a_sweep_over_learners_gives_each_ones_run(runs, settings, stranger, tmp_path):
    base = settings["mlp"] | LEARNERS["centroids"]
    rows = sweep(base, vary={"model.learner": list(LEARNERS)}, out=tmp_path, plugins=[stranger], workers=1)
    assert [row["model_sha256"] for row in rows] == [run.summary["model_sha256"] for run in runs.values()]
    passes = {row["case"]: row["mean"] for row in rows.comparison if row["metric"] == "forward_passes"}
    assert passes["model.learner=mlp"] == runs["mlp"].summary["forward_passes"]
    for row, run in zip(rows, runs.values(), strict=True):
        assert 0 < row[f"{run.work_metric}_to_target"] <= row[run.work_metric]
    text = words(tmp_path / "report.html")
    assert "Forward passes" in text and QUANTUM_WORDS.findall(text) == []


@pytest.mark.parametrize("learner", ["mlp", "centroids"])
def test_every_export_works_but_the_circuits(runs, tmp_path, learner):
    folder = shutil.copytree(runs[learner].folder, tmp_path / "run")
    for kind in ("xtce", "telemetry", "pcap"):
        assert export(folder, kind).stat().st_size > 100
    with pytest.raises(InputError, match=f'no circuit to export to Qiskit: its learner is "{learner}"'):
        export(folder)
    assert not (folder / "qiskit").exists()


@pytest.mark.parametrize("learner", ["mlp", "centroids"])
def test_the_qpu_is_refused_for_want_of_a_circuit(runs, settings, stranger, learner):
    for command in (qpu.estimate, qpu.check):
        with pytest.raises(InputError, match=f'"{learner}", which has no circuit to run on a QPU'):
            command(settings[learner], plugins=[stranger])
    with pytest.raises(InputError, match=f'no circuit to evaluate on a QPU: its learner is "{learner}"'):
        qpu.evaluate(runs[learner].folder, {"training.backend": "aer"})
    with pytest.raises(InputError, match=f'has no effect with model.learner = "{learner}"'):
        load(settings[learner] | {"training.backend": "aer"}, plugins=[stranger])
    with pytest.raises(InputError, match=f'"{learner}", which has no circuit to run on a QPU'):
        flightsw_ground.run("ibm-open", {"model.learner": learner}, plugins=[stranger])


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("scenario", builtin_names())
def test_a_scenario_switches_to_another_learner_and_back(stranger, tmp_path, scenario, learner):
    def switched(source, name):
        return load(source, {"model.learner": name}, plugins=[stranger])

    circuit, other = switched(scenario, "circuit"), switched(scenario, learner)
    (tmp_path / "circuit.toml").write_text(circuit.as_toml())
    (tmp_path / "other.toml").write_text(other.as_toml())
    assert not {"circuit", "backend"} & other.plugins.keys()
    assert switched(tmp_path / "circuit.toml", learner).as_table() == other.as_table()
    back, usual = switched(tmp_path / "other.toml", "circuit"), load()
    assert back.plugins == circuit.plugins | {kind: usual.plugins[kind] for kind in ("circuit", "backend")}


@pytest.mark.slow
def test_no_process_imports_qiskit_to_fly_report_or_predict(settings, table, tmp_path):
    (tmp_path / "qiskit.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')\nraise ImportError")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    folder, in_processes = tmp_path / "run", settings["mlp"] | {"runtime.isolation": "process"}
    for arguments in (
        ["run", "--out", folder, *as_arguments(in_processes | {"security.keys": "bb84"})],
        ["predict", folder, table],
    ):
        result = flightsw(*arguments, env=os.environ | {"PYTHONPATH": path})
        assert result.returncode == 0, result.stderr
        assert not QUANTUM_WORDS.search(result.stdout.replace(str(tmp_path), ""))
    assert Run(folder).summary["rounds_completed"] == 3 and not (tmp_path / "imported").exists()
