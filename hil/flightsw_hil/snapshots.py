"""IBM's calibrated snapshots of its devices, simulated by Aer.

A circuit is transpiled for the whole device. Its noise model then holds only the qubits that it uses: Aer
builds and converts every error in a model, which for 133 qubits takes far longer than the simulation.
"""

from copy import copy

from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

from flightsw import InputError
from flightsw_hil.devices import Simulator

SNAPSHOTS = {
    vars(cls)["backend_name"].removeprefix("fake_"): cls
    for cls in vars(fake_provider).values()
    if isinstance(cls, type) and issubclass(cls, FakeBackendV2)
}


class Snapshot(Simulator):
    def __init__(self, name: str) -> None:
        key = name.strip().lower().removeprefix("fake_").removeprefix("ibm_")
        if key not in SNAPSHOTS:
            raise InputError(f'training.backend: no snapshot is named "{name}". Use {", ".join(SNAPSHOTS)}.')
        super().__init__(None, SNAPSHOTS[key]())
        self._simulators: dict[frozenset[int], AerSimulator] = {}

    def simulator(self, circuit: QuantumCircuit) -> AerSimulator:
        used = frozenset(circuit.find_bit(qubit).index for each in circuit.data for qubit in each.qubits)
        if used not in self._simulators:
            corner = copy(self.backend)
            corner._target = _restricted(self.backend.target, used)
            self._simulators[used] = AerSimulator(noise_model=NoiseModel.from_backend(corner))
        return self._simulators[used]


def _restricted(target: Target, used: frozenset[int]) -> Target:
    part = Target(num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties)
    for name, by_qubits in target.items():
        if kept := {qubits: each for qubits, each in by_qubits.items() if qubits and used >= set(qubits)}:
            part.add_instruction(target.operation_from_name(name), kept, name)
    return part
