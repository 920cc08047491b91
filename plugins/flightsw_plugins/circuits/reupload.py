"""Data re-uploading: the features enter again in every layer, through trained angles."""

from dataclasses import dataclass
from itertools import cycle, islice, product
from typing import ClassVar, Literal

import numpy as np

from flightsw import MAX_QUBITS, CircuitDesign, Readout, option


@dataclass(frozen=True)
class Reupload:
    """Layers of RY and RZ, whose angles are trained affine functions of the features, between rings of CZ."""

    name: ClassVar[str] = "reupload"
    scaling: ClassVar[Literal["standard"]] = "standard"
    features: int = option(24, "The most features. More are reduced by PCA.", ge=1, le=1024)
    qubits: int = option(4, "The circuit's width.", ge=1, le=MAX_QUBITS)
    layers: int = option(3, "How many times the features enter.", ge=1, le=64)
    fan_in: int = option(8, "The features in one angle.", ge=1, le=64)

    def build(self, feature_count: int, class_count: int, rng: np.random.Generator) -> CircuitDesign:
        from qiskit.circuit import ParameterVector, QuantumCircuit

        fan_in = min(self.fan_in, feature_count)
        inputs = ParameterVector("x", feature_count)
        weights = ParameterVector("w", self.layers * self.qubits * 2 * (fan_in + 1))
        circuit, feed, unused = QuantumCircuit(self.qubits, name=self.name), cycle(inputs), iter(weights)
        for layer in range(self.layers):
            for qubit in range(self.qubits - 1 if layer else 0):
                circuit.cz(qubit, qubit + 1)
            for qubit, rotate in product(range(self.qubits), (circuit.rz, circuit.ry)):
                rotate(sum((next(unused) * x for x in islice(feed, fan_in)), next(unused)), qubit)
        readout = Readout(class_count, tuple(range(1, 2**self.qubits)), 4.0)
        initial = rng.normal(0, 0.1, len(weights) + readout.parameter_count)
        return CircuitDesign(circuit, list(inputs), list(weights), readout, initial)
