"""Makes inputs and times commands, for the benchmarks."""

import os
import statistics
import subprocess
import time
import timeit
from contextlib import suppress
from functools import partial

import numpy as np
import psutil

from flightsw_ground.data.tables import write_csv
from support import as_arguments, command

PRESHARED = {"security.keys": "preshared"}


def mission(folder, settings):
    """The command that flies the default mission with these settings."""
    return command("run", *as_arguments(settings), "--out", folder, "--overwrite")


def generated_table(path, rows, features=12, classes=4):
    """A cloud of points for each class."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    values = rng.normal(size=(classes, features))[labels] + rng.normal(size=(rows, features))
    header = [*(f"x{column}" for column in range(features)), "label"]
    write_csv(path, header, np.column_stack([values.round(4), labels]).tolist())
    return path


def peer_environment():
    """For a program in a virtual environment of its own, which must not find our packages."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def wall_s(arguments, **options):
    started_s = time.perf_counter()
    done = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started_s


def once_s(call):
    started_s = time.perf_counter()
    call()
    return time.perf_counter() - started_s


def alternating(runs=3, **measures):
    """The median of what each function returns. They take turns, so a change in load falls on all alike."""
    turns = [{name: measure() for name, measure in measures.items()} for _ in range(runs)]
    return {name: statistics.median(turn[name] for turn in turns) for name in measures}


def alternating_calls_ms(**calls):
    """The same for the time of a short call, which is repeated for 0.2 s in each turn."""

    def call_ms(call):
        count, total_s = timeit.Timer(call).autorange()
        return 1e3 * total_s / count

    return alternating(**{name: partial(call_ms, call) for name, call in calls.items()})


def wall_s_and_peak_pss_gib(arguments):
    peak_bytes, started_s = 0, time.perf_counter()
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while True:
            try:
                assert process.wait(10) == 0
                return time.perf_counter() - started_s, peak_bytes / 2**30
            except psutil.TimeoutExpired:
                total = 0
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.Error):
                        total += member.memory_full_info().pss
                peak_bytes = max(peak_bytes, total)
