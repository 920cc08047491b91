"""Puts the emulator together for a prepared mission, and flies it."""

from collections.abc import Mapping

from flightsw_ground.archive.writer import ArchiveWriter
from flightsw_ground.control.observer import Observer
from flightsw_ground.control.preparation import Flight, provision
from flightsw_ground.emulator.clock import Device, Emulator
from flightsw_ground.emulator.hosts import InlineLauncher, Launcher
from flightsw_ground.emulator.launcher import ForkServer
from flightsw_ground.emulator.radio import Radio


def open_launcher(flight: Flight) -> Launcher:
    inline = flight.setup.scenario.runtime.isolation == "inline"
    return InlineLauncher(flight.mission) if inline else ForkServer(flight.manifest)


def launch(
    flight: Flight,
    launcher: Launcher,
    devices: Mapping[str, Device],
    observer: Observer,
    archive: ArchiveWriter,
) -> None:
    scenario, mission = flight.setup.scenario, flight.mission
    radio = Radio(flight.sky, scenario.links, scenario.seed, mission.plan.index, flight.faults)
    emulator = Emulator(mission, provision(flight), launcher, radio, devices, observer)
    emulator.fly(flight.faults)
    emulator.land()
