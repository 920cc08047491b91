"""Gives a cause to each moment that a message spends at a node."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from flightsw import Mission
from flightsw.link.message import MILLISECOND_NS
from flightsw.plan import airtime_ns
from flightsw_ground.results.account.impairments import STOP_RADIOS, Impairment, Impairments
from flightsw_ground.results.account.lag import Lag
from flightsw_ground.results.account.links import LinkHistory, slow_discussion
from flightsw_ground.results.account.outcomes import NO_CONTACT, NO_KEY, NO_ROOM, SLOW_LINK
from flightsw_ground.results.account.records import Delay, Leg

ON_THE_AIR = "on the air"
PausedLink = tuple[int, int, int]
"""Its two ends, and the nanosecond at which it resumes."""


class Custodian(msgspec.Struct, gc=False):
    """What a node last said of a message that it holds."""

    peer: int | None = None
    obstacle: str = ""
    avoid: Sequence[tuple[int, int, int]] = ()
    air_ns: int = 0
    """The link's time on the air when it said so."""


class Stay(msgspec.Struct, gc=False):
    """One copy of a message at one node, accounted for until `since_ns`."""

    node: int
    destination: int
    size_bytes: int
    since_ns: int
    lag: Lag
    legs: list[Leg]
    """The earlier ones."""
    ready_ns: int = 0
    waits: list[tuple[Delay, int]] = []
    peers: set[int] = set()
    """Those that it has been queued for."""
    dropped: str = ""

    def as_leg(self) -> Leg:
        waits = [(delay.cause, delay.note, round(ns / MILLISECOND_NS)) for delay, ns in self.waits]
        return Leg(self.node, waits)


class WaitJudge:
    def __init__(self, mission: Mission, links: LinkHistory, impairments: Impairments) -> None:
        self._plan, self._links, self._impairments = mission.plan, links, impairments
        self.key_waits_ns: Counter[int] = Counter()
        """By satellite: how long messages waited for key on its links, either way."""
        self._keyless_until_ns: dict[frozenset[int], int] = {}
        self._relays = mission.router.relays
        self._keys_need_charge = mission.keys.uses_photons

    def wait(self, stay: Stay, custodian: Custodian, until_ns: int) -> None:
        """Account for a stay up to a later time."""
        start_ns, discussed_ns = stay.since_ns, 0
        if custodian.peer is not None:
            stay.peers.add(custodian.peer)
        paused = self._paused_links(stay, custodian) if custodian.avoid else []
        for end_ns in self._cuts_ns(stay, custodian, paused, until_ns):
            delay = (
                self._on_chosen_link(stay, custodian, start_ns)
                or self._off_paused_link(paused, start_ns)
                or self._with_no_link(stay, start_ns, end_ns)
            )
            duration_ns = end_ns - start_ns
            if delay.cause == NO_KEY and delay.peer is not None and not delay.kind:
                discussion_ns = min(self._air_since_ns(stay, custodian, until_ns) - discussed_ns, duration_ns)
                discussed_ns, duration_ns = discussed_ns + discussion_ns, duration_ns - discussion_ns
                self._add(stay, slow_discussion(stay.node, delay.peer), discussion_ns, start_ns)
            self._add(stay, delay, duration_ns, start_ns)
            start_ns = end_ns
        stay.since_ns = until_ns

    def arrive(self, stay: Stay, receiver: int, now_ns: int) -> Lag:
        """The lag with which a hop ends. Even with ample resources it needed a contact, and light's time."""
        lag, ideal_ns = stay.lag, now_ns - stay.lag.total_ns
        window = self._links.next_window(stay.node, receiver, ideal_ns)
        if receiver != stay.destination and (
            direct := self._links.next_window(stay.node, stay.destination, ideal_ns)
        ):
            window = min(direct, window or direct)
        if window is None:
            return lag
        ideal_ns = max(ideal_ns, window.start_ns) + window.light_ns
        lag = lag.scaled_to(now_ns - ideal_ns)
        if ideal_ns < lag.way_closes_ns <= window.end_ns:
            return lag
        return msgspec.structs.replace(lag, way_closes_ns=window.end_ns)

    def _air_since_ns(self, stay: Stay, custodian: Custodian, until_ns: int) -> int:
        """The chosen link's time on the air since it was chosen."""
        if custodian.peer is None:
            return 0
        return max(self._links.air_ns(stay.node, custodian.peer, until_ns) - custodian.air_ns, 0)

    def _add(self, stay: Stay, delay: Delay, duration_ns: int, start_ns: int) -> None:
        if not duration_ns:
            return
        if delay.cause != NO_CONTACT:
            stay.lag = stay.lag.plus(delay, duration_ns)
        elif stay.lag.total_ns:
            has_grown = self._missed_a_contact(stay, start_ns)
            stay.lag = stay.lag.scaled_to(stay.lag.total_ns + duration_ns if has_grown else 0)
        if delay.cause == NO_KEY:
            self._count_key_wait(delay, start_ns, start_ns + duration_ns)
        if stay.waits and stay.waits[-1][0] == delay:
            duration_ns += stay.waits.pop()[1]
        stay.waits.append((delay, duration_ns))

    def _count_key_wait(self, delay: Delay, start_ns: int, end_ns: int) -> None:
        """Messages that wait together count once."""
        ends = frozenset((delay.node, delay.peer or 0))
        counted_until_ns = self._keyless_until_ns.get(ends, 0)
        self._keyless_until_ns[ends] = max(counted_until_ns, end_ns)
        for end in ends:
            self.key_waits_ns[end] += max(end_ns - max(start_ns, counted_until_ns), 0)

    def _missed_a_contact(self, stay: Stay, at_ns: int) -> bool:
        """Whether a way on closed between the time at which it might have been here, and now."""
        ideal_ns = at_ns - stay.lag.total_ns
        windows = (
            self._links.next_window(stay.node, peer, ideal_ns) for peer in {stay.destination, *stay.peers}
        )
        closings_ns = [window.end_ns for window in windows if window]
        if self._relays:
            closings_ns.append(stay.lag.way_closes_ns)
        return any(ideal_ns < closing_ns <= at_ns for closing_ns in closings_ns)

    def _paused_links(self, stay: Stay, custodian: Custodian) -> list[PausedLink]:
        """Those that matter, and the node's own first."""
        paused = [(a, b, ms * MILLISECOND_NS) for a, b, ms in custodian.avoid if self._matters(stay, a, b)]
        return sorted(paused, key=lambda each: stay.node not in each[:2])

    def _cuts_ns(self, stay: Stay, custodian: Custodian, paused: list[PausedLink], end_ns: int) -> list[int]:
        """The time is cut wherever a link that matters opens or closes, or something stops or comes back."""
        node, peer, start_ns = stay.node, custodian.peer, stay.since_ns
        cuts_ns = self._links.changes_ns(node, stay.destination, start_ns, end_ns)
        if peer is not None and peer != stay.destination:
            cuts_ns += self._links.changes_ns(node, peer, start_ns, end_ns)
        if peer is not None and custodian.obstacle == "key":
            for each in self._terminals_shed(node, peer, start_ns, end_ns):
                cuts_ns += each.changes_ns(start_ns, end_ns)
        for a, b, until_ns in paused:
            cuts_ns += self._links.changes_ns(a, b, start_ns, end_ns)
            if start_ns < until_ns < end_ns:
                cuts_ns.append(until_ns)
        if start_ns < stay.ready_ns < end_ns:
            cuts_ns.append(stay.ready_ns)
        return sorted({*cuts_ns, end_ns})

    def _terminals_shed(self, a: int, b: int, start_ns: int, end_ns: int) -> list[Impairment]:
        ends = (a, b) if self._keys_need_charge else ()
        return [
            each for end in ends for each in self._impairments.during(end, ("training",), start_ns, end_ns)
        ]

    def _matters(self, stay: Stay, a: int, b: int) -> bool:
        """Whether a paused link could have carried a message on. The ground is never a relay."""
        if not self._relays:
            return stay.destination in (a, b)
        return bool(a and b) or not (stay.node and stay.destination)

    def _on_chosen_link(self, stay: Stay, custodian: Custodian, at_ns: int) -> Delay | None:
        node, peer, obstacle = stay.node, custodian.peer, custodian.obstacle
        if at_ns < stay.ready_ns:
            return Delay(NO_KEY, "waiting for Bell pairs", node, kind="bell pairs")
        if peer is None or not self._links.open_window(node, peer, at_ns):
            return None
        hindrances = self._links.hindrances(node, peer, at_ns, at_ns)
        if obstacle == "key":
            hindrances += self._terminals_shed(node, peer, at_ns, at_ns)
        if hindrances:
            return hindrances[0].delay
        for a, b, until_ms in custodian.avoid:
            if (a, b) == (node, peer) and at_ns < until_ms * MILLISECOND_NS:
                return self._links.pause(node, peer)
        if obstacle == "key":
            is_crawling = self._links.is_crawling(node, peer, at_ns + 1)
            return (
                slow_discussion(node, peer) if is_crawling else Delay(NO_KEY, "waiting for key", node, peer)
            )
        if obstacle:
            return Delay(NO_ROOM, f"refused by {self._plan.names[peer]} ({obstacle})", peer, kind=obstacle)
        return Delay(SLOW_LINK, ON_THE_AIR, node, peer)

    def _off_paused_link(self, paused: list[PausedLink], at_ns: int) -> Delay | None:
        for a, b, until_ns in paused:
            if at_ns < until_ns and self._links.open_window(a, b, at_ns):
                hindrances = self._links.hindrances(a, b, at_ns, at_ns)
                return hindrances[0].delay if hindrances else self._links.pause(a, b)
        return None

    def _with_no_link(self, stay: Stay, start_ns: int, end_ns: int) -> Delay:
        node, name = stay.node, self._plan.names[stay.node]
        direct = self._links.open_window(node, stay.destination, start_ns)
        stopped = next(self._impairments.during(node, STOP_RADIOS, start_ns, start_ns), None)
        if stopped and (direct or (self._relays and self._plan.contacts(name, start_ns, end_ns))):
            return stopped.delay
        if direct is None:
            return Delay(NO_CONTACT, "waiting for a contact", node)
        if 2 * airtime_ns(stay.size_bytes, direct.rate_bps) >= direct.end_ns - start_ns:
            return Delay(SLOW_LINK, "in a contact too short for it", node, stay.destination)
        return Delay(NO_CONTACT, "held by the router", node)
