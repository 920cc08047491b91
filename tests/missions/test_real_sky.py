"""Missions under daylight and cloud, with few terminals."""

import csv
from collections import Counter, defaultdict
from unittest.mock import Mock

import numpy as np
import pytest

import flightsw_ground
from flightsw import GROUND, SECOND_NS, InputError
from flightsw_ground import MissionFailed
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from flightsw_plugins.security.qkd import reserve
from support import SMALL_REAL_SKY, assert_accounted

QUICK = SMALL_REAL_SKY | {"model.learner": "logistic", "training.steps": 1, "training.rounds": 2}
CLEAR = {"weather.cloud_share": 0}
SUNLIT_RING = {"constellation.altitude_km": 1500, "constellation.local_time": "18:00"}
WIDE_CROSSLINKS = {"quantum.isl.field_of_view_urad": 100, "quantum.isl.filter_nm": 1}


def fly(folder, *layers):
    settings = {key: value for layer in (QUICK, *layers) for key, value in layer.items()}
    if "groups" in settings:
        del settings["constellation.walker"]
    try:
        return flightsw_ground.run("default", settings, out=folder / "run", overwrite=True)
    except MissionFailed as failed:
        assert not failed.run.summary["faults"]
        return failed.run


def crosslinks(events):
    return [each for each in events if GROUND not in (each["node"], each["peer"])]


def causes(events):
    return {each["cause"] for each in events}


def most_at_once(run):
    """By satellite and by station."""
    changes = defaultdict(list)
    for each in run.events("qkd_exchange"):
        for end in {each["node"], each["peer"], each.get("station", GROUND)} - {GROUND}:
            changes[end] += [(each["start_ns"], 1), (each["end_ns"], -1)]
    return {end: np.cumsum([step for _, step in sorted(own)]).max() for end, own in changes.items()}


@pytest.fixture(scope="module")
def cloudy(tmp_path_factory):
    settings = {"training.rounds": 6, "duration_s": 3600, "weather.spell_h": 0.3}
    return fly(tmp_path_factory.mktemp("cloudy"), settings), prepare_flight(load(QUICK, settings))


def test_no_end_keys_more_links_at_once_than_it_has_terminals(tmp_path):
    groups = [
        {"name": "one", "walker": "53:10/1/0", "quantum": {"terminals": 1}},
        {"name": "two", "walker": "60:10/1/0", "quantum": {"acquisition_s": 45}},
    ]
    station = {"name": "Pole", "lat_deg": 0, "lon_deg": 0, "quantum_terminals": 1}
    run = fly(tmp_path, CLEAR, {"groups": groups, "stations": [station], "links.line_of_sight": False})
    most = most_at_once(run)
    assert {count for end, count in most.items() if end.startswith("one")} == {1} == {most["Pole"]}
    assert max(count for end, count in most.items() if end.startswith("two")) == 2
    for each in run.events("qkd_exchange"):
        pointing_s = (each["end_ns"] - each["start_ns"] - each["collect_ns"]) / SECOND_NS
        assert pointing_s in (0, 45 if "two" in each["node"] + each["peer"] else 30)
    assert run.summary["rounds_completed"] == 2
    assert_accounted(run)


def test_a_link_that_waits_too_long_for_a_terminal_says_so(tmp_path):
    settings = {"stations.quantum_terminals": 1, "quantum.terminals": 1, "quantum.acquisition_s": 200}
    run = fly(tmp_path, CLEAR, settings, {"constellation.walker": "53:24/1/0", "duration_s": 900})
    assert "no terminal free" in causes(run.events("link_keyless"))


def test_no_key_is_made_through_cloud_and_models_go_by_another_station(cloudy):
    run, flight = cloudy
    names = [station.name for station in flight.sky.stations]

    def is_cloudy(event, time_ns):
        return flight.weather.is_cloudy(names.index(event["station"]), np.array([time_ns]))[0]

    exchanges = [each for each in run.events("qkd_exchange") if "station" in each]
    assert exchanges and not any(is_cloudy(each, each["end_ns"] - each["collect_ns"]) for each in exchanges)
    assert "cloud" in causes(run.events("link_keyless"))
    assert run.summary["rounds_completed"] >= 5
    assert_accounted(run)


def test_stations_are_named_in_events_and_add_up_in_their_table(cloudy):
    run, flight = cloudy
    events, windows = run.events("model_hop", "qkd_exchange", "link_keyless"), flight.sky.windows
    for each in events:
        assert ("station" in each) == (GROUND in (each["node"], each["peer"]))
        if each["event"] == "model_hop" and "station" in each:
            satellite = max(flight.mission.plan.index[each[end]] for end in ("node", "peer"))
            contact = flight.mission.plan.open(GROUND, round(each["time_s"] * SECOND_NS))
            window = contact[flight.mission.plan.names[satellite]].window
            assert each["station"] == flight.sky.stations[windows["station"][window]].name
    key_bits = Counter()
    for each in run.events("qkd_exchange"):
        key_bits[each.get("station")] += each["key_bits"]
    for row in run.stations:
        assert row["key_bits"] == key_bits[row["station"]]
        assert row["key_bits_per_day"] == pytest.approx(row["key_bits"] * 86_400 / run.summary["mission_s"])
        assert row["passes_used"] <= row["passes"] and row["cloud_h"] <= row["contact_h"] + 1e-9
        assert (row["passes_used"] > 0) <= (row["bytes_up"] > 0 and row["bytes_down"] > 0)
    from_satellites = sum(row["bytes_on_air"] for row in run.satellites)
    assert sum(row["bytes_up"] for row in run.stations) == run.summary["bytes_on_air"] - from_satellites
    assert 0 < sum(row["cloud_h"] for row in run.stations) < sum(row["contact_h"] for row in run.stations)
    with (run.folder / "stations.csv").open(encoding="utf-8") as file:
        assert [row["station"] for row in csv.DictReader(file)] == [each.name for each in flight.sky.stations]


def test_under_a_closed_sky_nothing_is_sent_and_the_run_says_why(tmp_path):
    run = fly(tmp_path, {"weather.cloud_share": 1})
    assert "cloud" in run.summary["failure"]
    assert run.summary["key_bits_generated"] == 0 and "sealed_bytes" not in run.summary
    assert all(row["cloud_h"] == pytest.approx(row["contact_h"]) for row in run.stations)


@pytest.mark.parametrize("terminals", [{"quantum.night_only": True}, WIDE_CROSSLINKS])
def test_a_ring_that_is_always_sunlit_keys_no_crosslink_with_terminals_that_need_the_night(
    tmp_path, terminals
):
    run = fly(tmp_path, CLEAR, SUNLIT_RING, terminals)
    assert not crosslinks(run.events("qkd_exchange"))
    assert causes(crosslinks(run.events("link_keyless"))) == {"daylight"}


def test_format_1_kept_only_ground_links_to_the_night(tmp_path):
    run = fly(tmp_path, SUNLIT_RING, {"format": 1, "quantum.night_only": True})
    assert crosslinks(run.events("qkd_exchange"))
    assert "daylight" in causes(run.events("link_keyless"))


def test_ground_links_have_their_own_optics_where_the_earth_blocks_nothing(tmp_path):
    run = fly(tmp_path, CLEAR, {"links.line_of_sight": False, "quantum.ground.pointing_loss_db": 150})
    assert causes(run.events("link_keyless")) == {"loss"} and not run.summary["key_bits_generated"]


@pytest.mark.slow
@pytest.mark.parametrize("cipher", ["aes-gcm", "otp"])
def test_key_made_ahead_saves_waiting_and_stops_at_what_is_of_use(tmp_path, cipher):
    settings = CLEAR | {"security.cipher": cipher, "training.rounds": 3, "routing.max_hops": 1}
    on_demand = fly(tmp_path, settings, {"security.reserve_models": 0})
    assert not any("ahead" in each for each in on_demand.events("qkd_exchange"))
    waited_s = on_demand.summary["key_wait_s"]
    run = fly(tmp_path, settings)
    assert run.summary["key_wait_s"] < 0.8 * waited_s
    if cipher == "aes-gcm":
        links = Counter(frozenset((each["node"], each["peer"])) for each in run.events("qkd_exchange"))
        assert set(links.values()) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("cloud_share", [0, 0.5])
def test_satellites_sleep_through_contacts_that_need_no_key(tmp_path, monkeypatch, cloud_share):
    def flown(next_look_ns):
        monkeypatch.setattr(reserve, "_next_look_ns", looks := Mock(side_effect=next_look_ns))
        settings = {"constellation.walker": "53:24/4/1", "training.rounds": 6, "duration_s": 4 * 3600}
        return fly(tmp_path, settings, {"weather.cloud_share": cloud_share}).events(), looks.call_count

    events, looks = flown(reserve._next_look_ns)
    same, at_every_change = flown(lambda node, _: node.plan.next_change_ns(node.name, node.now_ns))
    assert events == same and any(each.get("ahead") for each in events)
    assert looks < 0.7 * at_every_change


def test_crosslinks_that_no_model_uses_are_not_keyed(tmp_path):
    exchanges = fly(tmp_path, CLEAR, {"training.mode": "flat", "training.rounds": 4}).events("qkd_exchange")
    assert any(each.get("ahead") for each in exchanges) and not crosslinks(exchanges)


def test_a_satellite_without_charge_makes_no_key(tmp_path):
    run = fly(tmp_path, CLEAR, {"power.initial_charge": 0.39, "power.solar_w": 0, "duration_s": 900})
    assert causes(run.events("link_keyless")) == {"no charge"} and not run.summary["key_bits_generated"]


@pytest.mark.parametrize(
    ("ground", "isl"), [("bb84", "ml-kem"), ("preshared", "e91"), ("decoy-bb84", "bb84")]
)
def test_crosslinks_have_their_own_key_source(tmp_path, ground, isl):
    run = fly(tmp_path, CLEAR, {"security.keys": ground, "security.isl_keys": isl})
    exchanges = run.events("qkd_exchange")
    between = crosslinks(exchanges)
    assert (len(exchanges) > len(between), bool(between)) == (ground != "preshared", isl != "ml-kem")
    assert all(("chsh" in each) == (isl == "e91") for each in between)
    assert crosslinks(run.events("model_hop")) and run.summary["rounds_completed"] == 2
    assert any("has not flown" in note for note in run.summary["notes"]) == (isl != "ml-kem")
    assert load(run.folder / "scenario.toml").isl_keys.name == isl


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"security.isl_keys": "ml-kme"}, "isl_keys is 'ml-kme'.*Did you mean ml-kem"),
        ({"security.isl_keys": "ml-kem", "security.cipher": "otp"}, "cannot use security.isl_keys"),
        ({"security.cipher": "otp", "payload.model_bytes": 45_000_000}, "more than budgets.store_mib"),
        (
            {"security.cipher": "otp", "security.keys": "preshared", "payload.model_bytes": 45_000_000},
            "pre-shared key for one model",
        ),
        ({"weather.file": "no-such.csv"}, "no-such.csv"),
    ],
)
def test_what_could_never_work_is_refused_before_launch(settings, message):
    with pytest.raises(InputError, match=message):
        prepare_flight(load(QUICK, settings))


def test_teleported_models_wait_for_pairs_from_the_channel_and_stay_float32(tmp_path):
    def flown(settings):
        run = fly(
            tmp_path, CLEAR, {"security.keys": "preshared", "security.teleport_parameters": 2}, settings
        )
        assert_accounted(run)
        assert run.model.parameters.dtype == np.float32
        return run.rounds[0]["end_s"] - run.rounds[0]["start_s"]

    assert flown({"quantum.pulse_rate_hz": 1e7}) > 5 * flown({})


def test_processes_give_the_events_that_inline_does(tmp_path):
    settings = {"quantum.terminals": 1, "duration_s": 900, "power.initial_charge": 0.41}
    inline = fly(tmp_path, settings).events()
    assert inline == fly(tmp_path, settings, {"runtime.isolation": "process"}).events()


def test_jinan_1_keys_the_ground_on_clear_nights_and_its_crosslinks_by_ml_kem(tmp_path):
    settings = {key: QUICK[key] for key in ("runtime.isolation", "model.learner", "training.steps")}
    run = flightsw_ground.run("jinan-1", settings | {"training.rounds": 12}, out=tmp_path)
    exchanges = run.events("qkd_exchange")
    assert exchanges and not crosslinks(exchanges) and crosslinks(run.events("link_keyed"))
    longitudes = {each["name"]: each["lon_deg"] for each in run.scenario["stations"]}
    for each in exchanges:
        local_h = (10.11 + each["time_s"] / 3600 + longitudes[each["station"]] / 15) % 24
        assert not 5 < local_h < 19
    assert run.summary["satellites_contributed"] == 12
    assert not any("has not flown" in note for note in run.summary["notes"])


def test_a_link_that_was_given_up_is_used_as_soon_as_it_has_key(tmp_path):
    """Its pauses have doubled to 960 s when the cloud lifts, and the idle terminal tries again sooner."""
    (cloud := tmp_path / "cloud.csv").write_text("station,time_s,cloud\nHere,0,1\nHere,1000,0\n")
    settings = {"constellation.walker": "0:1/1/0", "links.line_of_sight": False, "weather.file": str(cloud)}
    station = {"name": "Here", "lat_deg": 0, "lon_deg": 0, "gain_dbi": 70, "g_over_t_db_k": 50}
    settings |= {"stations": [station], "training.deadline_s": 3000}
    run = fly(tmp_path, settings, {"training.rounds": 1, "quantum.stray_light": False})
    [keyed], hop = run.events("qkd_exchange"), run.events("model_hop")[0]
    assert keyed["ahead"] and 1000 < keyed["time_s"] < hop["time_s"] < keyed["time_s"] + 1
