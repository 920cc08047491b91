"""The non-volatile store: the only thing that survives a reset.

The node works on its own copy. What changed in a step goes to the host with that step's frames, and both
take effect or neither does. Each record ends in a checksum, which is checked at boot. Large values, and the
parameters of large models, are blobs that the records refer to, so each is stored and counted once.
"""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import partial
from math import inf
from typing import Any, TypeVar
from zlib import crc32

import msgspec

from flightsw.errors import StoreFull
from flightsw.executive.blobs import BLOB_BYTES, Blob, Blobs, Part, as_bytes
from flightsw.executive.flash import BLOB, HostFlash, LocalFlash, Reference, serve_blobs
from flightsw.executive.values import decode_as, decode_value, encode_value

T = TypeVar("T")
STATE = "state/"
_CHECKSUM_BYTES = 4
_STATE_RESERVE_BYTES = 4096


class _Record(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    value: bytes | None
    """None where the value is itself a blob, the last."""
    blobs: tuple[Reference, ...] = ()


_ABSENT = _Record(b"")
_encode_record = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(_Record).decode


class _BlobUses(dict[Reference, int]):
    """How often some records refer to each blob."""

    def replace(self, before: _Record, after: _Record) -> int:
        """Returns the growth in bytes, with each blob counted once."""
        growth_bytes = 0
        for blob in after.blobs:
            growth_bytes += 0 if blob in self else blob.size_bytes
            self[blob] = self.get(blob, 0) + 1
        for blob in before.blobs:
            self[blob] -= 1
            if not self[blob]:
                del self[blob]
                growth_bytes -= blob.size_bytes
        return growth_bytes


class Store(MutableMapping[str, bytes]):
    def __init__(
        self,
        records: Mapping[str, bytes],
        limit_bytes: float = inf,
        device: Callable[[bytes], bytes] | None = None,
        local: LocalFlash | None = None,
    ) -> None:
        """`device` reaches the host's blobs. Without one, those among the `records` can be read."""
        self.limit_bytes = limit_bytes
        self.size_bytes = 0
        self.state_bytes = 0
        """What plugins' state takes, with its keys."""
        self.promised_bytes = 0
        """Room that is kept for the rest of messages that have begun to arrive."""
        self.job_is_running = False
        self.corrupt: list[str] = []
        self._records: dict[str, _Record] = {}
        self._uses, self._state_uses = _BlobUses(), _BlobUses()
        self._released: list[Reference] = []
        # For each key changed in this step, whether the host has a record of it.
        self._changed: dict[str, bool] = {}
        for key, record in records.items():
            if key.startswith(BLOB):
                continue
            if record == _with_checksum(record[:-_CHECKSUM_BYTES]):
                self._replace(key, _decode_record(record[:-_CHECKSUM_BYTES]))
            else:
                self.corrupt.append(key)
        self._changed = dict.fromkeys(self.corrupt, True)
        chunks = {key: chunk for key, chunk in records.items() if key.startswith(BLOB)}
        device = device or partial(serve_blobs, chunks, chunks.update)
        self._host = HostFlash(device, chunks)
        self._blobs = Blobs(self._uses, self._host, local)

    def __getitem__(self, key: str) -> bytes:
        record = self._records[key]
        return as_bytes(self._blobs.read(record.blobs[-1]).data) if record.value is None else record.value

    def put(self, key: str, value: bytes | memoryview, parts: Sequence[Part] = ()) -> None:
        """Store a value with the blobs that it refers to by position."""
        if self.job_is_running:
            raise RuntimeError(
                "A job cannot change the node. Return a value, or in `fit` use objective.state"
            )
        blobs = tuple(map(self._blobs.add, parts)) if parts else ()
        if len(value) >= BLOB_BYTES:
            record = _Record(None, (*blobs, self._blobs.add(memoryview(value), is_value=True)))
        else:
            record = _Record(bytes(value), blobs)
        self._replace(key, record)

    __setitem__ = put

    def parts(self, key: str) -> Sequence[Blob]:
        blobs = self._records[key].blobs
        return [self._blobs.handle(each) for each in blobs] if blobs else ()

    def __delitem__(self, key: str) -> None:
        if key not in self._records:
            raise KeyError(key)
        self._replace(key, _ABSENT)

    def __contains__(self, key: object) -> bool:
        return key in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def discard(self, key: str) -> None:
        if key in self._records:
            self._replace(key, _ABSENT)

    def save(self, key: str, value: object) -> None:
        parts: list[Part] = []
        self.put(key, encode_value(value, parts), parts)

    def value(self, key: str) -> Any:
        """What was saved."""
        return decode_value(self[key], self.parts(key))

    def load(self, key: str, value_type: type[T]) -> T | None:
        return msgspec.msgpack.decode(self[key], type=value_type) if key in self._records else None

    def save_state(self, prefix: str, key: str, value: object) -> None:
        """As `save`, within the budget. `prefix` is that of all the plugin's keys."""
        before, before_bytes = self._records.get(key := prefix + key, _ABSENT), self.state_bytes
        self.save(key, value)
        total_bytes = self.state_bytes
        is_over_budget = total_bytes > before_bytes and total_bytes > self.limit_bytes
        if is_over_budget and self._bytes_under(prefix) > _STATE_RESERVE_BYTES:
            self._replace(key, before)
            raise StoreFull(f"State would take {total_bytes:,} bytes, of {self.limit_bytes:,.0f}")

    def next_number(self, key: str, count: int = 1) -> int:
        """Counts from 1, and never gives a number twice. It is the first of `count` in a row."""
        last = int(self._records.get(key, _ABSENT).value or 0)
        self.put(key, b"%d" % (last + count))
        return last + 1

    def numbered(self, prefix: str) -> list[str]:
        """The keys of a queue, oldest first."""
        return sorted(
            (key for key in self if key.startswith(prefix)), key=lambda key: int(key[len(prefix) :])
        )

    def take_writes(self) -> dict[str, bytes | None]:
        """This step's changes, as records for the host. None erases."""
        changed, self._changed = self._changed, {}
        while self._released:
            if (blob := self._released.pop()) not in self._uses:
                self._blobs.erase(blob)
        writes = self._host.take_writes()
        for key, stored in changed.items():
            if key in self._records:
                writes[key] = _with_checksum(_encode_record(self._records[key]))
            elif stored:
                writes[key] = None
        return writes

    def _bytes_under(self, prefix: str) -> int:
        """What some records and their keys would take if they shared no blob."""
        return sum(
            len(key) + len(record.value or b"") + sum(blob.size_bytes for blob in record.blobs)
            for key, record in self._records.items()
            if key.startswith(prefix)
        )

    def _replace(self, key: str, record: _Record) -> None:
        """Every change passes through here, and is counted."""
        before = self._records.get(key, _ABSENT)
        self._changed.setdefault(key, before is not _ABSENT)
        if record is _ABSENT:
            del self._records[key]
        else:
            self._records[key] = record
        growth_bytes = len(record.value or b"") - len(before.value or b"")
        self.size_bytes += growth_bytes
        if is_state := key.startswith(STATE):
            self.state_bytes += growth_bytes + len(key) * ((before is _ABSENT) - (record is _ABSENT))
        if before.blobs or record.blobs:
            self._released += before.blobs
            self.size_bytes += self._uses.replace(before, record)
            self.state_bytes += self._state_uses.replace(before, record) if is_state else 0


def as_record(value: bytes) -> bytes:
    return _with_checksum(_encode_record(_Record(value)))


def _with_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_BYTES)


class State(msgspec.Struct):
    """State as a type. Subclass it with a default for every field, then `node.load` and `node.save` it."""


class PluginState(MutableMapping[str, Any]):
    """One plugin's part of the store. Values are copied in and out, and tuples come back as lists.

    All plugins' state together is held to the store's budget. Each has a little room whatever the others do.
    """

    __slots__ = ("_keys", "_prefix", "_store")

    def __init__(self, store: Store, prefix: str) -> None:
        self._store = store
        self._prefix = prefix
        self._keys = dict.fromkeys(key[len(prefix) :] for key in store if key.startswith(prefix))

    def __getitem__(self, key: str) -> Any:
        return self._store.value(self._prefix + key)

    def get(self, key: str, default: Any = None) -> Any:
        return self._store.value(self._prefix + key) if key in self._keys else default

    def __setitem__(self, key: str, value: Any) -> None:
        self._store.save_state(self._prefix, key, value)
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        self._store.discard(self._prefix + key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._keys))

    def __len__(self) -> int:
        return len(self._keys)

    def load(self, state_type: type[T]) -> T:
        store, key = self._store, self._prefix + state_type.__name__
        return decode_as(store[key], state_type, parts=store.parts(key)) if key in store else state_type()
