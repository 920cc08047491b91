import os
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue

import msgspec
import psutil
import pytest

from flightsw import InputError
from flightsw.plugin_source import PluginSource
from flightsw_ground import MissionFailed, Run, onboard
from flightsw_ground.operations.remote import tls
from flightsw_ground.operations.remote.inventory import differences, take_inventory
from flightsw_ground.operations.remote.launcher import RemoteLauncher
from flightsw_ground.operations.remote.listener import TlsListener
from flightsw_ground.operations.remote.onboard import parse_address
from operations_rig import FOUR, NAMES, connect, eventually, free_port, started
from support import fly, write_plugin

TOKEN = "a token that only these tests know"
SEAT = NAMES[1]
FAULTY = f"""
    import time
    from flightsw import hookimpl

    @hookimpl
    def onboard_round_started(satellite, round_number):
        if satellite.name == {SEAT!r}:
            {{}}
"""


@contextmanager
def seated_mission(folder, monkeypatch, overrides=None, **arguments):
    """A mission on a thread: its future, and the address to join it at."""
    monkeypatch.setenv("FLIGHTSW_TOKEN", TOKEN)
    seat = {"runtime.seats": [SEAT], "runtime.seat_port": free_port(), "runtime.seat_wait_s": 60}
    with ThreadPoolExecutor() as pool:
        flying = pool.submit(fly, folder, FOUR | seat | (overrides or {}), **arguments)
        yield flying, f"127.0.0.1:{seat['runtime.seat_port']}"


@pytest.mark.slow
def test_an_outside_process_gives_the_same_mission_through_resets_and_qkd(tmp_path):
    reset = {"kind": "reset", "satellite": SEAT, "at_s": 100.03}
    overrides = {"security.keys": "bb84", "runtime.isolation": "process", "faults": [reset]}
    plain = fly(tmp_path, FOUR | overrides)
    seat = ["--set", f"runtime.seats={SEAT}", "--set", "runtime.seat_port=0"]
    with started("run", plain.folder / "scenario.toml", "--out", tmp_path / "seated", *seat) as mission:
        address = re.search(r"--connect (127\.0\.0\.1:\d+)", mission.stderr.readline())[1]
        token = mission.stderr.readline().split()[-1]
        with started("onboard", "--connect", address) as joiner:
            assert f"{SEAT} was flown here" in joiner.communicate(token + "\n")[0]
        assert (mission.wait(), joiner.returncode) == (0, 0)
    run = Run(tmp_path / "seated")
    assert run.summary["model_sha256"] == plain.summary["model_sha256"]
    assert run.events() == plain.events()
    [row] = [row for row in run.satellites if row["satellite"] == SEAT]
    assert row["resets"] == 1 and row["qkd_s"] > 0 and 20 < row["peak_rss_mib"] < 64
    assert not [path for path in run.folder.iterdir() if token.encode() in path.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize(("cause", "line"), [("memory", "bytearray(1 << 30)"), ("hang", "time.sleep(999)")])
def test_budgets_hold_on_the_seats_computer_and_the_plugin_is_named(tmp_path, monkeypatch, cause, line):
    ours, theirs = (write_plugin(tmp_path, FAULTY.format(line), name) for name in ("ours.py", "theirs.py"))
    budgets = {"budgets.hang_s": 0.2, "budgets.resets": 1}
    # The mission itself is inline, and so enforces nothing.
    with seated_mission(tmp_path, monkeypatch, budgets, plugins=[ours]) as (flying, address):
        assert onboard(address, plugins=[theirs]) == SEAT
    summary = flying.exception().run.summary
    [fault] = summary["faults"]
    assert (fault["cause"], fault["plugin"], fault["hook"]) == (cause, str(ours), "onboard_round_started")
    assert summary["rounds_completed"] == 3


def test_nobody_but_a_matching_holder_of_the_token_takes_the_seat(tmp_path, monkeypatch):
    plugin = write_plugin(tmp_path, FAULTY.format("pass"))
    edited = write_plugin(tmp_path, FAULTY.format("time.time()"), "edited.py")
    with seated_mission(tmp_path, monkeypatch, plugins=[plugin]) as (flying, address), ExitStack() as stack:
        port = parse_address(address)[1]
        for garbage in (b"", b"\x16\x03\x01\x02", b"GET / HTTP/1.1\r\n\r\n", os.urandom(1000)):
            stack.enter_context(connect(port)).sendall(garbage)
        for arguments, message in [
            ({"token": "another token, which is as long"}, "has another token"),
            ({"token": "short"}, "at least 20 characters"),
            ({}, "has the plugin plugin.py. Give the same text with --plugin"),
            ({"plugins": [plugin, edited]}, "no plugin with the text of the seat's edited.py"),
            ({"plugins": [plugin], "satellite": NAMES[0]}, f"The vacant seats are {SEAT}"),
        ]:
            with pytest.raises(InputError, match=message):
                onboard(address, **arguments)
        with monkeypatch.context() as patch:
            patch.setattr("flightsw_ground.operations.remote.inventory.version", lambda _: "99.0")
            with pytest.raises(InputError, match=r"flightsw is version .* and 99\.0\+\w+ in the seat"):
                onboard(address, plugins=[plugin])
        assert onboard(address, plugins=[plugin]) == SEAT
    assert flying.result().summary["updates_aggregated"] == 12


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [True, False])
def test_the_mission_flies_on_when_the_seats_computer_dies(tmp_path, monkeypatch, comes_back):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:

        def pull_the_plug(row):
            if row["round"] == 1:
                family.extend(psutil.Process(joiner.pid).children(recursive=True))
                joiner.kill()
                joiner.wait()
                if comes_back:
                    pool.submit(eventually, rejoin)
                else:
                    monkeypatch.setattr(RemoteLauncher, "wait_s", property(lambda _: 0.1), raising=False)

        def rejoin():
            # The seat is taken until the mission has noticed.
            with suppress(InputError):
                return onboard(address)

        family = []
        with seated_mission(tmp_path, monkeypatch, progress=pull_the_plug) as (flying, address):
            joiner = stack.enter_context(started("onboard", "--connect", address, FLIGHTSW_TOKEN=TOKEN))
    assert isinstance(failed := flying.exception(), MissionFailed)
    assert f"On {SEAT}: The computer in its seat stopped answering." in str(failed)
    assert failed.run.summary["rounds_completed"] == 3
    assert len(failed.run.events("satellite_lost")) == (0 if comes_back else 1)
    assert failed.run.rounds[-1]["updates"] == (4 if comes_back else 3)
    assert len(family) == 2
    eventually(lambda: all(not each.is_running() or each.status() == "zombie" for each in family), 10)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"runtime.seat_wait_s": 0.05}, f"Nobody took the seat of {SEAT}"),
        ({"runtime.seats": ["SAT-1-9"]}, "'SAT-1-9', which is not in this mission"),
        ({"runtime.listen": "127.0.0.2"}, "is not a setting"),
    ],
)
def test_a_seat_that_cannot_be_filled_leaves_nothing_behind(tmp_path, monkeypatch, overrides, message):
    with seated_mission(tmp_path, monkeypatch, overrides) as (flying, address):
        with pytest.raises(InputError, match=message):
            flying.result()
        with pytest.raises(InputError, match="No mission answers"):
            onboard(address, wait_s=0)
    assert not (tmp_path / "run").exists()


def test_the_environment_alone_chooses_another_address(tmp_path, monkeypatch):
    monkeypatch.setenv("FLIGHTSW_LISTEN", "127.0.0.2")
    with seated_mission(tmp_path, monkeypatch) as (flying, address):
        onboard(address.replace("127.0.0.1", "127.0.0.2"))
    assert flying.result().summary["rounds_completed"] == 3


def test_the_listener_outlasts_silent_callers_and_checks_the_callers_certificate():
    server, admitted = socket.create_server(("127.0.0.1", 0)), SimpleQueue()
    port, anonymous = server.getsockname()[1], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    trusting = tls.context("another token, which is as long", "seat")
    trusting.verify_mode = ssl.CERT_NONE
    with closing(TlsListener(server, tls.context(TOKEN, "mission"), admitted.put)), ExitStack() as stack:
        silent = [stack.enter_context(connect(port)) for _ in range(100)]
        silent[0].settimeout(5)
        assert silent[0].recv(1) == b""
        for stranger in (anonymous, trusting):
            with stranger.wrap_socket(connect(port)) as refused, pytest.raises(OSError):
                refused.recv(1)
        with (
            tls.context(TOKEN, "seat").wrap_socket(connect(port)) as holder,
            admitted.get(timeout=5) as inside,
        ):
            assert (inside.version(), inside.getpeername()) == ("TLSv1.3", holder.getsockname())
    assert admitted.empty()


def test_a_broken_pipe_does_not_spoil_the_threads_next_connection():
    """It does on Python 3.14, unless the error is forgotten."""
    admitted = SimpleQueue()
    server, context = socket.create_server(("127.0.0.1", 0)), tls.context(TOKEN, "seat")
    with closing(TlsListener(server, tls.context(TOKEN, "mission"), admitted.put)), ExitStack() as stack:
        (lost, broken), (_, sound) = (
            map(stack.enter_context, (context.wrap_socket(connect(server.getsockname()[1])), admitted.get()))
            for _ in range(2)
        )
        lost.close()
        with pytest.raises(OSError):
            while True:
                broken.sendall(b"anyone there?")
        tls.forget_errors()
        sound.settimeout(0.01)
        with pytest.raises(TimeoutError):
            sound.recv(1)


def test_installed_plugins_must_match_but_spare_ones_do_no_harm():
    mission = take_inventory([PluginSource("flightsw_hil")])
    changed = mission | {"flightsw_hil": msgspec.structs.replace(mission["flightsw_hil"], digest="other")}
    assert differences(take_inventory([]), mission) == []
    assert differences(mission, take_inventory([])) == [
        "The mission has the plugin flightsw_hil. Install it."
    ]
    assert "other in the seat" in differences(mission, changed)[0]


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "127.0.0.1:99999", ":80", "a..b:80"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(InputError, match="write HOST:PORT"):
        parse_address(address)
