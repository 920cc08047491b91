"""The ground segment and the Python API. Names load on first use, so that the command line starts fast."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flightsw_ground.installation import needing_full_install

if TYPE_CHECKING:
    from flightsw.errors import InputError as InputError
    from flightsw_ground.authoring.catalogue import list_plugins as list_plugins
    from flightsw_ground.authoring.conformance import check_plugin as check_plugin
    from flightsw_ground.authoring.reference import init as init, scenario_schema as scenario_schema
    from flightsw_ground.authoring.scaffold import new_plugin as new_plugin
    from flightsw_ground.operations.exports import export as export
    from flightsw_ground.operations.flying import MissionFailed as MissionFailed, run as run
    from flightsw_ground.operations.remote.onboard import onboard as onboard
    from flightsw_ground.operations.survey import contacts as contacts, link_budget as link_budget
    from flightsw_ground.operations.telemetry.console import read_telemetry as read_telemetry
    from flightsw_ground.operations.telemetry.uploading import upload as upload
    from flightsw_ground.results.archive.model import TrainedModel as TrainedModel
    from flightsw_ground.results.archive.run import Run as Run, load_model as load_model
    from flightsw_ground.results.explain import explain as explain
    from flightsw_ground.results.folder import make_report as make_report
    from flightsw_ground.sweeps.plotting import plot_accuracy as plot_accuracy
    from flightsw_ground.sweeps.running import sweep as sweep
    from flightsw_ground.sweeps.sizing import size as size

# The imports above are the one list of public names. Here they are read, and not run.
_MODULES = {
    alias.name: node.module
    for block in ast.parse(Path(__file__).read_bytes()).body
    if isinstance(block, ast.If)
    for node in block.body
    if isinstance(node, ast.ImportFrom) and node.module
    for alias in node.names
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_full_install():
        return getattr(import_module(_MODULES[name]), name)
