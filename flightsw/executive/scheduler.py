"""Runs handlers. A handler is a coroutine that awaits `Wait`s; between them it runs without interruption.

There is no event loop here: the executive calls `run` in each step, and tasks resume in the order they
were started, so a step's outcome depends on nothing but its inputs.

Only the tasks that are alert are looked at: those that are new, whose time has come or whose signal was
given, and those that wait on a condition with no signal. So the others cost a step nothing.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any

from flightsw.declarations import Event
from flightsw.executive.core import Core
from flightsw.executive.inbox import Inbox, Incoming, Wanted
from flightsw.executive.journal import HandlerJournal
from flightsw.executive.meter import Call
from flightsw.units import NEVER_NS, SECOND_NS, whole_ns

_SPARE_ALARMS = 16
_MOST_RESUMES = 2000
_SPINNING = (
    f"This handler woke {_MOST_RESUMES} times in a second of mission time, with no message and no job that "
    "cost anything. Times are in nanoseconds"
)


class TimePassed(Event):
    """A handler waited for a time that had passed. It could never have gone on sooner than that."""

    time_ns: int


@dataclass(slots=True, eq=False)
class Wait:
    """Until a time, or until a condition holds if that is sooner."""

    until_ns: int
    ready: Callable[[], bool] | None = None
    signal: Hashable | None = None
    """What is given to `Scheduler.signal` when the condition may have changed. With none, any step may."""
    wanted: Wanted | None = None

    def __post_init__(self) -> None:
        self.until_ns = whole_ns(self.until_ns)

    def __await__(self) -> Generator["Wait", None, None]:
        yield self


_NO_WAIT = Wait(0)


@dataclass(slots=True, eq=False)
class Task:
    number: int
    coroutine: Coroutine[Any, Any, None]
    call: Call
    journal: HandlerJournal | None
    """Only a handler that a reset would rerun has one."""
    started_by: Incoming | None
    claimed: list[Incoming] = field(default_factory=list)
    wait: Wait = _NO_WAIT
    since_ns: int = 0
    """When it began that wait."""
    pace: tuple[int, int] = (0, 0)
    """A second of mission time, and how often it has resumed in it."""

    def is_spinning(self, now_ns: int) -> bool:
        """Each step of a handler that polls is quick, so no watchdog sees that the mission never ends."""
        second, resumes = self.pace
        self.pace = now_ns // SECOND_NS, resumes + 1 if second == now_ns // SECOND_NS else 0
        return resumes > _MOST_RESUMES

    def note_progress(self) -> None:
        """A handler that wakes for a message or a job's result is at work, and is not polling."""
        self.pace = self.pace[0], 0


class Scheduler:
    def __init__(self, core: Core, inbox: Inbox) -> None:
        self._core = core
        self._inbox = inbox
        self._tasks: dict[int, Task] = {}
        self._started = 0
        self._alert: list[int] = []
        """The numbers of the tasks to look at, in order."""
        self._alarms: list[tuple[int, int]] = []
        """A heap of the times that tasks wait for, with their numbers. Some of those waits have ended."""
        self._listeners: dict[Hashable, set[int]] = {}
        self._current: Task | None = None

    @property
    def current(self) -> Task:
        if self._current is None:
            raise RuntimeError("Only a handler may send, receive or start a job; a job or a router may not")
        return self._current

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks.values())

    @property
    def wake_ns(self) -> int:
        while self._alarms:
            time_ns, number = self._alarms[0]
            if (task := self._tasks.get(number)) and task.wait.until_ns == time_ns:
                return time_ns
            heappop(self._alarms)
        return NEVER_NS

    def start(
        self, coroutine: Coroutine[Any, Any, None], call: Call, incoming: Incoming | None = None
    ) -> None:
        if journal := incoming.journal if incoming else None:
            journal.read()
        number = self._started = self._started + 1
        self._tasks[number] = Task(number, coroutine, call, journal, incoming)
        self._alert.append(number)

    def signal(self, signal: Hashable) -> None:
        """Have the conditions that depend on something asked again."""
        for number in self._listeners.pop(signal, ()):
            self._make_alert(number)

    def run(self) -> None:
        """Resume tasks until all are waiting."""
        while self._alarms and self._alarms[0][0] <= self._core.now_ns:
            self._make_alert(heappop(self._alarms)[1])
        while self._run_pass():
            pass

    def close(self) -> None:
        for task in self._tasks.values():
            task.coroutine.close()
        self._tasks.clear()
        self._alert.clear()

    def _run_pass(self) -> bool:
        """Look once at each alert task, but those that start meanwhile. True if any resumed."""
        alert, now_ns, last, at, resumed = self._alert, self._core.now_ns, self._started, 0, False
        while at < len(alert) and (number := alert[at]) <= last:
            task = self._tasks[number]
            wait = task.wait
            if wait.until_ns <= now_ns or (wait.ready is not None and wait.ready()):
                self._resume(task)
                resumed = True
            elif wait.ready is None:
                del alert[at]
            elif wait.signal is not None:
                del alert[at]
                self._listeners.setdefault(wait.signal, set()).add(number)
            at = bisect_right(alert, number)
        return resumed

    def _make_alert(self, number: int) -> None:
        at = bisect_left(self._alert, number)
        if number in self._tasks and self._alert[at : at + 1] != [number]:
            self._alert.insert(at, number)

    def _resume(self, task: Task) -> None:
        if listeners := self._listeners.get(task.wait.signal):
            listeners.discard(task.number)
        # A wait may refer back to its task, and that circle would keep the task's models in memory.
        task.wait, self._current = _NO_WAIT, task
        try:
            with task.call:
                if task.is_spinning(self._core.now_ns):
                    task.coroutine.throw(RuntimeError(_SPINNING))
                wait = task.coroutine.send(None)
                while not isinstance(wait, Wait):
                    wait = task.coroutine.throw(TypeError("A handler can await only the node's own methods"))
        except StopIteration:
            self._end(task)
        else:
            self._suspend(task, wait)
        finally:
            self._current = None
        # It may have changed what another handler's `where` looks at.
        for type_id in self._inbox.offer_again():
            self.signal(type_id)

    def _end(self, task: Task) -> None:
        del self._tasks[task.number], self._alert[bisect_left(self._alert, task.number)]
        for incoming in filter(None, [task.started_by, *task.claimed]):
            self._inbox.release(incoming)

    def _suspend(self, task: Task, wait: Wait) -> None:
        now_ns = self._core.now_ns
        task.wait, task.since_ns = wait, now_ns
        if wait.until_ns < now_ns and wait.ready is None:
            self._core.emit(TimePassed(wait.until_ns))
        if task.journal:
            task.journal.save()
        if now_ns < wait.until_ns < NEVER_NS:
            heappush(self._alarms, (wait.until_ns, task.number))
        # Waits that end early, long before their deadlines, would pile up.
        if len(self._alarms) > 2 * len(self._tasks) + _SPARE_ALARMS:
            self._alarms = sorted((each.wait.until_ns, each.number) for each in self)
