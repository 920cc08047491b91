"""The store's large values. Each is kept once, under its digest, in flash.

A record refers to its blobs by name. A blob is read back when it is needed, and erased at the end of the step
in which its last record goes.
"""

from collections.abc import Iterable
from weakref import WeakValueDictionary

from flightsw.executive.flash import Bytes, HostFlash, LocalFlash, Reference

BLOB_BYTES = 32 << 10
"""A value of this size or more is a blob."""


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
    def __init__(self, held: Iterable[Reference], host: HostFlash, local: LocalFlash | None) -> None:
        self._held = set(held)
        self._host, self._for_parts = host, local or host
        self._handles: WeakValueDictionary[Reference, Blob] = WeakValueDictionary()
        for flash in {host, self._for_parts}:
            flash.keep_only(self._held)

    def handle(self, reference: Reference) -> Blob:
        return self._handles.setdefault(reference, Blob(self, reference))

    def add(self, part: Part, *, is_value: bool = False) -> Reference:
        if isinstance(part, Blob):
            if part.kept is None:
                return part.reference
            part = part.kept.data
        if (reference := Reference.of(part, is_value=is_value)) not in self._held:
            self._held.add(reference)
            self._flash(reference).write(reference, as_bytes(part))
        return reference

    def read(self, reference: Reference) -> Bytes:
        return self._flash(reference).read(reference)

    def erase(self, reference: Reference) -> None:
        """Call it at the end of a step, for a blob that no record refers to now."""
        if reference not in self._held:
            return
        if handle := self._handles.pop(reference, None):
            handle.kept = self.read(reference)
        self._held.remove(reference)
        self._flash(reference).erase(reference)

    def _flash(self, reference: Reference) -> HostFlash | LocalFlash:
        return self._host if reference.is_value else self._for_parts


def as_bytes(view: memoryview) -> bytes:
    """With no copy, if it is a view of all of some bytes, directly or through arrays."""
    owner: object = view.obj
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    is_whole = isinstance(owner, bytes) and len(owner) == view.nbytes and view.c_contiguous
    return owner if is_whole else view.tobytes()  # type: ignore[return-value]
