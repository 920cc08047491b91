"""Calls into plugins before launch, where a plugin's own error is bad input."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import flightsw
from flightsw import InputError

T = TypeVar("T")
_OWN_FOLDERS = Path(flightsw.__file__).parent, Path(__file__).parent


def before_launch(call: Callable[..., T], *arguments: object) -> T:
    try:
        return call(*arguments)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        theirs = (each for each in frames if not any(map(Path(each.filename).is_relative_to, _OWN_FOLDERS)))
        where = next(theirs, None)
        culprit = f"Plugin {where.filename}, line {where.lineno}," if where else "A plugin"
        raise InputError(f"{culprit} failed to prepare: {error!r}") from error
