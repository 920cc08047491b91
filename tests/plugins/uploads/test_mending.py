"""Missions that are mended in flight, and uploads that fail."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pytest

import flightsw as fsw
import flightsw_ground
from flightsw_ground.operations import signer
from flightsw_ground.results.headline import headline
from flightsw_ground.results.report.software import version_spans
from flightsw_plugins.uploads.messages import SignedImage
from operations_rig import NAMES
from support import assert_accounted, write_plugin
from upload_support import (
    BUG,
    fail_with,
    fly_with,
    last_flown,
    last_reports,
    mode_file,
    short_passes,
    upload_of,
    versions,
)

ROUTER = """
    from dataclasses import dataclass
    import flightsw as fsw
    from flightsw_plugins.routing.direct import Direct

    @dataclass(frozen=True)
    class Mine(Direct):
        name = "mine"

        def next_hop(self, node, parcel):
            {}
            return super().next_hop(node, parcel)

    @fsw.hookimpl
    def routers():
        return [Mine]
"""
HOOK = """
    from flightsw import hookimpl

    @hookimpl
    def onboard_round_started(satellite, round_number):
        satellite.state["calls"] = satellite.state.get("calls", 0) + 1
        {}
"""


def times_s(run, name, node):
    return [event["time_s"] for event in run.events(name) if event["node"] == node]


@pytest.mark.slow
def test_a_mended_mode_goes_up_at_9600_bits_a_second_across_passes_and_a_reset(tmp_path):
    buggy, mended = (
        mode_file(tmp_path, "buggy", in_handler=BUG),
        mode_file(tmp_path, "mended", padding_bytes=150_000),
    )
    settings = short_passes(tmp_path, 3, 7200) | {
        "uploads": [upload_of(mended, 600)],
        # In the middle of S1's second pass of the upload.
        "faults": [{"kind": "reset", "satellite": "S1", "at_s": 1300}],
    }
    run = flightsw_ground.run(settings, out=tmp_path / "run", plugins=[buggy])
    [upload], names = run.summary["uploads"], ["S1", "S2", "S3"]
    assert run.summary["budgets_enforced"] and upload["bytes"] > 2 * 60 * 9600 / 8
    for name in names:
        [safe_s], [installed_s] = times_s(run, "safe_mode", name), times_s(run, "image_installed", name)
        [confirmed_s] = times_s(run, "image_confirmed", name)
        assert safe_s < 600 and 1800 < installed_s < times_s(run, "update_trained", name)[0] <= confirmed_s
    assert len(run.events("upload_sent")) == 3 and len(times_s(run, "reset", "S1")) == 4
    assert last_reports(run) == dict.fromkeys(names, (1, 1, 1))
    assert run.curve[0]["server_test_accuracy"] < 0.4 and run.summary["test_accuracy"] > 0.75
    assert_accounted(run)

    [fault] = run.summary["faults"]
    assert (fault["plugin"], fault["mended_on"], run.summary["failure"]) == (str(buggy), fault["nodes"], None)
    assert headline(run).answer == "It was mended in flight" and "In safe mode" not in str(headline(run))
    # The upload kept the orders off the air, but a faster link was not what those rounds lacked.
    assert run.summary["fits"] and "27 contributed, 9 faulted." in str(flightsw_ground.explain(run))
    story = str(flightsw_ground.explain(run, "S1"))
    assert story.index("into safe mode") < story.index("installed upload 1") < story.index("passed its trial")
    assert "The version that each satellite ran" in (run.folder / "report.html").read_text()
    spans = [(each.version, each.on_trial) for each in version_spans(run) if each.satellite == "S1"]
    assert spans == [(0, False), (1, True), (1, False)]

    # From the run's own copies, inline, and under another key.
    mended.unlink()
    inline = {"runtime.isolation": "inline"}
    again = flightsw_ground.run(run.folder / "scenario.toml", inline, out=tmp_path / "again", plugins=[buggy])
    assert (again.events(), again.rounds) == (run.events(), run.rounds)


def test_an_image_that_fails_in_any_way_leaves_the_last_good_one_flying(tmp_path):
    failures = {
        "import": ("exception", {"at_import": BUG}),
        "syntax": ("exception", {"at_import": "def ("}),
        "handler": ("exception", {"in_handler": BUG}),
        "segfault": ("crash", {"in_handler": "ctypes.string_at(0)"}),
        "early_segfault": ("crash", {"at_import": "ctypes.string_at(0)"}),
        "hang": ("hang", {"at_import": "time.sleep(999)"}),
        "memory": ("memory", {"at_import": "bytearray(1 << 30)"}),
        "store": ("store", {"in_handler": "satellite.state['much'] = bytes(2 << 20)"}),
    }
    uploads = [upload_of(mode_file(tmp_path, "good"), 50)] + [
        upload_of(mode_file(tmp_path, tag, **lines), 250 + 100 * at, satellites=NAMES[:1], check=False)
        for at, (tag, (_, lines)) in enumerate(failures.items())
    ]
    # One fault that counted would put it in safe mode, and two would lose it.
    budgets = {"budgets.resets": 1, "budgets.hang_s": 0.2, "budgets.store_mib": 1}
    overrides = budgets | {"runtime.isolation": "process", "training.rounds": 12}
    run = fail_with(tmp_path, mode_file(tmp_path, "launched"), uploads, overrides)
    expected = [(version, 1, cause) for version, (cause, _) in enumerate(failures.values(), 2)]
    rolled_back = run.events("image_rolled_back")
    assert [(each["version"], each["to_version"], each["cause"]) for each in rolled_back] == expected
    files = [f"{tmp_path / tag}.py (upload {version})" for version, tag in enumerate(failures, 2)]
    assert [fault["plugin"] for fault in run.summary["faults"]] == files
    assert BUG in run.summary["faults"][0]["traceback"]
    assert not run.events("safe_mode", "satellite_lost")
    assert last_flown(run) == dict.fromkeys(NAMES, "good") and versions(run) == dict.fromkeys(NAMES, 1)
    assert last_reports(run)[NAMES[0]] == (1, 1, 9)
    # Its state went on counting, and the orders that a bad handler choked on were still in its inbox.
    orders = [event["orders"] for event in run.events("took_part") if event["node"] == NAMES[0]]
    assert orders == list(range(1, 13)) and run.summary["updates_aggregated"] == 48


def test_forged_cut_replayed_and_misdirected_images_are_refused(tmp_path, monkeypatch):
    signed, secrets, sign = {}, set(), signer.sign

    def sign_and_keep(image, mission_id, key):
        secrets.add(key.private_bytes_raw())
        return signed.setdefault(image.version, sign(image, mission_id, key))

    monkeypatch.setattr(signer, "sign", sign_and_keep)

    @dataclass(frozen=True)
    class Tamperer(fsw.Service):
        """It has seen every upload go by, and holds the links' secrets, but not the signing key."""

        name = "tamperer"

        @fsw.on_boot(fsw.Ground)
        async def tamper(self, ground):
            await ground.sleep_until(fsw.to_ns(550))
            flipped = bytes([signed[4][0] ^ 1]) + signed[4][1:]
            for image in (flipped, signed[4][:-1], signed[4][:10], signed[1], signed[3], signed[4]):
                ground.send(NAMES[0], SignedImage(99, image))

    class Hooks:
        @fsw.hookimpl
        def services(self):
            return [Tamperer]

    uploads = [
        upload_of(mode_file(tmp_path, "older"), 10),
        upload_of(mode_file(tmp_path, "good"), 50),
        upload_of(mode_file(tmp_path, "crashes", in_handler=BUG), 250, satellites=NAMES[:1]),
        upload_of(mode_file(tmp_path, "other"), 350, satellites=NAMES[1:2]),
    ]
    overrides = {"faults": [{"kind": "reset", "satellite": NAMES[0], "at_s": 450}], "training.rounds": 8}
    run = fail_with(tmp_path, mode_file(tmp_path, "launched"), uploads, overrides, plugins=[Hooks()])
    reasons = [event["reason"] for event in run.events("upload_refused")]
    assert reasons == 3 * ["bad signature"] + 2 * ["not the newest"] + ["for other satellites"]
    assert last_flown(run) == dict.fromkeys(NAMES, "good") | {NAMES[1]: "other"}
    assert [event["refusal"] for event in run.events("upload_reported")][-6:] == reasons
    [secret] = secrets
    assert not [path for path in run.folder.iterdir() if secret in path.read_bytes()]


def test_an_upload_that_is_cut_off_for_good_changes_nothing_and_the_run_says_so(tmp_path):
    outage = {"kind": "link-outage", "satellite": "S1", "at_s": 1280}
    settings = short_passes(tmp_path, 2, 3600) | {
        "uploads": [upload_of(mode_file(tmp_path, "new", padding_bytes=100_000), 600)],
        "faults": [outage],
        "runtime.isolation": "inline",
    }
    run = flightsw_ground.run(settings, out=tmp_path / "run", plugins=[mode_file(tmp_path, "launched")])
    assert run.satellites[0]["peak_store_mib"] > 0.04, "half of it had arrived"
    assert versions(run) == {"S1": 0, "S2": 1} and last_flown(run) == {"S1": "launched", "S2": "new"}
    assert not times_s(run, "reset", "S1")
    assert any("installed on 1 of 2 satellites" in line for line in headline(run).lines)


def test_a_failed_mend_goes_back_to_safe_mode_and_a_second_mends_both(tmp_path):
    buggy = mode_file(tmp_path, "buggy", in_handler=BUG)
    uploads = [
        upload_of(mode_file(tmp_path, "no_better", in_handler=BUG), 150),
        upload_of(mode_file(tmp_path, "mended"), 350, satellites=NAMES[1:]),
    ]
    run = fail_with(tmp_path, buggy, uploads)
    assert len(times_s(run, "safe_mode", NAMES[0])) == 2 and not run.events("satellite_lost")
    assert last_flown(run) == dict.fromkeys(NAMES[1:], "mended")
    assert [sorted(fault["mended_on"]) for fault in run.summary["faults"]] == [NAMES[1:], NAMES[1:]]
    assert run.summary["failure"].startswith(f"On {NAMES[0]}: take_part in {buggy} raised")
    assert "An upload mended it on 3 others." in run.summary["failure"]
    assert f"In safe mode: {NAMES[0]}." in headline(run).lines


def test_a_fault_in_a_good_image_is_met_as_any_other_with_a_fresh_count(tmp_path):
    late_bug = mode_file(tmp_path, "late", in_handler="assert order.round_number < 5")
    run = fail_with(tmp_path, mode_file(tmp_path, "buggy", in_handler=BUG), [upload_of(late_bug, 150)])
    assert not run.events("image_rolled_back", "satellite_lost") and versions(run) == dict.fromkeys(NAMES, 1)
    assert max(Counter(event["node"] for event in run.events("fault")).values()) == 4
    assert "late.py (upload 1)" in run.summary["failure"] and "buggy.py" not in run.summary["failure"]


def test_an_upload_of_something_else_mends_no_fault(tmp_path):
    once = write_plugin(tmp_path, HOOK.format("assert round_number != 1 or satellite.status.resets"))
    uploads = [upload_of(mode_file(tmp_path, "new"), 150)]
    run = fail_with(tmp_path, mode_file(tmp_path, "launched"), uploads, plugins=[once])
    assert versions(run) == dict.fromkeys(NAMES, 1) and run.summary["faults"][0]["mended_on"] == []


def test_an_uploaded_hook_takes_the_old_ones_place_and_its_state(tmp_path):
    old = write_plugin(tmp_path, HOOK.format("assert round_number < 2"), "old.py")
    new = write_plugin(
        tmp_path, HOOK.format("satellite.event('new', calls=satellite.state['calls'])"), "new.py"
    )
    run = fly_with(tmp_path, old, [upload_of(new, 295)], {"training.mode": "flat"})
    assert [event["calls"] for event in run.events("new") if event["node"] == NAMES[0]] == [2, 3, 4]


@pytest.mark.parametrize("bug", ["return None", "assert node.name == 'ground'"])
def test_a_buggy_router_is_mended_where_a_station_is_in_sight(tmp_path, bug):
    old, new = (write_plugin(tmp_path, ROUTER.format(line), f"{at}.py") for at, line in enumerate((bug, "")))
    settings = short_passes(tmp_path, 2, 3600) | {"uploads": [upload_of(new, 600)], "training.mode": "flat"}
    settings |= {"routing.protocol": "mine", "runtime.isolation": "inline"}
    with suppress(flightsw_ground.MissionFailed):
        flightsw_ground.run(settings, out=tmp_path / "run", plugins=[old])
    run = flightsw_ground.Run(tmp_path / "run")
    assert versions(run) == {"S1": 1, "S2": 1} and not run.events("satellite_lost")
    # The ground keeps its own router, so one that is broken there too still sends no model up.
    assert run.summary["satellites_contributed"] == (0 if bug == "return None" else 2)
