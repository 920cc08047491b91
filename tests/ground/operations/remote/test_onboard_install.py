"""The onboard install, made of links to this environment's libraries. .ci/onboard makes a real one."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest

from operations_rig import FOUR, NAMES, free_port
from support import fly

REQUIREMENTS = Path(__file__).parents[4] / "flightsw" / "requirements.txt"
PACKAGES = ("flightsw", "flightsw_plugins", "flightsw_ground", "flightsw_hil")
GROUND_ONLY_OR_TORCH = ("flightsw_plugins.circuits.openqasm", "flightsw_plugins.learners.pytorch.")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a Python that finds only flightsw and the libraries that it needs on board."""
    site = tmp_path_factory.mktemp("site")
    for name in re.findall(r"^[\w.-]+", REQUIREMENTS.read_text(), re.MULTILINE):
        library = metadata.distribution(name)
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(library.locate_file(top))
    for package in PACKAGES:
        (site / package).symlink_to(Path(find_spec(package).origin).parent)
    (site / "flightsw.dist-info").symlink_to(metadata.distribution("flightsw")._path)

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-S", "-P", *arguments],
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_a_satellite_flies_from_it_and_the_model_is_the_same(python, tmp_path, monkeypatch):
    monkeypatch.setenv("FLIGHTSW_TOKEN", "a token that only this test knows")
    port = free_port()
    seat = {"runtime.seats": [NAMES[1]], "runtime.seat_port": port, "runtime.seat_wait_s": 30}
    plain = fly(tmp_path / "plain", FOUR)
    with ThreadPoolExecutor() as pool:
        seated = pool.submit(fly, tmp_path, FOUR | seat)
        done = python("-m", "flightsw_ground", "onboard", "--connect", f"127.0.0.1:{port}")
        assert done.returncode == 0, done.stderr
    assert seated.result().summary["model_sha256"] == plain.summary["model_sha256"]


def test_every_module_of_the_built_in_plugins_loads_there(python):
    done = python(
        "-c",
        "import flightsw_plugins as top, importlib, pkgutil\n"
        "for module in pkgutil.walk_packages(top.__path__, 'flightsw_plugins.'):\n"
        f"    if not module.name.startswith({GROUND_ONLY_OR_TORCH}):\n"
        "        print(importlib.import_module(module.name).__name__)",
    )
    assert done.returncode == 0, done.stderr
    assert "flightsw_plugins.optimizers.cobyla" in done.stdout.split()


def test_anything_else_says_that_it_needs_the_full_install(python):
    command = python("-m", "flightsw_ground", "run")
    assert command.returncode == 2 and command.stderr.startswith("This needs the full install")
    assert "needs the full install" in python("-c", "from flightsw_ground import run").stderr
    assert python("-m", "flightsw_ground", "--version").stdout == f"flightsw {metadata.version('flightsw')}\n"
