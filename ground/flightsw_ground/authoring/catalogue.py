"""What is installed: each plugin's kind, origin and options."""

from collections.abc import Iterable
from typing import Any

from flightsw import InputError
from flightsw.hookspecs import ALL_KINDS, KINDS, table_of
from flightsw_ground.authoring.reference.docstrings import summary_of
from flightsw_ground.scenario.defaults import picker
from flightsw_ground.scenario.plugins import find_plugins, is_built_in
from flightsw_ground.scenario.validation import option_fields
from flightsw_ground.suggestions import suggest

_OTHER_NAMES = {
    "key-source": "keys",
    "topologies": "topology",
    "optimiser": "optimizer",
    "routing": "router",
    "training": "mode",
}


def kind_named(word: str) -> str:
    """A kind, also by the name of its hook or another name that it goes by."""
    spellings = {spec.hook.replace("_", "-").removesuffix("s"): kind for kind, spec in ALL_KINDS.items()}
    word = word.lower().replace("_", "-")
    kind = (spellings | _OTHER_NAMES).get(word, word)
    if kind not in ALL_KINDS:
        raise InputError(f"{word!r} is not a kind of plugin. {suggest(word, list(ALL_KINDS))}")
    return kind


def choice(kind: str, cls: type[Any]) -> dict[str, Any]:
    """The settings that make a plugin fly, if it has any."""
    if kind in KINDS:
        return {picker(kind): cls.name}
    enabling = {field.name: True for field in option_fields(cls) if field.name == "enabled"}
    return {f"{table_of(cls)}.{name}": value for name, value in {**enabling, **cls.example_options}.items()}


def list_plugins(plugins: Iterable[object] = ()) -> list[dict[str, Any]]:
    """A row for each plugin class that is installed, or that `plugins` add."""
    registry = find_plugins(plugins)
    return [
        {
            "kind": kind,
            "name": name,
            "origin": registry.origins[f"{kind} {name}"],
            "built_in": is_built_in(registry.origins[f"{kind} {name}"]),
            "summary": summary_of(cls),
            "options": {f"{table_of(cls)}.{field.name}": field.default for field in option_fields(cls)},
        }
        for kind, classes in registry.classes.items()
        for name, cls in sorted(classes.items())
    ]
