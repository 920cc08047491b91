"""The emulator's side of the devices that nodes call."""

from typing import Any

from flightsw_ground.control.preparation import Flight
from flightsw_ground.emulator.clock import Device
from flightsw_ground.photons import Terminals


class Devices:
    def __init__(self, flight: Flight) -> None:
        scenario, security = flight.setup.scenario, flight.setup.scenario.security
        self._terminals = Terminals(
            scenario.quantum, flight.sky, scenario.seed, security.eavesdrop_fraction, security.eavesdrop_links
        )
        self.by_name: dict[str, Device] = {"terminal": self._terminals}

    def figures(self) -> dict[str, Any]:
        """What the devices add to the summary."""
        return dict(self._terminals.counts)
