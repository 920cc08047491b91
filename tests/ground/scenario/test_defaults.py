"""Picking another plugin never inherits the last one's defaults, and keeps what the user changed."""

from itertools import permutations
from pathlib import Path

import pytest

from flightsw.hookspecs import KINDS
from flightsw_ground import init
from flightsw_ground.scenario.layers import parse_assignments
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.plugins import find_plugins
from flightsw_ground.sweeps.plan import plan_trials
from support import write_plugin

STORED = Path(__file__).with_name("written_by_0.1.0.toml")
NEED_SETTINGS = ("file", "column", "ibm", "fake")
SWITCHES = [
    (f"{spec.table}.{spec.key}", *pair)
    for kind, spec in KINDS.items()
    for pair in permutations([name for name in find_plugins().classes[kind] if name not in NEED_SETTINGS], 2)
]
OPINIONATED = """
    from dataclasses import dataclass
    from flightsw import hookimpl

    @dataclass(frozen=True)
    class Mode:
        name = "opinionated"
        default_router = "direct"
        default_settings = {"training.optimizer": "sgd", "training.decay": 0.1, "training.steps": 7}

    @hookimpl
    def training_modes():
        return [Mode]
"""


def recorded(folder, overrides, **arguments):
    """The scenario.toml of a run with these overrides."""
    (path := folder / "scenario.toml").write_text(load("default", overrides, **arguments).as_toml())
    return path


@pytest.mark.slow
@pytest.mark.parametrize(("key", "old", "new"), SWITCHES)
def test_a_runs_scenario_with_another_plugin_is_as_if_that_were_picked_afresh(tmp_path, key, old, new):
    assert load(recorded(tmp_path, {key: old}), {key: new}).as_table() == load({key: new}).as_table()


def test_a_scenario_that_an_earlier_release_wrote_passes_on_no_defaults():
    picks = {"training.optimizer": "sgd", "payload.codec": "quantized", "routing.protocol": "contact-graph"}
    plugins, fresh = load(STORED, picks).plugins, load(picks).plugins
    assert [plugins[kind] for kind in ("optimizer", "codec", "router")] == [
        fresh[kind] for kind in ("optimizer", "codec", "router")
    ]
    orbital = load(STORED, {"training.mode": "orbital"}).plugins
    assert (orbital["router"].name, orbital["router"].max_hops, orbital["optimizer"].decay) == ("ring", 32, 1)


def test_what_the_user_changed_stays(tmp_path):
    changed = {"training.learning_rate": 0.07, "training.beta1": 0.5, "routing.protocol": "contact-graph"}
    plugins = load(
        recorded(tmp_path, changed), {"training.optimizer": "sgd", "training.mode": "flat"}
    ).plugins
    assert (plugins["optimizer"].learning_rate, plugins["optimizer"].decay) == (0.07, 0.5)
    assert plugins["router"].name == "contact-graph"


def test_a_change_back_to_the_optimisers_default_from_the_modes_stays(tmp_path):
    changed = {"training.mode": "orbital", "training.decay": 0.4}
    assert load(recorded(tmp_path, changed), {"training.optimizer": "sgd"}).plugins["optimizer"].decay == 0.4
    assert load(init(tmp_path / "new.toml", overrides=changed)).plugins["optimizer"].decay == 0.4


@pytest.mark.parametrize(
    ("assignments", "rates"), [([], [0.03, 0.5]), (["training.learning_rate=0.03"], [0.03] * 2)]
)
def test_each_case_of_a_sweep_gets_its_own_defaults_unless_one_is_set(tmp_path, assignments, rates):
    base, vary = [STORED, parse_assignments(assignments)], {"training.optimizer": ["adam", "sgd"]}
    trials = plan_trials(base, {}, vary, 1, [], tmp_path)
    assert [trial.case.settings["training.learning_rate"] for trial in trials] == rates


def test_a_modes_defaults_may_pick_plugins_and_they_come_and_go_with_it(tmp_path):
    plugins, mode = [write_plugin(tmp_path, OPINIONATED)], {"training.mode": "opinionated"}
    fresh = load(mode, plugins=plugins)
    optimizer = fresh.plugins["optimizer"]
    assert (optimizer.name, optimizer.decay, fresh.scenario.training.steps) == ("sgd", 0.1, 7)
    assert load(recorded(tmp_path, {}), mode, plugins=plugins).as_table() == fresh.as_table()
    back = load(recorded(tmp_path, mode, plugins=plugins), {"training.mode": "simultaneous"}, plugins=plugins)
    assert back.as_table() == load().as_table()


def test_init_keeps_the_optimisers_own_rate_where_the_learner_has_another(tmp_path):
    rate = load().plugins["optimizer"].learning_rate
    assert load({"model.learner": "mlp"}).plugins["optimizer"].learning_rate != rate
    path = init(tmp_path / "mine.toml", overrides={"model.learner": "mlp", "training.learning_rate": rate})
    assert load(path).plugins["optimizer"].learning_rate == rate
