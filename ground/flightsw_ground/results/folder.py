"""Picks a run's folder, and derives its files from the archive."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from flightsw import InputError
from flightsw_ground.data.formats.in_memory import GIVEN_DATA
from flightsw_ground.data.tables import write_csv
from flightsw_ground.results.archive.layout import (
    ARCHIVE,
    CIRCUIT_COPY,
    CODE_COPY,
    DERIVED,
    ORBITS_COPY,
    PLAN_COPY,
    PLUGIN_COPY,
    ROUND_COLUMNS,
    UPLOAD_COPY,
)
from flightsw_ground.results.archive.run import Run, as_run
from flightsw_ground.results.report.pages import write_comparison, write_report
from flightsw_ground.scenario.groups import holder_of
from flightsw_ground.scenario.layers import Source


def check_free(folder: Path) -> None:
    if taken := [name for name in (ARCHIVE, *DERIVED) if (folder / name).exists()]:
        raise InputError(
            f"{folder} already has {taken[0]}. Choose another folder with --out, or add --overwrite."
        )


def new_folder(scenario: Source) -> Path:
    """A folder under `runs` that nobody else has taken, named for the scenario and the time."""
    stem = "run" if isinstance(scenario, Mapping) else Path(scenario).stem
    name = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        folder = Path.cwd() / "runs" / (name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. Choose another folder with --out.") from error
    return folder


def make_report(*runs: "Run | str | PathLike[str]", out: "str | PathLike[str] | None" = None) -> Path:
    """Write the report of one run, or the comparison of several, and return the page's path.

    For one run and no `out`, all of its folder's files are derived again. A comparison goes to
    `comparison.html` unless told otherwise.
    """
    records = list(map(as_run, runs))
    if not records:
        raise InputError("There is nothing to report. Give one run's folder, or several.")
    with ExitStack() as stack:
        for record in records:
            stack.enter_context(record.reading())
        return _report(records, out)


def _report(records: list[Run], out: "str | PathLike[str] | None") -> Path:
    if len(records) == 1 and out is None:
        derive_files(records[0])
        return records[0].folder / "report.html"
    path = Path(out or "comparison.html").absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the report is one web page. Give --out a name that ends in .html.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if len(records) == 1:
        write_report(records[0], path)
    else:
        write_comparison(records, path)
    return path


def derive_files(run: Run) -> None:
    # First, so that a damaged archive replaces none of the files that are still whole.
    run.check()
    folder = run.folder
    write_inputs(run)
    (folder / "scenario.toml").write_text(tomli_w.dumps(as_flown(run, Path())), encoding="utf-8")
    (folder / "summary.json").write_text(json.dumps(run.summary, indent=2) + "\n", encoding="utf-8")
    columns = list(dict.fromkeys([*ROUND_COLUMNS, *(key for row in run.curve for key in row)]))
    write_csv(folder / "rounds.csv", columns, [[row.get(key) for key in columns] for row in run.curve])
    for name, rows in ("satellites", run.satellites), ("stations", run.stations):
        if rows:
            write_csv(folder / f"{name}.csv", list(rows[0]), [list(row.values()) for row in rows])
    np.savez(folder / "model.npz", allow_pickle=False, **run.model_arrays())
    write_report(run, folder / "report.html")


def write_inputs(run: Run) -> None:
    """Put the archive's copies of the inputs in its folder, in place of any other run's."""
    names = ORBITS_COPY, PLAN_COPY, CIRCUIT_COPY, CODE_COPY, PLUGIN_COPY, UPLOAD_COPY, GIVEN_DATA
    patterns = [name.format("*") for name in names]
    wanted = {run.folder / each.name: each.content for each in run.inputs}
    # An archive may come from a stranger, so it does not get to choose where a file goes.
    if any(path.parent != run.folder or not any(map(path.match, patterns)) for path in wanted):
        raise InputError(f"{run.archive} is damaged: an input has a name that flightsw never gives.")
    for path in {path for pattern in patterns for path in run.folder.glob(pattern)} - set(wanted):
        path.unlink()
    for path, content in wanted.items():
        if not path.exists() or path.read_bytes() != content:
            path.write_bytes(content)


def as_flown(run: Run, folder: Path) -> dict[str, Any]:
    """The run's scenario, naming the copies of its inputs in `folder`, since the originals may change."""
    scenario = tomllib.loads(run.document("scenario"))
    for name, setting, _ in run.inputs:
        if setting:
            table, key = holder_of(scenario, setting)
            function = f":{table[key].rpartition(':')[2]}" if name == CODE_COPY.format(key) else ""
            table[key] = f"{folder / name}{function}"
            table.pop("celestrak", None)
    return scenario
