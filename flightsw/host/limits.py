"""The memory budget, enforced by the kernel without root.

Linux cannot limit resident memory, but it can limit address space. A satellite boots with far more mapped
than resident (libraries, mostly), so it may map only what its budget has left beyond that. Mapped library
pages can still become resident, so the peak is also checked after every step.
"""

import resource
import sys
from pathlib import Path

ENFORCED = sys.platform == "linux"
MIB = 1 << 20


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def mapped_and_resident_bytes() -> tuple[int, int]:
    if not ENFORCED:
        return 0, peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    mapped, resident = Path("/proc/self/statm").read_text().split()[:2]
    return int(mapped) * resource.getpagesize(), int(resident) * resource.getpagesize()


def limit_address_space(limit: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if ENFORCED:
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def check_peak(budget_bytes: int) -> None:
    if ENFORCED and (peak := peak_bytes(resource.getrusage(resource.RUSAGE_SELF))) > budget_bytes:
        raise MemoryError(f"{peak / MIB:.0f} MiB were resident")
