"""The `flightsw` command. So that it starts quickly, each subcommand imports what it needs when it runs."""

import sys
from typing import TYPE_CHECKING, Annotated

from flightsw_ground.cli import onboard
from flightsw_ground.cli.process import (
    BAD_INPUT,
    INTERRUPTED,
    MISSION_FAILED,
    fail,
    interrupt_on_signals,
    survive_closed_output,
)
from flightsw_ground.garbage import collect_less_garbage
from flightsw_ground.installation import FullInstallNeeded, needing_full_install

if TYPE_CHECKING:
    import typer


def main() -> None:
    collect_less_garbage()
    interrupt_on_signals()
    survive_closed_output()
    try:
        _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        from flightsw import InputError, QpuError

        statuses = {InputError: BAD_INPUT, FullInstallNeeded: BAD_INPUT, QpuError: MISSION_FAILED, OSError: 1}
        for kind, status in statuses.items():
            if isinstance(error, kind):
                fail(error, status)
        raise


def _dispatch(arguments: list[str]) -> None:
    """The first two work in the onboard install, which has no typer."""
    match arguments:
        case ["onboard", *rest]:
            onboard.onboard(rest)
        case ["--version", *_]:
            from importlib.metadata import version

            print(f"flightsw {version('flightsw')}")
        case _:
            with needing_full_install():
                build_app()(arguments, prog_name="flightsw")


def build_app() -> "typer.Typer":
    import typer

    from flightsw_ground.cli import explain, init, plugins, qpu, report, run, survey, sweep, upload

    app = typer.Typer(
        help="A flight software emulator for secure quantum federated learning in low Earth orbit.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.command()(run.run)
    init.register(app)
    for command in (
        sweep.sweep,
        sweep.plot,
        sweep.size,
        survey.contacts,
        survey.link_budget,
        report.report,
        explain.explain,
        report.predict,
        report.export,
        upload.upload,
    ):
        app.command()(command)
    plugins.register(app)
    qpu.register(app)

    # These two never come here, and are declared so that `--help` lists them.
    @app.callback()
    def options(
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        pass

    app.command("onboard", help=onboard.SUMMARY)(lambda: None)
    return app
