"""Hardware in the loop. Every satellite imports this file, so Qiskit is loaded only in the QPU process."""

from flightsw import Backend, hookimpl
from flightsw_hil.choices import Aer, Fake, Ibm, QiskitMl


@hookimpl
def backends() -> list[type[Backend]]:
    return [Aer, Fake, Ibm, QiskitMl]
