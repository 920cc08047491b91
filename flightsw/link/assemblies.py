"""At a large message's destination: its pieces wait in the inbox until the last has come.

Room for the whole is promised when the first is taken, so that halves of messages never fill the store.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from flightsw.link.context import Context
from flightsw.link.message import PackedMessage
from flightsw.link.pieces import join
from flightsw.link.queues import Queue
from flightsw.units import NEVER_NS


@dataclass(slots=True)
class _Assembly:
    first: PackedMessage
    promised_bytes: int
    keys: dict[int, str] = field(default_factory=dict)
    """Where each piece is stored, by position."""

    @property
    def ends_ns(self) -> int:
        """When it is given up: at its expiry, or once the last piece of a lost message has come."""
        assert self.first.piece
        is_over = self.first.is_void and len(self.keys) == self.first.piece.count
        return 0 if is_over else self.first.expires_ns


class Assemblies:
    def __init__(self, node: Context, queue: Queue, unpacked_bytes: Callable[[PackedMessage], int]) -> None:
        self._node = node
        self._queue = queue
        self._unpacked_bytes = unpacked_bytes
        self._begun: dict[object, _Assembly] = {}
        self._next_ns = NEVER_NS
        """None of them is given up before this."""

    def overflow(self, packed: PackedMessage) -> str | None:
        if packed.whole_id in self._begun:
            return None
        return self._queue.overflow(packed, self._room_bytes(packed) - packed.stored_bytes)

    def add(self, packed: PackedMessage) -> PackedMessage | None:
        """The whole message, if this piece completes it."""
        if (begun := self._begun.get(packed.whole_id)) and begun.first.is_void:
            packed = packed.voided()
        key = self._queue.add(packed)
        assert key and packed.piece
        assembly = self.note(packed, key)
        if len(assembly.keys) < packed.piece.count or packed.is_void:
            return None
        whole = join(packed, (self._queue.body(key) for _, key in sorted(assembly.keys.items())))
        whole.sequence -= packed.piece.position
        self._forget(assembly)
        return whole

    def note(self, packed: PackedMessage, key: str) -> _Assembly:
        """A piece that is in the store."""
        assert packed.piece
        store = self._node.store
        if (assembly := self._begun.get(packed.whole_id)) is None:
            assembly = self._begun[packed.whole_id] = _Assembly(packed, self._room_bytes(packed))
            store.promised_bytes += assembly.promised_bytes
        elif packed.is_void and not assembly.first.is_void:
            for held_key in assembly.keys.values():
                self._queue.void(held_key)
            store.promised_bytes -= assembly.promised_bytes
            assembly.first, assembly.promised_bytes = packed, 0
        taken_bytes = min(packed.stored_bytes, assembly.promised_bytes)
        assembly.promised_bytes -= taken_bytes
        store.promised_bytes -= taken_bytes
        assembly.keys[packed.piece.position] = key
        self._next_ns = min(self._next_ns, assembly.ends_ns)
        return assembly

    def expire(self) -> tuple[list[PackedMessage], int]:
        """Give up the messages that are lost or past their time, and say when to look again."""
        if (now_ns := self._node.now_ns) < self._next_ns:
            return [], self._next_ns
        over = [each for each in self._begun.values() if each.ends_ns <= now_ns]
        for assembly in over:
            self._forget(assembly)
        self._next_ns = min((each.ends_ns for each in self._begun.values()), default=NEVER_NS)
        return [each.first for each in over], self._next_ns

    def __bool__(self) -> bool:
        return bool(self._begun)

    def _room_bytes(self, packed: PackedMessage) -> int:
        assert packed.piece
        return max(packed.piece.content_bytes, self._unpacked_bytes(packed))

    def _forget(self, assembly: _Assembly) -> None:
        del self._begun[assembly.first.whole_id]
        if not self._begun:
            self._next_ns = NEVER_NS
        self._node.store.promised_bytes -= assembly.promised_bytes
        for key in assembly.keys.values():
            self._queue.remove(key)
