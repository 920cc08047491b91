"""Starts missions and seats as real processes, on free loopback ports."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

from support import SMALL, as_arguments, command

FOUR = SMALL | {
    "constellation.walker": "53:4/1/0",
    "links.always_connected": True,
    "security.keys": "preshared",
    "training.round_s": 100,
    "training.deadline_s": 90,
}
"""Four satellites that can always reach the ground, in three rounds of 100 s."""
NAMES = [f"SAT-1-{slot}" for slot in range(1, 5)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(attempt, timeout_s=120):
    """The first result that is true, ignoring a server that is not up yet."""
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        try:
            if result := attempt():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"{attempt} did not succeed in {timeout_s} s")


def connect(port):
    return eventually(lambda: socket.create_connection(("127.0.0.1", port), 60))


@contextmanager
def started(*arguments, **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FLIGHTSW_")}
    with subprocess.Popen(command(*arguments), env=environment | variables, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def started_mission(folder, overrides, *arguments, **variables):
    return started("run", "--out", folder, *as_arguments(FOUR | overrides), *arguments, **variables)
