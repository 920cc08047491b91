"""A queue of messages in the store: the outbox or the inbox.

Messages share `routing.queue_messages` and the store's budget, and the pieces of one count as one. Each type
of service message also has a small reserve of its own, so commands and telemetry get through whatever else
has filled the store.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from flightsw.link.context import Context, Records
from flightsw.link.message import Delivery, PackedMessage
from flightsw.plan import GROUND

RESERVE_BYTES = 64 << 10
_NUMBERS_RESERVED = 100
_BODY = "body/"
_VOID = "void/"


def _new_numbers(store: Records) -> Iterator[int]:
    """They rise across resets too. A block is reserved at a time, so that few messages cost a write."""
    while True:
        first = store.next_number("queued", _NUMBERS_RESERVED)
        yield from range(first, first + _NUMBERS_RESERVED)


class Queue:
    def __init__(self, node: Context, prefix: str) -> None:
        self._node = node
        self._prefix = prefix
        self._numbers = _new_numbers(node.store)
        self._shared: dict[str, object] = {}
        self._records_of: Counter[object] = Counter()
        """How many of the shared keys each message has."""
        self._reserved: dict[str, tuple[int, int]] = {}
        self._reserve_used_bytes: Counter[int] = Counter()

    def restore(self) -> Iterator[tuple[str, PackedMessage]]:
        """What the store held at boot, oldest first."""
        store = self._node.store
        for void_key in store.numbered(_VOID + self._prefix):
            if (key := void_key.removeprefix(_VOID)) not in store:
                self.void(key)
        messages = {key: PackedMessage.decode(store[key]) for key in store.numbered(self._prefix)}
        lost = {message.whole_id for message in messages.values() if message.is_void}
        for key, message in messages.items():
            self._count(key, message)
            yield key, self.void(key) if message.whole_id in lost else message

    def overflow(self, message: PackedMessage, more_bytes: int = 0) -> str | None:
        """Why there is no room for a message that will grow by `more_bytes`; None if there is."""
        node, settings, store = self._node, self._node.links.settings, self._node.store
        if message.delivery is Delivery.LINK or self._fits_reserve(message):
            return None
        # The ground may hold a full queue for each satellite.
        scale = len(node.links.plan.satellites) if node.name == GROUND else 1
        is_full = len(self._records_of) >= scale * settings.routing.queue_messages
        if is_full and message.whole_id not in self._records_of:
            return "queue full"
        needed_bytes = store.size_bytes + store.promised_bytes + message.stored_bytes + more_bytes
        return None if needed_bytes <= store.limit_bytes else "store full"

    def add(self, message: PackedMessage, parts: Sequence[Any] = ()) -> str | None:
        """The message's key in the store. A message for one contact is not stored, and has none.

        A piece's body is taken out of it, so that it is in memory only when `body` reads it. Its void form is
        kept beside it, since a corrupt record could not say whose piece it was.
        """
        if message.delivery is Delivery.LINK:
            return None
        store = self._node.store
        key = f"{self._prefix}{next(self._numbers)}"
        if message.piece:
            store.save(_BODY + key, message.body)
            store.put(_VOID + key, message.voided().encode(), ())
            message.body = b""
        store.put(key, message.encode(), parts)
        self._count(key, message)
        return key

    def body(self, key: str) -> bytes:
        body: bytes = self._node.store.value(_BODY + key)
        return body

    def void(self, key: str) -> PackedMessage:
        """Give up a piece's content."""
        store = self._node.store
        store[key] = store[_VOID + key]
        store.save(_BODY + key, b"")
        return PackedMessage.decode(store[key])

    def remove(self, key: str | None) -> None:
        if key is None:
            return
        self._node.store.discard(key)
        if _BODY + key in self._node.store:
            self._node.store.discard(_BODY + key)
            self._node.store.discard(_VOID + key)
        if key in self._reserved:
            type_id, size_bytes = self._reserved.pop(key)
            self._reserve_used_bytes[type_id] -= size_bytes
            return
        whole = self._shared.pop(key)
        self._records_of[whole] -= 1
        if not self._records_of[whole]:
            del self._records_of[whole]

    def _fits_reserve(self, message: PackedMessage) -> bool:
        return (
            message.delivery is Delivery.SERVICE
            and message.piece is None
            and self._reserve_used_bytes[message.type_id] + message.size_bytes <= RESERVE_BYTES
        )

    def _count(self, key: str, message: PackedMessage) -> None:
        if self._fits_reserve(message):
            self._reserved[key] = message.type_id, message.size_bytes
            self._reserve_used_bytes[message.type_id] += message.size_bytes
        else:
            self._shared[key] = whole = message.whole_id
            self._records_of[whole] += 1
