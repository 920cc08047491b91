"""A Dask cluster on this machine, in a process of its own.

Dask starts workers with `multiprocessing`, which imports the caller's script again and cannot be used from a
daemonic process. So the cluster has its own clean parent, which ends it when its standard input closes:
after a Ctrl-C or a kill too. A Dask port runs any code that it is sent, so this one is on loopback and needs
a certificate made for the occasion.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import dask
from distributed import Client, LocalCluster

from flightsw_ground.garbage import collect_less_garbage

_LOOPBACK = "127.0.0.1"
# Dask's profiler and its checks on its own loop take time from the missions, and nobody reads them here.
_QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    command = [sys.executable, "-P", "-m", __name__, str(workers)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as host:
        assert host.stdin and host.stdout
        try:
            pickle.dump(sys.path, host.stdin)  # so that workers import what the caller can
            host.stdin.flush()
            address, security = pickle.load(host.stdout)
        except (EOFError, BrokenPipeError):
            raise OSError("The sweep's workers did not start. The reason is above.") from None
        with Client(address, security=security, set_as_default=False) as client:
            client.run(collect_less_garbage)
            yield client


def _host(workers: int) -> None:
    collect_less_garbage()
    sys.path[:] = pickle.load(sys.stdin.buffer)
    # What a plugin prints must not fill the pipe, which nobody reads after the address.
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)
        with (
            TemporaryDirectory(prefix="flightsw-sweep-") as scratch,
            dask.config.set({"temporary-directory": scratch, **_QUIET}),
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                security=True,
                memory_limit=0,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            pickle.dump((cluster.scheduler_address, cluster.security), reply)
            reply.flush()
            sys.stdin.buffer.read()


if __name__ == "__main__":
    _host(int(sys.argv[1]))
