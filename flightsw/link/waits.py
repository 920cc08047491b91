"""What each sealed message in custody waits for. Only changes are reported."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from flightsw.link.link import Outgoing
from flightsw.link.message import Delivery, PackedMessage


@dataclass(slots=True, eq=False)
class _Waiting:
    whole_id: object
    rank: int
    pieces: dict[Outgoing, None] = field(default_factory=dict)
    reported: object = None


class Waits:
    def __init__(self) -> None:
        self._by_id: dict[object, _Waiting] = {}
        self._by_piece: dict[Outgoing, _Waiting] = {}
        self._touched: set[_Waiting] = set()
        self._next_rank = count()

    def add(self, outgoing: Outgoing) -> None:
        if outgoing.message.delivery is Delivery.SEALED:
            if (waiting := self._by_id.get(whole_id := outgoing.message.whole_id)) is None:
                waiting = self._by_id[whole_id] = _Waiting(whole_id, next(self._next_rank))
            waiting.pieces[outgoing] = None
            self._by_piece[outgoing] = waiting
            self._touched.add(waiting)

    def remove(self, outgoing: Outgoing) -> None:
        if waiting := self._by_piece.pop(outgoing, None):
            del waiting.pieces[outgoing]
            self._touched.add(waiting)

    def touch(self, outgoing: Outgoing) -> None:
        if waiting := self._by_piece.get(outgoing):
            self._touched.add(waiting)

    def take_changes(self) -> Iterator[tuple[PackedMessage, str | None, str]]:
        """A message, or its oldest piece, with the peer that it is now queued for and any obstacle."""
        touched, self._touched = self._touched, set()
        for waiting in sorted(touched, key=_RANK) if len(touched) > 1 else touched:
            if not waiting.pieces:
                del self._by_id[waiting.whole_id]
                continue
            first = next(iter(waiting.pieces))
            link = first.link
            lacks_key = link is not None and not first.number and link.pool.wanted_bytes > 0
            peer, obstacle = link.peer if link else None, "key" if lacks_key else first.overflow or ""
            if (wait := (peer, obstacle, first.message.avoid)) != waiting.reported:
                waiting.reported = wait
                yield first.message, peer, obstacle


_RANK = attrgetter("rank")
