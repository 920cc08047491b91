"""Deltas refer to decoded values, so ends with different compilers and processors must agree to the bit."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from flightsw import dequantize, quantize
from flightsw.payload.build import FLAGS, FOLDER
from flightsw.payload.rows import RowFormat

VALUES = np.random.default_rng(0).normal(size=2500)


def expected():
    for bits in range(1, 17):
        for dither in (0, 1):
            yield (data := quantize(VALUES, bits, 40, dither))
            yield dequantize(data, 2500, bits, 40, dither).tobytes()
    for share in range(201):
        yield RowFormat(b"\0\0\xff\xff", 1).write(b"\1\2\xff\xfe", VALUES.tobytes()[: 3 * share], 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "emulators"),
    [
        ("clang", [""]),
        ("aarch64-linux-gnu-gcc", ["qemu-aarch64"]),
        ("x86_64-linux-gnu-gcc", ["qemu-x86_64 -cpu Nehalem", "qemu-x86_64 -cpu Haswell"]),
    ],
)
def test_another_build_gives_the_same_bits(compiler, emulators, tmp_path):
    for tool in (compiler, *emulators[0].split()[:1]):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    program, source = tmp_path / "round_trips", Path(__file__).with_name("round_trips.c")
    strict = ["-Wall", "-Wextra", "-Werror", *(["-static"] if emulators[0] else [])]
    subprocess.run([compiler, *FLAGS, *strict, "-I", FOLDER, source, "-o", program], check=True)
    for emulator in emulators:
        run = subprocess.run(
            [*emulator.split(), program], input=VALUES.tobytes(), capture_output=True, check=True
        )
        assert run.stdout == b"".join(expected())
