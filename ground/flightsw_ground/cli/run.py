"""`flightsw run`."""

from pathlib import Path
from typing import Annotated

import typer

import flightsw_ground
from flightsw_ground.cli.arguments import PluginOption, ScenarioArgument, SetOption, overrides
from flightsw_ground.cli.process import MISSION_FAILED, fail
from flightsw_ground.cli.qpu import SpendOption, advising_on_interrupt


def run(
    scenario: ScenarioArgument = "default",
    settings: SetOption = None,
    plugins: PluginOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; a new one in runs/.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")] = False,
    spend: SpendOption = False,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Fly a run again, with the QPU results in its journal.")
    ] = None,
) -> None:
    """Fly a mission, and leave its record and report in a folder."""
    from flightsw_ground.results.report.terminal import print_note, print_summary, showing_progress

    shown: list[str] = []

    def show_note(note: str) -> None:
        shown.append(note)
        print_note(note)

    try:
        with advising_on_interrupt(), showing_progress() as progress:
            record = flightsw_ground.run(
                scenario,
                overrides(settings),
                out=out,
                plugins=plugins or (),
                overwrite=overwrite,
                progress=progress,
                spend=spend,
                resume=resume,
                on_note=show_note,
            )
    except flightsw_ground.MissionFailed as failed:
        print_summary(failed.run, shown)
        fail(failed, MISSION_FAILED)
    print_summary(record, shown)
