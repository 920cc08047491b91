"""A scenario file to start from: every setting is explained, and commented out unless it has been changed."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

from flightsw import InputError
from flightsw.hookspecs import KINDS, table_of
from flightsw_ground.authoring.reference.outline import Option, ScenarioSection, outline, toml_value
from flightsw_ground.scenario.defaults import suggested_rate, suggested_settings
from flightsw_ground.scenario.layers import Source, flatten
from flightsw_ground.scenario.loading import Setup, load
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import as_table

_OPENING = """\
## A flightsw scenario. Fly it with `flightsw run` and this file's name.
## To change a setting, take the # off its line. Paths are relative to this file.
## The options shown are those of the chosen plugins: `flightsw reference` has all the others.
"""


def init(
    path: "str | PathLike[str]" = "scenario.toml",
    scenario: Source = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[object] = (),
    overwrite: bool = False,
) -> Path:
    """Write a commented file that flies the same mission as `scenario` with `overrides`."""
    path, text = Path(path), _template(load(scenario, overrides or {}, plugins=plugins))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'scenario.toml'}.")
    try:
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} is there already. Choose another name, or add --overwrite.") from None
    return path


def _template(setup: Setup) -> str:
    settings, chosen = setup.as_table(), {kind: type(plugin) for kind, plugin in setup.plugins.items()}
    suggested = (
        suggested_rate(chosen) | suggested_settings(chosen["learner"]) | suggested_settings(chosen["mode"])
    )
    tables: dict[str, list[str]] = {}  # a table's keys must all come before the next heading
    suggested["format"] = None  # Always stated, so that the file keeps its meaning in a later format.
    written: set[str] = set()
    for section in outline(setup.registry):
        values: Any = reduce(lambda table, key: table.get(key, {}), section.path, settings)
        if section.plugin and not _is_chosen(section, setup):
            continue
        if section.repeated:
            tables[section.heading] = ["", *_rows(section, values or [])]
            continue
        heading = ["", *_comment(section.description), section.heading] if section.path else []
        lines = tables.setdefault(section.heading, heading)
        if section.plugin and section.options:
            lines += ["", '## With {} = "{}":'.format(*section.plugin)]
        for option in section.options:
            if (key := ".".join((*section.path, option.name))) in written:  # Two key sources may share it.
                continue
            written.add(key)
            # Commented out, the mode's own default still follows the mode when that is changed.
            default = suggested.get(key, option.default)
            assignment = _assignment(replace(option, default=default), values.get(option.name))
            lines += ["", *_explained(option), assignment]
    return _OPENING + "".join(f"{line}\n" for lines in tables.values() for line in lines)


def _is_chosen(section: ScenarioSection, setup: Setup) -> bool:
    return any(
        section.plugin == (KINDS[plugin.plugin_kind].key, plugin.name)
        and f"{section.table}.".startswith(f"{table_of(plugin)}.")
        for plugin in setup.chosen
    )


def _rows(section: ScenarioSection, rows: list[dict[str, Any]]) -> Iterator[str]:
    """The rows if they have been changed. Otherwise one, commented out, to copy."""
    changed = bool(rows) and rows != as_table(getattr(Scenario, section.path[-1], None))
    yield from _comment(f"{section.description} Repeat the table for each one.")
    for number, row in enumerate(rows if changed else rows[:1] or [{}]):
        yield section.heading if changed else f"# {section.heading}"
        for option in section.options:
            line = _assignment(option, row.get(option.name))
            if number == 0:
                yield from _explained(option)
            if number == 0 or not line.startswith("#"):
                yield line if changed or line.startswith("#") else f"# {line}"
        for key, value in flatten(row, ""):
            if "." in key:  # a group's own hardware
                yield f"{key} = {toml_value(value)}"


def _explained(option: Option) -> list[str]:
    choices = option.plugins or option.schema.get("enum", ())
    return _comment(option.description + (f" One of: {', '.join(map(str, choices))}." if choices else ""))


def _assignment(option: Option, value: Any) -> str:
    if value is not None and value != as_table(option.default):
        return f"{option.name} = {toml_value(value)}"
    return f"# {option.name} = {'...' if value is None else toml_value(value)}"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="## ", subsequent_indent="## ", break_on_hyphens=False)
