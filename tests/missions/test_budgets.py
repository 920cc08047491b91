"""A plugin's bug is contained on its satellite, named, and fails the run."""

import re
import sys

import pytest

from flightsw_ground import InputError, MissionFailed
from support import SMALL, as_arguments, assert_accounted, flightsw, fly, write_plugin

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory budgets are enforced on Linux only")

TIGHT = SMALL | {"runtime.isolation": "process", "budgets.hook_cpu_s": 0.4, "budgets.hang_s": 0.4}
TIGHT |= {"security.keys": "preshared", "links.always_connected": True, "training.rounds": 6}
# Filling many pages can take a good part of a second, on a virtual machine.
ONE_UNHURRIED_ROUND = TIGHT | {"budgets.hook_cpu_s": 30, "budgets.hang_s": 30, "training.rounds": 1}
LIBRARY_PAGES_MIB = 8

BUGS = {
    "allocates": ("memory", "kept.append(bytearray(1 << 30))"),
    "maps": ("memory", "kept.append(mmap.mmap(-1, 1 << 30))"),
    "spawns threads": ("memory", "while True: threading.Thread(target=time.sleep, args=[99]).start()"),
    "leaks": ("memory", "kept.extend(str(n) * 9 for n in range(100_000))"),
    "loops": ("cpu", "while True: pass"),
    "loops in C": ("cpu", "sum(itertools.repeat(0))"),
    "sleeps": ("hang", "time.sleep(1e6)"),
    "naps for ever": ("hang", "while True: time.sleep(0.001)"),
    "raises": ("exception", "raise KeyError('on purpose')"),
    "exits": ("exception", "sys.exit(0)"),
    "crashes": ("crash", "ctypes.string_at(0)"),
}


def buggy(folder, statement, victims="satellite.plan.satellites[:1]"):
    source = f"""
        import ctypes, itertools, mmap, os, sys, threading, time
        from flightsw import hookimpl

        kept = []

        def misbehave():
            {statement}

        @hookimpl
        def onboard_round_started(satellite):
            if satellite.name in {victims}:
                misbehave()
    """
    return write_plugin(folder, source, "buggy.py")


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_contained_and_named_while_the_others_finish(tmp_path, bug):
    cause, statement = BUGS[bug]
    plugin = buggy(tmp_path, statement)
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, TIGHT, plugins=[plugin])
    run = failed.value.run
    [fault] = run.summary["faults"]
    assert (fault["cause"], fault["plugin"], fault["hook"]) == (cause, str(plugin), "onboard_round_started")
    assert fault["nodes"] == [run.satellites[0]["satellite"]]
    assert run.summary["rounds_completed"] == 6
    assert run.rounds[-1]["updates"] >= 11
    # Only the slow leak can end a step just below the limit, and then have library pages take it past.
    assert run.summary["peak_rss_mib"] <= 64 + LIBRARY_PAGES_MIB * (bug == "leaks")
    assert ("--set budgets." in fault["message"]) == (cause in ("memory", "cpu", "hang"))
    assert_accounted(run)


def test_pages_that_were_mapped_before_the_limit_are_found_when_the_step_ends(tmp_path):
    source = """
        import mmap
        from flightsw import hookimpl

        library = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE)

        @hookimpl
        def onboard_round_started(satellite):
            if satellite.name == satellite.plan.satellites[0]:
                library[:: mmap.PAGESIZE] = bytes(len(library) // mmap.PAGESIZE)
    """
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, ONE_UNHURRIED_ROUND, plugins=[plugin := write_plugin(tmp_path, source)])
    run = failed.value.run
    [fault] = run.summary["faults"]
    assert (fault["cause"], fault["plugin"]) == ("memory", str(plugin))
    assert "were resident" in fault["traceback"]
    assert not [each for each in run.events("update_trained") if each["node"] in fault["nodes"]]


def test_the_peak_leaves_out_what_reporting_a_fault_takes(tmp_path):
    costly = "raise type('Wordy', (Exception,), {'__str__': lambda _: str(len(b'x' * (100 << 20)))})"
    settings = ONE_UNHURRIED_ROUND | {"budgets.memory_mib": 256}
    with pytest.raises(MissionFailed, match=f"Wordy: {100 << 20}") as failed:
        fly(tmp_path, settings, plugins=[buggy(tmp_path, costly)])
    assert failed.value.run.summary["peak_rss_mib"] < 64


def test_a_leak_is_named_though_the_learner_asks_for_the_last_bytes(tmp_path):
    source = """
        import contextlib
        from flightsw import hookimpl

        kept = []

        @hookimpl
        def onboard_round_started(satellite):
            if satellite.name == satellite.plan.satellites[0]:
                with contextlib.suppress(MemoryError):
                    while True:
                        kept.append(b"x" * (1 << 16))
                del kept[-16:]
    """
    plugin, learner = write_plugin(tmp_path, source), {"model.learner": "mlp", "model.hidden": [512, 512]}
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, TIGHT | learner | {"budgets.memory_mib": 128, "training.rounds": 1}, plugins=[plugin])
    [fault] = failed.value.run.summary["faults"]
    assert (fault["cause"], fault["plugin"], fault["hook"]) == (
        "memory",
        str(plugin),
        "onboard_round_started",
    )
    assert str(plugin) not in fault["traceback"]


@pytest.mark.slow
def test_the_traceback_is_printed_once_and_the_status_is_3(tmp_path):
    plugin = buggy(tmp_path, BUGS["raises"][1], victims="satellite.plan.satellites[:4]")
    done = flightsw("run", *as_arguments(TIGHT), "--plugin", plugin, "--out", tmp_path / "run")
    assert done.returncode == 3
    assert (done.stdout + done.stderr).count("Traceback") == 1
    assert f"and 3 more: onboard_round_started in {plugin} raised" in done.stderr


def test_a_satellite_in_safe_mode_stops_training_and_goes_on_relaying(tmp_path):
    settings = SMALL | {"security.keys": "preshared", "training.rounds": 2}
    calm = fly(tmp_path / "calm", settings)
    second_round_s, primaries = calm.rounds[1]["start_s"], calm.events("roles_assigned")[1]["clusters"]
    hops = [hop["node"] for hop in calm.events("model_hop") if hop["time_s"] > second_round_s]
    relay = max(sorted(set(hops) - {"ground", *primaries}), key=hops.count)
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, settings, plugins=[buggy(tmp_path, BUGS["raises"][1], victims=[relay])])
    own = [event for event in failed.value.run.events() if event["node"] == relay]
    steps = [
        event["event"] for event in own if event["event"] in ("fault", "reset", "safe_mode", "update_trained")
    ]
    assert steps == ["fault", "reset", "fault", "reset", "safe_mode"]
    assert failed.value.run.rounds[1]["updates"] == calm.rounds[1]["updates"] - 1
    assert [event for event in own if event["event"] == "model_hop" and event["updates"]]


@pytest.mark.slow
def test_the_setting_that_a_budget_fault_prints_lifts_it(tmp_path):
    plugin = buggy(tmp_path, "b'x' * (40 << 20)")
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, TIGHT, plugins=[plugin])
    key, value = re.search(r"--set (\S+)=(\d+)", str(failed.value)).groups()
    assert fly(tmp_path, TIGHT | {key: int(value)}, plugins=[plugin]).summary["peak_rss_mib"] > 64


@pytest.mark.slow
def test_the_margin_that_the_verdict_shows_can_be_used(tmp_path):
    spare_mib = 64 - fly(tmp_path, TIGHT).summary["peak_rss_mib"]
    plugin = buggy(tmp_path, f"kept or kept.append(b'x' * ({int(spare_mib) - 4} << 20))")
    assert 56 < fly(tmp_path, TIGHT, plugins=[plugin]).summary["peak_rss_mib"] <= 64


def test_a_budget_too_small_to_boot_in_is_refused_with_one_that_works(tmp_path):
    with pytest.raises(InputError, match=r"needs \d+ MiB: \d+ for Python") as refusal:
        fly(tmp_path, TIGHT | {"budgets.memory_mib": 8})
    assert not (tmp_path / "run").exists()
    needed = int(re.search(r"needs (\d+)", str(refusal.value))[1])
    peak_mib = fly(tmp_path, TIGHT | {"budgets.memory_mib": needed}).summary["peak_rss_mib"]
    assert peak_mib <= needed <= peak_mib + 8


def test_training_stops_at_its_deadline_and_hands_in_what_it_has(tmp_path):
    settings = {"training.steps": 40, "training.rounds": 1, "links.always_connected": True}
    needed_s = fly(tmp_path, settings).events("update_trained")[0]["needed_ns"] / 1e9
    run = fly(tmp_path, settings | {"compute.flops": 1e8 * needed_s / 1000})
    assert all(0 < event["steps"] < 40 for event in run.events("update_trained"))
    assert run.summary["updates_aggregated"] == run.summary["trainings_cut_short"] == 12
    assert not next(line for line in run.summary["verdict"] if line["resource"] == "time")["fits"]
