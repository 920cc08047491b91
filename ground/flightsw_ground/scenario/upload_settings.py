"""The `[[uploads]]` table."""

from dataclasses import MISSING, dataclass
from typing import cast

from flightsw import option


@dataclass(frozen=True, kw_only=True)
class PluginUpload:
    """Its plugins replace those of the same kind and name on board. The ground keeps its own."""

    satellites: tuple[str, ...] = option(
        (), "Whom it is for: satellites or groups. Left out, every satellite."
    )
    plugin: str = option(cast(str, MISSING), "The Python file.", path=True)
    at_s: float = option(0.0, "When the ground begins to send it.", ge=0, le=1e9)
    trial_s: float = option(
        1800.0, "A fault undoes it until it has flown this long and has trained.", ge=0, le=1e9
    )
    check: bool = option(
        True, "Whether the ground loads and checks the file first. Turn it off to rehearse one that fails."
    )
