"""What a satellite will need of its host, as the fork server measures it before launch."""

import mmap
import os
from collections.abc import Callable
from functools import partial

import msgspec

from flightsw.host import limits
from flightsw.learning import Architecture
from flightsw.mission import Mission

_LABEL_BYTES = 8


class Rehearsal(msgspec.Struct, array_like=True):
    peak_bytes: int
    """The resident memory of a satellite that has scored and taken a step, and done nothing else."""
    private_bytes: int
    """What it still holds afterwards and shares with no other process; 0 if that cannot be told."""
    step_flops: float


class Needs(msgspec.Struct, tag=True, array_like=True):
    idle_bytes: int
    """The resident memory of a satellite that has done nothing yet."""
    loaded_bytes: int
    """That of the fork server, which has touched most of the library code that a satellite will."""
    model_bytes: int
    """Of the parameters in memory."""
    message_bytes: int
    """Of a message that holds a model."""
    scoring_flops: float
    """Of one pass over the largest shard."""
    rehearsal: Rehearsal | None
    """None unless the model's `Architecture` has a `rehearse`."""


def measure_needs(mission: Mission, most_provision_bytes: int) -> Needs:
    design, architecture = mission.design, mission.architecture
    rows = max(most_provision_bytes // (design.feature_count * design.dtype.itemsize + _LABEL_BYTES), 1)
    return Needs(
        _memory_of(lambda: None)[0],
        limits.resident_bytes(),
        mission.initial_model.parameters.nbytes,
        mission.model_bytes,
        float(rows * architecture.flops_per_row),
        None if type(architecture).rehearse is Architecture.rehearse else _rehearse(mission, rows),
    )


def _rehearse(mission: Mission, rows: int) -> Rehearsal:
    architecture, one_step = mission.architecture, partial(mission.optimizer.evaluations, 1, rows)
    # What a step costs more if a row's gradient costs one more: the rows that it takes a gradient on.
    batch_rows = min(one_step(lambda: 2) - one_step(lambda: 1), rows)
    return Rehearsal(
        *_memory_of(partial(architecture.rehearse, mission.initial_model.parameters, batch_rows)),
        float(one_step(lambda: architecture.gradient_evaluations) * architecture.flops_per_row),
    )


def _memory_of(work: Callable[[], None]) -> tuple[int, int]:
    """The peak of a forked process that does it, and the private bytes that it is left with.

    An error is left to happen again in flight, where its plugin is named.
    """
    with mmap.mmap(-1, 8) as private:
        if pid := os.fork():
            return limits.peak_bytes(os.wait4(pid, 0)[2]), int.from_bytes(private[:])
        try:
            work()
            private[:] = limits.private_bytes().to_bytes(len(private))
        finally:
            os._exit(0)
