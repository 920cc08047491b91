"""The two pages: the report of one run, and the comparison of several."""

import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from flightsw import InputError
from flightsw_ground.results.account import Account
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.report.budgets import budgets
from flightsw_ground.results.report.comparison import costs, differences, matrix, side_by_side
from flightsw_ground.results.report.inspector import inspector
from flightsw_ground.results.report.learning import accuracy_curves, learning
from flightsw_ground.results.report.links import links
from flightsw_ground.results.report.overview import describe, overview, stall
from flightsw_ground.results.report.page import Block, PageSection, Text, write_page
from flightsw_ground.results.report.participation import participation
from flightsw_ground.results.report.record import record, shown_figures
from flightsw_ground.results.report.software import software
from flightsw_ground.results.report.timelines import passes, timelines
from flightsw_ground.results.report.world import world
from flightsw_ground.results.wording import counted

Part = Callable[[Run], Iterable[Block]]


def write_report(run: Run, path: Path) -> None:
    account = cache(partial(Account, run))
    layout: dict[str, list[Part]] = {
        "": [overview, lambda run: stall(account()), world, lambda run: inspector(run, account())],
        "Learning": [learning],
        "Timelines": [passes, lambda run: participation(account()), timelines],
        "Software": [software],
        "Links and keys": [links],
        "Budgets": [budgets],
        "Record": [record],
    }
    sections = [
        PageSection(title, [block for part in parts for block in _blocks(run, part)])
        for title, parts in layout.items()
    ]
    write_page(path, run.folder.name, describe(run), sections)


def write_comparison(runs: Sequence[Run], path: Path) -> None:
    root = os.path.commonpath([run.folder.parent for run in runs])
    named = {str(run.folder.relative_to(root)): run for run in runs}
    curves = [(name, run.curve, "server_test_accuracy") for name, run in named.items()]
    figures = {name: shown_figures(run) for name, run in named.items()}
    sections = [
        PageSection("", side_by_side(named, path)),
        PageSection("Test accuracy", accuracy_curves(curves, height_px=320)),
        PageSection("Cost", costs(named)),
        PageSection("Settings", [differences({name: run.settings for name, run in named.items()})]),
        PageSection("Record", [matrix("Every figure", figures)]),
    ]
    write_page(path, f"{counted(len(named), 'run')} compared", " · ".join(named), sections)


def _blocks(run: Run, part: Part) -> list[Block]:
    """A fault in one part costs neither the others nor, at a mission's end, the run. Damage is refused."""
    blocks: list[Block] = []
    try:
        with run.reading():
            blocks += part(run)
    except InputError:
        raise
    except Exception as error:
        message = f"A part of the report could not be made: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        blocks.append(Text(message, "bad", traceback.format_exc()))
    return blocks
