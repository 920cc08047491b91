"""The command as a process: its exit statuses, its signals, and output that nobody may be reading."""

import errno
import io
import signal
import sys
from typing import Any, NoReturn, TextIO

BAD_INPUT = 2
MISSION_FAILED = 3
INTERRUPTED = 130
_STOPS = (signal.SIGTERM, signal.SIGHUP)


def fail(error: Exception, status: int) -> NoReturn:
    print(error, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    sys.exit(status)


def interrupt_on_signals() -> None:
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _interrupt)


def _interrupt(*_: object) -> None:
    # Shells and `timeout` send twice, and the second must not cut short the saving of the run.
    for number in _STOPS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def survive_closed_output() -> None:
    """Discard output once its pipe or terminal has closed. It is UTF-8 in any locale, as files are."""
    sys.stdout, sys.stderr = (stream and _reopened(stream) for stream in (sys.stdout, sys.stderr))


def _reopened(stream: TextIO) -> TextIO:
    output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, "utf-8", stream.errors, line_buffering=True)


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return len(data)
