"""Heavy work. A job books the processor for a declared span of mission time, and runs whenever the host
likes before that span ends: in practice together with every other satellite's, on all cores.

Jobs take their turns in order. One that the spacecraft has no charge for waits, and keeps what it has done;
heat slows them all. So whenever those limits change, the spans that are left are booked afresh.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from flightsw.executive.core import Core
from flightsw.executive.events import COMPUTE_S
from flightsw.executive.meter import Call
from flightsw.executive.scheduler import Scheduler, Wait
from flightsw.units import NEVER_NS, SECOND_NS, to_ns, whole_ns

T = TypeVar("T")
_BOOKED_AFRESH = "jobs booked afresh"


class JobCutShort(Exception):
    """A job's deadline came before its end. `done_flops` is how far it had got."""

    def __init__(self, done_flops: float, cause: Literal["time", "charge", "heat"]) -> None:
        super().__init__(f"A job missed its deadline, for {cause}")
        self.done_flops = done_flops
        self.cause = cause


@dataclass(slots=True, eq=False)
class _Job:
    work: Callable[[], Any]
    call: Call
    flops: float
    deadline_ns: int
    is_for_links: bool
    left_ns: int
    """At full speed, as of `start_ns`."""
    start_ns: int = 0
    end_ns: int = 0
    ready_ns: int = 0
    finishes: bool = True
    """Whether its span, as booked, is long enough."""
    slowed_by: Literal["time", "charge", "heat"] = "time"
    ran_ns: int = 0
    outcome: list[Any] = field(default_factory=list)

    def wait(self) -> Wait:
        """Until it is ready, or is booked afresh."""
        ready_ns = self.ready_ns
        return Wait(ready_ns, lambda: self.ready_ns != ready_ns, _BOOKED_AFRESH)


class Processor:
    def __init__(self, core: Core, scheduler: Scheduler) -> None:
        self._core = core
        self._scheduler = scheduler
        self._jobs: dict[_Job, None] = {}
        self._pending: list[_Job] = []
        """Those that will finish, and have not run."""
        self._may_train, self._radios_on, self._speed = True, True, 1.0
        self.busy_until_ns = 0
        self.due_ns = NEVER_NS
        """When the first job that has not run ends."""
        self.pending_flops = 0.0

    @property
    def free_ns(self) -> int:
        return max(self._core.now_ns, self.busy_until_ns)

    def cost_ns(self, flops: float) -> int:
        """At the speed that heat now allows."""
        return self._slowed_ns(to_ns(flops / self._core.settings.compute.flops))

    async def compute(
        self, work: Callable[[], T], flops: float, call: Call, deadline_ns: int, *, is_for_links: bool
    ) -> T:
        core = self._core
        cost_ns = to_ns(flops / core.settings.compute.flops)
        job = _Job(work, call, float(flops), whole_ns(deadline_ns), is_for_links, cost_ns)
        self._jobs[job] = None
        self._book(job)
        while core.now_ns < job.ready_ns:
            await job.wait()
        del self._jobs[job]
        self._note_progress(job)
        core.count(COMPUTE_S, job.ran_ns / SECOND_NS)
        if not job.finishes:
            done_flops = job.flops * (1 - job.left_ns / cost_ns)
            # The caller may now do that much as a job that costs nothing, and the watchdog must allow for it.
            self.pending_flops += done_flops
            raise JobCutShort(done_flops, job.slowed_by)
        result: T = job.outcome[0]
        return result

    def follow_limits(self) -> None:
        """Call it at the start of each step."""
        state = self._core.spacecraft
        limits = state.may_train, state.radios_on, state.processor_speed
        if limits == (self._may_train, self._radios_on, self._speed):
            return
        unfinished = [job for job in self._jobs if job.end_ns > self._core.now_ns]
        for job in unfinished:
            self._note_progress(job)
        self._may_train, self._radios_on, self._speed = limits
        self.busy_until_ns, self.due_ns, self.pending_flops = 0, NEVER_NS, 0.0
        self._pending.clear()
        for job in unfinished:
            self._book(job)
        self._scheduler.signal(_BOOKED_AFRESH)

    def run_pending(self) -> None:
        self.due_ns, self.pending_flops = NEVER_NS, 0.0
        # An error here ends the node's life, so nothing need undo this.
        self._core.store.job_is_running = True
        for job in self._pending:
            with job.call:
                job.outcome.append(job.work())
        self._pending.clear()
        self._core.store.job_is_running = False

    def _slowed_ns(self, full_speed_ns: int) -> int:
        return full_speed_ns if self._speed == 1 else whole_ns(full_speed_ns / self._speed)

    def _book(self, job: _Job) -> None:
        now_ns = self._core.now_ns
        deadline_ns = max(job.deadline_ns, now_ns)
        if not job.left_ns or (self._radios_on if job.is_for_links else self._may_train):
            span_ns = self._slowed_ns(job.left_ns)
            job.start_ns = min(self.free_ns, deadline_ns)
            job.end_ns = min(job.start_ns + span_ns, deadline_ns)
            job.finishes = job.start_ns + span_ns <= deadline_ns
            self.busy_until_ns = max(self.busy_until_ns, job.end_ns)
            if self._speed < 1 and job.slowed_by == "time":
                job.slowed_by = "heat"
        else:
            job.start_ns = job.end_ns = deadline_ns
            job.finishes, job.slowed_by = False, "charge"
        # Never within this step, so that the host gets its chance to run the job.
        job.ready_ns = max(job.end_ns, now_ns + 1)
        if job.finishes and not job.outcome:
            self._pending.append(job)
            self.due_ns = min(self.due_ns, job.end_ns)
            self.pending_flops += job.flops

    def _note_progress(self, job: _Job) -> None:
        ran_ns = max(min(self._core.now_ns, job.end_ns) - job.start_ns, 0)
        job.ran_ns += ran_ns
        job.left_ns = max(job.left_ns - round(ran_ns * self._speed), 0)
