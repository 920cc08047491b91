"""Runs the conformance suite on one plugin."""

import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flightsw import InputError
from flightsw_ground.authoring.bench import Bench, Nonconforming
from flightsw_ground.authoring.catalogue import kind_named, list_plugins
from flightsw_ground.authoring.checks import checks_for
from flightsw_ground.control.flying import MissionFailed
from flightsw_ground.scenario.layers import suggest


def check_plugin(
    kind: str, name: str, overrides: Mapping[str, Any] | None = None, *, plugins: Iterable[object] = ()
) -> dict[str, str | None]:
    """For each check, what went wrong, or None. `InputError` if the plugin needs other `overrides` to fly."""
    kind, plugins = kind_named(kind), list(plugins)
    names = [row["name"] for row in list_plugins(plugins) if row["kind"] == kind]
    if name not in names:
        raise InputError(f"No {kind} named {name!r} is installed. {suggest(name, names)}")
    problems: dict[str, str | None] = {}
    with TemporaryDirectory() as folder:
        bench = Bench(kind, name, plugins, overrides or {}, Path(folder))
        for check in checks_for(kind):
            title = check.__name__.replace("_", " ")
            try:
                check(bench)
                problems[title] = None
            except InputError:
                raise
            except (Nonconforming, MissionFailed) as problem:
                problems[title] = str(problem)
            except Exception:
                problems[title] = traceback.format_exc()
    return problems
