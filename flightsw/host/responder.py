"""One node, as every host sees it: something that answers requests, or fails.

A job runs after the step that books it and before that node's next step. `Work` only lets it start sooner,
so a node does the same things in the same order wherever it flies.
"""

import errno
import os
import traceback

import msgspec

from flightsw.boot_loader import boot
from flightsw.declarations import name_of
from flightsw.errors import BrokenContract, StoreFull
from flightsw.executive.core import DeviceCall
from flightsw.executive.executive import Executive, Outputs
from flightsw.executive.flash import LocalFlash
from flightsw.executive.meter import Meter
from flightsw.host.wire import Boot, NodeFailure, Reply, Request, Step, Stopped, Work, Worked
from flightsw.learning.events import MissionFinished
from flightsw.mission import Mission

_MISSION_FINISHED = name_of(MissionFinished.__name__)
_SIGNS_OF_NO_MEMORY = (
    os.strerror(errno.ENOMEM),
    "can't start new thread",
    "failed to map segment",
    "std::bad_alloc",
    # All that PyTorch's convolutions say when they cannot map a page for their code.
    "could not create a primitive",
)


class Responder:
    def __init__(
        self,
        mission: Mission,
        first: Boot,
        device: DeviceCall,
        flash: LocalFlash | None,
        page: memoryview | None = None,
    ) -> None:
        self._mission = mission
        self._first: Boot | None = first
        self._device = device
        self._flash = flash
        self._meter = Meter(page)
        self._executive: Executive | None = None
        self._void_after_ns = 0
        self._has_jobs = False
        self._job_error: BaseException | None = None

    def __call__(self, request: Request) -> Reply | None:
        """A step that is void has no reply."""
        if isinstance(request, Step):
            return None if request.is_queued and request.now_ns > self._void_after_ns else self._step(request)
        if isinstance(request, Work):
            self._work_early()
            return Worked()
        return Stopped(dict(self._meter.spent_ns), self._executive.stop() if self._executive else [])

    def failure(self, error: BaseException) -> NodeFailure:
        culprit = self._meter.culprit(error)
        return msgspec.structs.replace(failure(error), plugin=culprit.plugin, hook=culprit.hook)

    def _step(self, request: Step) -> Outputs:
        if self._first:
            # As part of its first step, so that an upload loads under that step's budgets and watchdog.
            first, self._first = self._first, None
            self._executive = boot(
                self._mission, first.provision, first.records, self._device, self._meter, self._flash
            )
        assert self._executive is not None
        if self._job_error:
            raise self._job_error
        if self._flash:
            self._flash.commit()
        self._work()
        outputs = self._executive.step(request.now_ns, request.bursts, request.spacecraft)
        if self._flash:
            outputs.local_bytes = self._flash.size_bytes
        self._has_jobs = outputs.job_due_ns <= self._mission.duration_ns
        self._void_after_ns = void_after_ns(outputs)
        return outputs

    def _work(self) -> None:
        if self._has_jobs and self._executive:
            self._has_jobs = False
            self._executive.work()

    def _work_early(self) -> None:
        """An exception waits for the next step, where it would have been raised anyway."""
        try:
            self._work()
        except (Exception, SystemExit) as error:
            if _is_lack_of_memory(error):
                raise
            self._job_error = error


def void_after_ns(outputs: Outputs) -> int:
    """Queued steps are void if the node's own wake-up comes before them, or it has ended the mission."""
    for event in outputs.events:
        if event.name == _MISSION_FINISHED:
            return 0
    return outputs.wake_ns


def failure(error: BaseException) -> NodeFailure:
    text = "".join(traceback.format_exception(error))
    if _is_lack_of_memory(error):
        return NodeFailure("memory", text)
    if isinstance(error, StoreFull):
        return NodeFailure("store", text)
    return NodeFailure("contract" if isinstance(error, BrokenContract) else "exception", text)


def _is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)
