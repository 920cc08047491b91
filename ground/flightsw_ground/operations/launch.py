"""Puts the emulator together for a prepared mission, and flies it."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial

from flightsw import InputError
from flightsw.host.limits import ENFORCED
from flightsw_ground.engine.allowances import provision_sizes
from flightsw_ground.engine.event_loop import Device, EventLoop
from flightsw_ground.engine.hosts import InlineLauncher, Launcher
from flightsw_ground.engine.launcher import ForkServer, ServerProcess
from flightsw_ground.engine.pool import Pool
from flightsw_ground.engine.sample import sampled_satellites
from flightsw_ground.operations.capture import recorder
from flightsw_ground.operations.signer import SIGNER, Signer
from flightsw_ground.operations.telemetry.console import Console
from flightsw_ground.operations.telemetry.live import LivePorts
from flightsw_ground.results.observer import Observer
from flightsw_ground.results.writer import ArchiveWriter
from flightsw_ground.scenario.loading import Setup
from flightsw_ground.scenario.preparation import Flight, provision
from flightsw_ground.world.radio import Radio
from flightsw_ground.world.spacecraft import Fleet
from flightsw_plugins.telemetry.service import CONSOLE, Telemetry

SPACECRAFT_LOG = "spacecraft"


def start_server_early(setup: Setup, stack: ExitStack) -> ServerProcess | None:
    """So that it loads its libraries on another core while the mission is prepared."""
    if setup.scenario.runtime.isolation == "inline" or setup.registry.objects:
        return None
    return stack.enter_context(closing(ServerProcess(setup.registry.sources)))


class Resources:
    """What a mission flies on: spacecraft, and processes, ports and seats, which may refuse to open."""

    def __init__(self, flight: Flight, server: ServerProcess | None = None) -> None:
        runtime = flight.setup.scenario.runtime
        self.ports: LivePorts | None = None
        self.figures: dict[str, list[str]] = {}
        """For the summary."""
        self.provisions = provision(flight)
        hardware = [flight.scenario_of(name) for name in flight.sky.names]
        self.fleet = Fleet(flight.sky, hardware, flight.mission.duration_ns)
        with ExitStack() as stack:
            sizes = provision_sizes(self.provisions[1:])
            self.launcher = self._local_launcher(flight, sizes, server, stack)
            for service in flight.mission.services:
                if isinstance(service, Telemetry) and service.live_speed:
                    self.ports = stack.enter_context(closing(LivePorts(service, service.live_speed)))
            if runtime.seats:
                self._await_remote_computers(flight, sizes, stack)
            self.close = stack.pop_all().close
        self.idle_bytes = self.launcher.idle_bytes

    def _local_launcher(
        self, flight: Flight, sizes: Mapping[str, int], server: ServerProcess | None, stack: ExitStack
    ) -> Launcher:
        runtime = flight.setup.scenario.runtime
        if runtime.isolation == "inline":
            return InlineLauncher(flight.mission)
        if runtime.isolation == "process":
            return stack.enter_context(closing(ForkServer(flight.manifest, sizes, server)))
        apart = {*sampled_satellites(flight.mission), *runtime.seats}
        self.figures["budgets_enforced_on"] = sorted(apart) if ENFORCED else []
        forks = stack.enter_context(closing(ForkServer(flight.manifest, sizes, server, sizes.keys() - apart)))
        return stack.enter_context(closing(Pool(forks, flight.manifest, apart)))

    def _await_remote_computers(self, flight: Flight, sizes: Mapping[str, int], stack: ExitStack) -> None:
        # Here, since no other mission needs TLS.
        from flightsw_ground.operations.remote.launcher import RemoteLauncher

        if flight.setup.registry.objects:
            raise InputError("A plugin given as an object cannot be flown in a seat. Put it in a file.")
        seats = RemoteLauncher(flight.manifest, flight.setup.scenario.runtime, self.launcher, sizes)
        self.launcher = stack.enter_context(closing(seats))
        seats.wait_until_taken()


def launch(
    flight: Flight,
    resources: Resources,
    devices: Mapping[str, Device],
    observer: Observer,
    archive: ArchiveWriter,
) -> None:
    scenario, mission = flight.setup.scenario, flight.mission
    radio = Radio(flight.sky, scenario.seed, mission.plan, flight.faults, resources.fleet)
    resources.fleet.tap = partial(archive.log, SPACECRAFT_LOG)
    radio.tap = recorder(archive, scenario.runtime.capture)
    signer = Signer(flight, observer.uploads, archive, resources.ports)
    devices = {**devices, CONSOLE: Console(archive, resources.ports), SIGNER: signer}
    pace = resources.ports.pace if resources.ports else None
    emulator = EventLoop(
        mission, resources.provisions, resources.launcher, radio, resources.fleet, devices, observer, pace
    )
    emulator.fly(flight.faults)
    emulator.land()
