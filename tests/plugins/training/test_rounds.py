"""What all modes share: they fit the mission, keep to the contact plan, and survive what goes wrong."""

from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pytest

import flightsw_ground
from flightsw import InputError, Model
from flightsw.learning import Learner
from flightsw.plan import airtime_ns
from flightsw_ground.scenario.loading import load
from flightsw_ground.world.radio import Radio
from flightsw_plugins.training import asynchronous
from mode_support import MODES, QUICK, assert_sound, failed, flown, fly, laps, prepared

SLOW = {"compute.flops": 1e5}


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_naming_a_mode_is_enough_on_real_orbits(tmp_path, real_data, mode):
    settings = {"training.mode": mode, "training.rounds": 2, "constellation.file": real_data / "starlink.tle"}
    run = fly(tmp_path, settings)
    assert_sound(run)
    assert run.summary["rounds_completed"] == 2
    assert run.summary["updates_aggregated"] >= 20


@pytest.mark.parametrize(("rounds", "duration_s", "period_s"), [(3, 7200, 600), (12, 1200, 100)])
def test_rounds_come_faster_if_they_would_not_fit(tmp_path, rounds, duration_s, period_s):
    settings = {"training.rounds": rounds, "duration_s": duration_s, "links.always_connected": True}
    run = fly(tmp_path, settings)
    assert [row["start_s"] for row in run.rounds] == pytest.approx(np.arange(rounds) * period_s)


def test_a_dead_satellite_does_not_cost_the_last_rounds(tmp_path):
    settings = {"training.rounds": 12, "duration_s": 1200, "links.always_connected": True}
    run = fly(tmp_path, settings | {"faults": [{"kind": "loss", "at_s": 0}]})
    assert [row["updates"] for row in run.rounds] == [11] * 12


def test_a_given_period_is_kept(tmp_path):
    run = fly(tmp_path, {"training.round_s": 1000, "duration_s": 1500, "links.always_connected": True})
    assert [row["start_s"] for row in run.rounds] == [0, 1000]
    assert run.summary["stop_reason"] == "duration"


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_faults_and_lost_frames_are_survived(tmp_path, mode):
    faults = [
        {"kind": "reset", "rate_per_h": 120},
        {"kind": "bit-flip", "rate_per_h": 120},
        {"kind": "link-outage", "rate_per_h": 10, "duration_s": 100},
        {"kind": "station-outage", "rate_per_h": 10, "duration_s": 600},
        {"kind": "loss", "at_s": 5},
    ]
    run = fly(tmp_path, SLOW | {"training.mode": mode, "faults": faults, "links.frame_loss": 0.2})
    assert_sound(run)
    assert run.summary["rounds_completed"] >= 2
    assert run.summary["resets"] > 20


@pytest.mark.parametrize("mode", MODES)
def test_satellites_with_no_rows_are_passed_over(tmp_path, mode):
    table = tmp_path / "tiny.csv"
    table.write_text("x,y,label\n" + "".join(f"{row},{row % 3},{row % 2}\n" for row in range(10)))
    run = fly(tmp_path, {"training.mode": mode, "data.source": table})
    idle = {row["satellite"] for row in run.satellites if not row["samples"]}
    assert_sound(run)
    assert idle and not idle & {event["node"] for event in run.events("update_trained")}
    assert run.summary["rounds_completed"] == 3
    assert run.summary["updates_dropped"] == {}


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_with_no_time_to_train_rounds_are_empty_and_the_model_is_kept(tmp_path, mode):
    run = failed(tmp_path, {"training.mode": mode, "compute.flops": 1e-3})
    assert len(run.events("round_empty")) == 3
    assert "compute.flops" in run.summary["failure"]
    assert run.model_arrays()["parameters"] == pytest.approx(
        prepared().mission.initial_model.parameters, abs=0.1
    )


@pytest.mark.parametrize("mode", MODES)
def test_an_update_that_is_not_finite_is_dropped(tmp_path, monkeypatch, mode):
    fit = Learner.fit

    def diverging(learner, objective, steps, round_number):
        return fit(learner, objective, steps, round_number) * (np.nan if round_number == 2 else 1)

    monkeypatch.setattr(Learner, "fit", diverging)
    run = fly(tmp_path, {"training.mode": mode})
    assert_sound(run)
    assert list(run.summary["updates_dropped"]) == ["not finite"]
    assert [event["round_number"] for event in run.events("round_empty")] == [2]
    assert np.isfinite(run.model_arrays()["parameters"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_no_frame_crosses_a_link_outside_its_contact(tmp_path, monkeypatch, mode):
    """Links so slow that transfers run into the ends of their contacts."""
    settings = {
        "training.mode": mode,
        "constellation.walker": "60:5/5/0",
        "duration_s": 14400,
        "links.ground.bit_rate_bps": 40,
        "links.isl.bit_rate_bps": 40,
        "links.frame_bytes": 128,
        "training.rounds": 10 if mode == "orbital" else 2,
    } | ({} if mode == "orbital" else {"training.deadline_s": 7000, "routing.protocol": "contact-graph"})
    plan, transmit, spans = prepared(settings).mission.plan, Radio.transmit, []

    def watched(radio, sender, now_ns, window, frames):
        sent = transmit(radio, sender, now_ns, window, frames)
        if sent.burst:
            spans.append((plan.names[sender], plan.names[sent.receiver], now_ns, sent.arrival_ns))
        return sent

    monkeypatch.setattr(Radio, "transmit", watched)
    assert_sound(fly(tmp_path, settings))
    spare_ns = [plan.open(sender, first)[receiver].end_ns - last for sender, receiver, first, last in spans]
    assert 0 < min(spare_ns) < 3 * airtime_ns(128, 40)


def test_a_chain_leaves_out_a_dead_member(tmp_path):
    settings = {"training.mode": "sequential", "training.rounds": 1}
    clusters = fly(tmp_path, settings).events("roles_assigned")[0]["clusters"]
    members = max(clusters.values(), key=len)
    run = fly(tmp_path, settings | {"faults": [{"kind": "loss", "at_s": 0, "satellite": members[-1]}]})
    assert len(members) > 1
    assert run.summary["updates_aggregated"] == len(clusters) + sum(map(len, clusters.values())) - 1


@pytest.mark.slow
@pytest.mark.parametrize("bound", [0, 1, 3])
def test_asynchronous_uses_late_updates_up_to_its_bound_and_no_further(tmp_path, bound):
    """Shards of unequal size take from a fraction of a round to several."""
    settings = {"training.mode": "asynchronous", "training.max_staleness": bound, "training.rounds": 12}
    slow = {
        "compute.flops": 4e5,
        "training.optimizer": "cobyla",
        "training.steps": 20,
        "training.round_s": 60,
    }
    run = fly(
        tmp_path,
        settings | slow | {"data.partition": "dirichlet", "data.alpha": 0.05, "links.always_connected": True},
    )
    started = {event["update"]: event["round_number"] for event in run.events("update_trained")}
    published = run.events("model_published")
    assert_sound(run)
    assert max(each["round_number"] - started[one] for each in published for one in each["updates"]) == bound
    assert run.summary["updates_dropped"]["stale"] > 0


@pytest.mark.parametrize("aggregator", ["fedavg", "median"])
def test_an_old_update_moves_the_model_less(aggregator):
    mission = prepared({"training.mode": "asynchronous", "training.aggregator": aggregator}).mission
    ground, update = SimpleNamespace(mission=mission, plan=mission.plan), Model([1.0], 10, [7], 0)
    shares = [asynchronous._share(ground, [update], update, Model([0.0], round_number=age)) for age in (0, 3)]
    assert shares == pytest.approx([1 / 12, 0.5 / 11.5])


def test_only_the_papers_scenario_has_its_primaries_train_on():
    assert load("sat-qfl").plugins["mode"].primary_trains_on
    assert not load("default").plugins["mode"].primary_trains_on
    for mode in MODES:
        assert load("sat-qfl", {"training.mode": mode}).plugins["mode"].name == mode


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bound", ["ge", "le"])
def test_a_mission_ends_with_every_option_at_its_bound(tmp_path, mode, bound):
    options = fields(load("default", {"training.mode": mode}).plugins["mode"])
    numeric = [each for each in options if not isinstance(each.default, bool)]
    settings = {f"training.{each.name}": each.metadata[bound] for each in numeric}
    assert_sound(flown(tmp_path, settings | {"training.mode": mode, "duration_s": 120}))


def test_a_satellite_slower_than_the_rounds_builds_up_no_backlog(tmp_path):
    settings = {"training.mode": "asynchronous", "training.rounds": 12, "training.round_s": 40}
    run = fly(tmp_path, settings | {"compute.flops": 2e4, "links.always_connected": True})
    assert min(event["needed_ns"] for event in run.events("update_trained")) > 60e9
    assert "stale" not in run.summary["updates_dropped"]
    assert run.summary["updates_aggregated"] >= 3 * 12


def test_asynchronous_keeps_an_update_for_the_next_pass(tmp_path):
    slow = {"compute.flops": 1e3, "training.rounds": 8, "links.isl.links_per_satellite": 0}
    kept = fly(tmp_path, slow | {"training.mode": "asynchronous", "training.max_staleness": 8})
    trained = {event["update"]: event["round_number"] for event in kept.events("update_trained")}
    ages = [
        each["round_number"] - trained[one]
        for each in kept.events("model_published")
        for one in each["updates"]
    ]
    assert_sound(kept)
    assert max(ages) > 0
    assert "late" not in kept.summary["updates_dropped"]


@pytest.mark.parametrize(
    ("mode", "router", "reason"),
    [
        ("orbital", "direct", "needs a fixed ring"),
        ("orbital", "primary-secondary", "needs a fixed ring"),
        ("orbital", "contact-graph", "needs a fixed ring"),
        ("simultaneous", "direct", "relays nothing"),
        ("sequential", "direct", "relays nothing"),
        ("asynchronous", "direct", "relays nothing"),
        ("flat", "ring", "gives the ground no part"),
        ("sequential", "ring", "gives the ground no part"),
    ],
)
def test_a_pair_that_makes_no_sense_is_refused(mode, router, reason):
    with pytest.raises(InputError, match=reason):
        prepared({"training.mode": mode, "routing.protocol": router})


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["sat-qfl", "orb-qfl", "cubesat"])
def test_each_built_in_scenario_learns(tmp_path, scenario):
    settings = {"training.rounds": 3, "runtime.isolation": "inline", "security.keys": QUICK["security.keys"]}
    run = flightsw_ground.run(scenario, settings, out=tmp_path / "run")
    assert_sound(run)
    assert laps(run) == [1, 2, 3]
    assert run.summary["test_accuracy"] > 1.5 * run.summary["majority_accuracy"]
