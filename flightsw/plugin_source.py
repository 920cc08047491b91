"""How a plugin travels to a satellite: as the name of an installed module, or as a file's text.

An object that has neither (one made in a notebook cell) can only run inline.
"""

import linecache
import sys
from pkgutil import resolve_name
from types import ModuleType
from zlib import crc32

import msgspec


class PluginSource(msgspec.Struct, frozen=True):
    """Python code that can travel: a file's text, or the name of what is installed."""

    origin: str
    """An entry point's value, or a file's path."""
    text: str | None = None
    """The file's."""
    node: str = ""
    """The one node that loads it, if it is an upload. Several may share a process, and each has a module."""

    def load(self) -> object:
        """Run the text as a new module, or import what `origin` names."""
        if self.text is None:
            # Without a colon, `resolve_name` would hide the module's own ImportError.
            return resolve_name(self.origin if ":" in self.origin else f"{self.origin}:")
        # Named by content, so that every process agrees on it and two runs with other files never clash.
        name = f"flightsw_file_{crc32((self.node + self.text).encode()):08x}"
        linecache.cache[self.origin] = (len(self.text), None, self.text.splitlines(True), self.origin)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = self.origin
        exec(compile(self.text, self.origin, "exec", dont_inherit=True), module.__dict__)
        return module
