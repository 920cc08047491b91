"""`[[groups]]`: each is some orbits, and hardware that is laid over the scenario's.

A group's settings are keyed `groups.NAME.key`, in overrides and in errors. Its hardware is built by the
validation that builds the scenario's, so any key of those tables can differ by group unless it is shared.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flightsw_ground.scenario.layers import Setting, Typed, flatten, parse_value
from flightsw_ground.scenario.schema import Group, Scenario
from flightsw_ground.scenario.validation import as_table, build, keys
from flightsw_ground.suggestions import suggest
from flightsw_ground.world.orbits.settings import MAX_GROUPS

_HARDWARE = ("compute", "budgets", "power", "thermal", "links", "quantum")
_SHARED = (
    "links.frame_bytes",
    "links.line_of_sight",
    "links.always_connected",
    "links.contact_plan",
    "links.ground_nodes",
    "links.one_way_contacts",
    "links.isl.topology",
    "links.isl.grazing_height_km",
)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,31}")


def hardware_keys() -> list[str]:
    """Those of the scenario that a group may set for itself."""
    return [key for key in keys(Scenario) if key.partition(".")[0] in _HARDWARE and key not in _SHARED]


def take_groups(settings: dict[str, Setting]) -> dict[str, dict[str, Setting]]:
    """Remove the groups' settings, and return those of each by its name, with keys from the group down."""
    listed = settings.pop("groups", None)
    groups = _listed(listed) if listed else {}
    for key in [key for key in settings if key.startswith("groups.")]:
        setting, (name, _, own_key) = settings.pop(key), key.removeprefix("groups.").partition(".")
        if listed and setting.layer < listed.layer:
            continue
        if not groups or not own_key:
            raise setting.error(key, "names no group. Write each under [[groups]], then set groups.NAME.key.")
        if name not in groups:
            raise setting.error(key, f"is for a group that there is not. {suggest(name, list(groups))}")
        if own_key == "name":
            raise setting.error(key, "cannot be set alone. Rename the group under [[groups]].")
        groups[name][own_key] = setting
    if listed and groups:
        _drop_constellation(settings, listed.layer, next(iter(groups)))
    return groups


def _drop_constellation(settings: dict[str, Setting], groups_layer: int, first_group: str) -> None:
    """Groups replace an earlier layer's `[constellation]`. In theirs or a later one, it is a mistake."""
    for key in [key for key in settings if key.startswith("constellation.")]:
        setting = settings.pop(key)
        if setting.layer >= groups_layer and setting.value is not None:
            own = f"groups.{first_group}.{key.removeprefix('constellation.')}"
            raise setting.error(
                key, f"has no effect, since [[groups]] give the orbits. Set a group's: {own}."
            )


def _listed(setting: Setting) -> dict[str, dict[str, Setting]]:
    rows = parse_value(setting.value) if isinstance(setting.value, Typed) else setting.value
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise setting.error("groups", "must be a list of tables. Write each under [[groups]].")
    if len(rows) > MAX_GROUPS:
        raise setting.error("groups", f"has {len(rows):,} entries, and the limit is {MAX_GROUPS}.")
    groups: dict[str, dict[str, Setting]] = {}
    for number, row in enumerate(rows, 1):
        name, key = row.get("name"), f"groups[{number}].name"
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise setting.error(
                key, 'must be up to 32 letters, digits, - or _, from a letter on, as "relays".'
            )
        if name.casefold() in map(str.casefold, groups):
            raise setting.error(key, f"is {name!r} again. Give each group a name of its own.")
        groups[name] = {key: setting._replace(value=value) for key, value in flatten(row, "")}
    return groups


def build_group(name: str, own: Mapping[str, Setting], scenario: Scenario, known: list[str]) -> Group:
    """`known` has every key that the scenario and its plugins take."""
    prefix, allowed = f"groups.{name}.", [*keys(Group), *hardware_keys()]
    for key, setting in own.items():
        if key in allowed:
            continue
        if key in known and not key.startswith("constellation."):
            raise setting.error(prefix + key, f"cannot differ by group. Set {key} for the whole scenario.")
        raise setting.error(
            prefix + key, f"is not a setting. {suggest(key.removeprefix('constellation.'), allowed)}"
        )
    given = {key: setting for key, setting in own.items() if setting.value is not None}
    settings = {prefix + key: setting for key, setting in given.items()}
    own_keys = tuple(key for key in hardware_keys() if key in given)
    usual = {table: getattr(scenario, table) for table in (key.partition(".")[0] for key in own_keys)}
    hardware = tuple(
        (table, build(type(base), f"{prefix}{table}.", settings, base)) for table, base in usual.items()
    )
    return replace(build(Group, prefix, settings), hardware=hardware, own_keys=own_keys)


def group_as_table(group: Group) -> dict[str, Any]:
    """Of its hardware only its own keys, so that the rest still follows the scenario's."""
    row: dict[str, Any] = {"name": group.name} | as_table(group)
    for key, value in flatten(as_table(dict(group.hardware)), ""):
        if key in group.own_keys:
            table, last = holder_of(row, key)
            table[last] = value
    return row


def by_key(scenario: Mapping[str, Any]) -> dict[str, Any]:
    """A scenario's TOML table by dotted key, which loads as it does. `groups` keeps only their names."""
    settings = dict(flatten(scenario, ""))
    if rows := settings.get("groups"):
        settings["groups"] = [{"name": row["name"]} for row in rows]
        for row in rows:
            settings |= flatten({key: row[key] for key in row if key != "name"}, f"groups.{row['name']}.")
    return settings


def holder_of(table: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    """The inner table that a dotted key belongs in, made if need be, and the key's last part."""
    *path, last = key.split(".")
    if path[:1] == ["groups"]:
        table, path = next(row for row in table["groups"] if row["name"] == path[1]), path[2:]
    elif path[:1] == ["uploads"]:
        table, path = table["uploads"][int(path[1]) - 1], path[2:]
    for part in path:
        table = table.setdefault(part, {})
    return table, last
