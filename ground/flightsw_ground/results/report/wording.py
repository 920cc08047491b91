"""Settings and the names of figures, in words."""

import re
from collections.abc import Mapping
from typing import Any

UNENFORCED = "not enforced: that takes process isolation on Linux"
_UNITS = {"_s": "_seconds", "_h": "_hours"}


def enforcement(summary: Mapping[str, Any]) -> str:
    """Of the memory and CPU budgets, in a mission that did not enforce them on every satellite."""
    if sample := summary.get("budgets_enforced_on"):
        return f"enforced only on {', '.join(sample)}; the others were pooled"
    return UNENFORCED


def in_words(value: object) -> str:
    """A setting's value, with nothing rounded away, and no brackets or quotes to read through."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {in_words(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        nested = any(isinstance(each, Mapping | list | tuple) for each in value)
        return ("; " if nested else ", ").join(map(in_words, value)) or "none"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def titled(figure: str) -> str:
    """`mission_s` is "Mission seconds"."""
    return re.sub("_[sh]$", lambda unit: _UNITS[unit[0]], figure).replace("_", " ").capitalize()
