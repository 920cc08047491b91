"""A satellite's half of the service: it executes commands, and reports without being asked.

Unasked reports are made only while the ground is in view, expire with that contact, and are spaced so that
they take a small share of the link. So they never queue up, and between them a satellite is not even stepped.
"""

import resource

from flightsw.executive.executive import SAFE_MODE
from flightsw.executive.node import Satellite
from flightsw.executive.store import State
from flightsw.executive.tasks import Wait
from flightsw.host.limits import peak_bytes
from flightsw.messages import ServiceMessage
from flightsw.plan import GROUND, Contact, airtime_ns
from flightsw.telemetry import definitions as packets
from flightsw.telemetry import pus
from flightsw.telemetry.definitions import Anomaly, Failure, Packet, Parameter
from flightsw.telemetry.settings import PARAMETER_RANGES, TelemetrySettings
from flightsw.units import NEVER_NS, SECOND_NS, to_ns

LINK_SHARE = 0.01
# The bundle, its tag, its frame and the acknowledgement, generously.
_CARRIAGE_BYTES = 128
_LOOK_AHEAD_NS = 7200 * SECOND_NS


class Uplink(ServiceMessage):
    command: bytes
    execute_ns: int


class Downlink(ServiceMessage):
    reports: list[bytes]


class Onboard:
    """It keeps nothing on itself, so each handler makes its own."""

    def __init__(self, satellite: Satellite, settings: TelemetrySettings) -> None:
        self._satellite = satellite
        self._core = satellite._core
        self._settings = settings
        self._state = State(self._core.store, "telemetry/")

    async def obey(self, uplink: Uplink) -> None:
        envelope, request = pus.open_command(uplink.command), pus.request_id(uplink.command)
        wanted = envelope.acknowledge
        try:
            command = pus.read_command(envelope)
        except pus.Unacceptable as refusal:
            self._core.event("command_failed", command=None, reason=refusal.failure.name)
            self._send([packets.Rejected(**request, failure=refusal.failure)])
            return
        if wanted & pus.ACKNOWLEDGE_ACCEPTANCE:
            self._send([packets.Accepted(**request)])
        await self._satellite.sleep_until(uplink.execute_ns)
        try:
            reports = self._execute(command)
        except pus.Unacceptable as refusal:
            self._core.event("command_failed", command=type(command).__name__, reason=refusal.failure.name)
            reports = [packets.Failed(**request, failure=refusal.failure)]
        else:
            self._core.event("command_executed", command=type(command).__name__)
            reports += [packets.Completed(**request)] if wanted & pus.ACKNOWLEDGE_COMPLETION else []
        if reports:
            self._send(reports)

    async def report(self) -> None:
        """Housekeeping when it is due, and events when there are new ones."""
        core = self._core
        self._state["resets"] = self._state.get("resets", -1) + 1
        told: dict[Anomaly, int] = {}
        while True:
            anomalies, period_s = self._anomalies(), self._period_s
            housekeeping_ns = self._housekeeping_due_ns()
            events_ns = NEVER_NS if anomalies == told else self._state.get("quiet_until_ns", 0)
            due_ns = max(min(housekeeping_ns, events_ns), self._state.get("free_ns", 0), core.now_ns)
            view_ns, contact = self._next_view(due_ns)
            if view_ns > core.now_ns or contact is None:
                await self._rest(view_ns, anomalies, period_s)
                continue
            reports: list[Packet] = []
            if events_ns <= view_ns:
                reports += [packets.Event(*each) for each in anomalies.items() if each not in told.items()]
                told = anomalies
                self._state["quiet_until_ns"] = view_ns + to_ns(self._settings.events_s)
            if housekeeping_ns <= view_ns:
                reports.append(self._housekeeping())
                self._state["reported_ns"] = view_ns
            self._state["free_ns"] = view_ns + _spacing_ns(self._send(reports, contact.end_ns), contact)

    def _next_view(self, from_ns: int) -> tuple[int, Contact | None]:
        """When the ground is next in view, and the contact; or when to look again."""
        horizon_ns = min(from_ns + _LOOK_AHEAD_NS, NEVER_NS)
        for contact in self._satellite.plan.contacts(self._core.name, from_ns, horizon_ns):
            if contact.peer == GROUND:
                return max(from_ns, contact.start_ns), contact
        return horizon_ns, None

    async def _rest(self, until_ns: int, anomalies: dict[Anomaly, int], period_s: int) -> None:
        """Wait, unless there is news or a new period. The test runs in every step, so it starts cheaply."""
        tally = self._core.tally
        seen = tally.total()

        def changed() -> bool:
            nonlocal seen
            before, seen = seen, tally.total()
            return seen != before and (self._anomalies(), self._period_s) != (anomalies, period_s)

        await Wait(until_ns, changed)

    @property
    def _period_s(self) -> int:
        return int(self._core.parameters.get(Parameter.housekeeping_s.name, self._settings.period_s))

    def _housekeeping_due_ns(self) -> int:
        period_ns, last_ns = self._period_s * SECOND_NS, self._state.get("reported_ns")
        if not period_ns:
            return NEVER_NS
        # The first reports are spread over one period, so that they do not all come at once.
        first_ns = period_ns * self._core.index // len(self._satellite.plan.names)
        return first_ns if last_ns is None else int(last_ns) + period_ns

    def _anomalies(self) -> dict[Anomaly, int]:
        core = self._core
        counts = {**core.tally, "reset": self._state["resets"], "safe_mode": int(SAFE_MODE in core.store)}
        return {anomaly: counts[name] for name, anomaly in Anomaly.__members__.items() if counts.get(name)}

    def _housekeeping(self) -> packets.Housekeeping:
        core, post = self._core, self._satellite._post
        return packets.Housekeeping(
            mode=packets.Mode(SAFE_MODE in core.store),
            resets=self._state["resets"],
            updates_trained=int(core.store.get("updates", 0)),
            training_steps=core.parameters.get(
                Parameter.training_steps.name, core.mission.settings.training.steps
            ),
            housekeeping_s=self._period_s,
            inbox_messages=post.inbox.depth,
            outbox_messages=len(post.custody),
            store_bytes=core.store.size_bytes,
            peak_rss_kib=peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) // 1024,
            plugin_cpu_ms=sum(core.meter.spent_ns.values()) // 1_000_000,
        )

    def _execute(self, command: Packet) -> list[Packet]:
        core = self._core
        match command:
            case packets.Ping():
                return [packets.Pong()]
            case packets.SendHousekeeping():
                return [self._housekeeping()]
            case packets.SetParameter(parameter=parameter, value=value):
                if value not in PARAMETER_RANGES[parameter]:
                    raise pus.Unacceptable(Failure.out_of_range)
                core.parameters[parameter.name] = value
                return []
            case packets.SafeMode():
                core.store[SAFE_MODE] = b""
                core.event("safe_mode")
            case packets.Resume():
                if core.store.pop(SAFE_MODE, None) is None:
                    raise pus.Unacceptable(Failure.not_in_safe_mode)
        core.wants_reset = True
        return []

    def _send(self, reports: list[Packet], expires_ns: int = NEVER_NS) -> int:
        """Returns their size in bytes."""
        core, encoded = self._core, []
        counts: dict[str, int] = self._state.get("counts", {})
        for report in reports:
            kind, count = type(report).__name__, sum(counts.values())
            encoded.append(
                pus.encode_report(report, pus.apid_of(core.index), count, counts.get(kind, 0), core.now_ns)
            )
            counts[kind] = counts.get(kind, 0) + 1
        self._state["counts"] = counts
        self._satellite.send(GROUND, Downlink(encoded), expires_ns)
        return sum(map(len, encoded))


def _spacing_ns(size_bytes: int, contact: Contact) -> int:
    slowest_bps = min(contact.send_bps, contact.receive_bps)
    return round(airtime_ns(size_bytes + _CARRIAGE_BYTES, slowest_bps) / LINK_SHARE)
