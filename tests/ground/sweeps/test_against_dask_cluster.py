"""A real `dask scheduler` and two `dask worker` processes, which cannot open the user's files."""

import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest
from distributed import Client

import flightsw_ground
from flightsw import InputError
from flightsw_ground.results.archive.run import Run
from flightsw_ground.sweeps import cluster
from flightsw_ground.sweeps.running import sweep
from ibm_stand_in import SHORT_SETTINGS, wait_for
from support import SMALL, write_plugin

DIES_IN_ROUND_TWO = """
    import os, signal
    from flightsw import hookimpl

    @hookimpl
    def onboard_round_started(satellite, round_number):
        if round_number == 2 and "DOOMED" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
"""
LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address and the two workers, of which the second is doomed."""
    with ExitStack() as stack:

        def start(*arguments, **environment):
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "dask",
                    *arguments,
                    *LOOPBACK,
                    f"--scheduler-file={tmp_path / 'dask.json'}",
                ],
                env=os.environ | environment | {"OUT_OF_REACH": str(tmp_path / "user")},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port=0")
        options = "--nthreads=1", "--no-nanny", f"--local-directory={tmp_path / 'workers'}"
        workers = start("worker", *options), start("worker", *options, DOOMED="1")
        with Client(scheduler_file=tmp_path / "dask.json", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client.scheduler.address, workers


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_results_of_local_runs(tmp_path, dask, monkeypatch):
    address, (_, doomed) = dask
    (user := tmp_path / "user").mkdir()
    features = np.random.default_rng(1).normal(size=(300, 3))
    table = user / "my rôws.csv"
    table.write_text("a,b,c,label\n" + "".join(f"{a},{b},{c},{a + b > 0}\n" for a, b, c in features))
    plugins = [write_plugin(user, DIES_IN_ROUND_TWO)]
    settings = SMALL | {"data.source": str(table), "security.keys": "preshared", "training.rounds": 2}
    arguments = {"vary": {"payload.bits": [8, 3]}, "seeds": 2, "plugins": plugins, "scheduler": address}

    rows = sweep(settings, out=user / "sweep", **arguments)

    assert doomed.wait(10) == -signal.SIGKILL
    assert rows.failures == {} and len({row["model_sha256"] for row in rows}) == 4
    for row in rows:
        carried = Run(rows.folder / row["run"])
        own = {"payload.bits": row["payload.bits"], "seed": row["seed"]}
        local = flightsw_ground.run(settings, own, plugins=plugins, out=tmp_path / "local", overwrite=True)
        assert (carried.rounds, carried.scenario) == (local.rounds, local.scenario)
        assert row["model_sha256"] == local.summary["model_sha256"]
        with closing(sqlite3.connect(carried.archive)) as database:
            assert database.execute("SELECT name FROM checksums WHERE total IS NULL").fetchall() == []
        carried.check()
        assert (carried.folder / "scenario.toml").read_bytes() == (
            local.folder / "scenario.toml"
        ).read_bytes()
    assert (
        len(list((tmp_path / "workers").rglob(table.name))) == 1
    )  # the dead worker's; the other's is cleared

    digests = cluster.code_digests
    monkeypatch.setattr(cluster, "code_digests", lambda registry: digests(registry) | {"gossip": "0"})
    [failure] = sweep(settings, out=user / "other", scheduler=address).failures.values()
    assert "differs from this machine in gossip" in failure


@pytest.mark.slow
def test_no_job_is_sent_twice_while_a_retired_worker_flies_on(tmp_path, ibm, dask):
    address, _ = dask
    ibm.hold_from, ibm.listing_delay_s = 0, 2
    with ThreadPoolExecutor(1) as pool, Client(address, set_as_default=False) as client:
        arguments = {"out": tmp_path / "sweep", "scheduler": address, "spend": True}
        flying = pool.submit(sweep, "ibm-open", SHORT_SETTINGS, **arguments)
        try:
            wait_for(lambda: ibm.jobs or flying.done())
            [busy] = [worker for worker, tasks in client.processing().items() if tasks]
            ibm.requests.clear()
            client.retire_workers([busy], close_workers=True)
            wait_for(lambda: ("GET", "/experimental/jobs") in ibm.requests)  # The other has taken over.
        finally:
            ibm.hold_from = None
        assert flying.result().failures == {}
    assert len({tuple(job.request["tags"]) for job in ibm.jobs}) == len(ibm.jobs) == 3


def test_an_address_that_is_none_is_refused(tmp_path):
    with pytest.raises(InputError, match="--scheduler smoke:"):
        sweep(SMALL, out=tmp_path, scheduler="smoke://127.0.0.1:1")
