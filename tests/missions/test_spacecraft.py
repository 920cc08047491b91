"""Missions whose satellites run short of charge, or run hot."""

from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import pytest

import flightsw_ground
from flightsw_ground import read_telemetry
from flightsw_ground.operations import launch
from flightsw_ground.world.spacecraft.spacecraft import Spacecraft
from spacecraft_support import (
    assert_energy_balances,
    assert_nothing_ran_without_charge,
    is_within,
    shed_spans,
)
from support import SMALL_REAL_SKY, assert_accounted, fly, write_plugin

EXAMPLE = Path(__file__).parents[2] / "examples" / "charge" / "flightsw_charge.py"
PLAIN = {"model.learner": "logistic", "security.keys": "preshared"}
# Each training takes about two minutes and 0.7 Wh.
HUNGRY = PLAIN | {
    "training.rounds": 9,
    "training.steps": 10,
    "compute.flops": 5e3,
    "power.compute_w": 20,
    "power.battery_wh": 8,
}
STARVED = HUNGRY | {"power.solar_w": 16, "power.battery_wh": 4}
HOT = HUNGRY | {
    "power.battery_wh": 300,
    "thermal.capacity_j_k": 2000,
    "thermal.max_c": 17,
    "thermal.throttle": 0.1,
}


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("starved"), STARVED | {"telemetry.housekeeping_s": 60})


def check(run):
    assert_accounted(run)
    assert_energy_balances(run)
    assert_nothing_ran_without_charge(run)


@pytest.mark.slow
def test_with_panels_halved_step_by_step_updates_fall_and_each_is_accounted_for(tmp_path):
    aggregated = []
    for solar_w in (32, 16, 8, 4):
        run = fly(tmp_path, HUNGRY | {"power.solar_w": solar_w, "power.battery_wh": 20})
        check(run)
        aggregated.append(run.summary["updates_aggregated"])
    assert all(fewer < more for more, fewer in pairwise(aggregated))


def test_an_empty_satellite_is_silent_until_the_sun_and_then_boots_from_its_store(starved):
    check(starved)
    back = starved.events("switched_on")[0]
    own = [event for event in starved.events() if event["node"] == back["node"]]
    off = next(event for event in own if event["event"] == "switched_off")
    between = [event["event"] for event in own if off["time_s"] < event["time_s"] < back["time_s"]]
    assert between == []
    serials = [event["update"] for event in own if event["event"] == "update_trained"]
    assert any(event["event"] == "update_trained" and event["time_s"] > back["time_s"] for event in own)
    assert serials == sorted(set(serials))


def test_a_training_that_is_shed_keeps_its_deadline_with_the_steps_that_it_paid_for(starved):
    cut = [event for event in starved.events("training_cut_short") if event.get("cause") == "charge"]
    partly = [event for event in cut if event["steps"]]
    assert len(cut) > len(partly) > 0
    trained = {(each["node"], each["round_number"]): each for each in starved.events("update_trained")}
    starts_s = {each["round_number"]: each["time_s"] for each in starved.events("round_started")}
    for event in partly:
        update = trained[event["node"], event["round_number"]]
        assert update["steps"] == event["steps"] < 10
        assert update["time_s"] < starts_s[event["round_number"]] + 0.7 * 500


@pytest.mark.parametrize("fault", ["frames", "jobs"])
def test_the_check_catches_a_satellite_that_ignores_the_rule(tmp_path, monkeypatch, fault):
    state_at = Spacecraft.state_at

    def lie(craft, time_ns):
        allowed = {"radios_on" if fault == "frames" else "may_train": True}
        return msgspec.structs.replace(state_at(craft, time_ns), **allowed)

    monkeypatch.setattr(Spacecraft, "state_at", lie)
    monkeypatch.setattr(Spacecraft, "allows", (lambda *_: True) if fault == "frames" else Spacecraft.allows)
    run = fly(tmp_path, STARVED | {"training.rounds": 4})
    with pytest.raises(AssertionError, match=f"^{fault} without charge"):
        assert_nothing_ran_without_charge(run)


def test_housekeeping_carries_the_charge_and_the_temperature(starved):
    times_s, charges_wh, temperatures_c = zip(*starved.log("spacecraft"), strict=True)
    names, shed = [row["satellite"] for row in starved.satellites], shed_spans(starved, "training")
    reports = read_telemetry(starved, "Housekeeping")
    assert (
        {report["training_shed"] for report in reports} == {report["sunlit"] for report in reports} == {0, 1}
    )
    for report in reports:
        at, time_s = names.index(report["satellite"]), report["time_s"]
        charge_wh, celsius = (
            np.interp(time_s, times_s, [np.frombuffer(each, "<f4")[at] for each in log])
            for log in (charges_wh, temperatures_c)
        )
        assert report["charge_permille"] / 1000 == pytest.approx(charge_wh / 4, abs=0.1)
        assert report["temperature_mk"] / 1000 - 273.15 == pytest.approx(celsius, abs=0.3)
        spans = shed[report["satellite"]]
        # The report's own burst may be what sheds it.
        assert report["training_shed"] in {is_within(spans, time_s - 0.01), is_within(spans, time_s + 0.01)}


def test_heat_slows_a_training_by_the_throttle(tmp_path):
    always = {"thermal.max_c": -100, "thermal.throttle": 0.5, "training.rounds": 1, "compute.flops": 1e4}
    cool, hot = (
        fly(tmp_path / "cool", HUNGRY | always | {"thermal.max_c": 50}),
        fly(tmp_path, HUNGRY | always),
    )
    assert hot.summary["model_sha256"] == cool.summary["model_sha256"]
    assert hot.summary["compute_s"] == pytest.approx(2 * cool.summary["compute_s"])
    assert {row["throttled_s"] for row in hot.satellites} == {hot.summary["mission_s"]}


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "cause"), [(STARVED, "charge"), (HOT, "heat")])
def test_the_remedies_lift_the_limit(tmp_path, monkeypatch, settings, cause):
    fleets, build = [], launch.Fleet
    monkeypatch.setattr(launch, "Fleet", lambda *arguments: fleets.append(build(*arguments)) or fleets[-1])
    limited = fly(tmp_path, settings)
    check(limited)
    assert cause in {event.get("cause") for event in limited.events("training_cut_short")}
    each = [fleets[0].remedies(index, cause) for index in range(1, 13)]
    remedies = {key: max(other.get(key, 0) for other in each) for own in each for key in own}
    assert fly(tmp_path, settings | remedies).events("load_shed") == []


def test_a_job_without_a_deadline_waits_for_the_sun_and_keeps_its_work(tmp_path):
    source = """
        from dataclasses import dataclass
        from flightsw import JobCutShort, Satellite, hookimpl, on_boot, to_ns

        @dataclass(frozen=True)
        class Long:
            name = "long"

            @on_boot(Satellite)
            async def work(self, satellite):
                await satellite.sleep(100)
                try:
                    await satellite.compute(list, 1000e8, to_ns(150))
                except JobCutShort as cut:
                    satellite.event("cut", done_flops=cut.done_flops, cause=cut.cause)
                await satellite.compute(list, 3000e8)
                satellite.event("done")

        @hookimpl
        def services():
            return [Long]
    """
    power = {"battery_wh": 15, "solar_w": 30, "compute_w": 40, "idle_w": 2, "initial_charge": 1}
    settings = {"power": power, "training.rounds": 2, "training.round_s": 14_000, "duration_s": 14_000}
    run = fly(tmp_path, PLAIN | settings, plugins=[write_plugin(tmp_path, source)])
    shed = shed_spans(run, "training")
    assert [(each["cause"], round(each["done_flops"] / 1e8)) for each in run.events("cut")] == [
        ("time", 50)
    ] * 12
    assert len(run.events("done")) == 12
    for done in run.events("done"):
        waited_s = sum(end_s - start_s for start_s, end_s in shed[done["node"]] if start_s < done["time_s"])
        assert waited_s > 100
        assert done["time_s"] == pytest.approx(150 + 3000 + waited_s)


@pytest.mark.slow
def test_starved_missions_are_the_same_in_processes_and_with_no_early_steps(tmp_path, monkeypatch, starved):
    settings = STARVED | {"telemetry.housekeeping_s": 60}
    apart = fly(tmp_path / "apart", settings | {"runtime.isolation": "process"})
    monkeypatch.setattr("flightsw_ground.engine.look_ahead.LookAhead._begin", lambda *_: None)
    for other in (apart, fly(tmp_path, settings)):
        assert other.events() == starved.events()
        assert list(other.log("spacecraft")) == list(starved.log("spacecraft"))


@pytest.mark.slow
def test_the_example_chooses_the_fullest_batteries(tmp_path, conformance):
    conformance("mode", "by-charge", plugins=[EXAMPLE])
    run = fly(
        tmp_path,
        STARVED | {"training.mode": "by-charge", "power.solar_w": 30, "power.battery_wh": 20},
        plugins=[EXAMPLE],
    )
    check(run)
    names = [row["satellite"] for row in run.satellites]
    charges = {
        time_s: np.frombuffer(charges_wh, "<f4") / 20 for time_s, charges_wh, _ in run.log("spacecraft")
    }
    trained = run.events("update_trained")
    for number, chosen in enumerate(run.events("chosen"), 1):
        logged = dict(zip(names, charges[600 * (number - 1)], strict=True))
        fourth = sorted(logged.values())[-4]
        assert all(logged[name] >= fourth - 0.01 for name in chosen["charges"])
        assert {each["node"] for each in trained if each["round_number"] == number} == set(chosen["charges"])
    assert len({each["node"] for each in trained}) > 8


@pytest.mark.slow
def test_terminals_that_peers_book_change_no_early_step(tmp_path, monkeypatch):
    """The example's events hold the charge that steps were given, to the last bit."""
    settings = SMALL_REAL_SKY | STARVED | {"security.keys": "bb84", "training.mode": "by-charge"}
    settings |= {"power.battery_wh": 10, "power.solar_w": 30, "training.rounds": 6, "training.chosen": 12}
    early = flightsw_ground.run("default", settings, out=tmp_path / "early", plugins=[EXAMPLE])
    check(early)
    assert early.events("qkd_exchange") and early.events("load_shed")
    monkeypatch.setattr("flightsw_ground.engine.look_ahead.LookAhead._begin", lambda *_: None)
    in_turn = flightsw_ground.run("default", settings, out=tmp_path / "in turn", plugins=[EXAMPLE])
    assert in_turn.events() == early.events()
