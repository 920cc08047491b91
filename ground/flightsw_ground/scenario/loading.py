"""From a scenario, overrides and plugins to checked settings and the chosen plugin objects."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from datetime import UTC
from difflib import get_close_matches
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import tomli_w

from flightsw import InputError
from flightsw.hookspecs import KINDS, OPTIONAL_KINDS, table_of
from flightsw.registry import Registry
from flightsw_ground.data.formats.in_memory import as_source
from flightsw_ground.scenario.defaults import Chosen, inherited, picker, suggested_rate, suggested_settings
from flightsw_ground.scenario.groups import (
    build_group,
    by_key,
    group_as_table,
    hardware_keys,
    holder_of,
    take_groups,
)
from flightsw_ground.scenario.layers import Setting, Source, read_layers
from flightsw_ground.scenario.migration import migrate
from flightsw_ground.scenario.plugins import find_plugins, unloaded
from flightsw_ground.scenario.presets import expand_presets
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import as_table, build, keys
from flightsw_ground.suggestions import suggest
from flightsw_ground.world.orbits import read_stations

_YEARS = range(1900, 2501)
_ISL_KEYS = "security.isl_keys"


@dataclass(frozen=True)
class Setup:
    """A scenario with its plugins. `plugins` holds the chosen one of each kind, by kind."""

    scenario: Scenario
    plugins: dict[str, Any]
    optional: list[Any]
    """Every service and step, enabled or not."""
    registry: Registry
    isl_keys: Any = None
    """The key source between satellites, where it is not that of the other links."""
    notes: tuple[str, ...] = ()

    @property
    def chosen(self) -> list[Any]:
        """Every plugin that a key picks."""
        return [*self.plugins.values(), *filter(None, [self.isl_keys])]

    @cached_property
    def groups(self) -> dict[str, Scenario]:
        """The scenario as each group of satellites has it, with that group's own orbits and hardware."""
        return {
            group.name: replace(self.scenario, constellation=group, groups=(), **dict(group.hardware))
            for group in self.scenario.groups
        } or {"": self.scenario}

    def with_orbits(self, change: Callable[[Any], Any]) -> "Setup":
        """With `change` applied to the `ConstellationSettings` of every group."""
        constellation, groups = change(self.scenario.constellation), tuple(map(change, self.scenario.groups))
        return replace(self, scenario=replace(self.scenario, constellation=constellation, groups=groups))

    def as_table(self) -> dict[str, Any]:
        """Every setting, as a scenario that flies the same mission."""
        table: dict[str, Any] = as_table(self.scenario)
        table["groups"] = list(map(group_as_table, self.scenario.groups))
        del table["constellation" if self.scenario.groups else "groups"]
        for kind in KINDS:
            holder, key = holder_of(table, picker(kind))
            if kind in self.plugins:
                holder |= as_table(self.plugins[kind])
            else:
                del holder[key]
        if self.isl_keys:
            table["security"] |= as_table(self.isl_keys)
        for plugin in self.optional:
            if options := as_table(plugin):
                table.setdefault(table_of(plugin), {}).update(options)
        return table

    def by_key(self) -> dict[str, Any]:
        """Every setting by its dotted key. A group's hardware is there whether it is its own or not."""
        settings, hardware = by_key(self.as_table()), hardware_keys()
        return {
            f"groups.{group.name}.{key}": settings[key]
            for group in self.scenario.groups
            for key in hardware
            if key in settings
        } | settings

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_table())


def load(scenario: Source = "default", *overrides: Source, plugins: Iterable[object] = ()) -> Setup:
    """Each of `overrides` is a mapping or a file, laid over what came before it."""
    registry = find_plugins(plugins)
    layers = read_layers(scenario, *overrides)
    notes = migrate(layers)
    settings = {key: setting for layer in layers for key, setting in layer.items()}
    own_settings = take_groups(settings)
    expand_presets(settings)
    for name, own in own_settings.items():
        expand_presets(own, f"groups.{name}.")
    _read_stations(settings, notes)
    _write_sources(settings)
    settings = _expand_shorthands(settings, registry)
    suggested: dict[str, Setting] = {}
    # In turn: their defaults may pick other plugins, and those have defaults of their own.
    for kind in ("mode", "learner"):
        plugin = _choose(kind, settings, registry)
        _drop_inherited(settings, layers, {kind: plugin}, registry)
        suggested = _suggested_by(plugin, settings) | suggested
        for key in map(picker, KINDS):
            if key in suggested and (key not in settings or settings[key].value is None):
                settings[key] = suggested[key]
    kinds = _kinds_for(_choose("learner", settings, registry), settings)
    chosen = {kind: _choose(kind, settings, registry) for kind in kinds}
    _drop_inherited(settings, layers, chosen, registry)
    known = _known_keys(chosen, registry)
    if isl_keys := _isl_keys(settings, chosen["keys"], registry):
        known += _options(isl_keys)
    _check_keys(settings, known, chosen, registry)
    rate = {
        key: Setting(value, "the learner", Path.cwd(), 0) for key, value in suggested_rate(chosen).items()
    }
    settings = rate | suggested | settings
    checked = build(Scenario, "", settings)
    if checked.start and checked.start.year not in _YEARS:
        raise settings["start"].error("start", f"must be in the years {_YEARS[0]} to {_YEARS[-1]}.")
    start = checked.start and checked.start.replace(tzinfo=checked.start.tzinfo or UTC).astimezone(UTC)
    groups = tuple(build_group(name, own, checked, known) for name, own in own_settings.items())
    return Setup(
        replace(checked, start=start, groups=groups),
        {kind: build(cls, f"{table_of(cls)}.", settings) for kind, cls in chosen.items()},
        [build(cls, f"{table_of(cls)}.", settings) for cls in optional_classes(registry)],
        registry,
        isl_keys and build(isl_keys, "security.", settings),
        tuple(notes),
    )


def optional_classes(registry: Registry) -> list[type[Any]]:
    return [cls for kind in OPTIONAL_KINDS for cls in registry.classes[kind].values()]


def _kinds_for(learner: type[Any], settings: dict[str, Setting]) -> list[str]:
    """The kinds that this mission picks. A choice that the learner has no use for is refused, or dropped."""
    unused = [kind for kind, spec in KINDS.items() if spec.for_a_learner and kind not in learner.uses]
    for kind in unused:
        key, usual = picker(kind), attrgetter(picker(kind))(Scenario)
        setting = settings.pop(key, None)
        if setting and setting.value != usual and setting.layer >= settings[picker("learner")].layer:
            raise setting.error(
                key, f'has no effect with model.learner = "{learner.name}". Remove one of them.'
            )
    return [kind for kind in KINDS if kind not in unused]


def _write_sources(settings: dict[str, Setting]) -> None:
    """Data that was given from Python becomes a file."""
    for key, setting in settings.items():
        if (source := as_source(key, setting.value)) is not setting.value:
            settings[key] = setting._replace(value=source)


def _read_stations(settings: dict[str, Setting], notes: list[str]) -> None:
    stations = settings.get("stations")
    if stations and isinstance(stations.value, str | Path) and not str(stations.value).startswith("["):
        path = stations.folder / Path(stations.value).expanduser()
        settings["stations"] = stations._replace(value=read_stations(path, notes))


def _expand_shorthands(settings: dict[str, Setting], registry: Registry) -> dict[str, Setting]:
    """A file for the circuit, and a backend's `NAME:DEVICE`."""
    expanded = dict(settings)
    circuit, backend = settings.get("model.circuit"), settings.get("training.backend")
    if circuit and str(circuit.value) not in registry.classes["circuit"] and Path(str(circuit.value)).suffix:
        expanded |= {"model.circuit": circuit._replace(value="file"), "model.file": circuit}
    if backend and ":" in str(backend.value):
        name, _, device = str(backend.value).strip("\"'").partition(":")
        expanded["training.backend"] = backend._replace(value=name)
        expanded["training.device"] = backend._replace(value=device)
    return expanded


def _isl_keys(settings: dict[str, Setting], usual: type[Any], registry: Registry) -> type[Any] | None:
    """The two key sources share `[security]`, and an option that both have."""
    if _ISL_KEYS not in settings or settings[_ISL_KEYS].value is None:
        return None
    source = _choose("keys", settings, registry, _ISL_KEYS)
    return None if source is usual else source


def _choose(kind: str, settings: dict[str, Setting], registry: Registry, key: str = "") -> type[Any]:
    spec, key, classes = KINDS[kind], key or picker(kind), registry.classes[kind]
    table, given = attrgetter(spec.table)(Scenario), {key: settings[key]} if key in settings else {}
    name = getattr(build(type(table), f"{spec.table}.", given, table), key.rpartition(".")[2])
    if name not in classes:
        problem = f"is {name!r}, but no such plugin is installed. {suggest(name, list(classes))}"
        problem += unloaded(registry)
        raise given[key].error(key, problem) if given else InputError(f"{key} {problem}")
    return classes[name]


def _suggested_by(plugin: type[Any], settings: dict[str, Setting]) -> dict[str, Setting]:
    """A mode's or a learner's defaults, as if they were given where it was picked."""
    picked, origin = settings.get(picker(plugin.plugin_kind)), f"{plugin.plugin_kind} {plugin.name}"
    layer = picked.layer if picked else 0
    return {
        key: Setting(value, origin, Path.cwd(), layer) for key, value in suggested_settings(plugin).items()
    }


def _drop_inherited(
    settings: dict[str, Setting], layers: list[dict[str, Setting]], chosen: Chosen, registry: Registry
) -> None:
    for layer in layers:
        for key in inherited(layer, _picked_in(layer, registry), chosen):
            if settings.get(key) is layer[key]:
                del settings[key]


def _picked_in(layer: dict[str, Setting], registry: Registry) -> Chosen:
    """The installed plugins that one layer picks, by name or through its mode."""
    values = {key: setting.value for key, setting in _expand_shorthands(layer, registry).items()}
    if mode := registry.classes["mode"].get(str(values.get(picker("mode")))):
        values = suggested_settings(mode) | values
    picked = {kind: registry.classes[kind].get(str(values.get(picker(kind)))) for kind in KINDS}
    return {kind: cls for kind, cls in picked.items() if cls}


def _known_keys(chosen: Chosen, registry: Registry) -> list[str]:
    for cls in optional_classes(registry):
        if table_of(cls) in (field.name for field in fields(Scenario)) and any(keys(cls)):
            raise InputError(
                f"The {cls.plugin_kind} {cls.name!r} has the name of a table of settings, [{table_of(cls)}]. "
                "Rename it, or give it another `table`."
            )
    plugins = [*chosen.values(), *optional_classes(registry)]
    known = [*keys(Scenario), *(key for cls in plugins for key in _options(cls))]
    if shared := [key for key, count in Counter(known).items() if count > 1]:
        names = [f"the {cls.plugin_kind} {cls.name!r}" for cls in plugins if shared[0] in _options(cls)]
        takers = " and ".join(names if len(names) > 1 else [*names, "flightsw"])
        raise InputError(f"{shared[0]} is a setting of both {takers}. Rename the plugin's option.")
    return [key for key in known if not key.startswith("groups.")]


def _check_keys(settings: dict[str, Setting], known: list[str], chosen: Chosen, registry: Registry) -> None:
    """Refuse a key that nothing takes. But a plugin that a later layer replaced takes its options with it."""
    for key in [key for key in settings if key not in known]:
        setting = settings.pop(key)
        owners = [
            (kind, name)
            for kind in KINDS
            for name, cls in registry.classes[kind].items()
            if key in _options(cls)
        ]
        if not owners:
            raise setting.error(key, f"is not a setting. {_suggest_key(key, known)}{unloaded(registry)}")
        # The options of a circuit or a backend go with the learner that uses them.
        owners = [each if each[0] in chosen else ("learner", _user_of(each[0], registry)) for each in owners]
        pickers = [picker(kind) for kind, _ in owners] + [_ISL_KEYS for kind, _ in owners if kind == "keys"]
        if not any(each in settings and settings[each].layer > setting.layer for each in pickers):
            choices = " or ".join(f'{picker(kind)} = "{name}"' for kind, name in dict.fromkeys(owners))
            raise setting.error(key, f"has no effect without {choices}. Set that too, or remove it.")


def _user_of(kind: str, registry: Registry) -> str:
    return next(name for name, learner in registry.classes["learner"].items() if kind in learner.uses)


def _options(cls: type[Any]) -> list[str]:
    return list(keys(cls, f"{table_of(cls)}."))


def _suggest_key(key: str, known: list[str]) -> str:
    table, _, name = key.rpartition(".")
    if elsewhere := [each for each in known if each.rpartition(".")[2] == name]:
        return f"Did you mean {get_close_matches(key, elsewhere, n=1, cutoff=0)[0]}?"
    siblings = [each for each in known if each.startswith(f"{table or name}.")]
    hint = suggest(key, siblings or known)
    tables = ", ".join(field.name for field in fields(Scenario))
    return hint if siblings or hint.startswith("Did") else f"The top level has: {tables}."
