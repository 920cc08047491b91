"""An installed plugin that cannot be loaded stops only what asks for it."""

import os

import pytest

from flightsw import InputError
from flightsw_ground.scenario.loading import load
from support import flightsw, fly

AGGREGATOR = """
from dataclasses import dataclass
from flightsw import hookimpl
from flightsw_plugins.aggregation.averaging import FedAvg

@dataclass(frozen=True)
class Theirs(FedAvg):
    name = {!r}

@hookimpl
def aggregators():
    return [Theirs]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source, name="broken"):
        (metadata := tmp_path / name / f"{name}-1.dist-info").mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[flightsw]\n{name} = flightsw_{name}\n")
        metadata.with_name(f"flightsw_{name}.py").write_text(source)
        monkeypatch.syspath_prepend(metadata.parent)
        monkeypatch.setenv("PYTHONPATH", str(metadata.parent), prepend=os.pathsep)

    return install


@pytest.mark.parametrize("source", ["import not_installed", "x = (", "raise SystemExit('no licence')"])
def test_only_a_scenario_that_may_need_it_is_refused(install, source):
    install(source)
    assert load().plugins["codec"].name == "delta"
    for setting in ({"payload.codec": "theirs"}, {"their_service.period_s": 1}):
        with pytest.raises(InputError, match="flightsw_broken failed to load"):
            load(setting)


def test_two_with_one_name_stop_only_a_scenario_that_asks_for_it(install):
    for package in "one", "other":
        install(AGGREGATOR.format("theirs"), package)
    assert load().plugins["aggregator"].name == "fedavg"
    with pytest.raises(InputError, match="flightsw_one and flightsw_other each offer the aggregator theirs"):
        load({"training.aggregator": "theirs"})


def test_a_built_in_keeps_its_name(install):
    install(AGGREGATOR.format("fedavg"), "copy")
    setup = load()
    assert setup.registry.origins["aggregator fedavg"] == "flightsw_plugins.aggregation"
    assert "so flightsw_copy cannot be used" in setup.registry.failures[0]


def test_a_mission_flies_in_processes_and_the_list_names_it(install, tmp_path):
    install("import not_installed")
    run = fly(tmp_path, {"runtime.isolation": "process", "training.rounds": 1})
    assert run.summary["rounds_completed"] == 1
    assert any("flightsw_broken failed to load" in note for note in run.summary["notes"])
    listed = flightsw("plugins", "list")
    assert "codec delta" in listed.stdout
    assert "No module named 'not_installed'" in listed.stderr
