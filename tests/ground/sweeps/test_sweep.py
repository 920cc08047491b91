import json
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pandas as pd
import psutil
import pytest
from filelock import FileLock
from scipy import stats
from typer.testing import CliRunner

from browser import chromium, visit  # noqa: F401
from flightsw import InputError
from flightsw_ground import make_report
from flightsw_ground.cli import build_app
from flightsw_ground.cli.sweep import _values
from flightsw_ground.results.archive.run import Run
from flightsw_ground.scenario.preparation import prepare_flight
from flightsw_ground.sweeps import plan
from flightsw_ground.sweeps.plan import plan_trials
from flightsw_ground.sweeps.results import compare
from flightsw_ground.sweeps.running import sweep
from support import SMALL, as_arguments, write_plugin

QUICK = SMALL | {"security.keys": "preshared", "training.rounds": 2}
AWKWARD = "=1+1</script><b>"
CASES = {"plain": {}, AWKWARD: {"training.steps": 8}, "deaf": {"links.frame_loss": 1.0, "duration_s": 60}}


@pytest.fixture(scope="module")
def swept(tmp_path_factory, guard):
    out = tmp_path_factory.mktemp("sweep")
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(sweep, QUICK, cases=CASES, seeds=2, target=0.5, out=out, workers=1).result()


@pytest.mark.slow
def test_a_row_a_run_and_a_failure_loses_no_other(swept):
    frame, saved = pd.DataFrame(swept), pd.read_csv(swept.folder / "results.csv")
    assert frame[["case", "seed"]].to_numpy().tolist() == [[case, seed] for seed in (1, 2) for case in CASES]
    assert list(saved) == list(frame) and saved.case[1] == f"'{AWKWARD}"
    assert saved.test_accuracy.tolist() == pytest.approx(frame.test_accuracy.tolist(), nan_ok=True)
    assert frame.test_accuracy.isna().tolist() == frame.failure.notna().tolist() == [False, False, True] * 2
    assert list(swept.failures) == ["deaf, seed 1", "deaf, seed 2"]
    assert len(list(swept.folder.glob("failed/deaf-*/archive.sqlite"))) == 2
    run = Run(swept.folder / swept[0]["run"])
    assert run.figures.items() <= swept[0].items()
    first = next(row for row in run.rounds if row["server_test_accuracy"] >= 0.5)
    costs = [swept[0][f"{cost}_to_target"] for cost in ("mission_s", "bytes_on_air", "circuit_evaluations")]
    assert costs == [first["end_s"], first["bytes_on_air"], first["circuit_evaluations"]]


def test_the_figure_has_each_case_from_its_initial_model_on(swept):
    models = pd.read_csv(swept.folder / "accuracy.csv")
    assert models.groupby("case", sort=False)["round"].first().to_dict() == {
        "plain": 0,
        f"'{AWKWARD}": 0,
        "deaf": 0,
    }
    means = pd.read_csv(swept.folder / "accuracy-means.csv").query("case == 'plain'").iloc[-1]
    assert [means[key] for key in ("mean", "low", "high")] == pytest.approx(
        [swept.comparison[0][key] for key in ("mean", "low", "high")]
    )
    drawing = (swept.folder / "accuracy.svg").read_text("utf-8")
    assert "plain (2 seeds)" in drawing and "deaf (2 runs, failed or cut short)" in drawing
    assert (swept.folder / "accuracy.pdf").read_bytes().startswith(b"%PDF")


def test_the_report_lists_what_differs_and_what_failed_as_text(swept):
    page = (swept.folder / "report.html").read_text("utf-8").partition("<script>")[0]
    assert AWKWARD not in page and "=1+1&lt;/script&gt;&lt;b&gt;" in page
    assert all(
        text in page for text in ("training.steps", "links.frame_loss", "2 runs failed", "deaf, seed 2")
    )
    assert "training.rounds" not in page


def test_the_report_draws_each_case_and_difference_with_its_error_bar(swept):
    page = (swept.folder / "report.html").read_text("utf-8")
    charts = [json.loads(each) for each in re.findall(r'application/json">(.*?)</script>', page)[:2]]
    means, differences = (chart["traces"][0] for chart in charts)
    plain, awkward = swept.comparison[:2]
    assert (means["y"], means["x"]) == (["plain", AWKWARD], [plain["mean"], awkward["mean"]])
    assert means["error_x"]["arrayminus"][0] == pytest.approx(plain["mean"] - plain["low"])
    assert (differences["y"], differences["x"]) == ([AWKWARD], [awkward["difference_mean"]])


def test_one_seed_is_not_said_to_have_intervals(swept, tmp_path):
    out = shutil.copytree(swept.folder, tmp_path / "one")
    (out / "accuracy.csv").write_text("mine")
    said = []
    rows = sweep(QUICK, cases={"plain": {}, AWKWARD: CASES[AWKWARD]}, out=out, progress=said.append)
    page = (out / "report.html").read_text("utf-8").partition("<script>")[0]
    assert "95%" not in page and "at one seed and so with no interval" in page
    assert page.count("highest") == 1 and all(
        f'href="{quote(row["run"])}/report.html"' in page for row in rows
    )
    assert (out / "accuracy.csv").read_text() == "mine" and "No figure was drawn" in said[-1]


def test_runs_share_one_chart_script_and_their_reports_open_offline(swept, visit, tmp_path):  # noqa: F811
    home = swept.folder / swept[0]["run"]
    assert sum(file.stat().st_size for file in home.iterdir()) < 450_000
    page = visit(home / "report.html")
    assert page.locator(".plot .main-svg").count() > 5 and page.locator("#no-charts").is_hidden()

    moved = shutil.copytree(home, tmp_path / "moved")
    page.goto((moved / "report.html").as_uri())
    assert "flightsw report" in page.locator("#no-charts:visible").inner_text()
    assert visit(make_report(moved)).locator(".plot .main-svg").count() > 5


@pytest.mark.slow
def test_a_restart_flies_only_what_is_missing(swept, tmp_path):
    out = shutil.copytree(swept.folder, tmp_path / "again")
    shutil.rmtree(out / swept[3]["run"])
    arguments = ["sweep", *as_arguments(QUICK), "--seeds=2", f"--out={out}", "--workers=1"]
    for name, text in (("plain", ""), ("deaf", "duration_s = 60\nlinks.frame_loss = 1.0")):
        (tmp_path / f"{name}.toml").write_text(text)
        arguments.append(f"--case={name}={tmp_path / name}.toml")
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert result.exit_code == 3
    assert (
        "1 finished already, 3 to fly" in result.stderr and "Failed: deaf, seed 1: No round" in result.stderr
    )
    assert re.search(r"plain, 2 runs: 0\.\d{3} \(", result.stdout)
    again = pd.read_csv(out / "results.csv")
    assert (
        again.wall_s[0] == pytest.approx(swept[0]["wall_s"])
        and again.model_sha256[2] == swept[3]["model_sha256"]
    )
    assert (out / swept[1]["run"] / "archive.sqlite").exists()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_script_with_no_guard_sweeps_and_leaves_no_process_when_stopped(tmp_path, stop):
    (tmp_path / "script.py").write_text(
        "import signal\n"
        "from flightsw_ground.sweeps.running import sweep\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sweep({QUICK}, seeds=200, out='out', workers=1, progress=print)"
    )
    arguments = [sys.executable, "-u", "script.py"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert "200 to fly" in process.stdout.readline() and "done" in process.stdout.readline()
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
    deadline = time.monotonic() + 30
    while any(map(is_running, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(family) >= 2 and not any(map(is_running, family))
    assert Run(next((tmp_path / "out/runs").iterdir())).summary["rounds_completed"] == 2
    if stop == signal.SIGINT:
        assert pd.read_csv(tmp_path / "out/results.csv").seed[0] == 1
        assert "The sweep was stopped" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_statistics_are_scipy_s_and_pair_by_seed():
    base, other = np.random.default_rng(1).normal(0.5, 0.1, (2, 6))
    rows = {
        "base": [{"seed": seed, "test_accuracy": value} for seed, value in enumerate(base)],
        "other": [
            {"seed": seed, "test_accuracy": other[seed] if seed else None} for seed in range(5, -1, -1)
        ],
    }
    first, second = compare(rows)[:2]
    assert (first["low"], first["high"]) == pytest.approx(stats.ttest_1samp(base, 0).confidence_interval())
    assert (first["difference_mean"], second["n"], second["difference_n"]) == (None, 5, 5)
    expected = stats.ttest_rel(other[1:], base[1:]).confidence_interval()
    assert (second["difference_low"], second["difference_high"]) == pytest.approx(expected)


def test_an_interval_stops_where_its_figure_must():
    rows = [
        {"seed": 1, "test_accuracy": 0.9, "bytes_on_air": 10},
        {"seed": 2, "test_accuracy": 0.8, "bytes_on_air": 30},
    ]
    ends = {row["metric"]: (row["low"], row["high"]) for row in compare({"base": rows})}
    assert ends["test_accuracy"] == pytest.approx((0.85 - 12.7062 * 0.05, 1), abs=1e-5)
    assert ends["bytes_on_air"] == pytest.approx((0, 20 + 12.7062 * 10), abs=1e-3)


def test_cases_share_satellites_rows_and_first_model(tmp_path):
    changes = {
        "training.mode": "flat",
        "payload.codec": "float32",
        "training.optimizer": "spsa",
        "links.frame_loss": 0.1,
    }
    trials = plan_trials([{"constellation.count": 8}], {"a": {}, "b": changes}, {}, 1, [], tmp_path)
    one, other = (prepare_flight(trial.case.setup) for trial in trials)
    assert (
        one.sky.names == other.sky.names
        and one.mission.initial_model.parameters.tolist() == other.mission.initial_model.parameters.tolist()
    )
    assert np.array_equal(one.dataset.test.features, other.dataset.test.features)
    for name in one.sky.names:
        assert np.array_equal(
            one.dataset.shards[name].train.features, other.dataset.shards[name].train.features
        )


def test_numpy_s_numbers_stay_numbers(tmp_path):
    trials = plan_trials([], {}, {"training.steps": np.array([2, 10])}, 1, [], tmp_path)
    assert [trial.case.columns["training.steps"] for trial in trials] == [2, 10]


def test_a_run_s_name_follows_all_that_decides_its_result(tmp_path, monkeypatch):
    images = tmp_path / "images"
    (images / "forest").mkdir(parents=True)
    (images / "forest/1.png").write_text("a")
    hook = "import flightsw\n@flightsw.hookimpl\ndef onboard_round_started(): ...\n"
    plugin = write_plugin(tmp_path, hook)

    def name(**changes):
        return plan_trials([{"data.source": str(images)} | changes], {}, {}, 1, [plugin], tmp_path)[0].name

    names = [name(), name(duration_s=5), name(seed=2)]
    assert (
        name(qpu={"cap_s": 9})
        == name(data={"source": str(shutil.copytree(images, tmp_path / "moved/images"))})
        == names[0]
    )
    (images / "forest/1.png").write_text("b")
    names.append(name())
    plugin.write_text(hook + "# edited")
    names.append(name())
    (tmp_path / "installed_plugin.py").write_text(hook)
    (tmp_path / "installed_plugin-1.dist-info").mkdir()
    (tmp_path / "installed_plugin-1.dist-info/METADATA").write_text("Name: installed_plugin\nVersion: 1\n")
    (tmp_path / "installed_plugin-1.dist-info/entry_points.txt").write_text(
        "[flightsw]\nx = installed_plugin\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    names.append(name())
    (tmp_path / "installed_plugin.py").write_text(hook + "# edited")
    assert len({*names, name()}) == 7


def test_a_celestrak_group_is_kept_with_the_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "cached_group", lambda group: tmp_path / "cache")
    for elements in ("first", "newer"):
        (tmp_path / "cache").write_text(elements)
        [trial] = plan_trials([{"constellation.celestrak": "starlink"}], {}, {}, 1, [], tmp_path)
        assert trial.case.inputs["constellation.file"].read_text() == "first"
        assert "constellation.celestrak" not in trial.case.settings


@pytest.mark.parametrize(
    ("text", "values"),
    [("1, 2,", ["1", "2"]), ('["a","b"],[]', ['["a","b"]', "[]"]), ('"a,b",53:5/5/0', ['"a,b"', "53:5/5/0"])],
)
def test_values_are_split_outside_brackets_and_quotes(text, values):
    assert list(_values(text)) == values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"payload.bits": [8, 99]}}, "In the case payload.bits=99: .*payload.bits is 99"),
        (
            {"vary": {"constellation.count": [5, 99]}},
            "In the case constellation.count=99: .*has 12 satellites",
        ),
        ({"vary": {"data.source": ["statlog", "absent.csv"]}}, "absent.csv"),
        ({"vary": {"payload.bits": [8, 8]}}, "twice"),
        ({"vary": {"seed": [1, 2]}}, "--seeds"),
        ({"vary": {"training.mode": "flat"}}, "a list of values"),
        ({"cases": {"mine": "absent.toml"}}, "In the case mine: absent.toml"),
        ({"seeds": 10**9}, "from 1 to 10,000 runs"),
        ({"seeds": 0}, "from 1 to 10,000 runs"),
        ({"target": 85}, "from 0 to 1"),
        ({"workers": 0}, "--workers"),
    ],
)
def test_bad_input_is_refused_before_any_run(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        sweep(QUICK, out=tmp_path / "out", **arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_is_in_other_use_is_refused(tmp_path):
    with FileLock(tmp_path / ".flightsw-sweep.lock"), pytest.raises(InputError, match="Another sweep"):
        sweep(QUICK, out=tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="no sweep made"):
        sweep(QUICK, out=tmp_path)


def test_without_dask_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=re.escape("flightsw[cluster]")):
        sweep(QUICK, out=tmp_path)
