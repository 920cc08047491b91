"""The `[runtime]` table."""

from dataclasses import dataclass
from typing import Literal

from flightsw import option


@dataclass(frozen=True)
class Runtime:
    """How the emulator runs. Nothing here changes a result."""

    isolation: Literal["process", "inline"] = option(
        "process", "Each satellite in a process of its own, or all in this one, with no budgets enforced."
    )
