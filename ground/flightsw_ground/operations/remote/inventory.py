"""The code that a satellite would run, as digests, so that two computers agree on it without sending any."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import msgspec

from flightsw.plugin_source import PluginSource
from flightsw_ground.scenario.digests import package_digest, package_of


class Code(msgspec.Struct, frozen=True):
    name: str
    digest: str
    installed: bool


Inventory: TypeAlias = dict[str, Code]


def key_of(source: PluginSource) -> str:
    """An installed plugin is known by its name, and a file by its text."""
    return source.origin if source.text is None else sha256(source.text.encode()).hexdigest()


def take_inventory(sources: Iterable[PluginSource]) -> Inventory:
    digest = cache(lambda package: package_digest(package)[:12])
    inventory = {"flightsw": Code("flightsw", f"{version('flightsw')}+{digest('flightsw')}", installed=True)}
    for source in sources:
        key = key_of(source)
        if source.text is None:
            inventory[key] = Code(package_of(source), digest(package_of(source)), installed=True)
        else:
            inventory[key] = Code(Path(source.origin).name, key, installed=False)
    return inventory


def differences(mission: Inventory, seat: Inventory) -> list[str]:
    """Why a seat cannot fly a mission, in words for the seat's user. Spare installed plugins stay unused."""
    found = []
    for key, code in mission.items():
        if key not in seat and code.installed:
            found.append(f"The mission has the plugin {key}. Install it.")
        elif key not in seat:
            found.append(f"The mission has the plugin {code.name}. Give the same text with --plugin.")
        elif seat[key].digest != code.digest:
            found.append(
                f"{code.name} is version {code.digest} in the mission and {seat[key].digest} in the seat. "
                "Install the same at both ends."
            )
    spare = [code.name for key, code in seat.items() if key not in mission and not code.installed]
    found += [f"The mission has no plugin with the text of the seat's {name}." for name in spare]
    return list(dict.fromkeys(found))
