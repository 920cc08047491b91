"""The ground segment and the Python API. Names load on first use, so that the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flightsw.errors import InputError as InputError
    from flightsw_ground.archive.folder import make_report as make_report
    from flightsw_ground.archive.model import TrainedModel as TrainedModel
    from flightsw_ground.archive.model import load_model as load_model
    from flightsw_ground.archive.run import Run as Run
    from flightsw_ground.control.flying import MissionFailed as MissionFailed
    from flightsw_ground.control.flying import run as run
    from flightsw_ground.operations.console import read_telemetry as read_telemetry
    from flightsw_ground.operations.exports import export as export
    from flightsw_ground.operations.joining import onboard as onboard
    from flightsw_ground.orbits.survey import contacts as contacts
    from flightsw_ground.orbits.survey import link_budget as link_budget

_HOMES = {
    "InputError": "flightsw.errors",
    "MissionFailed": "flightsw_ground.control.flying",
    "Run": "flightsw_ground.archive.run",
    "TrainedModel": "flightsw_ground.archive.model",
    "contacts": "flightsw_ground.orbits.survey",
    "export": "flightsw_ground.operations.exports",
    "link_budget": "flightsw_ground.orbits.survey",
    "load_model": "flightsw_ground.archive.model",
    "make_report": "flightsw_ground.archive.folder",
    "onboard": "flightsw_ground.operations.joining",
    "read_telemetry": "flightsw_ground.operations.console",
    "run": "flightsw_ground.control.flying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
