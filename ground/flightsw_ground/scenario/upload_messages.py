"""Checks that an upload still speaks the messages of the ground, and of satellites that lack it."""

import re
import sys
from inspect import formatannotation

import msgspec

from flightsw import InputError, Message, Mission
from flightsw.executive.messages import TypeIds
from flightsw.executive.triggers import triggers_of

_MODULE = re.compile(r"(\w+\.)+")


def check_messages(launched: Mission, uploaded: Mission) -> None:
    handled, still_handled, offered = _handled(launched), _handled(uploaded), _visible(uploaded)
    for old in _visible(launched):
        name, type_id = old.__qualname__, TypeIds(launched.plugins)[old]
        namesakes = [old] if old in still_handled else [each for each in offered if each.__qualname__ == name]
        same = [each for each in namesakes if TypeIds(uploaded.plugins)[each] == type_id]
        if namesakes and not same:
            raise InputError(
                f"The message {name} would get another number, which comes from its file's first plugin. "
                "Upload all of that file's plugins together, and leave each message where it was defined."
            )
        if old in handled and not same:
            raise InputError(f"It has no message {name}, which the other nodes will still send. Keep it.")
        for new in same:
            if not _extends(new, old):
                raise InputError(
                    f"Its message {name}({', '.join(_fields(new))}) is {name}({', '.join(_fields(old))}) on "
                    "the other nodes. Keep the base class and the fields; new ones go last, with defaults."
                )


def _handled(mission: Mission) -> list[type[Message]]:
    plugin_types: list[type] = [type(each) for each in mission.plugins]
    return [
        each.message for cls in plugin_types for each in triggers_of(cls).values() if each.on == "message"
    ]


def _visible(mission: Mission) -> list[type[Message]]:
    """Those in the modules of its plugins. One that is only sent, or awaited, is declared nowhere else."""
    modules = dict.fromkeys(base.__module__ for each in mission.plugins for base in type(each).__mro__)
    values = [value for name in modules if name in sys.modules for value in vars(sys.modules[name]).values()]
    found = [each for each in values if isinstance(each, type) and issubclass(each, Message)]
    return [each for each in dict.fromkeys(found + _handled(mission)) if not _is_base(each)]


def _is_base(message_type: type[Message]) -> bool:
    return message_type.__module__ == Message.__module__


def _extends(new: type[Message], old: type[Message]) -> bool:
    kept = _fields(old)
    added = msgspec.structs.fields(new)[len(kept) :]
    is_same = new.delivery is old.delivery and _fields(new)[: len(kept)] == kept
    return is_same and not any(each.required for each in added)


def _fields(message_type: type[Message]) -> list[str]:
    """Without their types' modules, which differ between two versions of a file."""
    fields = msgspec.structs.fields(message_type)
    return [f"{each.name}: {_MODULE.sub('', formatannotation(each.type))}" for each in fields]
