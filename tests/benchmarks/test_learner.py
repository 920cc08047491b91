"""The kernel beside PennyLane and TensorCircuit-NG, and a local fit beside qiskit-machine-learning's VQC.

The kernel's circuit has four layers. In each, a qubit gets RZ and RY of `weight * feature + bias`, and a
ring of CZ follows. The loss is the cross-entropy of qubit 0's outcome. Each peer's gradient is checked
against ours first, and compiling is not timed.
"""

from functools import partial

import numpy as np
import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit

from benchmark_support import PRESHARED, alternating, alternating_calls_ms, mission, once_s, wall_s
from flightsw import CircuitDesign, Objective, Readout
from flightsw_ground import Run
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from flightsw_plugins.circuits import ZzRealAmplitudes
from flightsw_plugins.learners import CircuitLearner
from flightsw_plugins.learners.circuit.lowering import lower
from flightsw_plugins.optimizers import Cobyla

PAPERS = PRESHARED | {
    "model.circuit": "zz-real-amplitudes",
    "training.optimizer": "cobyla",
    "training.steps": 100,
}
LAYERS = 4
SIZES = [(2, 4096), (4, 128), (8, 1), (8, 128), (14, 1)]
"""Qubits and rows: the usual batches, and the sizes at which the kernel leads by least."""


def apply_layers(qubits, weights, features, rz, ry, cz):
    for layer in range(LAYERS):
        for qubit in range(qubits):
            first = 4 * (layer * qubits + qubit)
            rz(weights[first] * features[qubit] + weights[first + 1], qubit)
            ry(weights[first + 2] * features[qubit] + weights[first + 3], qubit)
        for qubit in range(qubits if qubits > 2 else 1):
            cz(qubit, (qubit + 1) % qubits)


def problem(qubits, rows):
    rng = np.random.default_rng(1)
    inputs, weights = ParameterVector("x", qubits), ParameterVector("w", 4 * LAYERS * qubits)
    circuit = QuantumCircuit(qubits)
    apply_layers(qubits, weights, inputs, circuit.rz, circuit.ry, circuit.cz)
    parameters = rng.normal(size=len(weights))
    classifier = lower(CircuitDesign(circuit, inputs, weights, Readout(2), parameters))
    return classifier, parameters, rng.normal(size=(rows, qubits)), rng.integers(2, size=rows)


def pennylane_node(device, qubits, **settings):
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device(device, wires=qubits), **settings)
    def z_of_qubit_zero(weights, columns):
        apply_layers(qubits, weights, columns, qml.RZ, qml.RY, lambda *wires: qml.CZ(wires))
        return qml.expval(qml.Z(0))

    def loss(weights, features, labels):
        return -qml.math.mean(qml.math.log((1 + (1 - 2 * labels) * z_of_qubit_zero(weights, features.T)) / 2))

    return loss


def tensorcircuit_loss(qubits):
    tensorcircuit = pytest.importorskip("tensorcircuit")
    backend = tensorcircuit.set_backend("jax")
    tensorcircuit.set_dtype("complex128")

    def z_of_qubit_zero(weights, row):
        circuit = tensorcircuit.Circuit(qubits)
        rz, ry = (
            lambda angle, qubit, gate=gate: gate(qubit, theta=angle) for gate in (circuit.rz, circuit.ry)
        )
        apply_layers(qubits, weights, row, rz, ry, circuit.cz)
        return backend.real(circuit.expectation_ps(z=[0]))

    def loss(weights, features, labels):
        z = backend.vmap(z_of_qubit_zero, vectorized_argnums=1)(weights, features)
        return -backend.mean(backend.log((1 + (1 - 2 * labels) * z) / 2))

    return loss


@pytest.mark.parametrize(("qubits", "rows"), SIZES)
def test_loss_and_gradient(record, qubits, rows):
    jax, qml = pytest.importorskip("jax"), pytest.importorskip("pennylane")
    jax.config.update("jax_enable_x64", True)
    classifier, *arguments = problem(qubits, rows)
    on_device = [jax.numpy.asarray(argument) for argument in arguments]

    def compiled(loss):
        both = jax.jit(jax.value_and_grad(loss))
        return lambda: jax.block_until_ready(both(*on_device))[1]

    peers = {
        "pennylane_jit": compiled(pennylane_node("default.qubit", qubits, interface="jax")),
        "tensorcircuit": compiled(tensorcircuit_loss(qubits)),
    }
    # Lightning runs one row at a time, so on a batch it is far behind the others.
    if rows == 1:
        lightning = pennylane_node("lightning.qubit", qubits, diff_method="adjoint")
        peers["lightning"] = partial(qml.grad(lightning, argnums=0), *arguments)
    ours = partial(classifier.loss_and_gradient, *arguments)
    for gradient in peers.values():
        np.testing.assert_allclose(gradient(), ours()[1], atol=1e-8)
    times_ms = alternating_calls_ms(flightsw=ours, **peers)
    for peer in peers:
        record(
            f"Loss and gradient, {qubits} qubits, {rows:,} rows",
            "ms",
            at_least=20 if peer == "pennylane_jit" and qubits in (4, 8) else 2,
            **{name: times_ms[name] for name in ("flightsw", peer)},
        )


def test_the_papers_circuit_beside_vqc(tmp_path, record):
    """One satellite's fit of 100 COBYLA evaluations. The peer's whole mission is that fit for each update."""
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit_machine_learning.algorithms import VQC
    from qiskit_machine_learning.optimizers import COBYLA

    rng = np.random.default_rng(1)
    design = ZzRealAmplitudes().build(4, 6, rng)
    rows = next(iter(prepare_flight(load("default", PAPERS)).dataset.shards.values())).train
    objective = Objective(lower(design), Cobyla(), rows.features, rows.labels, design.initial_parameters, rng)
    vqc = VQC(
        feature_map=zz_feature_map(4, reps=1),
        ansatz=real_amplitudes(4, reps=3),
        optimizer=COBYLA(maxiter=100),
        initial_point=design.initial_parameters,
        interpret=lambda outcome: outcome % 6,
        output_shape=6,
    )
    vqc_s = once_s(partial(vqc.fit, rows.features, np.eye(6)[rows.labels]))
    fit_ms = alternating_calls_ms(flightsw=partial(CircuitLearner().fit, objective, 100, 1))
    record(f"One local fit of {len(rows)} rows", "ms", at_least=1000, **fit_ms, vqc=1e3 * vqc_s)
    mission_s = alternating(flightsw=partial(wall_s, mission(tmp_path, PAPERS)))
    fits = Run(tmp_path).summary["updates_trained"]
    record(f"A mission of {fits:,} fits", "s", at_least=1000, **mission_s, vqc_extrapolated=fits * vqc_s)
