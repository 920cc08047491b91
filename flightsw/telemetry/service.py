"""The service that commands and telemetry travel by, and the ground's half of it.

The ground node does no I/O either. It meets the operator through a device, the console, which takes the
telemetry that has come down and hands over the commands that have been sent live.
"""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from typing import ClassVar

import msgspec

from flightsw.errors import InputError, Refused
from flightsw.executive.node import Ground, Satellite
from flightsw.executive.tasks import Wait
from flightsw.hookspecs import hookimpl
from flightsw.messages import on_boot, on_message
from flightsw.mission import Mission
from flightsw.protocols import Service
from flightsw.telemetry import pus
from flightsw.telemetry.onboard import Downlink, Onboard, Uplink
from flightsw.telemetry.settings import TelemetrySettings
from flightsw.units import NEVER_NS, to_ns

CONSOLE = "console"
"""The device. It takes a list of senders and their packets; or, given nothing, returns the live commands."""
UPLINK_LEAD_S = 3 * 3600
"""About two orbits: time enough to find a route, without filling an inbox with next week's commands."""


@dataclass(frozen=True)
class Telemetry(TelemetrySettings):
    """Housekeeping, events and commands, in PUS packets."""

    name: ClassVar[str] = "telemetry"

    def prepare(self, mission: Mission) -> "Telemetry":
        names = mission.plan.satellites
        if self.live_speed and len(names) > pus.APIDS:
            raise InputError(
                f"telemetry.live_speed needs an APID for each satellite, and there are {pus.APIDS:,}. "
                "Lower constellation.count."
            )
        for number, tagged in enumerate(self.commands, 1):
            key = f"telemetry.commands[{number}]"
            if tagged.satellite is not None and tagged.satellite not in names:
                nearest = get_close_matches(tagged.satellite.upper(), names, 1, 0)[0]
                raise InputError(
                    f"{key}.satellite is {tagged.satellite!r}, which is not in this mission. Did you mean "
                    f"{nearest}?"
                )
            if to_ns(tagged.at_s) > mission.duration_ns:
                mission.notes.append(f"{key} is tagged for after the mission's end.")
        return self

    @on_boot(Satellite)
    async def report(self, satellite: Satellite) -> None:
        await Onboard(satellite, self).report()

    @on_message(Uplink, Satellite)
    async def obey(self, satellite: Satellite, uplink: Uplink) -> None:
        await Onboard(satellite, self).obey(uplink)

    @on_message(Downlink, Ground)
    async def hand_over(self, ground: Ground, downlink: Downlink) -> None:
        ground.count("telemetry_packets", len(downlink.reports))
        ground.device(CONSOLE, msgspec.msgpack.encode([(downlink.sender, each) for each in downlink.reports]))

    @on_boot(Ground)
    async def send_tagged_commands(self, ground: Ground) -> None:
        counts: Counter[str] = Counter()
        for tagged in sorted(self.commands, key=lambda each: each.at_s):
            await ground.sleep_until(to_ns(tagged.at_s - UPLINK_LEAD_S))
            for name in [tagged.satellite] if tagged.satellite else ground.plan.satellites:
                # Counted down from the top, to stay clear of the counts that a live operator uses.
                counts[name] -= 1
                apid = pus.apid_of(ground.plan.index[name])
                _send_up(ground, name, pus.encode_command(tagged.packet(), apid, counts[name]), tagged.at_s)

    @on_boot(Ground)
    async def send_live_commands(self, ground: Ground) -> None:
        commands: list[bytes] = []

        def any_sent() -> bool:
            commands.extend(msgspec.msgpack.decode(ground.device(CONSOLE, b"")))
            return bool(commands)

        while self.live_speed:
            await Wait(NEVER_NS, any_sent)
            for command in commands:
                try:
                    _send_up(ground, _addressee(ground, command), command, 0)
                except Refused as refusal:
                    ground.event("command_refused", reason=str(refusal))
            commands.clear()


def _addressee(ground: Ground, command: bytes) -> str:
    apid, names = pus.open_command(command).apid, ground.plan.names
    if not 0 < apid < len(names):
        raise Refused(f"no satellite has APID {apid}")
    return names[apid]


def _send_up(ground: Ground, satellite: str, command: bytes, at_s: float) -> None:
    ground.event("command_sent", satellite=satellite, packet=command.hex())
    ground.send(satellite, Uplink(command, to_ns(at_s)))


@hookimpl
def services() -> list[type[Service]]:
    return [Telemetry]
