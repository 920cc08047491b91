"""`flightsw run`."""

from pathlib import Path
from typing import Annotated

import typer

from flightsw_ground.cli.arguments import PluginOption, ScenarioArgument, SetOption, overrides


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    scenario: ScenarioArgument = "default",
    settings: SetOption = None,
    plugins: PluginOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; a new one in runs/.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")] = False,
) -> None:
    """Fly a mission, and leave its record and report in a folder."""
    import flightsw_ground
    from flightsw_ground.report.terminal import print_summary, showing_progress

    try:
        with showing_progress() as progress:
            record = flightsw_ground.run(
                scenario,
                overrides(settings),
                out=out,
                plugins=plugins or (),
                overwrite=overwrite,
                progress=progress,
            )
    except flightsw_ground.MissionFailed as failed:
        print_summary(failed.run)
        raise
    print_summary(record)
