"""The quantum channel: the physics behind every node's quantum terminal."""

from flightsw_ground.photons.settings import Optics, QuantumSettings
from flightsw_ground.photons.terminals import Terminals

__all__ = ["Optics", "QuantumSettings", "Terminals"]
