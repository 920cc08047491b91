"""Small missions with random protocols and faults, and the invariants that each must keep."""

import random

import psutil

import flightsw_ground
from support import assert_accounted, write_plugin

MODES = ("simultaneous", "sequential", "asynchronous", "flat", "orbital")
CIPHERS = ("aes-gcm", "fernet", "otp", "none")

# The real cipher under another name, with each use of a key written to a log.
SPY = """
    from dataclasses import dataclass
    from flightsw import hookimpl
    from flightsw_plugins import security

    @dataclass(frozen=True)
    class Spy(next(cls for cls in security.ciphers() if cls.name == {cipher!r})):
        name = "spy"

        def seal(self, key, nonce, *rest):
            with open({log!r}, "a") as log:
                print(nonce, key.hex(), file=log)
            return super().seal(key, nonce, *rest)

    @hookimpl
    def ciphers():
        return [Spy]
"""


def random_fault(rng):
    kind = rng.choice(["reset", "reset", "loss", "link-outage", "station-outage", "bit-flip", "poison"])
    fault = {"kind": kind}
    if kind != "loss" and rng.random() < 0.3:
        fault["rate_per_h"] = rng.uniform(2, 30)
    else:
        # Most of a round is idle, so aim at its busy start.
        fault["at_s"] = 600 * rng.randrange(3) + 10 ** rng.uniform(-2, 2)
    if kind in ("link-outage", "station-outage", "poison"):
        fault["duration_s"] = 10 ** rng.uniform(0, 3)
    return fault


def random_settings(seed):
    rng = random.Random(seed)
    cipher = CIPHERS[seed // len(MODES) % len(CIPHERS)]
    keys = rng.choice(["preshared", "bb84"] + ["ml-kem"] * (cipher != "otp"))
    return cipher, {
        "seed": seed,
        "duration_s": 3600,
        "constellation.walker": rng.choice(["53:10/1/0", "53:12/1/0", "70:20/2/1"]),
        "model.circuit": "zz-real-amplitudes",
        "training.mode": MODES[seed % len(MODES)],
        "training.rounds": 3,
        "training.steps": 2,
        "security.keys": keys,
        "security.cipher": "spy",
        "payload.codec": rng.choice(["float32", "quantized", "delta"]),
        "compute.flops": 10 ** rng.uniform(4.5, 8),
        "links.frame_bytes": rng.choice([128, 1024]),
        "links.frame_loss": rng.choice([0, 0.1, 0.3]),
        "links.bit_error_rate": rng.choice([0, 1e-5]),
        "links.ground.bit_rate_bps": rng.choice([9600, 256_000]),
        "runtime.isolation": "process" if rng.random() < 0.2 else "inline",
        "faults": [random_fault(rng) for _ in range(rng.randrange(1, 9))],
    }


def check_invariants(folder, seed):
    print(f'To reproduce: .venv/bin/pytest "tests/soak/test_random_missions.py::test_invariants[{seed}]"')
    cipher, settings = random_settings(seed)
    (log := folder / "keys.log").touch()
    spy = write_plugin(folder, SPY.format(cipher=cipher, log=str(log)))
    before = set(psutil.Process().children(recursive=True))
    try:
        run = flightsw_ground.run("default", settings, out=folder / "run", plugins=[spy])
    except flightsw_ground.MissionFailed as failed:
        run = failed.run
    assert run.summary["faults"] == []
    assert run.summary["stop_reason"] != "interrupted"
    assert set(psutil.Process().children(recursive=True)) <= before
    assert_accounted(run)
    # A forked ring would publish a lap twice.
    published = [event["round_number"] for event in run.events("model_published")]
    assert published == sorted(set(published))
    uses = log.read_text().splitlines()
    assert len(uses) > 0 or not run.events("model_hop")
    if cipher == "otp":
        pads = [use.split()[1] for use in uses]
        pieces = [pad[at : at + 24] for pad in pads for at in range(0, len(pad) - 23, 2)]
        assert len(pieces) == len(set(pieces))
    elif cipher != "none":
        assert len(uses) == len(set(uses))
