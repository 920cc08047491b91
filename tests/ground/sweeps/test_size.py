import math

import pandas as pd
import pytest
from hypothesis import given, strategies as st
from typer.testing import CliRunner

from flightsw_ground import InputError, size
from flightsw_ground.cli import build_app
from flightsw_ground.scenario.loading import load
from flightsw_ground.sweeps import cluster
from flightsw_ground.sweeps.probes import Probe, _is_named
from flightsw_ground.sweeps.search import SearchSpan, smallest
from flightsw_ground.sweeps.sizing import _findings, _nothing_fits, _out_of_order
from flightsw_ground.sweeps.spans import setting_of, span_of
from support import SMALL, as_arguments, fly

QUICK = SMALL | {
    "model.learner": "logistic",
    "security.keys": "preshared",
    "training.rounds": 2,
    "routing.max_hops": 6,
}
amounts = st.floats(0.5, 9).map(lambda power: 10**power)


@given(start=amounts, needed=amounts, whole=st.booleans())
def test_the_answer_fits_and_a_fifth_less_was_tried_and_does_not(start, needed, whole):
    span, tried = SearchSpan(round(start) if whole else start, 1, 1e12, whole), set()
    found = smallest({"a": span}, lambda point: tried.add(point["a"]) or point["a"] >= needed)["a"]
    less = math.floor(0.8 * found) if whole else 0.8 * found
    assert less < needed <= found and any(each == pytest.approx(less) for each in tried)
    assert isinstance(found, int) == whole and len(tried) <= 20


@given(start=amounts, first=amounts, second=amounts)
def test_keys_that_trade_with_each_other_fit_together(start, first, second):
    def fits(point):
        return first / point["a"] + second / point["b"] <= 1

    found = smallest(dict.fromkeys("ab", SearchSpan(start, 1e-3, 1e12, False)), fits)
    assert fits(found) and not any(fits(found | {key: 0.8 * found[key]}) for key in found)


@given(st.randoms())
def test_the_promise_holds_however_erratic_fitting_is(random):
    answers = {}
    span = SearchSpan(1000, 1, 10**6, True)
    found = smallest({"a": span}, lambda point: answers.setdefault(point["a"], random.random() < 0.5))
    if found is None:
        assert not any(answers.values()) and max(answers) == 10**6
    else:
        assert answers[found["a"]] and (found["a"] == 1 or not answers[found["a"] * 4 // 5])


def findings(fits):
    spans, probes = {"a": SearchSpan(100, 1, 10**4, True)}, {}

    def probe(point):
        return probes.setdefault(point["a"], Probe(point, "" if fits(point["a"]) else "It is too hot."))

    point = smallest(spans, lambda point: probe(point).fits)
    if point is None:
        return _nothing_fits([*probes.values()])
    return " ".join([*_findings(point, spans, probe), *_out_of_order([*probes.values()])])


def test_each_ending_is_said_plainly():
    assert findings(lambda a: a >= 100) == "a=100 fits, and 80 does not. It is too hot."
    assert findings(lambda a: False) == "Nothing fits, from a=100 up to a=10000. At a=10000: It is too hot."
    assert "all the way down to 1, where the search ends: it does not limit" in findings(lambda a: True)
    assert "More is not always better: a=100 fits, but a=125 does not" in findings(lambda a: 100 <= a < 120)


def test_a_span_follows_its_setting():
    groups = [{"name": "small", "walker": "53:4/1/0", "power": {"battery_wh": 20}}]
    setup = load({"groups": groups, "power.battery_wh": "unlimited"})
    assert span_of(setup, "groups.small.power.battery_wh") == SearchSpan(20, 1e-3, 1e9, False)
    assert 1 < span_of(setup, "power.battery_wh").start < 1e4
    assert span_of(setup, "budgets.memory_mib") == SearchSpan(64, 1, 10**6, True)
    assert 0 < span_of(setup, "power.solar_w").least < 1e-3
    key = "links.isl.radio.power_dbw"
    assert setting_of(key, span_of(setup, key).start) == pytest.approx(setup.by_key()[key])


@pytest.mark.parametrize(
    ("key", "message", "named"),
    [
        ("budgets.memory_mib", "budgets.memory_mib is 4, but a satellite needs 30.", True),
        ("groups.a-1.budgets.memory_mib", "Try --set budgets.memory_mib=40", True),
        ("power.min_charge", "[power] critical_charge is above min_charge.", True),
        ("links.ground.bit_rate_bps", "links.isl.bit_rate_bps is 0.", False),
        ("links.ground.bit_rate_bps", "uplink_bit_rate_bps is 0.", False),
    ],
)
def test_a_refusal_counts_only_if_it_names_the_key(key, message, named):
    assert _is_named(key, message) is named


@pytest.mark.slow
def test_a_processor_is_sized_by_flying_and_the_search_resumes(tmp_path, monkeypatch):
    out, settings = tmp_path / "out", QUICK | {"compute.flops": 200}
    found = size(settings, "compute.flops", out=out)
    flops = found.values["compute.flops"]
    assert found.run.settings["compute.flops"] == flops and found.run.summary["fits"]
    assert not fly(tmp_path, QUICK | {"compute.flops": 0.8 * flops}).summary["fits"]
    assert "The limit that binds is time on SAT-" in found.findings[0]
    assert pd.read_csv(out / "size.csv").query("fits")["compute.flops"].min() == flops
    assert f"compute.flops ({flops} fits)" in (out / "size.svg").read_text("utf-8")

    monkeypatch.delattr(cluster.Workers, "fly")
    arguments = ["size", "default", "compute.flops", *as_arguments(settings), f"--out={out}"]
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert result.exit_code == 0 and result.stdout.endswith(f"--set compute.flops={flops}\n")
    assert result.stderr.count("compute.flops=") >= len(found.trials) > 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["power.batery_wh"], "Did you mean power.battery_wh"),
        (["training.mode"], "not a number"),
        (["compute.flops"] * 2, "each once"),
        ([], "from 1 to"),
    ],
)
def test_bad_keys_are_refused_before_any_run(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        size(QUICK, keys, out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
