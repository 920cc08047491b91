"""The contact plan: when each pair of nodes can talk, and how fast. Every node carries the same one.

It is one numpy table that satellites share with the process they were forked from, so a plan of a
million contacts costs each of them nothing until it is read.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from flightsw.errors import InputError
from flightsw.orbits import Position, position_at
from flightsw.units import NEVER_NS, SECOND_NS, Ints

GROUND = "ground"
"""The name of the ground node."""
NO_ORBITS = (
    "A plugin of this mission needs {}, but links.contact_plan gives no orbits. Choose another plugin, "
    "or give orbits in place of the plan."
)
_VIEWS_KEPT_NS = 300 * SECOND_NS

WINDOW = np.dtype(
    [
        ("a", "<i4"),
        ("b", "<i4"),
        ("start_ns", "<i8"),
        ("end_ns", "<i8"),
        ("forward_bps", "<f8"),
        ("reverse_bps", "<f8"),
        ("light_ns", "<i8"),
    ]
)


def airtime_ns(size_bytes: int, rate_bps: float) -> int:
    return int(size_bytes * 8 * SECOND_NS / rate_bps) + 1


class Contact(NamedTuple):
    """One window of a link, as one of its ends sees it."""

    peer: str
    start_ns: int
    end_ns: int
    send_bps: float
    receive_bps: float
    light_ns: int
    window: int
    """Its row in the plan: the same at both ends."""

    def delay_ns(self, size_bytes: int) -> int:
        """From the first bit sent to the last received."""
        return airtime_ns(size_bytes, self.send_bps) + self.light_ns


class Place(NamedTuple):
    """Where a satellite flies."""

    group: str
    """The name of its entry in `[[groups]]`; empty with `[constellation]`."""
    plane: int
    """Its orbital plane, as a position in the plan's `planes`. Negative if the orbits are not known."""
    slot: int
    """Its position among that plane's satellites, which are in order round the orbit."""
    period_ns: int
    """The time of one orbit."""

    def pass_starts_ns(self, start_ns: int, end_ns: int) -> range:
        """When each pass of a ground contact begins. One that outlasts an orbit is a pass in each."""
        return range(start_ns, end_ns, self.period_ns or NEVER_NS)


class _View(msgspec.Struct, gc=False):
    since_ns: int
    until_ns: int
    contacts: dict[str, Contact]
    used_ns: int = 0


class ContactPlan:
    """Who can reach whom, when. The stations are antennas of one node, `GROUND`."""

    def __init__(
        self,
        satellites: Sequence[str],
        windows: NDArray[Any],
        places: Sequence[Place] = (),
        orbits: bytes = b"",
    ) -> None:
        self.satellites = tuple(satellites)
        """Their names, sorted."""
        self.names = (GROUND, *satellites)
        """`GROUND`, then the satellites."""
        self.index = {name: number for number, name in enumerate(self.names)}
        """Each name's place in `names`."""
        self.places = dict(zip(satellites, places, strict=bool(places)))
        """Each satellite's `Place`."""
        self.windows = windows
        self._orbits = orbits
        owner = np.concatenate([windows["a"], windows["b"]])
        order = np.lexsort((np.tile(windows["start_ns"], 2), owner))
        self._rows = order % max(len(windows), 1)
        self._starts_ns = windows["start_ns"][self._rows]
        self._ends_ns = windows["end_ns"][self._rows]
        self._first = np.searchsorted(owner[order], np.arange(len(self.names) + 1)).tolist()
        self._views: dict[str, _View] = {}
        self._forgot_ns = 0

    @cached_property
    def planes(self) -> tuple[tuple[str, ...], ...]:
        """The satellites of each orbital plane, in order round it."""
        if any(place.plane < 0 for place in self.places.values()):
            raise InputError(NO_ORBITS.format("orbital planes"))
        return _planes(self.places)

    def contacts(self, node: str, after_ns: int = 0, before_ns: int = NEVER_NS) -> list[Contact]:
        """A node's contacts that end after one time and start no later than another, in order of start."""
        return self._as_contacts(node, self._select(node, after_ns, before_ns)[0])

    def open(self, node: str, at_ns: int) -> Mapping[str, Contact]:
        """The contacts that a node has at one moment, by peer."""
        return self._view(node, at_ns).contacts

    def next_change_ns(self, node: str, after_ns: int) -> int:
        """When one of a node's contacts next opens or closes; `NEVER_NS` if none will."""
        return self._view(node, after_ns).until_ns

    def next_contact(self, node: str, peer: str, after_ns: int) -> Contact | None:
        """The contact with a peer that is open at a time, or else the first one after it."""
        if (current := self.open(node, after_ns).get(peer)) or peer not in self.index:
            return current
        # A satellite has far fewer windows to look through than the ground.
        near, far = (peer, node) if node == GROUND else (node, peer)
        rows = self._select(near, after_ns, NEVER_NS)[0]
        others = self.windows["a"][rows] + self.windows["b"][rows] - self.index[near]
        return next(iter(self._as_contacts(node, rows[others == self.index[far]][:1])), None)

    def position(self, satellite: str, at_ns: int) -> Position:
        """Where any satellite is, at any time of the mission."""
        if satellite not in self.places:
            raise KeyError(f"{satellite!r} is not a satellite")
        if not self._orbits:
            raise InputError(NO_ORBITS.format("a position"))
        return position_at(self._orbits, self.index[satellite] - 1, at_ns)

    def _view(self, node: str, at_ns: int) -> _View:
        view = self._views.get(node)
        if view is None or not view.since_ns <= at_ns < view.until_ns:
            # Views would otherwise pile up for every node ever routed through.
            if at_ns > self._forgot_ns + _VIEWS_KEPT_NS:
                kept = self._views.items()
                self._views = {name: each for name, each in kept if each.used_ns >= self._forgot_ns}
                self._forgot_ns = at_ns
            rows, next_start_ns = self._select(node, at_ns, at_ns)
            # Those that were open and still are began first. The ground may have hundreds of them.
            before = view.contacts.values() if view and view.since_ns <= at_ns else ()
            contacts = [each for each in before if each.end_ns > at_ns]
            contacts += self._as_contacts(node, rows[len(contacts) :])
            until_ns = min([next_start_ns, *(contact.end_ns for contact in contacts)])
            view = self._views[node] = _View(at_ns, until_ns, {each.peer: each for each in contacts})
        view.used_ns = at_ns
        return view

    def _select(self, node: str, after_ns: int, before_ns: int) -> tuple[Ints, int]:
        """The rows of the matching contacts, and the start of the first one that starts later."""
        own = self.index[node]
        first, last = self._first[own], self._first[own + 1]
        cut = first + int(self._starts_ns[first:last].searchsorted(before_ns, "right"))
        rows = self._rows[first:cut][self._ends_ns[first:cut] > after_ns]
        return rows, int(self._starts_ns[cut]) if cut < last else NEVER_NS

    def _as_contacts(self, node: str, rows: Ints) -> list[Contact]:
        own = self.index[node]
        return [
            Contact(self.names[b], start_ns, end_ns, forward, reverse, light_ns, row)
            if a == own
            else Contact(self.names[a], start_ns, end_ns, reverse, forward, light_ns, row)
            for row, (a, b, start_ns, end_ns, forward, reverse, light_ns) in zip(
                rows.tolist(), self.windows.take(rows).tolist(), strict=True
            )
        ]


def _planes(places: Mapping[str, Place]) -> tuple[tuple[str, ...], ...]:
    in_order = sorted(places, key=lambda name: (places[name].plane, places[name].slot))
    return tuple(tuple(names) for _, names in groupby(in_order, lambda name: places[name].plane))
