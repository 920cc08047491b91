"""BB84, E91 and teleportation as Qiskit circuits.

The emulator samples these protocols' statistics directly, which is far faster. The circuits are the
definition that it is tested against, and what runs on a QPU. One shot is one pulse, pair or copy.

A setting is an angle from Z towards X on the Bloch sphere: 0 is the Z basis and pi/2 the X basis. What the
receiver reads is always in the register `received`.
"""

from typing import Literal

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter


def bb84_circuit(
    bit: int, sender_rad: float, receiver_rad: float, eavesdropper_rad: float | None = None
) -> QuantumCircuit:
    """Prepare `bit` in the sender's basis and measure it in the receiver's."""
    circuit = QuantumCircuit(QuantumRegister(1, "photon"), name="bb84")
    if bit:
        circuit.x(0)
    circuit.ry(sender_rad, 0)
    _fly(circuit, 0, receiver_rad, eavesdropper_rad)
    return circuit


def e91_circuit(
    sender_rad: float, receiver_rad: float, eavesdropper_rad: float | None = None
) -> QuantumCircuit:
    """Share a Bell pair and measure both halves. The sender's outcome is in the register `kept`."""
    circuit = QuantumCircuit(QuantumRegister(2, "pair"), name="e91")
    circuit.h(0)
    circuit.cx(0, 1)
    _measure(circuit, 0, sender_rad, "kept")
    _fly(circuit, 1, receiver_rad, eavesdropper_rad)
    return circuit


def teleportation_circuit(
    theta: float | Parameter, phi: float | Parameter, axis: Literal["x", "y", "z"]
) -> QuantumCircuit:
    """Teleport U(theta, phi, 0)|0> and measure it along one axis. This is a dynamic circuit."""
    corrections, received = ClassicalRegister(2, "corrections"), ClassicalRegister(1, "received")
    circuit = QuantumCircuit(QuantumRegister(3, "q"), corrections, received, name="teleportation")
    circuit.u(theta, phi, 0, 0)
    circuit.h(1)
    circuit.cx(1, 2)
    circuit.barrier()  # Keeps a transpiler from merging the state into the protocol.
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], corrections)
    with circuit.if_test((corrections[1], 1)):
        circuit.x(2)
    with circuit.if_test((corrections[0], 1)):
        circuit.z(2)
    if axis == "y":
        circuit.sdg(2)
    if axis != "z":
        circuit.h(2)
    circuit.measure(2, received)
    return circuit


def _fly(circuit: QuantumCircuit, qubit: int, receiver_rad: float, eavesdropper_rad: float | None) -> None:
    circuit.barrier()  # Keeps a transpiler from cancelling the sender's rotation against the receiver's.
    if eavesdropper_rad is not None:
        _measure(circuit, qubit, eavesdropper_rad, "intercepted")
        circuit.ry(eavesdropper_rad, qubit)
        circuit.barrier()
    _measure(circuit, qubit, receiver_rad, "received")


def _measure(circuit: QuantumCircuit, qubit: int, setting_rad: float, name: str) -> None:
    register = ClassicalRegister(1, name)
    circuit.add_register(register)
    circuit.ry(-setting_rad, qubit)
    circuit.measure(qubit, register)
