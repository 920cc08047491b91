"""Circuits: ours, the papers', and a user's own file."""

from flightsw import Circuit, hookimpl
from flightsw_plugins.circuits.file import File
from flightsw_plugins.circuits.reupload import Reupload
from flightsw_plugins.circuits.zz_real_amplitudes import ZzRealAmplitudes


@hookimpl
def circuits() -> list[type[Circuit]]:
    return [Reupload, ZzRealAmplitudes, File]
