"""Builds the payload kernel: through setup.py, or in place when run as a script."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cffi import FFI

FOLDER = Path(__file__).resolve().parent
# Without contraction, two ends on different processors decode the same bits.
FLAGS = ["-O3", "-ffp-contract=off"]

builder = FFI()
builder.cdef((FOLDER / "kernel.h").read_text())
builder.set_source(
    "flightsw.payload._kernel",
    (FOLDER / "kernel.c").read_text(),
    include_dirs=[str(FOLDER)],
    extra_compile_args=FLAGS,
)

if __name__ == "__main__":
    with TemporaryDirectory(dir=FOLDER) as scratch:
        Path(builder.compile(tmpdir=scratch)).replace(FOLDER / "_kernel.abi3.so")
