"""The ledger: paid jobs, each sent once, within a cap.

A result that the journal has is replayed. Before any other job is sent, the ledger settles: it asks the
service for every job with the run's tag, adopts those that the journal lacks, and waits for all that are
pending. That one step recovers from a lost acknowledgement, a kill, and a sweep's worker that died with its
journal. So only one job is ever out, and it may use all that is left of the cap: the service stops it there.

Reading is tried again, and sending never is. A job that fails stops the run, and only a resume sends another.
"""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flightsw import InputError, QpuError
from flightsw.qpu import messages as m
from flightsw_ground.qpu.journal import Job, Journal
from flightsw_ground.qpu.process import QpuProcess

FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 10.0
# A service may be silent for this many time-outs before the run stops.
PATIENCE = 3
ADOPTED = "an earlier try"


class Diverged(InputError):
    """A resumed mission is not the one in its journal."""


@dataclass(frozen=True)
class Allowance:
    """The user's leave to spend, which no scenario can give.

    A sweep gives each run a share of the cap, and a tag by which any worker finds that run's jobs.
    """

    share_s: float = math.inf
    run_tag: str | None = None


def new_run_tag() -> str:
    return f"flightsw-{secrets.token_hex(7)}"


def allowance_of(spend: bool | Allowance) -> Allowance | None:
    return Allowance() if spend is True else spend or None


def check_quota(quota_s: float | None, needed_s: float) -> None:
    if quota_s is not None and needed_s > quota_s:
        raise InputError(
            f"The account's quota has {quota_s:g} QPU seconds left, and this run needs about {needed_s:.1f}. "
            "Wait for more, or ask for fewer shots, rows, steps or rounds."
        )


class Ledger:
    def __init__(
        self,
        process: QpuProcess,
        journal: Journal,
        allowance: Allowance | None,
        cap_s: float,
        timeout_s: float,
        notify: Callable[[str], None],
    ) -> None:
        self._process = process
        self._journal = journal
        self._allowance = allowance
        self._cap_s = min(cap_s, allowance.share_s) if allowance else cap_s
        self._timeout_s = timeout_s
        self._notify = notify
        self._shared_tag = allowance.run_tag if allowance else None
        self._asked: set[str] = set()

    @property
    def spent_s(self) -> float:
        return sum(job.cost_s for job in self._journal.jobs())

    @property
    def left_s(self) -> int:
        """In whole seconds, as a job's limit is. A job that only fitted the fraction would be cut off."""
        return max(0, math.floor(self._cap_s - self.spent_s))

    @property
    def shares_jobs(self) -> bool:
        """Whether another worker may have sent jobs for this run."""
        return self._shared_tag is not None

    @cached_property
    def run_tag(self) -> str:
        return self._journal.remember("run tag", str, lambda: self._shared_tag or new_run_tag())

    @cached_property
    def device(self) -> m.Description:
        """Log in, and keep to the device and the account that have the run's jobs."""
        chosen = self._journal.note("device", m.Description)
        # With no job at stake, a service that cannot be reached is reported at once.
        ask = self.read if self.shares_jobs or self._journal.jobs() else self._process.ask
        found: m.Description = ask(m.Open(chosen.device if chosen else None), m.Description)
        if chosen is None and self.shares_jobs:
            listings = self.read(m.Find(self.run_tag), list[m.Listing] | None)
            if listings is None:
                raise InputError(
                    f"training.backend: {found.device} cannot list its jobs, so a sweep could pay twice. "
                    "Use `flightsw run` for each case."
                )
            if listings and listings[0].device != found.device:
                found = self.read(m.Open(listings[0].device), m.Description)
        if chosen and chosen.account != found.account:
            raise InputError(
                "This run's jobs belong to another account or instance. Resume it with that one."
            )
        return found

    def choose_device(self) -> None:
        """Hold the run to one device from here on: its prices and its jobs are that device's."""
        device = self.device
        self._journal.remember("device", m.Description, lambda: device)

    def counts(self, key: str, purpose: str, batch: m.Batch, estimate_s: float, needed_s: float) -> m.Counts:
        """The job's result. `needed_s` estimates this job and all that the run has still to ask for."""
        self._asked.add(key)
        if self._journal.counts(key) is None:
            self._check_replay(purpose)
            self.settle()
        self._journal.describe(key, purpose, estimate_s)
        if self._journal.counts(key) is None:
            self.admit(needed_s)
            self._send(m.Submit(batch, self.run_tag, key, self.left_s), purpose, estimate_s)
            self._collect()
        counts = self._journal.counts(key)
        if counts is None or len(counts) != len(batch.values):
            raise QpuError(f"the result for {purpose} does not match its job")
        return counts

    def admit(self, needed_s: float) -> None:
        """Refuse work that the user has not allowed, or that the cap or the account cannot pay for."""
        self.check_allowance(needed_s)
        check_quota(self.quota_s(), needed_s)

    def quota_s(self) -> float | None:
        self.choose_device()
        quota_s: float | None = self.read(m.Quota(), float | None)
        return quota_s

    def check_allowance(self, needed_s: float) -> None:
        """The part of `admit` that needs no account."""
        needs = f"this run needs about {needed_s:.1f} QPU seconds"
        if not self._cap_s:
            raise InputError(f"qpu.cap_s: real hardware needs a cap, and {needs}. Set one, and pass --spend.")
        if self._allowance is None:
            raise InputError(
                f"Real hardware costs quota or money: {needs}, and its cap is {self._cap_s:g}. "
                "Pass --spend to allow that."
            )
        if needed_s > self.left_s:
            raise InputError(
                f"qpu.cap_s: {needs}, and has {self.left_s} left of its cap of "
                f"{self._cap_s:g}. Raise the cap, or ask for fewer shots, rows, steps or rounds."
            )

    def settle(self) -> None:
        """Bring the journal up to date with the service."""
        if self.shares_jobs or self._journal.jobs():
            self._reconcile()
            self._collect()

    def cancel(self) -> None:
        """Cancel what is pending. A job that has already run keeps its result."""
        self._reconcile()
        for job in self._queued():
            self.read(m.Cancel(job.job_id or ""))
            self._await(job)
        self._fetch_bills()

    def read(self, request: m.Request, answer_type: Any = None) -> Any:
        """Ask what is safe to ask twice."""
        started, told = time.monotonic(), False
        while True:
            try:
                return self._process.ask(request, answer_type)
            except QpuError as error:
                if time.monotonic() - started > PATIENCE * self._timeout_s:
                    raise QpuError(f"the provider's service is not answering: {error}") from None
                if not told and time.monotonic() - started > LONGEST_PAUSE_S:
                    told = True
                    self._notify(f"Still trying to reach the provider: {error}")
                self._pause_since(started)

    def _check_replay(self, purpose: str) -> None:
        """Each caller asks in a fixed order, so a faithful replay uses all its old jobs before a new one."""
        for job in self._journal.jobs():
            if (
                job.purpose == purpose
                and job.state in ("sending", "queued", "done")
                and job.key not in self._asked
            ):
                raise Diverged(
                    f"The replay asks for another job than the journal has for {purpose}: the scenario, its "
                    "files or a library has changed. Restore them, or start a new run. Nothing was sent."
                )

    def _send(self, order: m.Submit, purpose: str, estimate_s: float) -> None:
        job = self._journal.begin(order.key, purpose, estimate_s)
        try:
            self._journal.acknowledge(job, self._process.ask(order, str))
        except QpuError as error:
            if self._search():
                raise QpuError(f"the job for {job.purpose} was not accepted: {error}") from None

    def _reconcile(self) -> None:
        for job in self._search():
            self._journal.write_off(job)

    def _search(self) -> list[Job]:
        """Adopt the run's jobs from the service's list. Return those that were sent but never reached it."""
        device, started = self.device, time.monotonic()
        while (listings := self.read(m.Find(self.run_tag), list[m.Listing] | None)) is not None:
            known = {job.job_id for job in self._journal.jobs()}
            for listing in listings:
                if listing.job_id not in known:
                    self._adopt(listing)
            # A job whose acknowledgement was lost may still be on its way into the list.
            if not self._unacknowledged() or time.monotonic() - started > self._timeout_s:
                return self._unacknowledged()
            self._pause_since(started)
        for job in self._unacknowledged():
            self._journal.finish(job, "failed")
            raise QpuError(f"{device.device} may have the job for {job.purpose}, but cannot list its jobs")
        return []

    def _adopt(self, listing: m.Listing) -> None:
        job = next((job for job in self._unacknowledged() if job.key == listing.key), None)
        self._journal.acknowledge(job or self._journal.begin(listing.key, ADOPTED, 0.0), listing.job_id)

    def _collect(self) -> None:
        ends = [(job, self._await(job)) for job in self._queued()]
        self._fetch_bills()
        for job, progress in ends:
            # An adopted job's failure has stopped the try that sent it, and must not stop every later one.
            if progress.state != "done" and job.purpose != ADOPTED:
                outcome = "was cancelled" if progress.state == "cancelled" else f"failed: {progress.detail}"
                raise QpuError(f"job {job.job_id}, for {job.purpose}, {outcome}")

    def _await(self, job: Job) -> m.Progress:
        started, told = time.monotonic(), None
        while (progress := self.read(m.Poll(job.job_id or ""), m.Progress)).state == "queued":
            if progress.detail != told:
                told = progress.detail
                self._notify(
                    f"Job {job.job_id}, for {job.purpose}, is {told or 'queued'} on {self.device.device}"
                )
            self._pause_since(started)
        self._journal.finish(job, progress.state, progress.counts)
        assert isinstance(progress, m.Progress)
        return progress

    def _fetch_bills(self) -> None:
        for job in self._journal.jobs():
            if job.job_id and job.billed_s is None:
                billed_s = self.read(m.Bill(job.job_id), float | None)
                if billed_s is not None:
                    self._journal.bill(job, billed_s)

    def _queued(self) -> list[Job]:
        return [job for job in self._journal.jobs() if job.state == "queued"]

    def _unacknowledged(self) -> list[Job]:
        return [job for job in self._journal.jobs() if job.state == "sending"]

    def _pause_since(self, started: float) -> None:
        """Pauses grow with the wait, so a quick answer is seen soon and a long queue costs few requests."""
        self._process.pause(min(max(FIRST_PAUSE_S, (time.monotonic() - started) / 4), LONGEST_PAUSE_S))
