"""Knows which plugin is running: to charge it with CPU time, and to name it in a fault.

A process that crashes or hangs cannot say where it was, so the meter also keeps that on a page of memory
which the host can read afterwards. The page also names the hook that has raised the peak of memory most,
since a leak is seldom in the code that asks for the last bytes. Nothing on board depends on any of this.
"""

from collections import defaultdict
from functools import cache
from resource import RUSAGE_SELF, getrusage
from time import perf_counter_ns, thread_time_ns

from flightsw.declarations import FLIGHTSW

_NAME_BYTES = 256
WHEREABOUTS_BYTES = 2 * _NAME_BYTES
_UNREAD_PAGE = memoryview(bytearray(_NAME_BYTES))
# Reading CPU time or the peak of memory is a system call. In a shorter spell than this, a process seldom
# loses its core or takes much memory, so the wall clock stands in.
_WORTH_A_READING_NS = 250_000


class Call:
    """One hook of one plugin, as a context in which it is the innermost thing running."""

    __slots__ = ("_meter", "hook", "plugin", "timed", "whereabouts")

    def __init__(self, meter: "Meter", plugin: str, hook: str, timed: bool) -> None:
        self._meter, self.plugin, self.hook, self.timed = meter, plugin, hook, timed
        self.whereabouts = _name(plugin, hook)

    def __enter__(self) -> None:
        meter = self._meter
        if self.timed:
            meter.charge()
            meter.timed.append(self)
        meter.stack.append(self)
        meter.page[:] = self.whereabouts

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        meter = self._meter
        if error is not None:
            meter.note_error(error, self)
        if self.timed:
            meter.charge()
            meter.timed.pop()
        meter.stack.pop()
        meter.page[:] = meter.stack[-1].whereabouts


class Meter:
    def __init__(self, page: memoryview | None = None) -> None:
        """With no `page`, nobody can ask where memory went, so it is not weighed."""
        self.spent_ns: defaultdict[str, int] = defaultdict(int)
        self._calls: dict[tuple[str, str, bool], Call] = {}
        self.stack = [self.call(FLIGHTSW, "step")]
        self.timed: list[Call] = []
        """Those of the stack that are timed. The last is being charged."""
        self.page = _UNREAD_PAGE if page is None else page[:_NAME_BYTES]
        self._greediest_page = None if page is None else page[_NAME_BYTES:]
        if page is not None:
            page[:] = 2 * self.stack[0].whereabouts
        self._growth: defaultdict[Call, int] = defaultdict(int)
        self._peak = getrusage(RUSAGE_SELF).ru_maxrss
        self._wall_ns = self._cpu_ns = 0
        """The two clocks at the last charge."""
        self._error: BaseException | None = None
        self._raised_in = self.stack[0]

    def call(self, plugin: str, hook: str, timed: bool = True) -> Call:
        if (call := self._calls.get((plugin, hook, timed))) is None:
            call = self._calls[plugin, hook, timed] = Call(self, plugin, hook, timed)
        return call

    def note_error(self, error: BaseException, call: Call) -> None:
        # A handler's return is no fault, and its traceback would keep all that the handler held in memory.
        if error is not self._error and not isinstance(error, StopIteration):
            self._error, self._raised_in = error, call

    def culprit(self, error: BaseException) -> Call:
        """The innermost call that an error came out of."""
        return self._raised_in if error is self._error else self.stack[0]

    def charge(self) -> None:
        """Give the time since the last charge to the innermost timed call, if there is one."""
        wall_ns = perf_counter_ns()
        spell_ns, self._wall_ns = wall_ns - self._wall_ns, wall_ns
        if spell_ns > _WORTH_A_READING_NS:
            spell_ns = thread_time_ns() - self._cpu_ns
            if spell_ns > _WORTH_A_READING_NS and self._greediest_page is not None:
                self._weigh(self._greediest_page)
        self._cpu_ns += spell_ns
        if self.timed and spell_ns > 0:
            self.spent_ns[self.timed[-1].plugin] += spell_ns

    def _weigh(self, page: memoryview) -> None:
        peak = getrusage(RUSAGE_SELF).ru_maxrss
        if self.timed and peak > self._peak:
            self._growth[self.timed[-1]] += peak - self._peak
            page[:] = max(self._growth, key=self._growth.__getitem__).whereabouts
        self._peak = peak


@cache
def _name(plugin: str, hook: str) -> bytes:
    return f"{hook} {plugin}".encode()[:_NAME_BYTES].ljust(_NAME_BYTES)


def read_whereabouts(page: bytes) -> tuple[str, str]:
    """The plugin and the hook that a node was last in."""
    return _read_name(page[:_NAME_BYTES])


def read_greediest(page: bytes) -> tuple[str, str]:
    """The plugin and the hook in which a node's peak of memory rose most."""
    return _read_name(page[_NAME_BYTES:])


def _read_name(page: bytes) -> tuple[str, str]:
    hook, _, plugin = page.decode(errors="replace").strip("\0 ").partition(" ")
    return plugin or FLIGHTSW, hook or "boot"
