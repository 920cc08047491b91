"""The scenario as a flat list of sections: each table, followed by the plugins that add options to it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, is_dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from flightsw.hookspecs import KINDS, table_of
from flightsw.registry import Registry
from flightsw_ground.authoring.reference.docstrings import summary_of
from flightsw_ground.scenario.loading import optional_classes
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import adapter_for, as_table, hints, option_fields, row_type

_FIRST = (
    "",
    "constellation",
    "groups",
    "stations",
    "data",
    "model",
    "training",
    "routing",
    "security",
    "links",
)


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    default: Any
    """None where it may be left out, and `MISSING` where it may not."""
    schema: dict[str, Any]
    plugins: tuple[str, ...]
    """The names that it may take, if it picks a plugin."""


@dataclass(frozen=True)
class ScenarioSection:
    path: tuple[str, ...]
    description: str
    options: tuple[Option, ...]
    repeated: bool
    plugin: tuple[str, str] | None
    """The key and the value that make these options apply."""

    @property
    def table(self) -> str:
        return ".".join(self.path)

    @property
    def heading(self) -> str:
        return ("[[{}]]" if self.repeated else "[{}]").format(self.table)


def outline(registry: Registry) -> list[ScenarioSection]:
    sections = []
    for section in _sections(registry, Scenario, (), None, "These go at the top, above every table."):
        sections.append(section)
        for kind, spec in KINDS.items():
            for name, cls in sorted(registry.classes[kind].items()) if section.table == spec.table else ():
                sections += _sections(registry, cls, section.path, None, "", plugin=(spec.key, name))
    optional = sorted(filter(option_fields, optional_classes(registry)), key=table_of)
    for table, sharing in groupby(optional, table_of):
        own = [[*_sections(registry, cls, (table,), None, "")] for cls in sharing]
        description = " ".join(top.description for top, *_ in own)
        options = tuple(option for top, *_ in own for option in top.options)
        sections.append(ScenarioSection((table,), description, options, False, None))
        sections += [section for _, *inner in own for section in inner]
    rank = {table: place - len(_FIRST) for place, table in enumerate(_FIRST)}
    return sorted(sections, key=lambda section: rank.get("".join(section.path[:1]), 0))


def toml_value(value: Any) -> str:
    """On one line. JSON's numbers, strings and lists are TOML's too."""
    return (
        value.isoformat() if isinstance(value, datetime) else json.dumps(as_table(value), ensure_ascii=False)
    )


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _sections(
    registry: Registry,
    table: Any,
    path: tuple[str, ...],
    defaults: Any,
    description: str,
    *,
    repeated: bool = False,
    plugin: tuple[str, str] | None = None,
) -> Iterator[ScenarioSection]:
    options, inner = [], list[ScenarioSection]()
    for field in option_fields(table):
        annotation, text = hints(table)[field.name], field.metadata.get("description", "")
        made = field.default if field.default_factory is MISSING else field.default_factory()
        default, at = getattr(defaults, field.name, made), (*path, field.name)
        if is_dataclass(annotation):
            inner += _sections(registry, annotation, at, default, text, plugin=plugin)
        elif row := row_type(annotation):
            inner += _sections(
                registry, row, at, None, f"{text} {summary_of(row)}", repeated=True, plugin=plugin
            )
        else:
            picks = [
                kind for kind, spec in KINDS.items() if (spec.table, spec.key) == (".".join(path), field.name)
            ]
            names = tuple(sorted(name for kind in picks for name in registry.classes[kind]))
            options.append(Option(field.name, text, default, _schema(field, annotation), names))
    yield ScenarioSection(path, description or summary_of(table), tuple(options), repeated, plugin)
    yield from inner


def _schema(field: Field[Any], annotation: Any) -> dict[str, Any]:
    """TOML has no null: an optional setting is left out."""
    schema = adapter_for(field, annotation).json_schema()
    forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    return forms[0] if len(forms) == 1 else {"anyOf": forms}
