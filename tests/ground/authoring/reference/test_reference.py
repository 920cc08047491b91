import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from flightsw import InputError
from flightsw_ground.authoring.reference import init, scenario_manual, scenario_schema
from flightsw_ground.cli import build_app
from flightsw_ground.scenario.layers import BUILTIN, builtin_names
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.validation import keys
from support import SMALL, fly, write_plugin

PLUGIN = '''
    from dataclasses import dataclass
    from typing import ClassVar
    from flightsw import hookimpl, option

    @dataclass(frozen=True)
    class Halves:
        """Two halves."""
        name: ClassVar[str] = "halves"
        split: float = option(0.5, "Where | to cut.", gt=0, lt=1)

        def assign(self, rows, satellites, rng): ...

    @hookimpl
    def partitions():
        return [Halves]
'''


def invoke(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).stdout


def as_an_editor_sees(text):
    return json.loads(json.dumps(tomllib.loads(text), default=lambda moment: moment.isoformat()))


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(invoke("reference", "--schema"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("page", ["scenario", "api", "events"])
def test_the_page_is_current(page):
    path = Path(__file__).parents[4] / "docs" / "reference" / f"{page}.md"
    assert path.read_text("utf-8") == invoke("reference", page), "Run: make reference"


def test_the_command_prints_the_scenario_s_unless_told_otherwise():
    assert invoke("reference") == scenario_manual()


def test_the_manual_explains_every_key():
    manual = scenario_manual()
    for key in keys(Scenario):
        assert re.search(rf"\| `{key.rpartition('.')[2]}` \|.*\w.* \|\n|\[\[{key}\]\]", manual), key
    assert not re.search(r"\|  \|\n", manual)


@pytest.mark.parametrize("name", builtin_names())
def test_the_schema_takes_a_built_in_scenario_as_written_and_resolved(validator, name):
    validator.validate(as_an_editor_sees((BUILTIN / f"{name}.toml").read_text("utf-8")))
    validator.validate(as_an_editor_sees(load(name).as_toml()))


@pytest.mark.parametrize(
    "text",
    [
        'stations = "sites.csv"',
        "stations.antennas = 2",
        'model.circuit = "mine.qpy"',
        'training.backend = "fake:manila"',
    ],
)
def test_the_schema_takes_the_shorthands(validator, text):
    assert validator.is_valid(tomllib.loads(text))


@pytest.mark.parametrize(
    "text",
    [
        "sead = 1",
        "training.rounds = 0",
        'training.mode = "gossipy"',
        "payload.bits = 17",
        'constellation.count = "some"',
        "links.isl.radio.power = 1",
        'stations = [{name = "A", lat_deg = 1}]',
    ],
)
def test_the_schema_refuses_what_the_loader_does(validator, text):
    assert not validator.is_valid(tomllib.loads(text))
    with pytest.raises(InputError):
        load(tomllib.loads(text))


def test_a_plugin_s_options_reach_all_three(tmp_path):
    plugins = [write_plugin(tmp_path, PLUGIN)]
    assert r"| `split` | `0.5` | number > 0, < 1 | Where \| to cut. |" in scenario_manual(plugins=plugins)
    validator = Draft202012Validator(scenario_schema(plugins=plugins))
    assert [validator.is_valid({"data": {"partition": "halves", "split": x}}) for x in (0.2, 1)] == [
        True,
        False,
    ]
    path = init(tmp_path / "mine.toml", overrides={"data.partition": "halves"}, plugins=plugins)
    assert "## Where | to cut.\n# split = 0.5\n" in path.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", builtin_names())
def test_init_writes_the_scenario_that_it_starts_from(tmp_path, validator, name):
    changes = {
        "start": "2025-01-02T03:04:05Z",
        "faults": [{"kind": "reset", "at_s": 5}],
        "stations.antennas": 1,
    }
    for number, overrides in enumerate([{}, changes]):
        path = init(tmp_path / f"{number}.toml", name, overrides)
        assert load(path).as_table() == load(name, overrides).as_table()
        validator.validate(as_an_editor_sees(path.read_text("utf-8")))


def test_the_commented_values_are_the_defaults(tmp_path):
    path = init(tmp_path / "mine.toml")
    text = re.sub(r"(?m)^# \[\[.*\n(#.*\n)*", "", path.read_text("utf-8"))
    text, count = re.subn(r"(?m)^# (\w+ = (?!\.\.\.))", r"\1", text)
    path.write_text(text, "utf-8")
    assert count > 80 and load(path).as_table() == load().as_table()


def test_the_file_flies_and_the_run_s_scenario_fits_the_schema(tmp_path, validator, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("init", "--set", "seed=7")
    run = fly(tmp_path, {"training.rounds": 1}, scenario="scenario.toml")
    assert (run.scenario["seed"], run.summary["rounds_completed"]) == (7, 1)
    assert run.scenario["constellation"]["walker"] == SMALL["constellation.walker"]
    validator.validate(as_an_editor_sees((run.folder / "scenario.toml").read_text("utf-8")))


def test_init_overwrites_only_when_asked(tmp_path):
    (path := tmp_path / "mine.toml").write_text("seed = 5")
    with pytest.raises(InputError, match="--overwrite"):
        init(path)
    assert path.read_text() == "seed = 5"
    assert load(init(path, path, overwrite=True)).scenario.seed == 5 and "##" in path.read_text("utf-8")
