"""Messages that have arrived. Each stays in the store until the handler that took it has returned."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import chain, count
from operator import attrgetter
from typing import Any

from flightsw.executive.blobs import Blob, Part
from flightsw.executive.core import Core
from flightsw.executive.journal import HandlerJournal, stored_pages
from flightsw.executive.messages import M, Message, decode_body
from flightsw.link.assemblies import Assemblies
from flightsw.link.message import Delivery, PackedMessage
from flightsw.link.queues import Queue
from flightsw.link.replay import ReplayWindow
from flightsw.units import NEVER_NS

INBOX = "in/"
_number = attrgetter("number")


@dataclass(slots=True, eq=False)
class Incoming:
    """A message in the inbox. Its attachments have been unpacked, so a rerun never unpacks them again."""

    packed: PackedMessage
    sender: str
    number: int
    """Its place in the order of arrival."""
    key: str | None = None
    parts: Sequence[Blob] = ()
    journal: HandlerJournal | None = None
    """A message for one contact is not stored, and has none of these three."""
    message: Any = None

    def read(self, message_type: type[M]) -> M:
        if self.message is None:
            self.message = decode_body(self.packed, message_type, self.sender, self.parts)
        message: M = self.message
        return message


@dataclass(slots=True, eq=False)
class Wanted:
    """The messages that a handler waits for, and those of them that it has."""

    message_type: type[Message]
    type_id: int
    number: int
    where: Callable[[Any], bool] | None
    claimed: list[Incoming] = field(default_factory=list)


class Inbox:
    def __init__(self, core: Core, unpacked_bytes: Callable[[PackedMessage], int]) -> None:
        self.queue = Queue(core, INBOX)
        self.assemblies = Assemblies(core, self.queue, unpacked_bytes)
        self.depth = 0
        self._core = core
        self._unclaimed: dict[int, list[Incoming]] = {}
        """By type, oldest first."""
        self._expiries: list[tuple[int, int, int]] = []
        """A heap of the time, number and type of unclaimed messages, and of some that were claimed since."""
        self._offered_below: dict[Wanted, int] = {}
        """The number below which a handler has refused every message."""
        self._numbers = count()
        self._windows: dict[str, ReplayWindow] = {}

    @property
    def unclaimed(self) -> Iterator[Incoming]:
        return chain.from_iterable(self._unclaimed.values())

    def restore(self) -> list[Incoming]:
        whole, pages = [], stored_pages(self._core.store)
        for key, packed in self.queue.restore():
            if packed.piece:
                self.assemblies.note(packed, key)
            else:
                whole.append(self._hold(packed, key, pages[key]))
        return whole

    def note_arrival(self, packed: PackedMessage) -> bool | None:
        """Whether a message is new, by any route. None if it is too old to tell."""
        if packed.delivery is Delivery.LINK:
            return True
        store, key = self._core.store, f"seen/{packed.delivery:d}/{packed.source}"
        if key not in self._windows:
            self._windows[key] = store.load(key, ReplayWindow) or ReplayWindow()
        window = self._windows[key]
        if not window.is_new(packed.sequence):
            return None if packed.sequence <= window.closed else False
        window.add(packed.sequence)
        store.save(key, window)
        return True

    def add(self, packed: PackedMessage, parts: Sequence[Part]) -> Incoming:
        return self._hold(packed, self.queue.add(packed, parts), [])

    def leave(self, incoming: Incoming) -> None:
        """Keep a message that starts no handler, until one receives it or it expires."""
        packed = incoming.packed
        self._unclaimed.setdefault(packed.type_id, []).append(incoming)
        if packed.expires_ms is not None:
            heappush(self._expiries, (packed.expires_ns, incoming.number, packed.type_id))

    def claim(self, wanted: Wanted) -> list[Incoming]:
        """Add to what a handler has, from the messages that it has not refused. Returns the new ones."""
        waiting, where, had = self._unclaimed.get(wanted.type_id, []), wanted.where, len(wanted.claimed)
        at = bisect_left(waiting, self._offered_below.get(wanted, 0), key=_number)
        while at < len(waiting) and len(wanted.claimed) < wanted.number:
            if where is None or where(waiting[at].read(wanted.message_type)):
                wanted.claimed.append(self._take(wanted.type_id, at))
            else:
                self._offered_below[wanted] = waiting[at].number + 1
                at += 1
        return wanted.claimed[had:]

    def offer_again(self) -> Iterable[int]:
        """Forget what handlers have refused. Returns the types of the messages that are unclaimed."""
        self._offered_below.clear()
        return self._unclaimed.keys()

    def release(self, incoming: Incoming) -> None:
        self.depth -= 1
        self.queue.remove(incoming.key)
        if incoming.journal:
            incoming.journal.erase()

    def expire(self) -> tuple[list[PackedMessage], int]:
        """Remove the unclaimed messages that are past their time, and say when the next one will be."""
        expired: list[PackedMessage] = []
        while self._expiries:
            expires_ns, number, type_id = self._expiries[0]
            waiting = self._unclaimed.get(type_id, [])
            at = bisect_left(waiting, number, key=_number)
            if at < len(waiting) and waiting[at].number == number:
                if expires_ns > self._core.now_ns:
                    return expired, expires_ns
                expired.append(waiting[at].packed)
                self.release(self._take(type_id, at))
            heappop(self._expiries)
        return expired, NEVER_NS

    def _take(self, type_id: int, at: int) -> Incoming:
        waiting = self._unclaimed[type_id]
        if len(waiting) == 1:
            del self._unclaimed[type_id]
        return waiting.pop(at)

    def _hold(self, packed: PackedMessage, key: str | None, journal_pages: list[int]) -> Incoming:
        self.depth += 1
        store, sender = self._core.store, self._core.software.plan.names[packed.source]
        stored = () if key is None else (key, store.parts(key), HandlerJournal(store, key, journal_pages))
        return Incoming(packed, sender, next(self._numbers), *stored)
