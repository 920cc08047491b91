"""Every hook. One hook for each kind of plugin returns named classes; the others only notify.

A plugin class is a frozen dataclass. Its `name` is what a scenario picks it by, and its fields are its
options, set in the same scenario table. It keeps no state on itself, and importing it loads nothing heavy.
"""

from __future__ import annotations

from collections.abc import Iterable

import pluggy

hookspec = pluggy.HookspecMarker("flightsw")
hookimpl = pluggy.HookimplMarker("flightsw")
