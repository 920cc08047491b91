"""Missions that use a QPU, through the Python API."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest

import flightsw_ground
from flightsw import InputError, Objective, Readout
from flightsw.quantum import circuit_objective
from flightsw.quantum.qpu_messages import Price
from flightsw_ground import qpu
from flightsw_ground.qpu.export import _readout, export_model
from flightsw_ground.qpu.session import Workload
from flightsw_hil.choices import Aer
from flightsw_plugins.learners.circuit.lowering import lower
from flightsw_plugins.optimizers import Adam
from support import SMALL, fly, write_plugin

QUICK = {"security.keys": "preshared"}
TWO = ["SAT-1-03", "SAT-1-04"]
PROVIDER = """
from dataclasses import dataclass

import flightsw


@dataclass(frozen=True)
class Acme(flightsw.QpuBackend):
    name = "acme"
    log: str = flightsw.option("", "A file that gets a line for each job.")

    def connect(self):
        from qiskit.primitives import StatevectorSampler

        log = self.log

        class Sampler(StatevectorSampler):
            def run(self, pubs, *, shots=None):
                with open(log, "a") as file:
                    print(shots, file=file)
                return super().run(pubs, shots=shots)

        return Sampler()


@flightsw.hookimpl
def backends():
    return [Acme]
"""


@pytest.fixture(scope="module")
def on_manila(tmp_path_factory):
    """Two satellites, each a process, and nothing that learns but the snapshot."""
    settings = {
        "constellation.names": TWO,
        "runtime.isolation": "process",
        "duration_s": 86400,
        "training.backend": "fake:manila",
        "training.rounds": 2,
        "training.steps": 12,
        "training.batch_size": 16,
        "training.shots": 256,
        "security.teleport_parameters": 2,
        "security.teleport_copies": 300,
        "qpu.uses": ["training", "evaluation", "bb84", "teleportation"],
        "qpu.evaluation_rows": 200,
        "qpu.link": ["ground", TWO[0]],
    }
    return fly(tmp_path_factory.mktemp("manila"), QUICK | settings), SMALL | QUICK | settings


@pytest.mark.slow
def test_two_satellites_learn_on_a_snapshot_and_noise_is_shown_beside_the_ideal(on_manila):
    summary = on_manila[0].summary
    assert summary["test_accuracy"] > 0.45 > 1.5 * summary["majority_accuracy"]
    assert (summary["qpu_device"], summary["qpu_rows"]) == ("fake_manila", 200)
    assert 0.01 < abs(summary["qpu_loss"] / summary["qpu_ideal_loss"] - 1) < 0.5
    assert summary["peak_rss_mib"] < 48
    assert not [child for child in psutil.Process().children() if "flightsw_hil.process" in child.cmdline()]


def test_bb84_and_teleportation_on_a_snapshot_are_plausible(on_manila):
    summary = on_manila[0].summary
    assert 0.005 < summary["qpu_qber"] < 0.04  # Manila misreads 1% to 10% of bits, by qubit.
    assert 0.1 < summary["qpu_key_bits"] / summary["qpu_sifted_bits"] < 0.5
    assert summary["key_bits_generated"] == 0
    assert 0.85 < summary["qpu_teleportation_fidelity"] < 0.95
    assert summary["qpu_models_teleported"] == 1


def test_the_estimate_is_an_upper_bound_and_tight(on_manila):
    run, settings = on_manila
    costs = qpu.estimate("default", settings)
    assert (costs["training"].jobs, costs["training"].shots) == (48, 48 * 2 * 16 * 256)
    skipped = 4 - run.summary["updates_trained"]
    assert run.summary["qpu_jobs"] == costs["total"].jobs - 12 * skipped
    assert run.summary["qpu_shots"] == costs["total"].shots - 12 * skipped * 2 * 16 * 256
    assert costs["total"].qpu_s == pytest.approx(2 * costs["total"].jobs + 350e-6 * costs["total"].shots)


def test_ibm_open_fits_the_free_plan():
    total = qpu.estimate("ibm-open")["total"]
    assert 0 < total.qpu_s < 60
    assert 0 < total.jobs < 5


def test_the_most_steps_are_estimated_without_taking_them():
    one, most = (qpu.estimate("ibm-open", {"qpu.steps": steps})["training"] for steps in (1, 1_000_000))
    assert (most.jobs, most.shots) == (10**6 * one.jobs, 10**6 * one.shots)


def test_a_circuit_with_no_weights_trains_its_readout():
    frozen = SMALL | {"model.frozen": True, "training.backend": "aer", "qpu.satellites": TWO}
    assert qpu.estimate("default", frozen)["training"].jobs == 2 * 3 * 3


def test_batches_are_cut_to_the_services_limits():
    assert Workload("model", 10_001, 1000).cost().jobs == 2
    assert Workload("model", 1000, 1).cost(Price(0, gates=20_000, two_qubit_gates=0)).jobs == 4


@pytest.mark.slow
def test_a_providers_plugin_trains_only_the_chosen_satellite_in_the_chosen_round_and_replays(tmp_path):
    plugins, log = [write_plugin(tmp_path, PROVIDER)], tmp_path / "jobs.log"
    settings = QUICK | {
        "training.backend": "acme",
        "training.log": str(log),
        "training.batch_size": 4,
        "qpu.uses": ["training"],
        "qpu.satellites": TWO[:1],
        "qpu.rounds": [2],
        "qpu.steps": 2,
        "qpu.cap_s": 20,
    }
    with pytest.raises(InputError, match="--spend"):
        fly(tmp_path, settings, plugins=plugins)
    assert not (tmp_path / "run").exists()
    run = fly(tmp_path, settings, plugins=plugins, spend=True)
    short = [
        (each["node"], each["round_number"]) for each in run.events("update_trained") if each["steps"] == 2
    ]
    assert short == [(TWO[0], 2)]

    # The sampler has no seed, so only the journal can give the same model.
    replay = flightsw_ground.run(resume=run.folder, out=tmp_path / "replay", plugins=plugins)
    assert replay.summary["model_sha256"] == run.summary["model_sha256"]
    with pytest.raises(InputError, match="never overwritten"):
        fly(tmp_path, settings, plugins=plugins, spend=True)
    flown = (run.summary, run.document("scenario"))
    again = {"resume": run.folder, "plugins": plugins, "spend": True}
    with pytest.raises(InputError, match="another job than the journal has"):
        flightsw_ground.run(
            overrides={"training.learning_rate": 0.5}, out=run.folder, overwrite=True, **again
        )
    assert (run.document("summary"), run.document("scenario")) == flown
    with pytest.raises(InputError, match="jobs went to 'acme'"):
        flightsw_ground.run(overrides={"training.log": "other"}, out=tmp_path / "moved", **again)
    assert log.read_text().split() == ["1024"] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.backend": "ibm", "qpu.cap_s": 60}, "only satellites that are named"),
        ({"training.backend": "ibm", "qpu.satellites": TWO}, "needs a cap"),
        ({"training.backend": "ibm", "qpu.satellites": TWO, "qpu.cap_s": 60}, "60 left of its cap"),
        ({"training.backend": "aer", "qpu.satellites": ["SAT-1-3"]}, "no 'SAT-1-3'.*'SAT-1-03'"),
        ({"training.backend": "aer", "qpu.rounds": [4]}, "has 3 rounds"),
        ({"training.backend": "qiskit-ml"}, "zz-real-amplitudes"),
        ({"qpu.uses": ["bb84"]}, "needs a QPU"),
    ],
)
def test_what_cannot_fly_is_refused_before_any_process_starts(tmp_path, monkeypatch, settings, message):
    monkeypatch.setattr(subprocess, "Popen", None)
    with pytest.raises(InputError, match=message):
        fly(tmp_path, settings, spend=True)


def test_spsa_gradients_average_to_the_true_one_and_the_readouts_is_exact(classifiers, designs):
    classifier, point = classifiers["reupload"], designs["reupload"].initial_parameters
    rng = np.random.default_rng(1)
    features, labels = rng.normal(size=(8, 5)), rng.integers(3, size=8)

    class Exact(Aer):
        def outcomes(self, classifier, weights, features, rng, device):
            return np.stack([classifier.outcomes(vector, features) for vector in weights])

    usual = Objective(classifier, Adam(), features, labels, point, rng)
    objective = circuit_objective(usual, Exact(), None)
    mean = np.mean([objective.gradient(point) for _ in range(300)], axis=0)
    exact, count = classifier.loss_and_gradient(point, features, labels)[1], classifier.weight_count
    assert np.corrcoef(mean[:count], exact[:count])[0, 1] > 0.7
    assert np.corrcoef(mean[count:], exact[count:])[0, 1] > 0.95
    shifted = circuit_objective(usual, Exact(estimator="parameter-shift"), None)
    assert shifted.gradient(point) == pytest.approx(exact, abs=1e-10)


@pytest.mark.parametrize("circuit", ["reupload", "zz-real-amplitudes"])
def test_an_exported_model_predicts_the_same_in_qiskit_machine_learning(tmp_path, circuit):
    from qiskit import qasm3, qpy
    from qiskit.quantum_info import Statevector
    from qiskit_machine_learning.neural_networks import SamplerQNN
    from qiskit_machine_learning.primitives import QMLSampler

    from flightsw import Classifier
    from flightsw_ground.data import Preprocessing

    table = np.random.default_rng(1).normal(size=(300, 6))
    table[:, 1], table[:, 5] = np.exp(3 * table[:, 1]), table[:, 0] > table[:, 2]
    np.savetxt(tmp_path / "table.csv", table, delimiter=",", header="a,tailed,c,d,e,label", comments="")
    settings = {"model.circuit": circuit, "training.rounds": 1, "data.source": str(tmp_path / "table.csv")}
    run = fly(tmp_path, QUICK | settings)
    as_qpy, as_qasm, as_json = export_model(run, tmp_path / "export")
    model, arrays = json.loads(as_json.read_text()), run.model_arrays()
    with as_qpy.open("rb") as file:
        (exported,) = qpy.load(file)
    raw, ranked = 2 * table[:10, :5], 2 * table[:10, :5]
    steps = {name: np.array(value) for name, value in model["preprocessing"].items()}
    assert steps["heavy"].tolist() == [1]
    ranked[:, 1] = np.interp(raw[:, 1], steps["quantiles"][0], steps["scores"][0])
    features = (ranked - steps["centre"]).clip(steps["low"], steps["high"]) @ steps["weights"] + steps[
        "offset"
    ]
    features = features[:, model["circuit_features"]]
    classifier = Classifier.from_bytes(arrays["classifier"].tobytes())
    expected = classifier.probabilities(
        arrays["parameters"], Preprocessing.from_arrays(arrays).transform(raw)
    )

    def read_out(outcomes):
        scores = outcomes @ np.array(model["readout"]["matrix"]) + model["readout"]["bias"]
        scores = np.exp(scores) if model["readout"]["softmax"] else scores
        return scores / scores.sum(axis=1, keepdims=True)

    exact = np.array([Statevector(exported.assign_parameters(row)).probabilities() for row in features])
    assert read_out(exact) == pytest.approx(expected, abs=1e-10)
    # With no shots it is exact. A trained readout magnifies shot noise several times.
    network = SamplerQNN(circuit=exported, input_params=exported.parameters, sampler=QMLSampler())
    assert read_out(network.forward(features, [])) == pytest.approx(expected, abs=1e-9)
    loaded = qasm3.loads(as_qasm.read_text())
    by_name = {
        f"_x_{index}_": value for index, value in zip(model["circuit_features"], features[0], strict=True)
    }
    assert Statevector(loaded.assign_parameters(by_name)).probabilities() == pytest.approx(exact[0])


def test_the_exported_qasm_and_qpy_take_more_than_ten_features_in_the_same_order(tmp_path):
    from qiskit import qasm3, qpy
    from qiskit.quantum_info import Statevector

    as_qpy, as_qasm, _ = export_model(fly(tmp_path, QUICK | {"training.rounds": 1}), tmp_path / "export")
    with as_qpy.open("rb") as file:
        circuits = [*qpy.load(file), qasm3.loads(as_qasm.read_text())]
    row = np.random.default_rng(1).normal(size=circuits[0].num_parameters)
    expected, found = (Statevector(each.assign_parameters(row)).probabilities() for each in circuits)
    assert len(row) > 10 and found == pytest.approx(expected)


def test_the_exported_readout_leaves_out_qubits_that_are_not_measured(designs):
    design = designs["papers"]
    classifier = lower(replace(design, readout=Readout(3, unread_qubits=1)))
    weights, rows = design.initial_parameters, np.random.default_rng(1).normal(size=(4, 3))
    matrix = _readout(classifier, np.empty(0))["matrix"]
    assert classifier.outcomes(weights, rows) @ matrix == pytest.approx(
        classifier.probabilities(weights, rows)
    )


def test_the_entry_point_loads_nothing_heavy():
    script = "import sys, flightsw_hil; print([m for m in sys.modules if m.startswith(('qiskit', 'scipy'))])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
