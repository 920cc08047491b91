"""The command line, the real IBM client and the stand-in, through a `kill -9`."""

import json
import os
import subprocess
from contextlib import closing

import psutil
import pytest

from flightsw_ground.qpu.journal import Journal
from ibm_stand_in import API_KEY, SHORT_MISSION, leaks, wait_for
from support import command, flightsw


def mission_in_journal(folder):
    with closing(Journal(folder)) as journal:
        return journal.note("mission", str)


@pytest.mark.slow
def test_a_killed_run_resumes_with_nothing_sent_twice_and_replays_without_an_account(ibm, tmp_path):
    folder, ibm.hold_from = tmp_path / "run", 1
    arguments = command("run", *SHORT_MISSION, "--set=runtime.isolation=process", "--spend", "--out", folder)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as ground:
        try:
            wait_for(lambda: len(ibm.jobs) == 2 and ibm.jobs[1].polls, ground)
            family = psutil.Process(ground.pid).children(recursive=True)
            holders = [each.cmdline()[3] for each in family if API_KEY in str(each.environ())]
        finally:
            ground.kill()
        output = ground.stdout.read()
    assert len(family) >= 14  # Twelve satellites, their server and the QPU process.
    assert holders == ["flightsw_hil.process"]
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))

    ibm.hold_from, fingerprint = None, mission_in_journal(folder)
    resumed = flightsw("run", "--resume", folder, "--spend", "--set=runtime.isolation=inline")
    assert resumed.returncode == 0, resumed.stderr
    assert mission_in_journal(folder) == fingerprint is not None  # So satellites may ask in any order.
    summary = json.loads((folder / "summary.json").read_text())
    assert len({tuple(job.request["tags"]) for job in ibm.jobs}) == len(ibm.jobs) == summary["qpu_jobs"] == 3
    assert summary["qpu_s"] == ibm.billed_s
    assert "on the instance stand-in (open plan)" in output
    assert (summary["qpu_instance"], summary["qpu_plan"]) == ("stand-in", "open")

    ibm.requests.clear()
    stranger = {name: value for name, value in os.environ.items() if "QISKIT" not in name}
    replayed = flightsw("run", "--resume", folder, "--out", tmp_path / "replay", env=stranger)
    assert replayed.returncode == 0, replayed.stderr
    replay = json.loads((tmp_path / "replay" / "summary.json").read_text())
    same = [key for key in summary if key.startswith(("qpu_", "model_", "test_"))]
    assert [replay[key] for key in same] == [summary[key] for key in same]
    assert ibm.requests == []
    assert leaks(ibm, tmp_path, output, resumed.stdout, resumed.stderr) == []
