"""What the ground knows of each link's past: its contacts, outages, pauses and time on the air."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import starmap

import msgspec
import numpy as np

from flightsw import SECOND_NS
from flightsw.link.events import LinkKeyless
from flightsw.plan import airtime_ns
from flightsw_ground.results.account.impairments import STOP_RADIOS, Impairment, Impairments
from flightsw_ground.results.account.outcomes import FAULTED, NO_CHARGE, NO_KEY, SLOW_LINK
from flightsw_ground.results.account.records import Delay
from flightsw_ground.scenario.preparation import Flight
from flightsw_ground.world.radio import Transmission

_ATTEMPT_NS = 120 * SECOND_NS
"""How long before a key source gives up its trouble may have begun."""
_SLOW_DISCUSSION_NS = 5 * SECOND_NS
_TIMED_OUT = ("", "contact ended", "peer silent")
DISCUSSION = "discussion"


class Window(msgspec.Struct, frozen=True, order=True, gc=False):
    start_ns: int
    end_ns: int
    light_ns: int
    station: int
    rate_bps: int
    """The slower direction's."""


class _LinkRecord(msgspec.Struct, gc=False):
    windows: list[Window] = []
    edges_ns: list[int] = []
    """The start and the end of each window. They never overlap, so this is in order."""
    air_ns: int = 0
    air_when_keyed_ns: int = 0
    busy_until_ns: int = 0
    is_silent: bool = False


class LinkHistory:
    def __init__(self, flight: Flight, impairments: Impairments) -> None:
        self._names, windows = flight.mission.plan.names, flight.sky.windows
        self._nodes = len(self._names)
        self._frame_bytes = flight.mission.frame_bytes
        self._stations = [station.name for station in flight.sky.stations]
        self._impairments, self._security = impairments, flight.setup.scenario.security
        keys = windows["a"].astype(np.int64) * self._nodes + windows["b"]
        order = np.lexsort((windows["start_ns"], keys))
        columns = [windows[name] for name in ("start_ns", "end_ns", "light_ns", "station")]
        rates_bps = np.minimum(windows["forward_bps"], windows["reverse_bps"])
        self._keys, self._windows = keys[order].data, np.column_stack([*columns, rates_bps])[order]
        self._links: dict[int, _LinkRecord] = {}
        self._outages = [fault for fault in flight.faults if fault.kind.endswith("outage")]
        self._outage_spans_ns = np.array([fault.span_ns for fault in self._outages]).reshape(-1, 2)
        self._pauses: dict[tuple[int, int], Delay] = {}

    def windows(self, a: int, b: int, after_ns: int, before_ns: int) -> list[Window]:
        """Those that end after one time and start no later than another."""
        link = self._link(a, b)
        first = bisect_right(link.edges_ns, after_ns) // 2
        return link.windows[first : (bisect_right(link.edges_ns, before_ns) + 1) // 2]

    def next_window(self, a: int, b: int, after_ns: int) -> Window | None:
        """The one that is open at a time, or else the first after it."""
        link = self._link(a, b)
        at = bisect_right(link.edges_ns, after_ns) // 2
        return link.windows[at] if at < len(link.windows) else None

    def open_window(self, a: int, b: int, at_ns: int) -> Window | None:
        link = self._link(a, b)
        edges = bisect_right(link.edges_ns, at_ns)
        return link.windows[edges // 2] if edges % 2 else None

    def changes_ns(self, a: int, b: int, start_ns: int, end_ns: int) -> list[int]:
        """The times, strictly within a span, at which a window or a hindrance begins or ends."""
        edges_ns = self._link(a, b).edges_ns
        found = edges_ns[bisect_right(edges_ns, start_ns) : bisect_left(edges_ns, end_ns)]
        for each in self.hindrances(a, b, start_ns, end_ns):
            found += each.changes_ns(start_ns, end_ns)
        return found

    def hindrances(self, a: int, b: int, start_ns: int, end_ns: int) -> list[Impairment]:
        """What kept a link's frames from crossing, at either end or between them."""
        found: list[Impairment] = []
        for end in (a, b):
            if end in self._impairments.by_node:
                found += self._impairments.during(end, STOP_RADIOS, start_ns, end_ns)
        if self._outages:
            found += self._outages_of(a, b, start_ns, end_ns)
        return found

    def air_ns(self, a: int, b: int, at_ns: int) -> int:
        """The time so far that frames took on it, both ways, and that was spent missing lost ones."""
        link = self._link(a, b)
        return link.air_ns - (link.busy_until_ns - at_ns if link.busy_until_ns > at_ns else 0)

    def is_crawling(self, a: int, b: int, at_ns: int) -> bool:
        """Whether it is too slow for any key discussion to do well on it."""
        window = self.next_window(a, b, at_ns - 1)
        return window is not None and airtime_ns(self._frame_bytes, window.rate_bps) > _SLOW_DISCUSSION_NS

    def pause(self, a: int, b: int) -> Delay:
        """Why it was last paused."""
        return self._pauses.get((a, b)) or Delay(SLOW_LINK, "on a link that was paused", a, b)

    def note_transmission(self, sender: int, sent: Transmission) -> None:
        link, sent_ns = self._link(sender, sent.receiver), sent.arrival_ns - sent.light_ns
        link.air_ns += sent.airtime_ns
        if sent_ns > link.busy_until_ns:
            link.busy_until_ns = sent_ns
        if len(sent.burst) == sent.sent_bytes:
            link.is_silent = False
        else:
            link.air_ns += 2 * sent.light_ns

    def note_silent(self, node: int, peer: int, now_ns: int) -> None:
        self._link(node, peer).is_silent = True
        hindrances = self.hindrances(node, peer, now_ns - SECOND_NS, now_ns)
        lossy = Delay(SLOW_LINK, "on a link that lost its frames", node, peer)
        self._pauses[node, peer] = hindrances[0].delay if hindrances else lossy

    def note_keyed(self, node: int, peer: int) -> None:
        link = self._link(node, peer)
        link.air_when_keyed_ns = link.air_ns

    def note_keyless(self, node: int, peer: int, now_ns: int, event: LinkKeyless) -> None:
        """A key source that only timed out is not to blame if its discussion could not get through."""
        link = self._link(node, peer)
        cause = NO_CHARGE if event.cause == "no charge" else NO_KEY
        reason = self._who_erred(node, peer, event.reason) if event.cause == "errors" else event.reason
        delay = Delay(cause, f"waiting for key ({reason})", node, peer, event.cause)
        if event.cause in _TIMED_OUT:
            discussed_ns = link.air_ns - link.air_when_keyed_ns
            if hindrances := self.hindrances(node, peer, now_ns - _ATTEMPT_NS, now_ns):
                delay = hindrances[0].delay
            elif link.is_silent or (event.cause and discussed_ns > _SLOW_DISCUSSION_NS):
                delay = slow_discussion(node, peer)
        if (
            delay.kind in (*_TIMED_OUT, "loss")
            and delay.cause == NO_KEY
            and self.is_crawling(node, peer, now_ns)
        ):
            delay = slow_discussion(node, peer)
        self._pauses[node, peer] = delay
        self.note_keyed(node, peer)

    def _who_erred(self, node: int, peer: int, reason: str) -> str:
        """A terminal cannot tell an eavesdropper from noise, but the scenario can."""
        security, ends = self._security, {self._names[node], self._names[peer]}
        is_tapped = not security.eavesdrop_links or any(
            set(each) == ends for each in security.eavesdrop_links
        )
        finding = reason.partition(", from ")[0]
        if is_tapped and security.eavesdrop_fraction:
            share = security.eavesdrop_fraction
            return f"{finding}: the scenario's eavesdropper intercepts {share:.0%} of the pulses"
        return f"{finding}: it is noise, since the scenario has no eavesdropper there"

    def _link(self, a: int, b: int) -> _LinkRecord:
        key = a * self._nodes + b if a < b else b * self._nodes + a
        if link := self._links.get(key):
            return link
        first = bisect_left(self._keys, key)
        # Nothing is kept of two nodes that never meet, as the ends of most relayed messages do not.
        if first == len(self._keys) or self._keys[first] != key:
            return _LinkRecord()
        rows = self._windows[first : bisect_right(self._keys, key, first)].tolist()
        edges_ns = [edge_ns for row in rows for edge_ns in row[:2]]
        link = self._links[key] = _LinkRecord(list(starmap(Window, rows)), edges_ns)
        return link

    def _outages_of(self, a: int, b: int, start_ns: int, end_ns: int) -> Iterator[Impairment]:
        firsts_ns, lasts_ns = self._outage_spans_ns.T
        for at in np.flatnonzero((firsts_ns <= end_ns) & (lasts_ns > start_ns)):
            fault, ends = self._outages[at], {self._names[a], self._names[b], None}
            first_ns, last_ns = fault.span_ns
            if fault.station:
                delay = Delay(FAULTED, f"while {fault.station} was out", a, b)
                for window in self.windows(a, b, max(start_ns, first_ns), min(end_ns, last_ns)):
                    if window.station >= 0 and self._stations[window.station] == fault.station:
                        span_ns = max(first_ns, window.start_ns), min(last_ns, window.end_ns)
                        yield Impairment("outage", delay, *span_ns)
            elif {fault.satellite, fault.peer} <= ends:
                delay = Delay(FAULTED, f"in an outage of the links of {fault.satellite}", a, b)
                yield Impairment("outage", delay, first_ns, last_ns)


def slow_discussion(node: int, peer: int) -> Delay:
    return Delay(SLOW_LINK, "waiting for key discussion to cross the link", node, peer, DISCUSSION)
