"""However a run is started or ended, it works, leaves no process behind, and keeps what it had finished."""

import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

from flightsw_ground import Run
from support import SMALL, as_arguments, command, flightsw, fly, write_plugin

PROCESSES = SMALL | {"runtime.isolation": "process"}
ENDLESS = PROCESSES | {"training.rounds": 100_000, "training.round_s": 0}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def living(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


def rounds_written(folder):
    return len(Run(folder).rounds) if (folder / "archive.sqlite").exists() else 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (signal.SIGSEGV, -11)]
)
def test_an_ended_parent_leaves_no_process_and_a_whole_archive(tmp_path, ending, status):
    arguments = command("run", *as_arguments(ENDLESS), "--out", tmp_path)

    def as_from_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, preexec_fn=as_from_a_terminal
    ) as parent:
        wait_until(lambda: rounds_written(tmp_path) >= 3)
        family, finished = psutil.Process(parent.pid).children(recursive=True), rounds_written(tmp_path)
        parent.send_signal(ending)
        said = parent.communicate()[1]
    assert "Traceback" not in said
    assert (str(tmp_path) in said) == (ending == signal.SIGINT)
    assert (parent.returncode, len(family)) == (status, 14)
    wait_until(lambda: not living(family))
    run = Run(tmp_path)
    assert run.summary["stop_reason"] == "interrupted"
    assert (
        run.summary["rounds_completed"] == len(run.rounds) == len(run.events("model_published")) >= finished
    )
    assert flightsw("report", tmp_path).returncode == 0
    assert len((tmp_path / "rounds.csv").read_text().splitlines()) == len(run.rounds) + 2


@pytest.mark.slow
def test_a_full_disk_ends_the_run_with_a_message_and_keeps_its_rounds(tmp_path):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    done = flightsw("run", *as_arguments(ENDLESS), "--out", tmp_path, preexec_fn=fill_disk)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "still holds every round" in done.stderr
    assert Run(tmp_path).summary["rounds_completed"] == len(Run(tmp_path).rounds) > 0
    assert flightsw("report", tmp_path).returncode == 0


SCRIPTS = {
    "unguarded": "main()",
    "daemonic thread": """
def in_thread():
    thread = threading.Thread(target=main)
    thread.start()
    thread.join()

worker = multiprocessing.get_context("fork").Process(target=in_thread, daemon=True)
worker.start()
worker.join()
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("style", SCRIPTS)
def test_run_works_from_any_caller(tmp_path, style):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, threading, flightsw_ground\n"
        f"def main():\n    print(flightsw_ground.run('default', {PROCESSES}).summary['model_sha256'])\n"
        + SCRIPTS[style]
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [fly(tmp_path).summary["model_sha256"]], done.stderr


def test_each_satellite_is_its_own_light_process_with_no_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("QISKIT_IBM_TOKEN", "not-a-real-token")
    source = """
        import os, sys
        from flightsw import hookimpl

        @hookimpl
        def onboard_round_started(satellite, round_number):
            heavy = {"qiskit", "scipy", "pandas", "plotly", "pydantic", "flightsw_ground"} & set(sys.modules)
            leaked = b"not-a-real-token" in open("/proc/self/environ", "rb").read()
            satellite.event("looked", pid=os.getpid(), heavy=list(heavy), leaked=leaked, number=round_number)
    """
    run = fly(tmp_path, PROCESSES, plugins=[write_plugin(tmp_path, source)])
    looks = run.events("looked")
    pids = {look["node"]: look["pid"] for look in looks}
    assert len(looks) == run.summary["updates_trained"]
    assert {look["number"] for look in looks} == {1, 2, 3}
    assert len(set(pids.values()) - {os.getpid()}) == len(pids) > 6
    assert not any(look["heavy"] or look["leaked"] for look in looks)
    assert not any(map(psutil.pid_exists, pids.values()))


def test_a_plugin_made_in_python_runs_inline_and_says_so(tmp_path):
    from flightsw import hookimpl

    seen = []

    class Cell:
        @hookimpl
        def onboard_round_started(self, satellite):
            seen.append(satellite.name)

    summary = fly(tmp_path, PROCESSES, plugins=[Cell()]).summary
    assert len(seen) == summary["updates_trained"] > 0
    assert not summary["budgets_enforced"]
    assert "ran inline" in summary["notes"][0]
