"""`flightsw export`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    kind: Annotated[
        str,
        typer.Argument(
            metavar="[KIND]",
            help="qiskit (the trained circuit), xtce (the packet definitions), telemetry (the packets that "
            "came down), pcap (the traffic) or yamcs (a configuration).",
        ),
    ] = "qiskit",
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A file, or for qiskit and yamcs a folder; one in RUN."),
    ] = None,
) -> None:
    """Write a run in another tool's format."""
    import flightsw_ground

    print(flightsw_ground.export(run, kind, out))
