"""Picks a run's folder, and derives its files from the archive."""

import json
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np

from flightsw import InputError
from flightsw_ground.archive.layout import ARCHIVE, DERIVED, ROUND_COLUMNS
from flightsw_ground.archive.run import Run
from flightsw_ground.report.pages import write_comparison, write_report
from flightsw_ground.scenario.layers import Source
from flightsw_ground.tables import write_csv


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
    records = [run if isinstance(run, Run) else Run(run) for run in runs]
    if not records:
        raise InputError("There is nothing to report. Give one run's folder, or several.")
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
    folder = run.folder
    (folder / "scenario.toml").write_text(run.document("scenario"), encoding="utf-8")
    (folder / "summary.json").write_text(json.dumps(run.summary, indent=2) + "\n", encoding="utf-8")
    write_csv(
        folder / "rounds.csv", ROUND_COLUMNS, [[row[key] for key in ROUND_COLUMNS] for row in run.rounds]
    )
    if run.satellites:
        write_csv(
            folder / "satellites.csv", list(run.satellites[0]), [list(row.values()) for row in run.satellites]
        )
    np.savez(folder / "model.npz", allow_pickle=False, **run.model_arrays())
    write_report(run, folder / "report.html")
