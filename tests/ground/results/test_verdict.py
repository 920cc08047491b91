"""The verdict and the headline name the right cause."""

import numpy as np
import pytest

from flightsw_ground import MissionFailed
from flightsw_ground.results.account import OUTCOMES, Account
from flightsw_ground.results.headline import headline
from flightsw_ground.results.report.terminal import print_summary
from quick_modes import fly_mode
from support import assert_accounted, fly

CHEAP = {"model.learner": "logistic", "security.keys": "preshared", "constellation.walker": "53:4/1/0"}
CHEAP |= {"payload.codec": "float32"}
OVERHEAD = CHEAP | {"links.always_connected": True, "training.mode": "flat", "duration_s": 1800}
POLAR = CHEAP | {
    "constellation.walker": "98:4/1/0",
    "stations": [{"name": "North", "lat_deg": 82, "lon_deg": 10}],
    "training.mode": "flat",
    "training.round_s": 6000,
    "training.deadline_s": 5900,
    "training.rounds": 2,
    "duration_s": 12_000,
}


def flown(folder, settings):
    try:
        return fly(folder, settings)
    except MissionFailed as failed:
        return failed.run


def lines(run):
    return {line["resource"]: line for line in run.summary["verdict"]}


def unfit(run):
    return [line["resource"] for line in run.summary["verdict"] if line["fits"] is False]


def causes(run):
    return {OUTCOMES[code].name for code in Account(run).outcomes.ravel()}


def test_a_mission_that_did_what_was_asked_is_green_and_key_on_demand_has_a_margin(tmp_path):
    run = fly(tmp_path, OVERHEAD | {"security.keys": "ml-kem"})
    assert (run.summary["fits"], headline(run).tone, causes(run)) == (True, "good", {"contributed"})
    assert lines(run)["key"]["margin"] > 0.99
    assert all(line["satellite"] for name, line in lines(run).items() if name != "memory")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "resource", "direction", "cause"),
    [
        (POLAR | {"links.ground.uplink_bit_rate_bps": 20}, "link", "up", "slow link"),
        (
            OVERHEAD | {"links.ground.bit_rate_bps": 5, "links.ground.uplink_bit_rate_bps": 9600},
            "link",
            "down",
            "slow link",
        ),
        (OVERHEAD | {"compute.flops": 50}, "time", None, "no time"),
        (OVERHEAD | {"power.initial_charge": 0.3, "power.solar_w": 9}, "battery", None, "no charge"),
        (
            OVERHEAD | {"thermal.initial_c": 90, "thermal.throttle": 0.001, "compute.flops": 1e5},
            "heat",
            None,
            "too hot",
        ),
        (OVERHEAD | {"security.cipher": "otp", "security.preloaded_bytes": 3000}, "key", None, "no key"),
    ],
)
def test_the_limit_that_binds_comes_first_and_alone_and_its_setting_lifts_it(
    tmp_path, settings, resource, direction, cause
):
    run = flown(tmp_path, settings)
    first = run.summary["verdict"][0]
    assert [name for name in unfit(run) if name != "participation"] == [first["resource"]] == [resource]
    assert (first["direction"], run.summary["fits"], headline(run).tone) == (direction, False, "bad")
    assert cause in causes(run)
    assert first["satellite"] in Account(run).satellites
    assert fly(tmp_path, settings | first["lift"]).summary["fits"]


def test_satellites_that_are_never_asked_fail_participation(tmp_path):
    settings = POLAR | {"training.mode": "simultaneous", "links.isl.links_per_satellite": 0}
    run = fly(tmp_path, settings)
    line = lines(run)["participation"]
    assert (unfit(run), line["limit"]) == (["participation"], 4)
    assert line["used"] == run.summary["satellites_contributed"] < 4
    assert (headline(run).answer, "not chosen" in causes(run)) == ("Satellites were left out", True)
    assert fly(tmp_path, settings | line["lift"]).summary["satellites_contributed"] == 4


@pytest.mark.parametrize(
    ("more", "lift"),
    [({}, {"routing.max_hops": 6}), ({"routing.max_latency_s": 0.01}, {"routing.protocol": "contact-graph"})],
)
def test_satellites_beyond_a_clusters_reach_are_given_more_hops_if_that_would_do(tmp_path, more, lift):
    """One satellite of a ring of twelve is over the station, so the furthest is six hops away."""
    station = {"name": "Below", "lat_deg": 0, "lon_deg": 0, "geostationary": True, "antennas": 1}
    settings = CHEAP | {"constellation.walker": "53:12/1/0", "stations": [station], "training.rounds": 1}
    settings |= {"links.ground.bit_rate_bps": 1000, "duration_s": 1200}
    line = lines(fly(tmp_path, settings | more))["participation"]
    assert (line["fits"], line["lift"]) == (False, lift)
    assert fly(tmp_path, settings | lift).summary["satellites_contributed"] == 12


def test_a_mission_far_short_of_its_duration_says_so(tmp_path):
    settings = {"training.rounds": 36, "training.round_s": 10, "duration_s": 86_400}
    found = headline(fly(tmp_path, OVERHEAD | settings | {"constellation.walker": "53:1/1/0"}))
    assert found.tone == "warn"
    assert "far short of duration_s (24 h), at training.rounds = 36, the default" in found.lines[0]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "loss", "satellite": "SAT-1-2", "at_s": 100}, "Lost for good: SAT-1-2"),
        ({"kind": "station-outage", "station": "North", "at_s": 6000}, "North had an outage"),
    ],
)
def test_a_fault_is_named_as_a_fault_and_never_as_a_budget(tmp_path, fault, words):
    run = fly(tmp_path, POLAR | {"security.keys": "ml-kem", "faults": [fault]})
    assert set(unfit(run)) <= {"participation"}
    assert "faulted" in causes(run)
    assert headline(run).tone != "good"
    assert any(words in line for line in headline(run).lines)


def test_copies_of_a_late_message_count_once(tmp_path):
    settings = {"constellation.walker": "53:10/1/0", "links.bit_error_rate": 5e-4, "training.deadline_s": 2}
    run = flown(tmp_path, CHEAP | settings | {"training.rounds": 2})
    late = [each for each in Account(run).journeys() if each.ending == "late"]
    assert 0 < run.summary["models_late"] == len(late) <= run.summary["messages_sent"]


def test_advice_is_whole_on_a_narrow_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    settings = {"constellation.walker": "53:10/1/0", "routing.queue_messages": 1, "training.rounds": 1}
    print_summary(flown(tmp_path, CHEAP | settings))
    printed = capsys.readouterr().out
    assert "To lift it: --set routing.queue_messages=64\n" in printed
    assert "…" not in printed


def test_an_interception_is_called_one_and_has_a_remedy(tmp_path):
    settings = {"security.keys": "bb84", "security.eavesdrop_fraction": 1, "constellation.walker": "53:1/1/0"}
    failure = flown(tmp_path, OVERHEAD | settings | {"duration_s": 60, "training.rounds": 1}).summary[
        "failure"
    ]
    assert "the scenario's eavesdropper intercepts 100%" in failure
    assert "noise" not in failure
    assert failure.endswith("--set security.keys=ml-kem")


def test_safe_mode_is_the_reason_when_all_are_in_it(tmp_path):
    body = """
    @on_boot(Satellite)
    async def retire(self, satellite):
        satellite.reset(safe_mode=True)
    """
    with pytest.raises(MissionFailed, match="every satellite was in safe mode") as failed:
        fly_mode(tmp_path, body, CHEAP | {"links.always_connected": True})
    assert causes(failed.value.run) == {"faulted"}


def test_updates_in_a_buffer_at_the_end_are_not_discarded_and_arrays_are_payload(tmp_path):
    body = """
    @on_boot(Satellite)
    async def upload(self, satellite):
        satellite.send(GROUND, Carry(await satellite.train(satellite.mission.initial_model, 1)))
        satellite.send(GROUND, Raw(np.ones(1000)))

    @on_boot(Ground)
    async def buffer(self, ground):
        ground.publish((await ground.receive(Carry)).model, 1)
        ground.memory["buffer"] = {"first": (await ground.receive(Carry)).model}
        buffer = []
        while carried := await ground.receive(Carry, 60 * SECOND_NS):
            buffer.append(carried.model)
        await ground.sleep(1e6)
    """
    before = "import numpy as np\nclass Raw(Message):\n    values: np.ndarray\n"
    settings = CHEAP | {"links.always_connected": True, "training.rounds": 2, "duration_s": 100}
    run = fly_mode(tmp_path, body, settings, before)
    assert_accounted(run)
    assert run.summary["updates_dropped"] == {"mission ended": 3}
    assert run.summary["payload_bytes"] >= 4 * (8000 + 4 * run.summary["parameters"])


def test_models_that_satellites_keep_are_scored_on_their_own_rows(tmp_path):
    body = """
    @on_boot(Satellite)
    async def keep(self, satellite):
        own = satellite.adopt(await satellite.train(satellite.mission.initial_model, 1), 1)
        satellite.event("own", accuracy=(await satellite.score(own, satellite.held_out)).accuracy)

    @on_boot(Ground)
    async def close(self, ground):
        await ground.sleep(60)
        ground.publish(ground.mission.initial_model, 1)
    """
    run = fly_mode(tmp_path, body, CHEAP)
    own = {event["node"]: event["accuracy"] for event in run.events("own")}
    assert {row["satellite"]: row["adopted_accuracy"] for row in run.satellites} == own
    assert run.rounds[0]["adopted_accuracy"] == pytest.approx(np.mean([*own.values()]))
