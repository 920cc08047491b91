"""What is refused before launch, and what a run keeps of its uploads."""

import shlex

import pytest

import flightsw_ground
from flightsw import InputError
from flightsw.boot_loader import with_upload
from flightsw_ground.scenario.layers import parse_assignments
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_ground.scenario.uploads import load_upload
from flightsw_ground.sweeps.plan import plan_trials
from operations_rig import NAMES
from support import write_plugin
from upload_support import FLEET, fly_with, mode_file, upload_of

OWN = """
from dataclasses import dataclass, replace

import flightsw as fsw


class Ping(fsw.Message):
    number: int
    model: fsw.Model | None


@dataclass(frozen=True)
class Own(fsw.TrainingMode):
    name = "mine"
    default_router = "direct"
    round_s: float = fsw.option(60.0, "", ge=0, le=1000)
    deadline_s: float = fsw.option(90.0, "", ge=0, le=1000)
    worked_out: int = fsw.filled_in(0)

    def prepare(self, mission):
        return replace(self, worked_out=1)

    @fsw.on_message(Ping)
    async def answer(self, node, ping):
        pass


@fsw.hookimpl
def training_modes():
    return [Own]
"""
WIDER = """
from dataclasses import dataclass, replace

import flightsw as fsw
from flightsw_plugins import learners as built_in


@dataclass(frozen=True)
class Wider(next(each for each in built_in.learners() if each.name == "logistic")):
    def architecture(self, design):
        return super().architecture(replace(design, feature_count=design.feature_count + 1))


@fsw.hookimpl
def learners():
    return [Wider]
"""


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    own = write_plugin(tmp_path_factory.mktemp("launched"), OWN)
    return prepare_flight(load(FLEET | {"uploads": [upload_of(own, 0)]}, plugins=[own]))


def check(flight, content, **settings):
    content = content.encode() if isinstance(content, str) else content
    return flight.upload_checker.check(PluginUpload(plugin="new.py", **settings), content)


# A change to OWN, and the words that refuse it.
MISTAKES = [
    ("class Ping(", "class (", "new.py, line 7, failed to load: SyntaxError"),
    ("import flightsw as fsw", "import flightsw as fsw\n1 / 0", "ZeroDivisionError.*To rehearse that"),
    ('"mine"', '"other"', "no plugin that this mission flies; it has mode other"),
    ("round_s:", "period_s:", "sets training.round_s, and its mode mine has no such option"),
    ('60.0, "", ge=0, le=1000', '60.0, "", ge=0, le=99', "training.round_s is 100.0, but must be less"),
    ("    round_s:", "    needed: int\n    round_s:", "training.needed is missing"),
    (
        "return replace(self, worked_out=1)",
        "raise fsw.InputError('Not so.')",
        "cannot be uploaded. Not so.",
    ),
    ("number: int", "number: str", r"Ping\(number: str, .* is Ping\(number: int, .* on the other nodes"),
    ("| None\n", "| None\n    more: int\n", "new ones go last, with defaults"),
    ("fsw.Message", "fsw.ServiceMessage", "Keep the base class"),
    ("Ping", "Pong", "no message Ping, which the other nodes will still send"),
]


@pytest.mark.parametrize(("old", "new", "words"), MISTAKES)
def test_a_file_that_cannot_fly_is_refused_with_the_reason(flight, old, new, words):
    with pytest.raises(InputError, match=words):
        check(flight, OWN.replace(old, new))
    assert check(flight, OWN.replace(old, new), check=False).satellites == tuple(NAMES)


def test_the_models_shape_cannot_change(flight):
    with pytest.raises(InputError, match="A model's shape cannot change in flight"):
        check(flight, WIDER)


def test_other_mistakes_are_refused_whatever_the_check(flight, tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        check(flight, OWN.encode("utf-16"), check=False)
    with pytest.raises(InputError, match=r"no satellite or group 'SAT-1-9'\. Did you mean"):
        check(flight, OWN, satellites=("SAT-1-9",), check=False)
    large = write_plugin(tmp_path, "#" * (1 << 20) + "\n")
    for path, words in (
        (tmp_path / "none.py", "cannot be read"),
        (tmp_path, "cannot be read"),
        (large, "1 MiB"),
    ):
        with pytest.raises(InputError, match=rf"uploads\[1\]: .*{words}"):
            flight.upload_checker.check_scenario([PluginUpload(plugin=str(path), check=False)])


def test_an_upload_keeps_the_options_and_is_prepared_afresh(flight):
    assert check(flight, OWN).options == {}
    text = OWN.replace("worked_out=1", "worked_out=2").replace("option(90.0", "option(5.0")
    text = text.replace("| None\n", "| None\n    more: int = 0\n")
    checked = check(flight, text)
    assert any("the new default of training.deadline_s has no effect" in note for note in checked.notes)
    mode = with_upload(flight.mission, load_upload("new.py", text), checked.options).mode
    assert (mode.round_s, mode.deadline_s, mode.worked_out) == (100, 90, 2)
    assert flight.mission.mode.worked_out == 1 and flight.mission.mode in flight.mission.plugins


def test_a_later_upload_may_not_quietly_undo_an_earlier_one(flight, tmp_path):
    mode = write_plugin(tmp_path, OWN)
    hook = write_plugin(
        tmp_path, "import flightsw\n@flightsw.hookimpl\ndef onboard_round_started(): pass", "h.py"
    )
    first = PluginUpload(plugin=str(mode), satellites=tuple(NAMES[:1]))
    with pytest.raises(InputError, match=r"h\.py lacks mode mine"):
        flight.upload_checker.check_scenario([PluginUpload(plugin=str(hook), at_s=9), first])
    flight.upload_checker.check_scenario(
        [first, PluginUpload(plugin=str(hook), at_s=9, satellites=tuple(NAMES[1:]))]
    )


def test_a_run_keeps_the_file_and_resumes_only_with_code_that_is_named(tmp_path):
    launched, new = mode_file(tmp_path, "launched"), mode_file(tmp_path, "new")
    new.write_bytes(b"# coding: latin-1\r\n# \xe9\r\n" + new.read_bytes())
    run = fly_with(tmp_path, launched, [upload_of(new, 50), upload_of(new, 5000)], {"training.rounds": 2})
    assert (run.folder / "flown-upload-1.py").read_bytes() == new.read_bytes()
    assert "The mission ended before new.py was due to go up." in str(flightsw_ground.explain(run))
    new.unlink()
    with pytest.raises(InputError, match="runs only if you name it") as refusal:
        flightsw_ground.run(resume=run.folder, plugins=[launched])
    named = parse_assignments(shlex.split(str(refusal.value).partition("--set ")[2]))
    again = flightsw_ground.run(
        overrides=named, resume=run.folder, plugins=[launched], out=tmp_path / "again"
    )
    assert again.events() == run.events()


def test_a_sweep_varies_uploads_and_flies_again_when_the_file_changes(tmp_path):
    launched, new = mode_file(tmp_path, "launched"), mode_file(tmp_path, "new")

    def names():
        base = [FLEET | {"uploads": [upload_of(new, 50)]}]
        trials = plan_trials(base, {}, {"uploads.at_s": [10, 20]}, 1, [launched], tmp_path)
        assert [each.case.setup.scenario.uploads[0].at_s for each in trials] == [10, 20]
        return {each.name for each in trials}

    before = names()
    assert names() == before
    new.write_text(new.read_text() + "# changed\n")
    assert not names() & before
