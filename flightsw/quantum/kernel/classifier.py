"""A gate table, ready to run. It holds no parameters and never changes, so threads may share one.

Parameters are the circuit's weights followed by the readout's. Every method is one call of the kernel, which
works through the rows a few at a time: its memory depends on the circuit, never on the number of rows.
"""

from __future__ import annotations

from itertools import accumulate, groupby
from typing import Any

import msgspec
import numpy as np

from flightsw.errors import InputError, Refused
from flightsw.learning.learner import Architecture, Score
from flightsw.quantum.kernel._kernel import ffi, lib
from flightsw.quantum.kernel.table import GateKind, GateTable
from flightsw.units import Floats, Ints

_DOUBLES, _INTEGERS, _BATCH, _BYTES = map(ffi.typeof, ("double[]", "int64_t[]", "Batch *", "char[]"))
_uninitialised = ffi.new_allocator(should_clear_after_alloc=False)


class Classifier(Architecture):
    """The `Architecture` of a circuit."""

    def __init__(self, table: GateTable, lanes: int = lib.learner_widest_lanes()) -> None:
        """`lanes` picks a narrower instruction set than the processor's best."""
        if lanes not in (2, 4, 8) or lanes > lib.learner_widest_lanes():
            raise ValueError(f"this processor has no vectors of {lanes} lanes")
        self.table = table
        self.qubits = table.qubits
        self.feature_count = table.input_count
        self.class_count = table.readout.class_count
        self.weight_count = len(table.weight_periods)
        self.layout = {"weights": (self.weight_count,), "readout": (table.readout.parameter_count,)}
        self.flops_per_row = self._flops_per_row()
        self.periods: Floats = np.pad(np.array(table.weight_periods), (0, table.readout.parameter_count))
        self.periods.flags.writeable = False
        self._lanes = lanes
        self._fields = _model_fields(table)  # owns the arrays that the model points to
        self._model = ffi.new("Model *", self._fields)
        self._scratch_bytes = lib.learner_scratch_bytes(self._model, lanes)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self.table)

    @classmethod
    def from_bytes(cls, data: bytes) -> Classifier:
        try:
            return cls(msgspec.msgpack.decode(data, type=GateTable))
        except msgspec.DecodeError as error:
            raise Refused(f"not a classifier: {error}") from error

    def _flops_per_row(self) -> int:
        """Floating-point operations in one forward pass over the whole state, with rotations fused."""
        gates, size = self.table.gates, 1 << self.qubits
        rotated = [qubit if kind <= GateKind.RZ else None for kind, qubit, _ in gates]
        runs = sum(qubit is not None for qubit, _ in groupby(rotated))
        angles = 2 * len(self.table.operations) + 50 * (len(gates) - rotated.count(None))
        readout = (3 + self.qubits) * size + 2 * self.table.readout.parameter_count + 30 * self.class_count
        return angles + 14 * size * runs + size // 2 * rotated.count(None) + readout

    def align(self, parameters: Floats, base: Floats) -> Floats:
        """Angles a whole turn apart are the same angle, so each is taken in the turn nearest to the base."""
        turns = np.divide(
            parameters - base, self.periods, out=np.zeros_like(parameters), where=self.periods > 0
        )
        aligned: Floats = parameters - np.rint(turns) * self.periods
        return aligned

    def outcomes(self, weights: Floats, features: Floats) -> Floats:
        """Exact outcome probabilities (rows, 2**qubits). Qubit 0 is the lowest bit."""
        result = np.empty((len(features), 2**self.qubits))
        readout = np.zeros(self.parameter_count - self.weight_count)
        self._run(np.concatenate([weights, readout]), features, outcomes=result)
        return result

    def probabilities(self, parameters: Floats, features: Floats, measured: Floats | None = None) -> Floats:
        """Class probabilities (rows, classes). `measured` outcomes replace the simulation."""
        result = np.empty((len(features), self.class_count))
        self._run(parameters, features, None, measured, probabilities=result)
        return result

    def score(
        self, parameters: Floats, features: Floats, labels: Ints, measured: Floats | None = None
    ) -> Score:
        """Both figures are NaN for no rows."""
        # Without their sign, negative labels are too large as well.
        if np.asarray(labels, np.int64).view(np.uint64).max(initial=0) >= self.class_count:
            raise ValueError(f"labels must lie between 0 and {self.class_count - 1}")
        batch = self._run(parameters, features, labels, measured)
        return Score(batch.loss, batch.accuracy)

    def loss_and_gradient(
        self, parameters: Floats, features: Floats, labels: Ints, measured: Floats | None = None
    ) -> tuple[float, Floats]:
        """By the adjoint method; or by parameter shift, from outcomes `measured` at `shifted_weights`."""
        gradient = np.empty(self.parameter_count)
        sets = () if measured is None else (self.shift_evaluations,)
        return self._run(parameters, features, labels, measured, sets, gradient=gradient).loss, gradient

    @property
    def shift_evaluations(self) -> int:
        """How many weight vectors one gradient by parameter shift needs."""
        if self.table.shifts is None:
            raise InputError(
                "training.optimizer: parameter shift needs every trained rotation of the circuit to have an "
                'added weight that no other gate uses. Use "spsa" or "cobyla", or the exact "native" backend.'
            )
        return 1 + 2 * len(self.table.shifts)

    def shifted_weights(self, parameters: Floats) -> Floats:
        """The weights as they are, then with each trained rotation a quarter turn up, and down."""
        weights = np.tile(parameters[: self.weight_count], (self.shift_evaluations, 1))
        for index, (_, weight, rate) in enumerate(self.table.shifts or ()):
            weights[2 * index + 1 : 2 * index + 3, weight] += np.array([1, -1]) * np.pi / 2 / rate
        return weights

    def _run(
        self,
        parameters: Floats,
        features: Floats,
        labels: Ints | None = None,
        measured: Floats | None = None,
        sets: tuple[int, ...] = (),
        **results: Floats,
    ) -> Any:
        rows = len(features)
        fields = {
            "rows": rows,
            "parameters": _view("parameters", parameters, (self.parameter_count,)),
            "features": _view("features", features, (rows, self.feature_count)),
        }
        if labels is not None:
            fields["labels"] = _view("labels", labels, (rows,), np.int64, _INTEGERS)
        if measured is not None:
            fields["measured"] = _view("measured outcomes", measured, (*sets, rows, 2**self.qubits))
        for name, result in results.items():
            fields[name] = ffi.from_buffer(_DOUBLES, result)
        batch = ffi.new(_BATCH, fields)
        # Empty lanes would only fill the cache.
        lanes = min(self._lanes, 4) if rows <= 4 else self._lanes
        lib.learner_run(self._model, batch, lanes, _uninitialised(_BYTES, self._scratch_bytes))
        return batch


def _view(
    name: str, values: Any, shape: tuple[int, ...], dtype: type = np.float64, ctype: Any = _DOUBLES
) -> Any:
    array: Any = np.ascontiguousarray(values, dtype)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return ffi.from_buffer(ctype, array)


def _model_fields(table: GateTable) -> dict[str, Any]:
    highest = (qubit if kind <= GateKind.RZ else max(qubit, other) for kind, qubit, other in table.gates)
    gates = [(*gate, 2 << top) for gate, top in zip(table.gates, accumulate(highest, max), strict=True)]
    shifted = [register for register, _, _ in table.shifts or ()]
    return {
        "qubits": table.qubits,
        "unread_qubits": table.readout.unread_qubits,
        "classes": table.readout.class_count,
        "inputs": table.input_count,
        "weights": len(table.weight_periods),
        "gain": table.readout.gain,
        "constant_count": len(table.constants),
        "constants": ffi.new("double[]", table.constants),
        "operation_count": len(table.operations),
        "operations": ffi.new("Operation[]", table.operations),
        "gate_count": len(gates),
        "gates": ffi.new("Gate[]", gates),
        "parity_count": len(table.readout.parities),
        "parities": ffi.new("int32_t[]", table.readout.parities),
        "shift_count": len(shifted),
        "shifted": ffi.new("int32_t[]", shifted),
    }
