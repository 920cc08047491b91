import base64
import itertools
from collections import Counter

import pytest

from flightsw import GROUND, InputError, KeyPool
from flightsw.link.sealing import Sealer
from flightsw_plugins.security import AesGcm, OneTimePad, ciphers, key_sources
from flightsw_plugins.training import training_modes
from support import SMALL, as_arguments, assert_accounted, flightsw, fly

KEYS, CIPHERS, MODES = ([each.name for each in hook()] for hook in (key_sources, ciphers, training_modes))
TINY = {"training.rounds": 2, "training.steps": 1, "quantum.pulse_rate_hz": 1e10}
# Every key source meets every cipher, and with the modes rotating, each of them meets every mode.
COMBINATIONS = [
    (keys, cipher, MODES[(row + column) % len(MODES)])
    for (row, keys), (column, cipher) in itertools.product(enumerate(KEYS), enumerate([*CIPHERS, "aes-gcm"]))
    if (keys, cipher) != ("ml-kem", "otp")
]


def secured(keys, cipher, **more):
    return TINY | {"security.keys": keys, "security.cipher": cipher} | more


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "cipher", "mode"), COMBINATIONS)
def test_key_sources_ciphers_and_modes_work_together(tmp_path, keys, cipher, mode):
    run = fly(tmp_path, secured(keys, cipher) | {"training.mode": mode, "training.rounds": 1})
    summary = run.summary
    assert_accounted(run)
    assert summary["rounds_completed"] == 1
    assert "messages_refused" not in summary
    assert (summary["links_keyed"] > 0) == summary["encrypted"] == (cipher != "none")
    assert (summary["key_bits_generated"] > 0) == (cipher != "none" and keys not in ("preshared", "ml-kem"))
    assert any("unencrypted" in note for note in summary["notes"]) == (cipher == "none")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["simultaneous", "flat"])
def test_the_model_is_the_same_under_every_cipher(tmp_path, mode):
    common = {"training.mode": mode, "payload.codec": "float32", "security.preloaded_bytes": 200_000}
    runs = [fly(tmp_path, secured("preshared", cipher) | common).summary for cipher in CIPHERS]
    assert len({(each["model_sha256"], each["updates_aggregated"]) for each in runs}) == 1
    assert len({each["bytes_on_air"] for each in runs}) > 2


@pytest.mark.slow
def test_one_seed_gives_the_same_events_under_loss_though_the_keys_differ(tmp_path):
    overrides = secured("bb84", "otp") | {"links.frame_loss": 0.1, "links.bit_error_rate": 1e-5}
    first, second = (fly(tmp_path, overrides).events() for _ in range(2))
    assert first == second


@pytest.mark.slow
def test_models_go_round_an_intercepted_link(tmp_path):
    def hops(run):
        return Counter(frozenset((hop["node"], hop["peer"])) for hop in run.events("model_hop"))

    mesh = TINY | {"constellation.walker": "53:1584/72/39", "training.rounds": 1}
    clean = fly(tmp_path, mesh)
    link = next(link for link, _ in hops(clean).most_common() if GROUND not in link)
    updates = clean.summary["updates_aggregated"]
    run = fly(tmp_path, mesh | {"security.eavesdrop_fraction": 1, "security.eavesdrop_links": [sorted(link)]})
    for exchange in run.events("qkd_exchange"):
        tapped = {exchange["node"], exchange["peer"]} == link
        assert exchange["qber"] == pytest.approx(0.255 if tapped else 0.015, abs=0.03)
        assert (exchange["key_bits"] == 0) == tapped
    assert run.summary["qkd_aborts"] > 0
    assert link not in hops(run)
    assert run.summary["updates_aggregated"] == updates


def test_with_every_link_intercepted_nothing_is_sent_and_the_run_says_why(tmp_path):
    overrides = SMALL | TINY | {"security.eavesdrop_fraction": 1}
    done = flightsw("run", *as_arguments(overrides), "--out", tmp_path / "run")
    summary = (tmp_path / "run" / "summary.json").read_text()
    assert done.returncode == 3
    assert "QKD aborted at a QBER of 2" in " ".join(done.stderr.split())
    assert '"key_bits_generated": 0' in summary
    assert "sealed_bytes" not in summary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cipher", "keys"), [(AesGcm, "bb84"), (OneTimePad, "bb84"), (OneTimePad, "preshared")]
)
def test_no_nonce_or_pad_is_used_twice_under_loss_and_resets(tmp_path, monkeypatch, cipher, keys):
    uses, seal = [], cipher.seal

    def recording(self, key, nonce, *rest):
        pieces = [key[at : at + 16] for at in range(len(key) - 15)]
        uses.extend(pieces if cipher is OneTimePad else [(key, nonce)])
        return seal(self, key, nonce, *rest)

    monkeypatch.setattr(cipher, "seal", recording)
    faults = [{"kind": "reset", "rate_per_h": 600}]
    run = fly(tmp_path, secured(keys, cipher.name) | {"links.frame_loss": 0.3, "faults": faults})
    assert run.summary["resets"] > 50
    assert run.summary["repeats_refused"] > 0
    assert len(uses) == len(set(uses)) > 20


@pytest.mark.slow
@pytest.mark.parametrize("keys", ["bb84", "ml-kem", "preshared"])
def test_no_key_is_written_out_or_follows_from_the_seed(tmp_path, monkeypatch, capfd, keys):
    secrets, start, read = set(), Sealer.__init__, KeyPool._read

    def starting(self, own, peer, secret, *rest):
        secrets.add(secret)
        start(self, own, peer, secret, *rest)

    def reading(self, *where):
        secrets.add(key := read(self, *where))
        return key

    monkeypatch.setattr(Sealer, "__init__", starting)
    monkeypatch.setattr(KeyPool, "_read", reading)
    run = fly(tmp_path, secured(keys, "aes-gcm"))
    written = (
        b"".join(path.read_bytes() for path in run.folder.iterdir()) + "".join(capfd.readouterr()).encode()
    )
    for secret in secrets:
        for spelling in secret[:12], secret[:12].hex().encode(), base64.b64encode(secret[:12]):
            assert spelling not in written
    first = secrets.copy()
    secrets.clear()
    fly(tmp_path, secured(keys, "aes-gcm"))
    assert len(first) == len(secrets) > 20
    assert not first & secrets


@pytest.mark.slow
def test_a_whole_pass_of_micius_fits_a_satellite(tmp_path):
    overrides = {
        "constellation.walker": "97.4:1/1/0",
        "constellation.altitude_km": 500,
        "links.always_connected": True,
        "quantum.ground.preset": "micius",
        "security.keys": "decoy-bb84",
        "security.exchange_bits": 10**6,
        "training.rounds": 1,
        "runtime.isolation": "process",
    }
    run = fly(tmp_path, overrides)
    assert run.events("qkd_exchange")[0]["sifted_bits"] > 1_900_000
    assert run.summary["peak_rss_mib"] < 56


def test_long_noisy_exchanges_on_all_links_at_once_share_the_memory(tmp_path):
    overrides = {"quantum.misalignment": 0.07, "security.exchange_bits": 10**6, "routing.max_hops": 1}
    run = fly(tmp_path, TINY | overrides | {"training.rounds": 1, "runtime.isolation": "process"})
    led_on_board = [each for each in run.events("qkd_exchange") if each["node"] != GROUND]
    assert len(led_on_board) >= 2
    assert all(each["leaked_bits"] > 50_000 for each in led_on_board)


@pytest.mark.slow
@pytest.mark.parametrize(("parameters", "copies"), [(3, 10_000), ("all", 400)])
def test_teleportation_is_reported_and_costs_pairs_bytes_and_time(tmp_path, parameters, copies):
    plain = fly(tmp_path, TINY).summary
    overrides = {"security.teleport_parameters": parameters, "security.teleport_copies": copies}
    run = fly(tmp_path, TINY | overrides)
    summary, qubits = run.summary, 2 if parameters == 3 else plain["parameters"] // 2
    assert_accounted(run)
    assert summary["updates_aggregated"] == plain["updates_aggregated"]
    assert summary["bell_pairs"] == 3 * copies * summary["teleported_qubits"]
    assert summary["teleported_qubits"] % qubits == 0
    assert summary["teleport_fidelity"] == pytest.approx((2 * 0.95 + 1) / 3, abs=0.005)
    assert 0 < summary["teleport_rms_error"] < 5 / copies**0.5
    assert summary["payload_bytes"] > summary["bell_pairs"] / 4
    assert summary["mission_s"] > plain["mission_s"] + 3 * copies * qubits / 1e5


def test_an_eavesdropper_with_nothing_to_intercept_is_noted(tmp_path):
    run = fly(tmp_path, secured("ml-kem", "aes-gcm") | {"security.eavesdrop_fraction": 1})
    assert any("nothing to intercept" in note for note in run.summary["notes"])


@pytest.mark.parametrize(
    ("security", "message"),
    [
        ({"keys": "ml-kem", "cipher": "otp"}, "not a one-time pad"),
        ({"cipher": "otp", "pool_kib": 1}, "pool_kib is too small"),
        ({"keys": "preshared", "preloaded_bytes": 2**26}, "cannot hold that much"),
        ({"eavesdrop_links": [["ground", "nobody"]]}, "never a link between 'ground' and 'nobody'"),
        ({"eavesdrop_links": [["ground", "ground"]]}, "never a link"),
        ({"teleport_parameters": 10**6}, "but the model has"),
        ({"teleport_parameters": "all", "teleport_copies": 10**6}, "bytes of corrections"),
        ({"keys": "decoy-bb84", "intensities": [0.1, 0.8, 0]}, "intensities must fall"),
    ],
)
def test_what_could_never_work_is_refused_before_launch(tmp_path, security, message):
    with pytest.raises(InputError, match=message):
        fly(tmp_path, {f"security.{key}": value for key, value in security.items()})
    assert not (tmp_path / "run").exists()
