"""From a scenario, overrides and plugins to checked settings and the chosen plugin objects."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import UTC
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomli_w

from flightsw import InputError
from flightsw.hookspecs import KINDS
from flightsw.registry import Registry
from flightsw_ground.orbits import read_stations
from flightsw_ground.scenario.layers import Setting, Source, read_layers, suggest
from flightsw_ground.scenario.plugins import find_plugins
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import as_table, build, keys


@dataclass(frozen=True)
class Setup:
    """A scenario with its plugins. `plugins` holds the chosen one of each kind, by kind."""

    scenario: Scenario
    plugins: dict[str, Any]
    services: list[Any]
    registry: Registry

    def as_table(self) -> dict[str, Any]:
        """Every setting, as a scenario that flies the same mission."""
        table: dict[str, Any] = as_table(self.scenario)
        for kind, plugin in self.plugins.items():
            table[KINDS[kind].table] |= as_table(plugin)
        return table | {service.name: as_table(service) for service in self.services}

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_table())


def load(scenario: Source = "default", *overrides: Source, plugins: Iterable[object] = ()) -> Setup:
    """Each of `overrides` is a mapping or a file, laid over what came before it."""
    registry = find_plugins(plugins)
    settings = read_layers(scenario, *overrides)
    _expand_shorthands(settings, registry)
    chosen = _choose(settings, registry)
    _check_keys(settings, chosen, registry)
    for key, value in getattr(chosen["mode"], "default_settings", {}).items():
        settings.setdefault(key, Setting(value, f"mode {chosen['mode'].name}", Path.cwd(), 0))
    checked = build(Scenario, "", settings)
    start = checked.start and checked.start.replace(tzinfo=checked.start.tzinfo or UTC).astimezone(UTC)
    checked = replace(checked, start=start, routing=replace(checked.routing, protocol=chosen["router"].name))
    return Setup(
        checked,
        {kind: build(cls, f"{KINDS[kind].table}.", settings) for kind, cls in chosen.items()},
        [build(cls, f"{name}.", settings) for name, cls in registry.classes["service"].items()],
        registry,
    )


def _expand_shorthands(settings: dict[str, Setting], registry: Registry) -> None:
    """A file for the stations or the circuit, and a backend's `NAME:DEVICE`."""
    stations, circuit, backend = map(settings.get, ("stations", "model.circuit", "training.backend"))
    if stations and isinstance(stations.value, str | Path) and not str(stations.value).startswith("["):
        path = stations.folder / Path(stations.value).expanduser()
        settings["stations"] = stations._replace(value=read_stations(path))
    if circuit and str(circuit.value) not in registry.classes["circuit"] and Path(str(circuit.value)).suffix:
        settings |= {"model.circuit": circuit._replace(value="file"), "model.file": circuit}
    if backend and ":" in str(backend.value):
        name, _, device = str(backend.value).strip("\"'").partition(":")
        settings["training.backend"] = backend._replace(value=name)
        settings["training.device"] = backend._replace(value=device)


def _choose(settings: dict[str, Setting], registry: Registry) -> dict[str, type[Any]]:
    chosen: dict[str, type[Any]] = {}
    for kind, spec in KINDS.items():
        key, classes, table = (
            f"{spec.table}.{spec.key}",
            registry.classes[kind],
            getattr(Scenario, spec.table),
        )
        given = {key: settings[key]} if key in settings else {}
        name = getattr(build(type(table), f"{spec.table}.", given, table), spec.key)
        if kind == "router" and name is None:
            name = chosen["mode"].default_router
        if name not in classes:
            problem = f"is {name!r}, but no such plugin is installed. {suggest(name, list(classes))}"
            raise given[key].error(key, problem) if given else InputError(f"{key} {problem}")
        chosen[kind] = classes[name]
    return chosen


def _check_keys(settings: dict[str, Setting], chosen: dict[str, type[Any]], registry: Registry) -> None:
    """Refuse a key that nothing takes. But a plugin that a later layer replaced takes its options with it."""
    known = [*keys(Scenario)]
    known += [key for kind, cls in chosen.items() for key in _options(kind, cls)]
    known += [key for name, cls in registry.classes["service"].items() for key in keys(cls, f"{name}.")]
    if shared := [key for key, count in Counter(known).items() if count > 1]:
        names = [
            f"the {kind} {cls.name!r}" for kind, cls in chosen.items() if shared[0] in _options(kind, cls)
        ]
        takers = " and ".join(names if len(names) > 1 else [*names, "flightsw"])
        raise InputError(f"{shared[0]} is a setting of both {takers}. Rename the plugin's option.")
    for key in [key for key in settings if key not in known]:
        setting = settings.pop(key)
        owners = [
            (kind, name)
            for kind in KINDS
            for name, cls in registry.classes[kind].items()
            if key in _options(kind, cls)
        ]
        if not owners:
            raise setting.error(key, f"is not a setting. {_suggest_key(key, known)}")
        pickers = [_picker(kind) for kind, _ in owners]
        pickers += [_picker("mode")] * (_picker("router") in pickers and _picker("router") not in settings)
        if not any(picker in settings and settings[picker].layer > setting.layer for picker in pickers):
            choices = " or ".join(f'{_picker(kind)} = "{name}"' for kind, name in owners)
            raise setting.error(key, f"has no effect without {choices}. Set that too, or remove it.")


def _options(kind: str, cls: type[Any]) -> list[str]:
    return list(keys(cls, f"{KINDS[kind].table}."))


def _picker(kind: str) -> str:
    return f"{KINDS[kind].table}.{KINDS[kind].key}"


def _suggest_key(key: str, known: list[str]) -> str:
    table, _, name = key.rpartition(".")
    if elsewhere := [each for each in known if each.rpartition(".")[2] == name]:
        return f"Did you mean {get_close_matches(key, elsewhere, n=1, cutoff=0)[0]}?"
    siblings = [each for each in known if each.startswith(f"{table or name}.")]
    hint = suggest(key, siblings or known)
    tables = ", ".join(field.name for field in fields(Scenario))
    return hint if siblings or hint.startswith("Did") else f"The top level has: {tables}."
