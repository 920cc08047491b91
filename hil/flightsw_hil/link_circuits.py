"""The link's protocols with every setting as a parameter, so that each is transpiled once and is one job.

Classical bits are reversed, which makes bit 0 of an outcome the one that the receiver read.
"""

from collections.abc import Callable

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from flightsw_hil.quantum_circuits import bb84_circuit, teleportation_circuit


def _bb84(settings: int) -> QuantumCircuit:
    """Values: the sender's angle, to which a bit of 1 adds pi; the receiver's; and any eavesdropper's."""
    return _received_first(bb84_circuit(0, *ParameterVector("setting", settings)))


def _teleportation() -> QuantumCircuit:
    """Values: theta and phi of the state, then theta and phi of the axis along which it is read."""
    theta, phi, axis_theta, axis_phi = ParameterVector("angle", 4)
    circuit = teleportation_circuit(theta, phi, "z")
    reading = circuit.data.pop()
    circuit.rz(-axis_phi, reading.qubits[0])
    circuit.ry(-axis_theta, reading.qubits[0])
    circuit.append(reading)
    return _received_first(circuit)


def _received_first(circuit: QuantumCircuit) -> QuantumCircuit:
    plain = QuantumCircuit(circuit.num_qubits, circuit.num_clbits, name=circuit.name)
    return plain.compose(circuit, clbits=plain.clbits[::-1])


LINK_CIRCUITS: dict[str, Callable[[], QuantumCircuit]] = {
    "bb84": lambda: _bb84(2),
    "intercepted bb84": lambda: _bb84(3),
    "teleportation": _teleportation,
}
