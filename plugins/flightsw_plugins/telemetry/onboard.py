"""A satellite's half of the service: it executes commands, and reports without being asked.

Unasked reports are made only while the ground is in view, expire with that contact, and are spaced so that
they take a small share of the link. So they never queue up, and between them a satellite is not even stepped.
"""

import resource
import sys
from dataclasses import replace
from typing import Any

from flightsw import GROUND, NEVER_NS, SECOND_NS, Contact, Event, Satellite, ServiceMessage, State, to_ns
from flightsw_plugins.telemetry import definitions as packets, pus
from flightsw_plugins.telemetry.definitions import ANOMALY_CODES, Anomaly, FailureCode, Parameter, PusPacket
from flightsw_plugins.telemetry.events import CommandExecuted, CommandFailed
from flightsw_plugins.telemetry.settings import PARAMETER_RANGES, TelemetrySettings

LINK_SHARE = 0.01
# The message's header, its tag, its frame and the acknowledgement, generously.
_OVERHEAD_BYTES = 128
_LOOK_AHEAD_NS = 7200 * SECOND_NS
_PERIOD = Parameter.housekeeping_s.name
_WATCHED: tuple[type[Event], ...] = (*ANOMALY_CODES, CommandExecuted)
"""The events with which a satellite's anomalies can change."""


class Uplink(ServiceMessage):
    command: bytes
    execute_ns: int


class PluginUplink(ServiceMessage):
    """One of a plugin's own commands, by its name."""

    command: str
    arguments: dict[str, Any]
    execute_ns: int


class Downlink(ServiceMessage):
    reports: list[bytes]


class ReportTimes(State):
    last_housekeeping_ns: int | None = None
    next_events_ns: int = 0
    link_free_ns: int = 0


class Onboard:
    """All that it remembers is in the satellite's state, so each handler makes its own."""

    def __init__(self, satellite: Satellite, settings: TelemetrySettings) -> None:
        self._satellite = satellite
        self._index = satellite.plan.index[satellite.name]
        self._settings = settings
        self._usual_period_s = settings.period_s

    async def obey(self, uplink: Uplink) -> None:
        envelope, request = pus.open_command(uplink.command), pus.request_id(uplink.command)
        wanted = envelope.acknowledge
        try:
            command = pus.read_command(envelope)
        except pus.Unacceptable as refusal:
            self._satellite.emit(CommandFailed(None, refusal.failure.name))
            self._send([packets.Rejected(**request, failure=refusal.failure)])
            return
        if wanted & pus.ACKNOWLEDGE_ACCEPTANCE:
            self._send([packets.Accepted(**request)])
        await self._satellite.sleep_until(uplink.execute_ns)
        try:
            reports = self._execute(command)
        except pus.Unacceptable as refusal:
            self._satellite.emit(CommandFailed(command.name, refusal.failure.name))
            reports = [packets.Failed(**request, failure=refusal.failure)]
        else:
            self._satellite.emit(CommandExecuted(command.name))
            reports += [packets.Completed(**request)] if wanted & pus.ACKNOWLEDGE_COMPLETION else []
        if reports:
            self._send(reports)

    async def report(self) -> None:
        """Housekeeping when it is due, and events when there are new ones."""
        satellite, times = self._satellite, self._satellite.load(ReportTimes)
        reported: dict[Anomaly, int] = {}
        while True:
            anomalies, period_s = self._anomalies(), self._period_s
            housekeeping_ns = self._housekeeping_due_ns(times.last_housekeeping_ns)
            events_ns = NEVER_NS if anomalies == reported else times.next_events_ns
            due_ns = max(min(housekeeping_ns, events_ns), times.link_free_ns, satellite.now_ns)
            view_ns, contact = self._next_view(due_ns)
            if view_ns > satellite.now_ns or contact is None:
                await self._wait(view_ns, anomalies, period_s)
                continue
            reports: list[PusPacket] = []
            if events_ns <= view_ns:
                reports += [
                    packets.EventReport(*each) for each in anomalies.items() if each not in reported.items()
                ]
                reported = anomalies
                times.next_events_ns = view_ns + to_ns(self._settings.events_s)
            if housekeeping_ns <= view_ns:
                reports.append(self._housekeeping())
                times.last_housekeeping_ns = view_ns
            times.link_free_ns = view_ns + _spacing_ns(self._send(reports, contact.end_ns), contact)
            satellite.save(times)

    def _next_view(self, from_ns: int) -> tuple[int, Contact | None]:
        """When the ground is next in view, and the contact; or when to look again."""
        horizon_ns = min(from_ns + _LOOK_AHEAD_NS, NEVER_NS)
        for contact in self._satellite.plan.contacts(self._satellite.name, from_ns, horizon_ns):
            if contact.peer == GROUND:
                return max(from_ns, contact.start_ns), contact
        return horizon_ns, None

    async def _wait(self, until_ns: int, anomalies: dict[Anomaly, int], period_s: int) -> None:
        """Wake early for a new anomaly or period. That is tested in every step, so the test starts cheap."""
        count = self._satellite.events_since_boot.get
        seen = list(map(count, _WATCHED))

        def changed() -> bool:
            nonlocal seen
            before, seen = seen, list(map(count, _WATCHED))
            return self._period_s != period_s or (seen != before and self._anomalies() != anomalies)

        await self._satellite.sleep_until(until_ns, or_when=changed)

    @property
    def _period_s(self) -> int:
        return int(self._satellite.parameters.get(_PERIOD, self._usual_period_s))

    def _housekeeping_due_ns(self, last_ns: int | None) -> int:
        period_ns = self._period_s * SECOND_NS
        if not period_ns:
            return NEVER_NS
        # The first reports are spread over one period, so that they do not all come at once.
        first_ns = period_ns * self._index // len(self._satellite.plan.names)
        return first_ns if last_ns is None else last_ns + period_ns

    def _anomalies(self) -> dict[Anomaly, int]:
        satellite, status = self._satellite, self._satellite.status
        counts = {ANOMALY_CODES.get(event): count for event, count in satellite.events_since_boot.items()}
        counts |= {Anomaly["reset"]: status.resets, Anomaly["safe_mode"]: int(status.safe_mode)}
        return {anomaly: counts[anomaly] for anomaly in Anomaly if counts.get(anomaly)}

    def _housekeeping(self) -> packets.Housekeeping:
        satellite, status = self._satellite, self._satellite.status
        spacecraft = satellite.spacecraft
        peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        report = packets.Housekeeping(
            mode=packets.Mode(status.safe_mode),
            resets=status.resets,
            updates_trained=satellite.updates_trained,
            training_steps=satellite.training_steps,
            housekeeping_s=self._period_s,
            inbox_messages=status.inbox_messages,
            outbox_messages=status.outbox_messages,
            store_bytes=status.store_bytes,
            peak_rss_kib=peak_rss // 1024 if sys.platform == "darwin" else peak_rss,
            plugin_cpu_ms=status.plugin_cpu_ns // 1_000_000,
            charge_permille=round(1000 * spacecraft.charge),
            temperature_mk=round(1000 * (spacecraft.temperature_c + 273.15)),
            sunlit=int(spacecraft.sunlit),
            training_shed=int(not spacecraft.may_train),
            throttled=int(spacecraft.processor_speed < 1),
        )
        if any(step.guards_rows for step in satellite.mission.steps):
            # What a training keeps and what it costs the host may depend on the rows.
            return replace(report, store_bytes=0, peak_rss_kib=0, plugin_cpu_ms=0)
        return report

    def _execute(self, command: PusPacket) -> list[PusPacket]:
        satellite = self._satellite
        match command:
            case packets.Ping():
                return [packets.Pong()]
            case packets.SendHousekeeping():
                return [self._housekeeping()]
            case packets.SetParameter(parameter=parameter, value=value):
                if value not in PARAMETER_RANGES[parameter]:
                    raise pus.Unacceptable(FailureCode.out_of_range)
                satellite.parameters[parameter.name] = value
            case packets.SafeModeCommand():
                satellite.reset(safe_mode=True)
            case packets.Resume():
                if not satellite.status.safe_mode:
                    raise pus.Unacceptable(FailureCode.not_in_safe_mode)
                satellite.reset(safe_mode=False)
            case packets.ResetCommand():
                satellite.reset()
        return []

    def _send(self, reports: list[PusPacket], expires_ns: int = NEVER_NS) -> int:
        """Returns their size in bytes."""
        satellite, apid, encoded = self._satellite, pus.apid_of(self._index), []
        counts: dict[str, int] = satellite.state.get("counts", {})
        for report in reports:
            kind, count = report.name, sum(counts.values())
            encoded.append(pus.encode_report(report, apid, count, counts.get(kind, 0), satellite.now_ns))
            counts[kind] = counts.get(kind, 0) + 1
        satellite.state["counts"] = counts
        satellite.send(GROUND, Downlink(encoded), expires_ns)
        return sum(map(len, encoded))


def _spacing_ns(size_bytes: int, contact: Contact) -> int:
    airtime_s = 8 * (size_bytes + _OVERHEAD_BYTES) / min(contact.send_bps, contact.receive_bps)
    return to_ns(airtime_s / LINK_SHARE)
