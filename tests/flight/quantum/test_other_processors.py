"""The kernel under another compiler, under sanitisers, on aarch64, and on x86-64 without AVX-512 or AVX2."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from flightsw.quantum.kernel._kernel import ffi, lib
from flightsw.quantum.kernel.build import FLAGS, HERE
from flightsw.quantum.kernel.classifier import _model_fields
from flightsw_plugins.circuits import Reupload
from flightsw_plugins.learners.circuit.lowering import lower


def in_c(value):
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, ffi.CData) and ffi.typeof(value).kind == "struct":
        value = [getattr(value, name) for name, _ in ffi.typeof(value).fields]
    return "{" + ", ".join(map(in_c, value)) + "}"


def case_in_c(classifier, parameters, features, labels):
    fields = (
        f".{name} = {f'({ffi.typeof(value).cname})' if isinstance(value, ffi.CData) else ''}{in_c(value)}"
        for name, value in _model_fields(classifier.table).items()
    )
    return f"""
        static const Model model = {{{", ".join(fields)}}};
        static const double parameters[] = {in_c(parameters.tolist())};
        static const double features[] = {in_c(features.ravel().tolist())};
        static const int64_t labels[] = {in_c(labels.tolist())};
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "widths"),
    [
        ("clang", {"": lib.learner_widest_lanes()}),
        (
            "x86_64-linux-gnu-gcc -fsanitize=address,undefined -fno-sanitize-recover=all -O0",
            {"": lib.learner_widest_lanes()},
        ),
        ("aarch64-linux-gnu-gcc -static", {"qemu-aarch64": 2}),
        ("x86_64-linux-gnu-gcc -static", {"qemu-x86_64 -cpu Nehalem": 2, "qemu-x86_64 -cpu Haswell": 4}),
    ],
    ids=["clang", "sanitisers", "aarch64", "older x86-64"],
)
def test_another_build_gives_the_same_gradient(compiler, widths, tmp_path):
    name, *options = compiler.split()
    for tool in (name, *next(iter(widths)).split()[:1]):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    rng = np.random.default_rng(1)
    classifier = lower(Reupload(layers=2).build(3, 3, rng))
    case = rng.normal(size=classifier.parameter_count), rng.normal(size=(11, 3)), np.arange(11) % 3
    (tmp_path / "case.h").write_text(case_in_c(classifier, *case))
    sources = [Path(__file__).with_name("gradient.c"), *HERE.glob("*.c")]
    arguments = [*FLAGS, *options, "-Wall", "-Wextra", "-Werror", "-I", HERE, "-I", tmp_path, *sources, "-lm"]
    subprocess.run([name, *arguments, "-o", tmp_path / "gradient"], check=True)
    expected = np.hstack(classifier.loss_and_gradient(*case))
    for emulator, widest in widths.items():
        run = subprocess.run(
            [*emulator.split(), tmp_path / "gradient"], capture_output=True, text=True, check=True
        )
        results = np.loadtxt(run.stdout.splitlines(), ndmin=2)
        np.testing.assert_allclose(
            results, np.tile(expected, (widest.bit_length() - 1, 1)), rtol=0, atol=1e-12
        )
