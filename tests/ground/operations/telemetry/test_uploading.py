"""Uploads to a live mission, and to a seat."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from flightsw import InputError
from flightsw_ground import onboard, run as fly_scenario, upload
from flightsw_ground.operations.telemetry import live, uploading
from operations_rig import NAMES, connect, free_port
from support import write_plugin
from upload_support import BUG, fly_with, last_flown, mode_file, upload_of, versions

TOKEN = "a token that only these tests know"


@pytest.fixture
def clock(monkeypatch):
    """Holds a live mission at its start until the test lets it run flat out."""
    now_s = [0.0]
    monkeypatch.setattr(live, "monotonic", lambda: now_s[0])
    monkeypatch.setattr(live, "_POLL_S", 0.005)
    return now_s


def live_settings():
    return {"telemetry.live_speed": 1, "telemetry.port": 0, "telemetry.command_port": free_port()} | {
        "telemetry.housekeeping_s": 0
    }


def test_an_operator_mends_a_live_mission_and_the_run_keeps_the_upload(tmp_path, clock, monkeypatch):
    buggy, mended = mode_file(tmp_path, "buggy", in_handler=BUG), mode_file(tmp_path, "mended")
    stranger = write_plugin(tmp_path, mended.read_text().replace('"mine"', '"other"'))
    overrides, notes = live_settings(), []
    port = overrides["telemetry.command_port"]
    with ThreadPoolExecutor() as pool:
        flying = pool.submit(fly_with, tmp_path, buggy, [], overrides)
        try:
            for nonsense in (b"\xff\xff\xff\xff", b"\0\0\0\1?"):
                with connect(port) as connection:
                    connection.sendall(uploading.OPENING + nonsense)
                    assert connection.makefile("rb").read()
            with pytest.raises(InputError, match="offers no plugin that this mission flies"):
                upload(stranger, port=port)
            with pytest.raises(InputError, match="trial_s is -1"):
                upload(mended, port=port, trial_s=-1)
            with monkeypatch.context() as patch, pytest.raises(InputError, match="No live mission of yours"):
                patch.setattr(live, "is_own_user", lambda _: False)
                upload(mended, port=port)
            assert upload(mended, port=port, trial_s=50, on_note=notes.append) == 1
        finally:
            clock[0] = 1e6
    run = flying.result()
    assert "will replace mode mine" in notes[0]
    assert last_flown(run) == dict.fromkeys(NAMES, "mended") and len(run.events("image_confirmed")) == 4
    assert (run.folder / "flown-upload-1.py").read_bytes() == mended.read_bytes()
    again = fly_scenario(
        run.folder / "scenario.toml", {"telemetry.live_speed": None}, out=tmp_path / "again", plugins=[buggy]
    )
    assert last_flown(again) == last_flown(run)


def test_a_port_with_no_mission_is_named(tmp_path):
    with socket.socket() as unheard, pytest.raises(InputError, match="No live mission of yours answered"):
        unheard.bind(("127.0.0.1", 0))
        upload(mode_file(tmp_path, "new"), port=unheard.getsockname()[1])


def seat_settings(monkeypatch):
    monkeypatch.setenv("FLIGHTSW_TOKEN", TOKEN)
    settings = {"runtime.seats": NAMES[:1], "runtime.seat_port": free_port(), "runtime.seat_wait_s": 60}
    return settings | {"training.rounds": 2}, f"127.0.0.1:{settings['runtime.seat_port']}"


def test_a_seat_must_trust_the_scenarios_uploads(tmp_path, monkeypatch):
    launched, (overrides, address) = mode_file(tmp_path, "launched"), seat_settings(monkeypatch)
    with ThreadPoolExecutor() as pool:
        flying = pool.submit(
            fly_with, tmp_path, launched, [upload_of(mode_file(tmp_path, "new"), 50)], overrides
        )
        with pytest.raises(InputError, match="add --trust-code"):
            onboard(address, plugins=[launched])
        onboard(address, plugins=[launched], trust_code=True)
    assert last_flown(flying.result()) == dict.fromkeys(NAMES, "new")


def test_a_seat_that_does_not_trust_a_live_mission_refuses_its_uploads(tmp_path, monkeypatch, clock):
    launched, (overrides, address) = mode_file(tmp_path, "launched"), seat_settings(monkeypatch)
    overrides |= live_settings()
    with ThreadPoolExecutor() as pool:
        flying = pool.submit(fly_with, tmp_path, launched, [], overrides)
        pool.submit(onboard, address, plugins=[launched])
        try:
            connect(overrides["telemetry.command_port"]).close()
            upload(mode_file(tmp_path, "new"), port=overrides["telemetry.command_port"])
        finally:
            clock[0] = 1e6
    run = flying.result()
    assert versions(run) == dict.fromkeys(NAMES, 1) | {NAMES[0]: 0}
    assert [(each["node"], each["reason"]) for each in run.events("upload_refused")] == [
        (NAMES[0], "takes no uploads")
    ]
