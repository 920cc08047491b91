"""Uploads under a real sky, and on every host."""

from collections import Counter

import pytest

import flightsw_ground
from operations_rig import NAMES
from upload_support import BUG, fail_with, fly_with, last_flown, last_reports, mode_file, upload_of


def test_an_image_that_outlasts_a_real_pass_at_9600_bits_a_second_mends_the_mission(tmp_path):
    settings = {
        "constellation.walker": "53:6/2/0",
        "links.ground.bit_rate_bps": 9600,
        "links.frame_loss": 0.05,
        "model.learner": "logistic",
        "security.keys": "preshared",
        "routing.protocol": "direct",
        "training.mode": "mine",
        "training.rounds": 72,
        "duration_s": 43_200,
        "faults": [{"kind": "reset", "rate_per_h": 2}],
        "uploads": [upload_of(mode_file(tmp_path, "mended", padding_bytes=700_000), 7200, trial_s=1800)],
    }
    buggy = mode_file(tmp_path, "buggy", in_handler=BUG)
    run = flightsw_ground.run(settings, out=tmp_path / "run", plugins=[buggy])
    [upload], windows = run.summary["uploads"], run.array("windows")
    passes = windows[windows["a"] == 0]
    assert 8 * upload["bytes"] / 9600 > (passes["end_ns"] - passes["start_ns"]).max() / 1e9
    assert len(run.events("safe_mode")) == len(run.events("image_confirmed")) == 6
    assert run.summary["test_accuracy"] > 0.75


@pytest.mark.parametrize(
    ("cause", "line", "hosts"),
    [("exception", BUG, ("inline", "process", "pooled")), ("cpu", "while True: pass", ("process",))],
)
def test_each_host_goes_back_from_a_bad_image_alike(tmp_path, cause, line, hosts):
    launched, bad = mode_file(tmp_path, "launched"), mode_file(tmp_path, "bad", in_handler=line)
    events = []
    for isolation in hosts:
        overrides = {"runtime.isolation": isolation, "budgets.hook_cpu_s": 0.3}
        run = fail_with(tmp_path, launched, [upload_of(bad, 150)], overrides)
        assert [event["cause"] for event in run.events("image_rolled_back")] == 4 * [cause]
        assert last_flown(run) == dict.fromkeys(NAMES, "launched") and run.summary["updates_aggregated"] == 24
        events.append(run.events())
    assert all(each == events[0] for each in events)


def test_an_upload_is_sent_again_when_a_relay_is_lost_with_it(tmp_path):
    overrides = {"constellation.walker": "53:12/1/0", "links.always_connected": False}
    overrides |= {"training.round_s": 600, "training.deadline_s": 500, "links.frame_loss": 0.2}
    overrides |= {"links.isl.bit_rate_bps": 9600, "training.rounds": 8}
    uploads = [upload_of(mode_file(tmp_path, "new", padding_bytes=10_000), 100, satellites=["SAT-1-08"])]
    launched = mode_file(tmp_path, "launched")
    # The outage keeps the image at its last relay, which is then lost.
    overrides["faults"] = [
        {"kind": "link-outage", "satellite": "SAT-1-08", "at_s": 90, "duration_s": 200},
        {"kind": "loss", "satellite": "SAT-1-07", "at_s": 130},
    ]
    run = fly_with(tmp_path, launched, uploads, overrides)
    assert len(run.events("upload_sent")) == 2 and last_reports(run) == {"SAT-1-08": (1, 1, 1)}
    assert Counter(last_flown(run).values()) == {"launched": 11, "new": 1}
