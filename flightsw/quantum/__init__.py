"""The quantum terminal, as a plugin sees it: what to ask of it, and how to read what comes back."""

from flightsw.quantum.bloch import estimate_angles, from_angles, to_angles
from flightsw.quantum.finite_key import binary_entropy, single_photon_bits
from flightsw.quantum.terminal import (
    Bits,
    Collect,
    Collected,
    Detections,
    Forecast,
    Measure,
    Measured,
    PhotonSource,
    Read,
    Survey,
    Teleport,
    Teleported,
    ask_terminal,
    pack_bits,
    unpack_bits,
)

__all__ = [
    "Bits",
    "Collect",
    "Collected",
    "Detections",
    "Forecast",
    "Measure",
    "Measured",
    "PhotonSource",
    "Read",
    "Survey",
    "Teleport",
    "Teleported",
    "ask_terminal",
    "binary_entropy",
    "estimate_angles",
    "from_angles",
    "pack_bits",
    "single_photon_bits",
    "to_angles",
    "unpack_bits",
]
