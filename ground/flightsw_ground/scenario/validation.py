"""Builds one options dataclass from the settings under a prefix, with pydantic checking types and bounds."""

import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from datetime import date, datetime, time
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import pydantic
import pydantic_core

from flightsw import InputError
from flightsw.executive.values import plain
from flightsw.options import named_file
from flightsw_ground.scenario.layers import Setting, Typed, parse_value
from flightsw_ground.suggestions import suggest

T = TypeVar("T")
_BOUNDS = ("ge", "gt", "le", "lt")
_STRICT = pydantic.ConfigDict(allow_inf_nan=False)


hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def option_fields(table: Any) -> list[Field[Any]]:
    """Those that a scenario sets."""
    return [field for field in fields(table) if not field.metadata.get("filled_in")]


def row_type(annotation: Any) -> Any:
    """The dataclass of an array of tables; None for any other annotation."""
    item = get_args(annotation)[0] if get_origin(annotation) is tuple else None
    return item if is_dataclass(item) else None


def keys(table: Any, prefix: str = "") -> Iterator[str]:
    """Every dotted key that a table takes. A key inside an array of tables sets it in all of them."""
    for field in option_fields(table):
        annotation = hints(table)[field.name]
        if not is_dataclass(annotation):
            yield prefix + field.name
        if inner := annotation if is_dataclass(annotation) else row_type(annotation):
            yield from keys(inner, f"{prefix}{field.name}.")


def build(table: type[T], prefix: str, settings: Mapping[str, Setting], base: T | None = None) -> T:
    """`base`, or else the table's defaults, with the settings under `prefix` in place."""
    given = {key: setting for key, setting in settings.items() if key.startswith(prefix)}
    if base is not None and not given:
        return base
    values = {}
    for field in option_fields(table):
        key, annotation = prefix + field.name, hints(table)[field.name]
        current: Any = field.default if base is None else getattr(base, field.name)
        if is_dataclass(annotation):
            values[field.name] = build(annotation, f"{key}.", given, current)  # type: ignore[arg-type]
        elif row := row_type(annotation):
            values[field.name] = _rows(row, key, given, current)
        elif key in given:
            values[field.name] = _value(field, annotation, key, given[key])
        elif current is MISSING and field.default_factory is MISSING:
            raise InputError(f"{_origin(given)}{key} is missing. Add it.")
    try:
        return table(**values) if base is None else replace(base, **values)  # type: ignore[type-var]
    except ValueError as error:
        raise InputError(f"{_origin(given)}[{prefix.rstrip('.')}] {error}") from error


def as_table(value: Any) -> Any:
    """A dataclass as TOML would hold it, which has no null."""
    if is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in option_fields(value)}
    if isinstance(value, dict):
        return {key: as_table(item) for key, item in value.items() if item is not None}
    return [as_table(item) for item in value] if isinstance(value, list | tuple) else value


def _origin(given: Mapping[str, Setting]) -> str:
    """Every place that gave this table something, since a rule that spans settings may be any one's fault."""
    origins = ", ".join(dict.fromkeys(each.origin for each in given.values()))
    return origins and f"{origins}: "


def _rows(row: type, key: str, given: Mapping[str, Setting], rows: tuple[Any, ...]) -> tuple[Any, ...]:
    if setting := given.get(key):
        tables = parse_value(setting.value) if isinstance(setting.value, Typed) else setting.value
        if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping | row) for t in tables):
            raise setting.error(key, f"must be a list of tables. Write each under [[{key}]].")
        rows = tuple(_row(row, f"{key}[{at}].", each, setting) for at, each in enumerate(tables, 1))
    for_all = [name for name in given if name.startswith(f"{key}.")]
    if for_all and (not rows or any(f"{key}.{each.name}" in given for each in fields(row)[:1])):
        raise given[for_all[0]].error(key, f"is a list of tables. Write [[{key}]], with two brackets.")
    return tuple(build(row, f"{key}.", given, each) for each in rows)


def _row(row: type, prefix: str, table: Any, setting: Setting) -> Any:
    if isinstance(table, row):
        return table
    known = [field.name for field in fields(row)]
    for name in table:
        if name not in known:
            raise setting.error(prefix + name, f"is not a setting. {suggest(name, known)}")
    settings = {prefix + name: setting._replace(value=value) for name, value in table.items()}
    return build(row, prefix, {prefix: setting, **settings})


def _value(field: Field[Any], annotation: Any, key: str, setting: Setting) -> Any:
    adapter, failures = adapter_for(field, annotation), []
    for reading in _readings(setting.value):
        try:
            value = adapter.validate_json(pydantic_core.to_json(reading, fallback=plain), strict=True)
        except pydantic.ValidationError as error:
            failures.append(error)
        except pydantic_core.PydanticSerializationError as error:
            raise setting.error(
                key, f"cannot be a {type(reading).__name__}. Give a number, text or a list."
            ) from error
        else:
            return str(setting.folder / Path(value).expanduser()) if named_file(field, value) else value
    wanted = dict.fromkeys(
        each["msg"].removeprefix("Input should be ") for each in _problems(failures, setting)
    )
    shown = setting.value if isinstance(setting.value, Typed) else reprlib.repr(setting.value)
    raise setting.error(key, f"is {shown}, but must be {' or '.join(wanted)}.")


def _problems(failures: list[pydantic.ValidationError], setting: Setting) -> list[pydantic_core.ErrorDetails]:
    """Those of the likeliest reading. A list that was typed with no brackets has its fault in its items."""
    plainest, as_list = failures[0].errors(), failures[-1].errors()
    lacks_brackets = isinstance(setting.value, Typed) and not isinstance(parse_value(setting.value), list)
    in_items = [each for each in as_list if each["loc"] and each["msg"].startswith("Input should be ")]
    wants_list = all(each["type"] == "tuple_type" for each in plainest)
    return in_items if lacks_brackets and wants_list and in_items else plainest


def adapter_for(field: Field[Any], annotation: Any) -> pydantic.TypeAdapter[Any]:
    return _adapter(
        annotation, tuple((name, field.metadata[name]) for name in _BOUNDS if name in field.metadata)
    )


@cache
def _adapter(annotation: Any, bounds: tuple[tuple[str, Any], ...]) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(_bounded(annotation, dict(bounds)), config=_STRICT)


def _bounded(annotation: Any, bounds: dict[str, Any]) -> Any:
    """Bounds hold for each number in a union or a tuple, and not for a word such as "all" beside them."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, tuple):
        container: Any = tuple if origin is tuple else Union
        return container[tuple(_bounded(each, bounds) for each in members)]
    if annotation in (NoneType, str, ...) or origin is Literal:
        return annotation
    return Annotated[annotation, pydantic.Field(**bounds)]


def _readings(value: Any) -> list[Any]:
    """What a value may mean. On the command line, text needs no quotes and a list no brackets."""
    if isinstance(value, Typed):
        items = [item.strip() for item in value.split(",")]
        return [
            *_readings(parse_value(value)),
            str(value),
            parse_value(value.lower()),
            items,
            [parse_value(item) for item in items],
        ]
    if type(value) is date:
        return [value, datetime.combine(value, time())]
    return [value, int(value)] if isinstance(value, float) and value.is_integer() else [value]
