"""`flightsw onboard`. It uses argparse, since typer is too large for the onboard install."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from getpass import getpass
from pathlib import Path

SUMMARY = (
    "Fly one satellite of a mission that has left it a seat. Asks for the token, or reads FLIGHTSW_TOKEN."
)


def onboard(arguments: list[str]) -> None:
    given = _parser().parse_args(arguments)
    from flightsw_ground.operations.remote import onboard as seat, tls

    seat.parse_address(given.connect)
    name = seat.onboard(
        given.connect,
        token=tls.given_token() or (getpass("Token: ") if sys.stdin.isatty() else sys.stdin.readline()),
        satellite=given.satellite,
        plugins=given.plugin or (),
        wait_s=given.wait_s,
        trust_code=given.trust_code,
    )
    print(f"The mission has ended. {name} was flown here.")


def _parser() -> ArgumentParser:
    parser = ArgumentParser("flightsw onboard", description=SUMMARY, allow_abbrev=False)
    add = parser.add_argument
    add("--connect", metavar="HOST:PORT", required=True, help="Where the mission listens.")
    add("--satellite", metavar="NAME", help="The seat to take; the first vacant one.")
    add("--plugin", metavar="FILE.py", type=Path, action="append", help="Load a plugin. Repeat for more.")
    add("--wait-s", type=seconds, default=60, help="How long to try a mission that is not up yet; 60.")
    add("--trust-code", action="store_true", help="Run the Python code that the mission sends.")
    return parser


def seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ArgumentTypeError("give 0 or more seconds")
    return float(text)
