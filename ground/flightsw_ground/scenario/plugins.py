"""Finds a mission's plugins: those that are installed, the user's files, and objects made in Python."""

from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from tokenize import open as open_source

from flightsw import InputError
from flightsw.plugin_source import PluginSource
from flightsw.registry import Registry

_OWN_PACKAGES = ("flightsw", "flightsw_plugins", "flightsw_hil")


def find_plugins(extra: Iterable[object] = ()) -> Registry:
    """Each of `extra` is a Python file's path, a `PluginSource`, or an object that has hooks."""
    (sources, failures), objects = _installed(), []
    for plugin in extra:
        if isinstance(plugin, str | PathLike):
            sources.append(read_plugin(plugin))
        elif isinstance(plugin, PluginSource):
            sources.append(plugin)
        else:
            objects.append(plugin)
    return Registry(dict.fromkeys(sources), objects, failures)


def is_built_in(origin: str) -> bool:
    return origin.partition(".")[0] in _OWN_PACKAGES


def _installed() -> tuple[list[PluginSource], list[str]]:
    """Those that can fly, and why each other cannot. One left out stops only the missions that need it."""
    origins, failures = [], []
    offered: defaultdict[str, list[str]] = defaultdict(list)
    for origin in sorted({point.value for point in entry_points(group="flightsw")}):
        try:
            labels = Registry([PluginSource(origin)]).origins
        except InputError as error:
            failures.append(str(error))
            continue
        origins.append(origin)
        for label in labels:
            offered[label].append(origin)
    for label, rivals in offered.items():
        if len(rivals) > 1:
            # Neither may stand in for the other, but a built-in one keeps its name.
            left_out = [each for each in rivals if not is_built_in(each)]
            origins = [each for each in origins if each not in left_out]
            failures.append(
                f"{' and '.join(rivals)} each offer the {label}, so {' and '.join(left_out)} cannot be used. "
                "Rename or uninstall one."
            )
    return list(map(PluginSource, origins)), failures


def unloaded(registry: Registry) -> str:
    """What to add to an error about a name that no plugin has."""
    if not registry.failures:
        return ""
    return f" It may belong to an installed plugin that is broken. {' '.join(registry.failures)}"


def read_plugin(path: "str | PathLike[str]") -> PluginSource:
    try:
        with open_source(Path(path)) as file:
            return PluginSource(str(Path(path).absolute()), file.read())
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"Plugin {path} cannot be read: {error}. Give the path of a Python file.") from error
