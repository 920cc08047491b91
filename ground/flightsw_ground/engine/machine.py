"""What this process may use of the machine, which in a container is less than the machine has."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from flightsw import InputError

POOLED = "--set runtime.isolation=pooled"

_SPARE_FILES = 256
# Each version of cgroups, by its controllers: its folder, its limit, and the use that cannot be reclaimed.
_MEMORY_FILES = {
    "": ("", "memory.max", ("anon", "shmem")),
    "memory": ("memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory_bytes() -> int:
    return min([psutil.virtual_memory().available, *room_in_cgroups(Path("/"))])


def room_in_cgroups(root: Path) -> Iterator[int]:
    """The bytes left under the limit of each control group that holds this process."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in _MEMORY_FILES:
                continue
            mount, limit, held = _MEMORY_FILES[controllers]
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                # A group with no limit says "max", and a container sees only its own, at the top.
                with suppress(OSError, ValueError):
                    folder = root / "sys/fs/cgroup" / mount / group
                    used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - sum(int(used.get(key, 0)) for key in held)


def allow_open_files(processes: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = processes + _SPARE_FILES
    if soft != resource.RLIM_INFINITY and soft < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except ValueError as error:
            raise InputError(
                f"{processes:,} satellite processes need {needed:,} open files, and the limit is {hard:,}. "
                f"Raise `ulimit -Hn`, or use {POOLED}"
            ) from error
