"""Finds a process that is stuck. It goes by CPU time and state, so a busy machine never trips it."""

import os
from contextlib import suppress
from time import monotonic
from typing import Any, Literal

import msgspec
import psutil

from flightsw.host.satellite import WATCHDOG_SIGNAL
from flightsw.host.wire import Closed, Wire

POLL_S = 0.1
_LAST_WORDS_S = 1


class Watch:
    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._cpu_at_start_s = self._cpu_s()
        self._polled_s = monotonic()
        self._asleep_s = 0.0

    def overrun(self, cpu_budget_s: float, hang_s: float) -> Literal["cpu", "hang"] | None:
        now_s = monotonic()
        if self._process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
            # At most one poll's worth, in case it is we who were stopped.
            self._asleep_s += min(now_s - self._polled_s, 2 * POLL_S)
        self._polled_s = now_s
        if self._cpu_s() - self._cpu_at_start_s > cpu_budget_s:
            return "cpu"
        return "hang" if self._asleep_s > hang_s else None

    def excuse_wait(self) -> None:
        self._polled_s, self._asleep_s = monotonic(), 0.0

    def _cpu_s(self) -> float:
        return float(sum(self._process.cpu_times()[:2]))


def last_words(pid: int, wire: Wire[Any]) -> str:
    """Have a process write its traceback and die."""
    os.kill(pid, WATCHDOG_SIGNAL)
    wire.connection.settimeout(_LAST_WORDS_S)
    with suppress(TimeoutError, msgspec.DecodeError):
        try:
            while True:
                wire.receive()
        except Closed as closed:
            return str(closed)
    return ""
