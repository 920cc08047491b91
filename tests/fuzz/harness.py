"""One target's process. fuzz.py starts it, as: harness.py TARGET KERNEL CORPUS [libFuzzer's options]."""

import sys
from importlib import import_module, util
from pathlib import Path

import atheris

name, kernel, corpus, *options = sys.argv[1:]

# The sanitised kernel takes the place of the ordinary one before anything imports that.
spec = util.spec_from_file_location("flightsw.payload._kernel", kernel)
sys.modules[spec.name] = util.module_from_spec(spec)

with atheris.instrument_imports(include=["flightsw", "flightsw_plugins", "spacepackets", "targets"]):
    target = import_module(f"targets.{name}")

for index, seed in enumerate(target.seeds()):
    Path(corpus, f"seed-{index}").write_bytes(seed)

atheris.Setup([sys.argv[0], corpus, *options], target.check)
atheris.Fuzz()
