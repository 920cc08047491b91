from datetime import UTC, datetime

import psutil
import pytest

import flightsw_ground
from flightsw import InputError
from flightsw.plugin_source import PluginSource
from flightsw_ground.engine.launcher import ForkServer
from flightsw_ground.scenario.layers import builtin_names, parse_assignments
from flightsw_ground.scenario.loading import load
from support import flightsw, write_plugin


def loaded(*assignments, scenario="default", **arguments):
    return load(scenario, parse_assignments(list(assignments)), **arguments)


def written(folder, text, encoding="utf-8"):
    path = folder / "mission.toml"
    path.write_bytes(text.encode(encoding))
    return path


def test_the_command_line_needs_no_quotes_or_brackets():
    scenario = loaded(
        "constellation.walker=53:12/1/0",
        "data.label=7",
        "data.ignore=a, b",
        "duration_s=1e3",
        "training.rounds=1e2",
    ).scenario
    assert (scenario.constellation.walker, scenario.data.label, scenario.data.ignore) == (
        "53:12/1/0",
        "7",
        ("a", "b"),
    )
    assert (scenario.duration_s, scenario.training.rounds) == (1000, 100)


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("qpu.rounds=0", "greater than or equal to 1"),
        ("qpu.rounds=2,0", "greater than or equal to 1"),
        ("qpu.rounds=[0]", "greater than or equal to 1"),
        ("qpu.rounds=1.5", "a valid integer"),
        ("qpu.uses=trianing", "'training', 'evaluation'"),
    ],
)
def test_a_list_typed_without_brackets_is_faulted_for_its_items(assignment, cause):
    with pytest.raises(InputError, match=f"but must be {cause}"):
        loaded(assignment)


def test_a_partial_table_keeps_its_own_defaults():
    default, changed = load().scenario.links, loaded("links.isl.bit_rate_bps=1200").scenario.links
    assert (changed.isl.bit_rate_bps, changed.ground) == (1200, default.ground)
    assert changed.isl.acquisition_s == default.isl.acquisition_s


def test_a_key_inside_an_array_of_tables_sets_every_one():
    assert {each.min_elevation_deg for each in loaded("stations.min_elevation_deg=25").scenario.stations} == {
        25
    }


@pytest.mark.parametrize(
    "text", ["2025-04-24T10:00:00Z", "2025-04-24 12:00:00+02:00", "2025-04-24T10:00:00", '"2025-04-24 10:00"']
)
def test_the_start_is_utc_however_it_is_written(tmp_path, text):
    assert load(written(tmp_path, f"start = {text}")).scenario.start == datetime(2025, 4, 24, 10, tzinfo=UTC)


def test_a_start_may_be_a_date(tmp_path):
    assert load(written(tmp_path, "start = 2025-04-24")).scenario.start == datetime(2025, 4, 24, tzinfo=UTC)


def test_a_files_paths_are_relative_to_it_and_an_overrides_to_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    path = written(tmp_path, '[constellation]\r\nfile = "a.tle"\r\n', "utf-8-sig")
    scenario = loaded("data.source=b.csv", scenario=path).scenario
    assert scenario.constellation.file == str(tmp_path / "a.tle")
    assert scenario.data.source == str(tmp_path / "elsewhere" / "b.csv")


def test_switching_plugin_later_drops_the_old_ones_options(tmp_path):
    path = written(tmp_path, '[payload]\ncodec = "quantized"\nbits = 5')
    assert load(path).plugins["codec"].bits == 5
    assert loaded("payload.codec=float32", scenario=path).as_table()["payload"] == {"codec": "float32"}


def test_a_mode_brings_defaults_of_its_own_which_the_user_can_overrule():
    orbital = "training.mode=orbital"
    assert load().plugins["optimizer"].decay < loaded(orbital).plugins["optimizer"].decay == 1
    assert loaded(orbital, "training.decay=0.25").plugins["optimizer"].decay == 0.25
    assert loaded(orbital, "training.optimizer=cobyla").scenario.routing.protocol == "ring"


@pytest.mark.parametrize("name", builtin_names())
def test_a_resolved_scenario_loads_as_itself(tmp_path, name):
    setup = load(name)
    again = load(written(tmp_path, setup.as_toml()))
    assert (again.scenario, again.plugins, again.optional) == (setup.scenario, setup.plugins, setup.optional)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\nround = 3", "training.round is not a setting. Did you mean training.rounds?"),
        ("[trainig]\nrounds = 3", "Did you mean training.rounds?"),
        ("[Training]\nRounds = 3", "Did you mean training.rounds?"),
        ("[training]\nseed = 3", "Did you mean seed?"),
        ("[training]\nrounds = 0", "training.rounds is 0, but must be greater than or equal to 1"),
        ("[training]\nrounds = true", "must be a valid integer"),
        ("[training]\nrounds = 2.5", "must be a valid integer"),
        ("duration_s = nan", "duration_s is nan, but must be a finite number"),
        ("[links]\nframe_loss = 20", "links.frame_loss is 20, but must be less than"),
        (
            '[payload]\ncodec = "quantized"\nbits = 17',
            "payload.bits is 17, but must be less than or equal to 16",
        ),
        ('[training]\nmode = "simultanous"', "no such plugin is installed. Did you mean simultaneous?"),
        ("[data]\nalpha = 0.5", 'data.alpha has no effect without data.partition = "dirichlet"'),
        ('[[stations]]\nname = "A"\nlat_deg = 1', "stations[1].lon_deg is missing"),
        ('[[stations]]\nname = "A"\nlat = 1', "stations[1].lat is not a setting"),
        ('[stations]\nname = "A"', "Write [[stations]], with two brackets"),
        ('[[faults]]\nkind = "reset"', "[faults[1]] needs either at_s or rate_per_h"),
        ("seed = 1\nseed = 2", "line 2"),
        ("training = 3", "training is not a setting"),
        ("start = 0001-01-01T00:00:00+02:00", "start must be in the years 1900 to 2500"),
        ("format = 3", "format is 3"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_its_fix(tmp_path, text, message):
    path = written(tmp_path, text)
    with pytest.raises(InputError) as refusal:
        load(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (", "line 1"),
        ("def onboard_round_started(): ...", "has no hook"),
        ("\nimport not_installed", "line 2"),
        ("import flightsw\n@flightsw.hookimpl\ndef onboard_round_begun(): ...", "onboard_round_begun"),
        ("import flightsw\n@flightsw.hookimpl\ndef codecs(): return [object()]", "Return the class itself"),
        (
            "import dataclasses, flightsw\n@dataclasses.dataclass\nclass C: name = 'float32'\n"
            "@flightsw.hookimpl\ndef codecs(): return [C]",
            "both offer a codec named 'float32'",
        ),
    ],
)
def test_a_plugin_that_cannot_load_is_named(tmp_path, source, message):
    plugin = write_plugin(tmp_path, source)
    with pytest.raises(InputError, match=message) as refusal:
        load(plugins=[plugin])
    assert str(plugin) in str(refusal.value)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("@on_boot\n    async def go(self, node): ...", r"line 7.*Write @on_boot\(Satellite\)"),
        ("@on_boot(Ground)\n    def go(self, node): ...", r"line 7.*Write `async def go\(self, node\)`"),
        ("@on_timer(Ground, 60)\n    async def go(self, node, tick): ...", "with the name of an option"),
        ("@on_timer(Ground, 'gap_s')\n    async def go(self, node): ...", r"go\(self, node, tick\)"),
        (
            "@on_timer(Ground, 'gap_s')\n    async def go(self, node, tick): ...",
            "has no default_router or gap_s",
        ),
        ("@on_message(int)\n    async def go(self, node, message): ...", "with a subclass of Message"),
    ],
)
def test_a_mistake_in_a_handler_is_refused_as_it_loads(tmp_path, members, message):
    source = "from dataclasses import dataclass\nfrom flightsw import *\n\n"
    source += "@dataclass\nclass Mode:\n    name = 'mine'\n"
    source += f"    {members}\n@hookimpl\ndef training_modes(): return [Mode]"
    with pytest.raises(InputError, match=message):
        load(plugins=[write_plugin(tmp_path, source)])


def test_an_installed_plugin_that_cannot_import_says_what_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "outside").mkdir()
    write_plugin(tmp_path / "outside", "import not_installed", "broken.py")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"outside\.broken failed to load.*No module named 'not_installed'"):
        load(plugins=[PluginSource("outside.broken")])


@pytest.mark.parametrize(
    ("key", "content", "place"),
    [
        (
            "constellation.file",
            "SAT\n1 25544U 98067A   25114.50000000  .00016717\n2 25544  51.6400 208.9163\n",
            "line 2",
        ),
        ("data.source", "a,b,label\n1,2,x\n3,4,5,6,y\n", "line 3"),
    ],
)
def test_a_broken_file_is_refused_before_any_satellite_starts(tmp_path, monkeypatch, key, content, place):
    monkeypatch.setattr(ForkServer, "__init__", lambda *_: pytest.fail("the fork server was given a mission"))
    earlier = set(psutil.Process().children(recursive=True))
    (path := tmp_path / "broken.txt").write_text(content)
    with pytest.raises(InputError, match=f"broken.txt.*{place}"):
        flightsw_ground.run("default", {key: path}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert set(psutil.Process().children(recursive=True)) <= earlier


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--set", "training.round=3"], ["--set", "rounds"], ["defualt"]])
def test_bad_input_exits_with_2_and_one_line(tmp_path, arguments):
    done = flightsw("run", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert arguments[-1] in done.stderr
    assert not list(tmp_path.iterdir())
