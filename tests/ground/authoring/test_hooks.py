"""The hooks are documented, and the manual's plugins do what it says."""

from inspect import getmembers, isfunction
from pathlib import Path

import pytest

from docs_support import BLOCK
from flightsw import hookspecs
from support import fly

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs" / "plugins.md").read_text()
GOSSIP = ROOT / "examples" / "gossip" / "flightsw_gossip.py"
HOOKS = {name: hook for name, hook in getmembers(hookspecs, isfunction) if hasattr(hook, "flightsw_spec")}


def test_the_hooks_are_found():
    assert set(HOOKS) == {*(kind.hook for kind in hookspecs.ALL_KINDS.values()), "onboard_round_started"}


@pytest.mark.parametrize("name", HOOKS)
def test_each_hook_is_documented_and_has_an_implementation_under_test(name):
    assert HOOKS[name].__doc__
    assert f"`{name}" in (ROOT / "docs/reference/api.md").read_text("utf-8")
    tested = [
        *(ROOT / "ground/flightsw_ground/authoring/templates").glob("*.py"),
        *ROOT.glob("tests/missions/*.py"),
    ]
    assert any(f"def {name}(" in path.read_text() for path in tested)


def test_the_tutorial_is_the_example_package():
    assert GOSSIP.read_text() in MANUAL


def test_gossip_conforms(conformance):
    conformance("mode", "gossip", plugins=[GOSSIP])


def test_gossip_learns_with_no_ground_and_its_metric_reaches_the_report(tmp_path):
    settings = {
        "training.mode": "gossip",
        "training.rounds": 6,
        "training.steps": 20,
        "training.round_s": 100,
    }
    run = fly(tmp_path, settings, plugins=[GOSSIP])
    assert run.summary["test_accuracy"] > 0.8
    assert run.summary["updates_aggregated"] == run.summary["updates_trained"] == 12 * 6
    assert run.summary["shares_heard"] >= 2 * 12 * 6
    assert "ground" not in {event["node"] for event in run.events("model_hop")}
    assert "shares" in (run.folder / "report.html").read_text()


@pytest.fixture
def manual_s_files(tmp_path):
    for _, title, text in BLOCK.findall(MANUAL):
        if title:
            (tmp_path / title).write_text(text)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "file"),
    [
        ("mode", "local-momentum", "momentum.py"),
        ("service", "passes", "passes.py"),
        ("step", "cap", "cap.py"),
    ],
)
def test_the_manual_s_other_plugins_conform(conformance, manual_s_files, kind, name, file):
    conformance(kind, name, plugins=[manual_s_files / file])


def test_the_manual_s_service_flies_only_when_asked_and_obeys_its_command(manual_s_files):
    folder, plugins = manual_s_files, [manual_s_files / "passes.py"]
    assert "contacts_opened" not in fly(folder, {"training.rounds": 1}, plugins=plugins).summary
    run = fly(folder, scenario=folder / "passes.toml", plugins=plugins)
    assert run.summary["contacts_opened"] >= 2 * 12
    short = run.events("too_few_contacts")
    assert short and all(event["contacts"] < 5 for event in short)
    assert "short of contacts" in (run.folder / "report.html").read_text("utf-8")
