"""The store's large values. Each is kept once, under its digest, and by the host rather than in memory.

A record refers to its blobs by name. A blob is read back when it is needed, and erased at the end of the step
in which its last record goes. It crosses to and from the host in chunks, so that the wire makes no copy
of the whole.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

BLOB = "blob/"
BLOB_BYTES = 32 << 10
"""A value of this size or more is a blob."""
STORE_DEVICE = "store"
"""A request is a record's key: alone to read it, or with a newline and the record to write it."""
CACHE_BYTES = 1 << 20
"""How much of what it last read or wrote a satellite keeps in memory from step to step."""

_CHUNK_BYTES = 1 << 20
_DIGEST_BYTES = 16

Bytes = NDArray[np.uint8]


class Reference(NamedTuple):
    digest: str
    size_bytes: int

    @classmethod
    def of(cls, content: memoryview) -> "Reference":
        return cls(blake3(content).hexdigest(_DIGEST_BYTES), content.nbytes)

    @property
    def keys(self) -> dict[str, slice]:
        """The record of each chunk, and its part of the whole."""
        starts = range(0, self.size_bytes, _CHUNK_BYTES)
        return {f"{BLOB}{self.digest}/{start}": slice(start, start + _CHUNK_BYTES) for start in starts}


class Blob:
    """A handle on a blob. One that outlives the blob's last record is given the bytes to keep."""

    __slots__ = ("__weakref__", "_blobs", "kept", "reference")

    def __init__(self, blobs: "Blobs", reference: Reference) -> None:
        self._blobs, self.reference = blobs, reference
        self.kept: Bytes | None = None

    def read(self) -> Bytes:
        return self._blobs.read(self.reference) if self.kept is None else self.kept


Part = Blob | memoryview
"""What a record may refer to: a blob, or bytes that are to become one."""


class Blobs:
    def __init__(
        self,
        device: Callable[[bytes], bytes],
        held: Iterable[Reference],
        keys: Iterable[str],
        cache_bytes: int,
    ) -> None:
        """Of the chunks at `keys`, those that no blob in `held` needs were left by a step that failed."""
        self._device = device
        self._held = set(held)
        needed = {key for reference in self._held for key in reference.keys}
        self._writes: dict[str, bytes | None] = {key: None for key in keys if key not in needed}
        self._unwritten_bytes = 0
        self._handles: WeakValueDictionary[Reference, Blob] = WeakValueDictionary()
        self._in_memory: WeakValueDictionary[Reference, Bytes] = WeakValueDictionary()
        self._cache: dict[Reference, Bytes] = {}
        self._cached_bytes = 0
        self._cache_limit_bytes = cache_bytes

    def handle(self, reference: Reference) -> Blob:
        return self._handles.setdefault(reference, Blob(self, reference))

    def add(self, part: Part) -> Reference:
        if isinstance(part, Blob):
            if part.kept is None:
                return part.reference
            part = part.kept.data
        if (reference := Reference.of(part)) not in self._held:
            self._held.add(reference)
            self._trim_cache()
            content = _as_whole_bytes(part)
            for key, chunk in reference.keys.items():
                self._write(key, content, chunk)
            # What has just arrived is usually read at once.
            self._remember(reference, np.frombuffer(content, np.uint8))
        return reference

    def read(self, reference: Reference) -> Bytes:
        if (data := self._in_memory.get(reference)) is None:
            self._trim_cache()
            self._remember(reference, data := self._fetch(reference))
        return data

    def erase(self, reference: Reference) -> None:
        """Call it at the end of a step, for a blob that no record refers to now."""
        if reference not in self._held:
            return
        if handle := self._handles.pop(reference, None):
            handle.kept = self.read(reference)
        self._held.remove(reference)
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

    def _write(self, key: str, content: bytes, chunk: slice) -> None:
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
        while self._cached_bytes > self._cache_limit_bytes:
            self._forget(next(iter(self._cache)))


def as_bytes(data: Bytes) -> bytes:
    """A blob that was read, with no copy if it is still the bytes that were written."""
    return data.base if isinstance(data.base, bytes) else data.tobytes()


def _as_whole_bytes(view: memoryview) -> bytes:
    """With no copy, if it is a view of all of some bytes."""
    return view.obj if isinstance(view.obj, bytes) and len(view.obj) == view.nbytes else bytes(view)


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
