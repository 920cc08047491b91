"""What runs on a Dask worker: one mission in a scratch folder, whose files go back as bytes."""

import shutil
import sqlite3
import tomllib
import traceback
from collections.abc import Mapping
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import tomli_w
from distributed import Worker, WorkerPlugin, get_worker

from flightsw import InputError, QpuError
from flightsw_ground.operations.flying import MissionFailed, run
from flightsw_ground.qpu import Allowance
from flightsw_ground.results.archive.checksums import put
from flightsw_ground.results.archive.layout import ARCHIVE
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.folder import derive_files
from flightsw_ground.results.report.page import SHARED_CHART_SCRIPT
from flightsw_ground.scenario.groups import holder_of
from flightsw_ground.scenario.inputs import code_digests
from flightsw_ground.scenario.plugins import find_plugins
from flightsw_ground.sweeps.turns import ClusterTurns


@dataclass(frozen=True)
class RunRequest:
    sweep: str
    settings: dict[str, Any]
    plugins: tuple[object, ...]
    spend: bool | Allowance
    carried: dict[str, str]
    """For each setting that names an input, the path of the worker's copy. Empty on a local cluster."""
    code: dict[str, str] | None
    """The digests that another machine's packages must have."""


@dataclass(frozen=True)
class Outcome:
    files: dict[str, bytes]
    failure: str | None
    refused: bool = False
    """Whether the failure is a refusal of its input."""


class InputFiles(WorkerPlugin):
    """A sweep's input files. The scheduler keeps a plugin, and gives it to workers that join or restart."""

    def __init__(self, name: str, files: Mapping[str, bytes]) -> None:
        self.name = name
        self._files = files

    def setup(self, worker: Worker) -> None:
        for name, content in self._files.items():
            path = Path(worker.local_directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._files = {}

    def teardown(self, worker: Worker) -> None:
        shutil.rmtree(Path(worker.local_directory, self.name), ignore_errors=True)


def fly(request: RunRequest) -> Outcome:
    home = get_worker().local_directory
    here = {key: str(Path(home, place)) for key, place in request.carried.items()}
    settings, users_paths = deepcopy(request.settings), {}
    for key, path in here.items():
        table, name = (settings, key) if key in settings else holder_of(settings, key)
        users_paths[path], table[name] = table[name], path
    with TemporaryDirectory(dir=home) as scratch:
        # Laid out as the sweep's folder is, so that the run's report refers to the script there.
        Path(scratch, SHARED_CHART_SCRIPT).touch()
        folder = Path(scratch, "runs", "run")
        failure, refused = _attempt(request, settings, folder)
        if users_paths and (folder / ARCHIVE).exists():
            _restore_paths(Run(folder), users_paths)
        files = {path.name: path.read_bytes() for path in folder.glob("*") if path.is_file()}
    return Outcome(files, _replaced(failure, users_paths), refused)


def _attempt(request: RunRequest, settings: dict[str, Any], folder: Path) -> tuple[str | None, bool]:
    try:
        if request.code is not None and (
            odd := {name for name, _ in request.code.items() ^ _own_code().items()}
        ):
            return (
                f"The worker {get_worker().name} differs from this machine in {', '.join(sorted(odd))}. "
                "Install the same on both, and restart the worker."
            ), False
        spend = request.spend
        if isinstance(spend, Allowance):
            spend = replace(spend, turns=ClusterTurns(request.sweep))
        run(settings, out=folder, plugins=request.plugins, spend=spend)
    except MissionFailed as failed:
        return str(failed.run.summary["failure"]), False
    except (InputError, QpuError) as error:
        return str(error), isinstance(error, InputError)
    except (Exception, SystemExit):  # a plugin's bug on the ground: the other runs go on
        return traceback.format_exc().strip(), False
    return None, False


@cache
def _own_code() -> dict[str, str]:
    """As it was when this worker first flew: it goes on running what it imported then."""
    return code_digests(find_plugins())


def _restore_paths(record: Run, paths: Mapping[str, str]) -> None:
    """Make the record name the user's files, and not this worker's copies."""
    try:
        scenario = tomli_w.dumps(_replaced(tomllib.loads(record.document("scenario")), paths))
    except InputError:  # it failed before anything was recorded
        return
    documents = {"scenario": scenario, "summary": _replaced(record.summary, paths)}
    with closing(sqlite3.connect(record.folder / ARCHIVE)) as database, database:
        put(
            database,
            "documents",
            [(name, msgspec.json.encode(each).decode()) for name, each in documents.items()],
        )
    derive_files(Run(record.folder))


def _replaced(value: Any, paths: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, paths) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, paths) for item in value]
    for theirs, ours in paths.items() if isinstance(value, str) else ():
        value = value.replace(theirs, ours)
    return value
