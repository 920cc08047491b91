"""`logistic` and `mlp`: against scikit-learn and finite differences, and in flight with the other plugins."""

import json
import os
import tracemalloc
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from flightsw import InputError, Objective
from flightsw.learning import Problem
from flightsw_ground.scenario.loading import load
from flightsw_plugins.aggregation import aggregators
from flightsw_plugins.codecs import codecs
from flightsw_plugins.learners import Logistic, Mlp
from flightsw_plugins.optimizers import Adam, Cobyla, Sgd, Spsa, optimizers
from flightsw_plugins.routing import routers
from flightsw_plugins.security import ciphers
from flightsw_plugins.training import training_modes
from operations_rig import FOUR
from support import SMALL, as_arguments, assert_accounted, flightsw, fly, write_plugin


def designed(learner, features=5, classes=3):
    learner = replace(learner, precision="float64")
    design = learner.design(Problem(features, classes, np.random.default_rng(1)))
    return learner.architecture(design), design.initial_parameters


def noisy_rows(count=90):
    rng, labels = np.random.default_rng(2), np.arange(count) % 3
    return rng.normal(size=(3, 5))[labels] / 2 + rng.normal(size=(count, 5)), labels


@given(st.lists(st.integers(1, 5), max_size=3), st.integers(2, 4), st.integers(1, 6), st.integers(0, 2**32))
def test_the_gradient_is_the_slope_of_the_loss(hidden, classes, rows, seed):
    rng, (dense, start) = np.random.default_rng(seed), designed(Mlp(tuple(hidden)), 3, classes)
    point, shard = rng.normal(size=len(start)), (rng.normal(size=(rows, 3)), rng.integers(classes, size=rows))
    loss, gradient = dense.loss_and_gradient(point, *shard)
    slopes = [
        (dense.score(point + step, *shard).loss - dense.score(point - step, *shard).loss) / 2e-6
        for step in 1e-6 * np.eye(len(point))
    ]
    assert loss == pytest.approx(dense.score(point, *shard).loss)
    np.testing.assert_allclose(gradient, slopes, atol=1e-6)


def test_logistic_has_the_optimum_of_scikit_learns():
    (dense, start), (features, labels) = designed(Logistic()), noisy_rows()
    ours = minimize(dense.loss_and_gradient, start, (features, labels), jac=True, tol=1e-10).x
    theirs = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000).fit(features, labels)
    expected = theirs.predict_proba(features)
    np.testing.assert_allclose(dense.probabilities(ours, features), expected, atol=1e-5)
    score = dense.score(ours, features, labels)
    assert score == pytest.approx((log_loss(labels, expected), theirs.score(features, labels)))


@pytest.mark.parametrize("hidden", [(7,), (6, 4)])
def test_mlp_descends_step_for_step_as_scikit_learns_does(hidden):
    (dense, _), (features, labels) = designed(Mlp(hidden)), noisy_rows()
    theirs = MLPClassifier(hidden, solver="sgd", alpha=0, momentum=0, learning_rate_init=0.3, random_state=1)
    theirs.partial_fit(features, labels, classes=[0, 1, 2])
    layers = zip(theirs.coefs_, theirs.intercepts_, strict=True)
    ours = np.concatenate([part.ravel() for layer in layers for part in layer])
    for _ in range(20):
        theirs.partial_fit(features, labels)
        ours -= 0.3 * dense.loss_and_gradient(ours, features, labels)[1]
    np.testing.assert_allclose(
        dense.probabilities(ours, features), theirs.predict_proba(features), atol=1e-10
    )


def test_huge_logits_give_a_finite_loss_and_gradient():
    (dense, start), shard = designed(Logistic()), noisy_rows()
    loss, gradient = dense.loss_and_gradient(1e6 * np.sin(np.arange(len(start))), *shard)
    assert np.isfinite([loss, *gradient]).all()


def test_a_model_too_large_for_a_message_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"269,156,358 parameters.*50,000,000.*model\.hidden"):
        fly(tmp_path, {"model.learner": "mlp", "model.hidden": [16_384, 16_384]})


def test_a_learners_own_rate_comes_and_goes_with_it_and_its_optimiser(tmp_path):
    def rate(*layers):
        return load(*layers).plugins["optimizer"].learning_rate

    mlp, circuit = tmp_path / "mlp.toml", tmp_path / "circuit.toml"
    mlp.write_text(load({"model.learner": "mlp"}).as_toml())
    circuit.write_text(load().as_toml())
    assert rate(mlp) == rate(circuit, {"model.learner": "mlp"}) == 0.01
    assert rate(mlp, {"model.learner": "circuit"}) == 0.03
    assert rate(mlp, {"training.optimizer": "sgd"}) == 0.5
    assert rate(mlp, {"training.optimizer": "sgd", "model.learner": "torch"}) == 0.1
    assert rate({"training.learning_rate": 0.03}, {"model.learner": "mlp"}) == 0.03


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    ("optimizer", "copies"), [(Sgd(), 2), (Adam(), 4), (Spsa(), 4), (Cobyla(), 3)], ids=str
)
def test_an_optimiser_keeps_the_precision_and_holds_few_copies(optimizer, copies, precision):
    learner, rng = Mlp((700, 700), precision=precision), np.random.default_rng(1)
    design = learner.design(Problem(5, 3, rng))
    start = design.initial_parameters
    objective = Objective(learner.architecture(design), optimizer, *noisy_rows(9), start, rng)
    tracemalloc.start()
    try:
        assert learner.fit(objective, 3, 1).dtype == precision
        assert tracemalloc.get_traced_memory()[1] < (copies + 0.5) * start.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_no_process_of_an_mlp_mission_imports_qiskit(tmp_path):
    """A stand-in shadows Qiskit in every process, and leaves a mark if it is imported."""
    mark = tmp_path / "imported"
    (tmp_path / "shadow").mkdir()
    stand_in = write_plugin(tmp_path / "shadow", f"open({str(mark)!r}, 'w').close()", "qiskit.py")
    shadowed_on_board = f"""
        from importlib.util import find_spec
        from flightsw import hookimpl

        @hookimpl
        def onboard_round_started(satellite, round_number):
            assert find_spec("qiskit").origin == {str(stand_in)!r}
    """
    path = os.pathsep.join(filter(None, [str(stand_in.parent), os.environ.get("PYTHONPATH")]))
    options = {"env": os.environ | {"PYTHONPATH": path}, "cwd": tmp_path}
    plugin = write_plugin(tmp_path, shadowed_on_board)
    settings = SMALL | {"model.learner": "mlp", "runtime.isolation": "process"}
    flown = flightsw("run", *as_arguments(settings), "--plugin", plugin, "--out=run", **options)
    assert flown.returncode == 0, flown.stderr
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["rounds_completed"], summary["faults"]) == (3, [])
    assert not mark.exists()
    flightsw("run", *as_arguments(SMALL), "--out=circuit", **options)
    assert mark.exists()


def covering_set():
    """Missions that have each built-in plugin of these kinds at least once between them."""
    routes = [
        ("simultaneous", "primary-secondary"),
        ("sequential", "contact-graph"),
        ("asynchronous", "primary-secondary"),
        ("flat", "direct"),
        ("orbital", "ring"),
    ]
    missions = [{"training.mode": mode, "routing.protocol": router} for mode, router in routes]
    for key, hook in KINDS.items():
        for mission, plugin in zip(missions, cycle(hook())):
            mission.setdefault(key, plugin.name)
    # The published protocols merge by rules of their own, and so keep the default plugins.
    missions += [
        {"training.mode": mode.name, "duration_s": 86_400}
        for mode in training_modes()
        if mode.name not in dict(routes)
    ]
    return [*missions, missions[0] | {"payload.codec": "delta", "security.teleport_parameters": 4}]


KINDS = {
    "training.mode": training_modes,
    "routing.protocol": routers,
    "payload.codec": codecs,
    "training.aggregator": aggregators,
    "security.cipher": ciphers,
    "training.optimizer": optimizers,
}


def test_the_covering_set_leaves_no_plugin_out():
    for key, hook in KINDS.items():
        assert {mission[key] for mission in covering_set() if key in mission} == {
            plugin.name for plugin in hook()
        }


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["logistic", "mlp"])
@pytest.mark.parametrize("settings", covering_set(), ids=lambda each: " ".join(map(str, each.values())))
def test_it_learns_with_the_other_plugins(tmp_path, learner, settings):
    run = fly(
        tmp_path, settings | {"model.learner": learner, "security.keys": "preshared", "training.steps": 20}
    )
    assert_accounted(run)
    assert (run.summary["rounds_completed"], run.summary["faults"]) == (3, [])
    assert run.summary["test_accuracy"] > 0.5
    assert run.summary["test_loss"] < np.log(6)


def blas_threads():
    return {each["filepath"]: each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_wide_mlp_gives_the_same_run_on_any_number_of_threads(tmp_path):
    settings = FOUR | {"model.learner": "mlp", "model.hidden": [784, 300], "training.rounds": 1}
    settings |= {"constellation.walker": "53:1/1/0"}
    found = set()
    for threads in (1, 5):
        with threadpool_limits(threads):
            # Only the libraries that are loaded by now have the limit, and they come in no fixed order.
            before = blas_threads()
            found.add(fly(tmp_path, settings | {"payload.codec": "float32"}).summary["model_sha256"])
            assert threads in before.values()
            assert before.items() <= blas_threads().items()
    assert len(found) == 1
