"""`flightsw upload`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import flightsw_ground


def upload(
    plugin: Annotated[Path, typer.Argument(metavar="FILE", help="The plugin's Python file.")],
    satellites: Annotated[
        list[str] | None,
        typer.Option("--to", metavar="NAME", help="A satellite or a group; repeat it. Left out, all."),
    ] = None,
    trial_s: Annotated[
        float | None, typer.Option(help="How long it must fly without a fault, as in [[uploads]].")
    ] = None,
    check: Annotated[bool, typer.Option(help="Load and check it on the ground first.")] = True,
    port: Annotated[int | None, typer.Option(help="The mission's telemetry.command_port.")] = None,
) -> None:
    """Send a plugin up to the satellites of a live mission, signed."""
    given: dict[str, Any] = {"satellites": satellites, "trial_s": trial_s, "port": port}
    version = flightsw_ground.upload(
        plugin,
        check=check,
        on_note=lambda note: print(f"Note: {note}"),
        **{name: value for name, value in given.items() if value is not None},
    )
    print(f"The ground is sending {plugin} as version {version}.")
