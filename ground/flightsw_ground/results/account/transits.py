"""Follows each sealed message from its sending until it is delivered, or the mission ends."""

from collections.abc import Callable

import msgspec

from flightsw import Mission
from flightsw.executive.tracing import MessageArrived, MessageDropped, MessageId, MessageSent, MessageWaits
from flightsw.learning.tracing import ModelLabel
from flightsw.link.message import MILLISECOND_NS
from flightsw_ground.results.account.lag import NO_LAG, Lag
from flightsw_ground.results.account.links import LinkHistory
from flightsw_ground.results.account.outcomes import CAUSE_OF_FATE, NO_ROOM
from flightsw_ground.results.account.records import DELIVERED, JOURNEYS_LOG, STILL_HELD, Delay, JourneyRecord
from flightsw_ground.results.account.waits import Custodian, Stay, WaitJudge


class Transit(msgspec.Struct, eq=False, gc=False):
    sent: MessageSent
    sent_ns: int
    lag_ns: int
    """How late it was sent."""
    round_number: int
    """The round that was open when it was sent."""
    models: list[ModelLabel]
    latest: Stay
    """The copy that has come furthest."""
    stays: dict[int, Stay]
    custodians: dict[int, Custodian] = {}
    ending: str = STILL_HELD

    @property
    def source(self) -> int:
        return self.sent.message[0]

    @property
    def destination(self) -> int:
        return self.sent.message[1]

    @property
    def updates(self) -> list[int]:
        return [update for model in self.models for update in model.updates]


class Transits:
    def __init__(
        self, mission: Mission, links: LinkHistory, judge: WaitJudge, log: Callable[[str, object], None]
    ) -> None:
        self.undelivered: dict[MessageId, Transit] = {}
        self._index, self._links, self._judge, self._log = mission.plan.index, links, judge, log

    def send(
        self, now_ns: int, sent: MessageSent, models: list[ModelLabel], round_number: int, lag: Lag
    ) -> None:
        source, destination, _ = sent.message
        stay = Stay(source, destination, sent.size_bytes, now_ns, lag, [], sent.ready_ns)
        self.undelivered[sent.message] = Transit(
            sent, now_ns, lag.total_ns, round_number, models, stay, {source: stay}
        )

    def note_wait(self, node: int, now_ns: int, event: MessageWaits) -> None:
        if transit := self.undelivered.get(event.message):
            self._account(transit, node, now_ns)
            peer = None if event.peer is None else self._index[event.peer]
            air_ns = 0 if peer is None else self._links.air_ns(node, peer, now_ns)
            transit.custodians[node] = Custodian(peer, event.obstacle, event.avoid, air_ns)

    def note_arrival(self, node: int, now_ns: int, event: MessageArrived) -> tuple[Transit, Lag] | None:
        """If that delivers it, the message and how late it is."""
        if (transit := self.undelivered.get(event.message)) is None:
            return None
        # The pieces of a large message may take different ways.
        before = transit.stays.get(self._index[event.peer], transit.latest)
        self._account(transit, before.node, now_ns)
        lag = self._judge.arrive(before, node, now_ns)
        if node == transit.destination:
            del self.undelivered[event.message]
            transit.latest, transit.ending = before, DELIVERED
            self._keep(transit, now_ns)
            return transit, lag
        legs = [*before.legs, before.as_leg()]
        transit.latest = transit.stays[node] = Stay(
            node, before.destination, before.size_bytes, now_ns, lag, legs
        )
        return None

    def note_drop(self, node: int, now_ns: int, event: MessageDropped) -> None:
        transit = self.undelivered.get(event.message)
        if transit and (stay := transit.stays.get(node)):
            self._account(transit, node, now_ns)
            stay.dropped = event.reason
            if now_ns == transit.sent_ns and CAUSE_OF_FATE.get(event.reason) == NO_ROOM:
                stay.lag = NO_LAG.plus(no_room(node, event.reason), 1)

    def close(self, now_ns: int) -> None:
        """Each message that was not delivered ends as its furthest copy did."""
        for transit in self.undelivered.values():
            stay, expires_ns = transit.latest, transit.sent.expires_ns
            self._account(transit, stay.node, min(now_ns, expires_ns))
            # An expiry is rounded up to a millisecond, so it comes just after its deadline.
            transit.ending = stay.dropped or ("late" if expires_ns <= now_ns + MILLISECOND_NS else STILL_HELD)
            self._keep(transit, stay.since_ns)

    def _account(self, transit: Transit, node: int, until_ns: int) -> None:
        if (stay := transit.stays.get(node)) and stay.since_ns < until_ns and not stay.dropped:
            self._judge.wait(stay, transit.custodians.get(node) or Custodian(), until_ns)

    def _keep(self, transit: Transit, end_ns: int) -> None:
        sent, stay = transit.sent, transit.latest
        record = JourneyRecord(
            sent.type_name,
            transit.destination,
            transit.sent_ns // MILLISECOND_NS,
            end_ns // MILLISECOND_NS,
            sent.size_bytes,
            transit.round_number,
            transit.updates,
            [*stay.legs, stay.as_leg()],
            transit.ending,
        )
        self._log(JOURNEYS_LOG, record)


def no_room(node: int, limit: str) -> Delay:
    return Delay(NO_ROOM, f"with no room ({limit})", node, kind=limit)
