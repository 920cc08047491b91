"""What the terminal shows of a run: its progress and a short summary. Users' text is never markup."""

import shlex
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from flightsw.settings import UNLIMITED_ROUNDS
from flightsw_ground.results.account import Account
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.headline import headline
from flightsw_ground.results.report import qpu_facts
from flightsw_ground.results.report.wording import enforcement
from flightsw_ground.results.verdict_table import VERDICT_COLUMNS, name_of_line, verdict_cells
from flightsw_ground.results.wording import clock, counted, size

_STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red"}


@contextmanager
def showing_progress() -> Iterator[Callable[[dict[str, Any]], None]]:
    """A bar on a terminal; elsewhere, about ten plain lines."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, tenths_shown = bar.add_task("Preparing", total=None), 0

        def show(row: dict[str, Any]) -> None:
            nonlocal tenths_shown
            # The mission ends at whichever limit comes first.
            share = max(row["round"] / row["rounds"], row["end_s"] / row["duration_s"])
            text = progress_line(row)
            bar.update(task, completed=share, total=1, description=text)
            if not console.is_terminal and int(10 * share) > tenths_shown:
                tenths_shown = int(10 * share)
                console.print(text, soft_wrap=True)

        yield show


def progress_line(row: dict[str, Any]) -> str:
    accuracy = f"validation accuracy {row['server_val_accuracy']:.3f}"
    if row["rounds"] >= UNLIMITED_ROUNDS:
        return f"Round {row['round']}: T+{clock(row['end_s'])} of {clock(row['duration_s'])}, {accuracy}"
    return f"Round {row['round']}/{row['rounds']}: T+{clock(row['end_s'])}, {accuracy}"


def print_note(note: str) -> None:
    print(f"Note: {note}", flush=True)


def print_summary(run: Run, notes_shown: Container[str] = ()) -> None:
    console, summary = Console(markup=False, highlight=False, emoji=False), run.summary
    for note in summary["notes"]:
        if note not in notes_shown:
            print_note(note)
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    for name, text in _facts(summary):
        facts.add_row(name, text)
    console.print(facts, _verdict(summary["verdict"]))
    # Outside the table and unwrapped, so that a setting can be copied whole at any width.
    for line in summary["verdict"]:
        if line["fits"] is False or line["resource"] == "participation":
            console.print(f"{name_of_line(line)}: {line['detail']}", soft_wrap=True)
    found = headline(run)
    console.print(f"{found.answer}.", style=_STYLES[found.tone])
    # A failure is printed in full afterwards.
    stall = None if summary["failure"] else Account(run).stall
    for text in (*found.lines, *(stall.lines if stall else ())):
        console.print(f"  {text}", soft_wrap=True)
    if found.tone != "good":
        console.print(f"Why: flightsw explain {shlex.quote(str(run.folder))}", soft_wrap=True)
    console.print(f"Report: {run.folder / 'report.html'}", soft_wrap=True)


def _facts(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield (
        "Mission",
        f"{counted(summary['satellites'], 'satellite')}, {counted(summary['rounds_completed'], 'round')} in "
        f"{clock(summary['mission_s'])} of mission time, flown in {summary['wall_s']:.1f} s",
    )
    yield (
        "Accuracy",
        f"{summary['test_accuracy']:.3f} on the test rows ({summary['test_accuracy_low']:.3f} to "
        f"{summary['test_accuracy_high']:.3f}); logistic regression {summary['classical_accuracy']:.3f}",
    )
    dropped = "".join(f", {count} dropped ({reason})" for reason, count in summary["updates_dropped"].items())
    yield (
        "Updates",
        f"{summary['updates_trained']} trained, {summary['updates_aggregated']} aggregated{dropped}",
    )
    keyed = f"{counted(summary['links_keyed'], 'link')} keyed" if summary["encrypted"] else "NOT ENCRYPTED"
    yield (
        "Traffic",
        f"{size(summary['payload_bytes'])} of models, {size(summary['bytes_on_air'])} on air; {keyed}",
    )
    yield from qpu_facts.facts(summary)
    yield from summary.get("plugin_facts", ())
    costs = list(summary["plugin_cpu_s"].items())[:4]
    yield "Plugin CPU", ", ".join(f"{name} {spent_s:.2f} s" for name, spent_s in costs)
    if summary["resets"]:
        yield "Resets", f"{summary['resets']}; satellites.csv has each satellite's"
    if not summary["budgets_enforced"]:
        yield "Budgets", enforcement(summary)


def _verdict(lines: list[dict[str, Any]]) -> Table:
    table = Table(box=None, padding=(0, 2, 0, 0))
    for column in VERDICT_COLUMNS[:-1]:
        table.add_column(column, overflow="fold")
    for line in lines:
        table.add_row(*verdict_cells(line)[:-1], style={True: "", False: "red", None: "dim"}[line["fits"]])
    return table
