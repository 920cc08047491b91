"""The QPU, as a satellite and a plugin see it. Circuits run in another process, which alone loads Qiskit."""

from flightsw.qpu.backend import QpuBackend
from flightsw.qpu.messages import QpuError
from flightsw.qpu.settings import QpuSettings

__all__ = ["QpuBackend", "QpuError", "QpuSettings"]
