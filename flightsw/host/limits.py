"""The memory budget, enforced by the kernel without root.

Linux cannot limit resident memory, but it can limit address space. A satellite has far more mapped than
resident (libraries, mostly), so it may map only as much more as its budget has left. Library pages become
resident without being mapped anew, so after each step that raises the peak, the limit is drawn in to match.
"""

import ctypes
import gc
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

ENFORCED = sys.platform == "linux"
MIB = 1 << 20

# What the allocators have mapped and not yet touched.
_SLACK_BYTES = 2 * MIB
_COLLECT_EVERY = 20_000
# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, the second at its greatest.
_KEEP_FREED_BLOCKS = {-1: 1024 * MIB, -3: 32 * MIB}


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def own_peak_bytes() -> int:
    return peak_bytes(resource.getrusage(resource.RUSAGE_SELF))


def resident_bytes() -> int:
    """Of this process now; 0 where that cannot be told."""
    return _mapped_and_resident_pages()[1] * resource.getpagesize() if ENFORCED else 0


def private_bytes() -> int:
    """What this process has written since it was forked, and still holds; 0 where that cannot be told."""
    rollup = Path("/proc/self/smaps_rollup")
    found = re.search(r"Private_Dirty: +(\d+) kB", rollup.read_text()) if rollup.exists() else None
    return 1024 * int(found[1]) if found else 0


def spend_memory_for_speed() -> None:
    """For a process with no budget, which may hold many models and objects."""
    gc.set_threshold(_COLLECT_EVERY)
    # So that each round's models need not have their pages mapped and cleared anew. Only glibc has it.
    with suppress(AttributeError):
        for setting, size_bytes in _KEEP_FREED_BLOCKS.items():
            ctypes.CDLL(None).mallopt(setting, size_bytes)


def _mapped_and_resident_pages() -> list[int]:
    return [int(pages) for pages in Path("/proc/self/statm").read_bytes().split()[:2]]


class MemoryLimit:
    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        self._peak_bytes = 0

    def hold(self) -> None:
        """Raise `MemoryError` if this process has passed its budget; else have the kernel see to it."""
        peak = own_peak_bytes()
        if not ENFORCED or peak == self._peak_bytes:
            return
        if peak > self._budget_bytes:
            raise MemoryError(f"{peak / MIB:.0f} MiB were resident")
        self._peak_bytes = peak
        mapped, resident = _mapped_and_resident_pages()
        limit = (mapped - resident) * resource.getpagesize() + self._budget_bytes - _SLACK_BYTES
        current = resource.getrlimit(resource.RLIMIT_AS)[0]
        if current == resource.RLIM_INFINITY or limit < current:
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


class SharedMemoryLimit:
    """A worker may map only so much more. If the machine fills all the same, the kernel ends it first."""

    def __init__(self, room_bytes: int) -> None:
        self._peak_bytes = own_peak_bytes()
        self._limit_bytes = _mapped_bytes() + room_bytes
        if ENFORCED:
            current = resource.getrlimit(resource.RLIMIT_AS)[0]
            if current != resource.RLIM_INFINITY:
                self._limit_bytes = min(self._limit_bytes, current)
            resource.setrlimit(resource.RLIMIT_AS, (self._limit_bytes, self._limit_bytes))
            with suppress(OSError):
                Path("/proc/self/oom_score_adj").write_text("1000")

    def growth_bytes(self) -> int:
        """How far the peak has risen since this was last asked."""
        before, self._peak_bytes = self._peak_bytes, own_peak_bytes()
        return self._peak_bytes - before

    def spare_bytes(self) -> int:
        return self._limit_bytes - _mapped_bytes()


def _mapped_bytes() -> int:
    return _mapped_and_resident_pages()[0] * resource.getpagesize() if ENFORCED else 0
