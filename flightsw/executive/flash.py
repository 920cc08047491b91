"""Where the bytes of a node's blobs lie, so that they survive its reset.

A satellite with a memory budget leaves them with the host, as a spacecraft leaves them in flash. They cross
in chunks, so that the wire makes no copy of the whole. A process that has no budget, and outlives its nodes'
resets, keeps them itself and so never copies them.

The digest only names a blob. It is not cryptographic, and no link relies on it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

BLOB = "blob/"
STORE_DEVICE = "store"
"""A request is a record's key: alone to read it, or with a newline and the record to write it."""

_CHUNK_BYTES = 1 << 20
_CACHE_BYTES = 1 << 20

Bytes = NDArray[np.uint8]


class Reference(NamedTuple):
    digest: str
    size_bytes: int
    is_value: bool = False
    """Whether it is a record's own value, which the host must be able to read, and not a part of one."""

    @classmethod
    def of(cls, content: memoryview, *, is_value: bool = False) -> "Reference":
        return cls(xxh3_128_hexdigest(content, seed=is_value), content.nbytes, is_value)

    @property
    def keys(self) -> dict[str, slice]:
        """The record of each chunk, and its part of the whole."""
        starts = range(0, self.size_bytes, _CHUNK_BYTES)
        return {f"{BLOB}{self.digest}/{start}": slice(start, start + _CHUNK_BYTES) for start in starts}


class HostFlash:
    """A little of what it last read or wrote stays in memory from step to step."""

    def __init__(self, device: Callable[[bytes], bytes], keys: Iterable[str]) -> None:
        """`keys` are those of the chunks that the host has."""
        self._device = device
        self._writes: dict[str, bytes | None] = dict.fromkeys(keys)
        self._unwritten_bytes = 0
        self._in_memory: WeakValueDictionary[Reference, Bytes] = WeakValueDictionary()
        self._cache: dict[Reference, Bytes] = {}
        self._cached_bytes = 0

    def keep_only(self, held: Collection[Reference]) -> None:
        """Call it at boot. The others were left by a step that failed."""
        for reference in held:
            for key in reference.keys:
                self._writes.pop(key, None)

    def write(self, reference: Reference, content: bytes) -> None:
        self._trim_cache()
        for key, chunk in reference.keys.items():
            self._write_chunk(key, content, chunk)
        # What has just arrived is usually read at once.
        self._remember(reference, np.frombuffer(content, np.uint8))

    def read(self, reference: Reference) -> Bytes:
        if (data := self._in_memory.get(reference)) is None:
            self._trim_cache()
            self._remember(reference, data := self._fetch(reference))
        return data

    def erase(self, reference: Reference) -> None:
        self._forget(reference)
        self._writes |= dict.fromkeys(reference.keys)

    def take_writes(self) -> dict[str, bytes | None]:
        """The chunks that the host still lacks, and those to erase."""
        self._trim_cache()
        writes, self._writes, self._unwritten_bytes = self._writes, {}, 0
        return writes

    def _fetch(self, reference: Reference) -> Bytes:
        data = np.empty(reference.size_bytes, np.uint8)
        for key, chunk in reference.keys.items():
            data[chunk] = np.frombuffer(self._writes.get(key) or self._device(key.encode()), np.uint8)
        data.flags.writeable = False
        return data

    def _write_chunk(self, key: str, content: bytes, chunk: slice) -> None:
        """A little goes with the step's writes. More goes at once: no stored record refers to it yet."""
        view = memoryview(content)[chunk]
        if self._unwritten_bytes + len(view) <= _CHUNK_BYTES:
            self._unwritten_bytes += len(view)
            self._writes[key] = content[chunk]
        else:
            self._writes.pop(key, None)
            self._device(b"\n".join((key.encode(), view)))

    def _remember(self, reference: Reference, data: Bytes) -> None:
        self._in_memory[reference] = self._cache[reference] = data
        self._cached_bytes += reference.size_bytes

    def _forget(self, reference: Reference) -> None:
        if self._cache.pop(reference, None) is not None:
            self._cached_bytes -= reference.size_bytes

    def _trim_cache(self) -> None:
        while self._cached_bytes > _CACHE_BYTES:
            self._forget(next(iter(self._cache)))


class LocalFlash:
    """One node's, through all its resets."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self._contents: dict[Reference, Bytes] = {}
        self._erased: dict[Reference, Bytes] = {}
        """By the last step, which may yet fail."""

    def keep_only(self, held: Collection[Reference]) -> None:
        contents, self._erased = self._erased | self._contents, {}
        self._contents = {reference: contents[reference] for reference in held if reference in contents}
        self.size_bytes = sum(reference.size_bytes for reference in self._contents)

    def write(self, reference: Reference, content: bytes) -> None:
        self._contents[reference] = np.frombuffer(content, np.uint8)
        self.size_bytes += reference.size_bytes

    def read(self, reference: Reference) -> Bytes:
        return self._contents[reference]

    def erase(self, reference: Reference) -> None:
        self._erased[reference] = self._contents.pop(reference)
        self.size_bytes -= reference.size_bytes

    def commit(self) -> None:
        """Call it once the last step has taken effect."""
        self._erased.clear()


def serve_blobs(
    records: Mapping[str, bytes], write: Callable[[dict[str, Any]], None], request: bytes
) -> bytes:
    """The host's side of `STORE_DEVICE`."""
    key, _, chunk = request.partition(b"\n")
    if chunk:
        write({key.decode(): chunk})
    return b"" if chunk else records[key.decode()]


def without_blobs(records: dict[str, bytes]) -> dict[str, bytes]:
    """What a node is booted with: of its blobs, only the keys."""
    return {key: b"" if key.startswith(BLOB) else record for key, record in records.items()}
