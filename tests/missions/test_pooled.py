"""Pooled satellites fly the same mission as any others, and a bug among them is still named."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from flightsw_ground import InputError, MissionFailed
from flightsw_ground.engine import allowances, pool
from flightsw_ground.engine.look_ahead import LookAhead
from flightsw_ground.engine.node_slot import NodeSlot
from support import assert_accounted, fly, write_plugin

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory budgets are enforced on Linux only")

QUICK = {"security.keys": "preshared", "links.always_connected": True, "training.rounds": 2}
QUICK |= {"model.learner": "logistic", "budgets.hook_cpu_s": 30, "budgets.hang_s": 0.3}
POOLED = QUICK | {"runtime.isolation": "pooled"}

SERVICE = """
import os
from dataclasses import dataclass
from flightsw import Ground, Satellite, Service, hookimpl, on_boot

@dataclass(frozen=True)
class Probe(Service):
    name = "probe"
    enabled: bool = True

    @on_boot({role})
    async def probe(self, node):
{body}

@hookimpl
def services():
    return [Probe]
"""
WITNESS = """
        with open({log!r}, "a") as log:
            print(node.name, os.getpid(), file=log)
        for _ in range(20):
            await node.compute(lambda: None, 1e6)
            node.event("looked", charge=node.spacecraft.charge, celsius=node.spacecraft.temperature_c)
"""
RESTLESS = """
        for _ in range(300):
            await node.sleep_until(node.now_ns + 400_000)
            node.event("ticked")
"""
FAILING_JOB = """
        await node.compute(lambda: 1 / (node.plan.index[node.name] % 3), 1e8)
"""
HOARDING = """
        if node.name == {hoarder!r}:
            for number in range(24):
                node.state[str(number)] = bytes([number]) * (4 << 20)
                await node.sleep_until(node.now_ns + 1000)
"""
LEAK = "while True: kept.append(b'x' * (1 << 20))"
BUGGY = """
    import ctypes, os, signal, time
    from flightsw import hookimpl

    kept = []

    def misbehave():
        {statement}

    @hookimpl
    def onboard_round_started(satellite, round_number):
        if satellite.name == {victim!r} and round_number == 2:
            misbehave()
"""


def service(folder, body, role="Satellite"):
    return write_plugin(folder, SERVICE.format(role=role, body=body))


@pytest.fixture(scope="module")
def witnessed(tmp_path_factory):
    """A pooled mission on quantum keys, its witness, and each satellite's process."""
    folder = tmp_path_factory.mktemp("pooled")
    witness = service(folder, WITNESS.format(log=str(folder / "pids")))
    run = fly(folder, POOLED | {"security.keys": "bb84"}, plugins=[witness])
    return run, witness, dict(map(str.split, (folder / "pids").read_text().splitlines()))


@pytest.fixture
def victim(witnessed):
    run, _, pids = witnessed
    return max(pids.keys() - set(run.summary["budgets_enforced_on"]))


def failed_run(folder, settings, plugin):
    with pytest.raises(MissionFailed) as failed:
        fly(folder, settings, plugins=[plugin])
    return failed.value.run


def test_a_sample_has_processes_and_budgets_of_its_own_and_the_rest_share_workers(witnessed):
    run, _, pids = witnessed
    sample = run.summary["budgets_enforced_on"]
    assert not run.summary["budgets_enforced"]
    assert sample == [row["satellite"] for row in run.satellites if row["peak_rss_mib"]]
    assert max(row["samples"] for row in run.satellites) in [
        row["samples"] for row in run.satellites if row["satellite"] in sample
    ]
    workers = {pid for name, pid in pids.items() if name not in sample}
    assert len(workers) == min(len(os.sched_getaffinity(0)), 12 - len(sample))
    assert len(set(pids.values())) == len(workers) + len(sample)
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.values())
    [memory] = [line for line in run.summary["verdict"] if line["resource"] == "memory"]
    assert f"measured on {len(sample)} of 12" in memory["detail"]


def test_it_flies_as_a_mission_in_which_nothing_is_begun_early(tmp_path, witnessed, monkeypatch):
    run, witness, _ = witnessed
    monkeypatch.setattr(LookAhead, "_begin", lambda *_: None)
    serial = fly(tmp_path, QUICK | {"security.keys": "bb84"}, plugins=[witness])
    assert len(run.events("looked")) == 12 * 20
    assert (run.events(), run.rounds) == (serial.events(), serial.rounds)
    assert run.summary["model_sha256"] == serial.summary["model_sha256"]


def test_steps_queued_on_the_ground_give_way_to_its_own_wake_ups(tmp_path, monkeypatch):
    star = {"training.mode": "flat", "links.isl.topology": "none"}
    plugin, queued = service(tmp_path, RESTLESS, "Ground"), []
    end_step = NodeSlot.end_step

    def note_queue(slot, reply):
        had_queue = bool(slot.queued_ns)
        end_step(slot, reply)
        queued.extend([slot.stepping] if had_queue else [])

    monkeypatch.setattr(NodeSlot, "end_step", note_queue)
    pooled = fly(tmp_path / "pooled", POOLED | star, plugins=[plugin])
    assert set(queued) == {True, False}
    monkeypatch.setattr(LookAhead, "_begin", lambda *_: None)
    serial = fly(tmp_path / "serial", QUICK | star, plugins=[plugin])
    assert pooled.events() == serial.events()
    assert pooled.summary["plugin_cpu_s"].keys() == serial.summary["plugin_cpu_s"].keys()


@pytest.mark.slow
def test_an_exception_in_a_job_is_its_own_satellites_fault_as_it_is_inline(tmp_path):
    plugin = service(tmp_path, FAILING_JOB)
    pooled, inline = failed_run(tmp_path / "a", POOLED, plugin), failed_run(tmp_path / "b", QUICK, plugin)
    [fault] = pooled.summary["faults"]
    assert sorted(fault["nodes"]) == [row["satellite"] for row in pooled.satellites[2::3]]
    assert pooled.summary["rounds_completed"] == 2
    assert pooled.events() == inline.events()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "statement"),
    [
        ("cpu", "while True: pass"),
        ("hang", "time.sleep(1e6)"),
        ("crash", "ctypes.string_at(0)"),
        ("memory", LEAK),
    ],
)
def test_a_bug_that_ends_a_worker_is_named_and_nobody_else_is_blamed(tmp_path, victim, cause, statement):
    plugin = write_plugin(tmp_path, BUGGY.format(statement=statement, victim=victim))
    run = failed_run(tmp_path, POOLED | {"budgets.hook_cpu_s": 0.3 if cause == "cpu" else 30}, plugin)
    [fault] = run.summary["faults"]
    assert (fault["cause"], fault["plugin"], fault["hook"]) == (cause, str(plugin), "onboard_round_started")
    assert fault["nodes"] == [victim]
    assert "in misbehave" in fault["traceback"]
    assert "runtime.isolation=process" in fault["traceback"]
    assert (run.summary["stop_reason"], run.summary["resets"]) == ("worker fault", 0)
    assert run.summary["rounds_completed"] == 1
    assert_accounted(run)


@pytest.mark.slow
def test_large_models_outlive_resets_and_fill_the_store_alike_on_every_host(tmp_path, victim):
    large = QUICK | {"model.learner": "mlp", "model.hidden": [3000], "payload.codec": "float32"}
    large |= {"training.steps": 2, "compute.boot_s": 0.1, "training.round_s": 0}
    end_s = fly(tmp_path / "calm", large).rounds[-1]["end_s"]
    resets = [{"kind": "reset", "satellite": victim, "at_s": end_s * step / 8} for step in range(1, 8)]
    first, *others = (
        fly(tmp_path / host, large | {"faults": resets, "runtime.isolation": host})
        for host in ("process", "pooled", "inline")
    )
    assert first.summary["resets"] == 7
    assert min(row["peak_store_mib"] for row in first.satellites) > 0.4
    for other in others:
        assert other.events() == first.events()
        assert other.summary["model_sha256"] == first.summary["model_sha256"]
        for ours, theirs in zip(other.satellites, first.satellites, strict=True):
            assert ours["peak_store_mib"] == theirs["peak_store_mib"]


@pytest.mark.slow
def test_a_full_store_in_a_worker_is_not_taken_for_a_leak(tmp_path, witnessed, victim, monkeypatch):
    """One satellite stores more than its memory budget, and another then leaks less than that."""
    run, _, pids = witnessed
    hoarder = min(name for name, pid in pids.items() if pid == pids[victim])
    workers = {pid for name, pid in pids.items() if name not in run.summary["budgets_enforced_on"]}
    monkeypatch.setattr(pool, "free_memory_bytes", lambda: 200 * 2**20 * len(workers))
    plugins = [
        service(tmp_path, HOARDING.format(hoarder=hoarder)),
        write_plugin(tmp_path, BUGGY.format(statement=LEAK, victim=victim), "leak.py"),
    ]
    with pytest.raises(MissionFailed) as failed:
        fly(tmp_path, POOLED | {"budgets.store_mib": 100, "budgets.memory_mib": 56}, plugins=plugins)
    assert [(each["cause"], each["nodes"]) for each in failed.value.run.summary["faults"]] == [
        ("memory", [victim])
    ]


def test_one_request_for_too_much_memory_resets_only_its_satellite(tmp_path, victim):
    plugin = write_plugin(tmp_path, BUGGY.format(statement="bytearray(1 << 33)", victim=victim))
    run = failed_run(tmp_path, POOLED, plugin)
    assert [(each["cause"], each["nodes"]) for each in run.summary["faults"]] == [("memory", [victim])]
    assert run.summary["rounds_completed"] == 2


def test_a_worker_that_the_machine_cannot_hold_is_no_satellites_fault(tmp_path, victim, monkeypatch):
    monkeypatch.setattr(pool, "free_memory_bytes", lambda: 30 * 2**20 * min(pool.usable_cores(), 8))
    plugin = write_plugin(tmp_path, BUGGY.format(statement="kept.append(b'x' * (40 << 20))", victim=victim))
    with pytest.raises(InputError, match=r"A worker used up the \d+ MiB"):
        fly(tmp_path, POOLED, plugins=[plugin])


def test_a_worker_that_is_killed_from_outside_is_no_satellites_fault(tmp_path):
    def kill_workers(_):
        for child in psutil.Process().children(recursive=True):
            if Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n":
                child.kill()

    with pytest.raises(InputError, match="A worker was killed"):
        fly(tmp_path, POOLED, progress=kill_workers)


def test_processes_that_the_machine_cannot_hold_are_refused_with_a_setting_that_flies(tmp_path, monkeypatch):
    monkeypatch.setattr(allowances, "free_memory_bytes", lambda: 60 * 2**20)
    with pytest.raises(InputError, match=r"12 satellite processes need .* --set runtime.isolation=pooled"):
        fly(tmp_path, QUICK | {"runtime.isolation": "process"})
    assert not (tmp_path / "run").exists()
    assert fly(tmp_path, POOLED).summary["rounds_completed"] == 2
