"""Small missions with random protocols and faults, and the invariants that each must keep."""

import random
from collections import Counter
from contextlib import suppress

import psutil

import flightsw_ground
from flightsw.link.transfer import SEGMENT_OVERHEAD_BYTES
from flightsw_ground.scenario.migration import IDEAL_SKY
from spacecraft_support import assert_energy_balances, assert_nothing_ran_without_charge
from support import assert_accounted, write_plugin

ROUTERS = {
    "simultaneous": ("primary-secondary", "contact-graph"),
    "sequential": ("primary-secondary", "contact-graph"),
    "asynchronous": ("primary-secondary", "contact-graph"),
    "flat": ("direct", "primary-secondary", "contact-graph"),
    "orbital": ("ring",),
    "fedsat": ("direct",),
    "fedsat-schedule": ("direct",),
    "fedasync": ("direct",),
    "fedbuff": ("direct",),
    "fedisl": ("contact-graph",),
}
# These modes merge by their papers' rules, and refuse the other aggregators.
AGGREGATORS = dict.fromkeys(("fedsat", "fedsat-schedule", "fedasync"), ("fedavg",))
WEIGHTED_MEANS = ("fedavg", "fedavgm", "fedadam")
AGGREGATORS |= dict.fromkeys(("fedbuff", "fedisl"), WEIGHTED_MEANS)
MODE_OPTIONS = {"fedbuff": {"training.buffer_size": 2}}
CHOICES = {
    "cipher": ("aes-gcm", "fernet", "otp", "none"),
    "keys": ("preshared", "bb84", "decoy-bb84", "e91", "ml-kem"),
    "codec": ("float64", "float32", "float16", "quantized", "delta"),
    "aggregator": ("fedavg", "fedavgm", "fedadam", "median", "trimmed-mean"),
}
ROUNDS = 3
# Their discussions are megabytes long, which under heavy loss takes many times as long to fly as the rest.
RARE_KEYS = {"decoy-bb84": 0.1, "e91": 0.2}

# The real cipher under another name, with each use of a key written to a log. And a service that sends
# numbered messages between random nodes, and says each time that it handles one.
SPY = """
    from dataclasses import dataclass
    from flightsw import Message, Node, ServiceMessage, hookimpl, on_message, on_timer, option, to_ns
    from flightsw_plugins import security

    @dataclass(frozen=True)
    class Spy(next(cls for cls in security.ciphers() if cls.name == {cipher!r})):
        name = "spy"

        def seal(self, key, nonce, *rest):
            with open({log!r}, "a") as log:
                print(nonce, key.hex(), file=log)
            return super().seal(key, nonce, *rest)

    class Sealed(Message):
        tick: int

    class Open(ServiceMessage):
        tick: int

    @dataclass(frozen=True)
    class Numbered:
        name = "numbered"
        period_s: float = option(1200.0, "")

        @on_timer(Node, "period_s")
        async def send(self, node, tick):
            rng = node.rng("numbered", tick)
            if rng.random() < 0.3:
                message = (Sealed, Open)[rng.integers(2)](tick)
                node.send(str(rng.choice(node.plan.names)), message, node.now_ns + to_ns(900))

        @on_message(Sealed)
        async def sealed(self, node, message):
            node.event("handled", sender=message.sender, tick=message.tick)

        @on_message(Open)
        async def open(self, node, message):
            node.event("handled", sender=message.sender, tick=message.tick)

    @hookimpl
    def ciphers():
        return [Spy]

    @hookimpl
    def services():
        return [Numbered]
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


def random_hardware(rng):
    """Power that is ample, starved or unlimited, and a body that may run hot."""
    hardware = {"power": {}, "thermal": {}}
    if (draw := rng.random()) < 0.4:
        hardware["power"] = {
            "battery_wh": 10 ** rng.uniform(-0.5, 1.3),
            "solar_w": rng.uniform(0, 50),
            "initial_charge": rng.uniform(0.3, 1),
            "min_charge": rng.choice([0, 0.2, 0.4]),
            "compute_w": rng.choice([4, 100]),
            "send_w": rng.choice([12, 200]),
        }
    elif draw < 0.5:
        hardware["power"] = {"battery_wh": "unlimited"}
    if rng.random() < 0.3:
        hardware["thermal"] = {"capacity_j_k": 10 ** rng.uniform(2, 4), "max_c": rng.uniform(0, 25)}
    return hardware


def random_satellites(seed, walker):
    """From a stream of their own: one kind of satellite, or a second group beside the first."""
    rng = random.Random(f"satellites {seed}")
    if rng.random() < 0.7:
        return {"constellation.walker": walker} | random_hardware(rng)
    # A plane each, since fedisl refuses one whose satellites cannot see each other.
    second = {"walker": "60:3/3/0", "altitude_km": 1200, "preset": rng.choice(["3u", "6u", "smallsat"])}
    groups = [{"name": "a", "walker": walker}, {"name": "b", **second}]
    return {"groups": [group | random_hardware(rng) for group in groups]}


def random_sky(seed):
    rng = random.Random(f"sky {seed}")
    if rng.random() < 0.5:
        return dict(IDEAL_SKY)
    sky = {"quantum.terminals": rng.choice([0, 1, 2, 2, 3]), "weather.cloud_share": rng.choice([0, 0.3, 0.7])}
    return sky | ({"security.isl_keys": "preshared"} if rng.random() < 0.3 else {})


def random_privacy(seed, settings):
    """Noise in a quarter of the missions, and a secure sum in half of those whose mode can mask."""
    rng, privacy = random.Random(f"privacy {seed}"), {}
    if rng.random() < 0.25:
        privacy["privacy.clip_norm"] = rng.choice([0.1, 1, 10])
        privacy["privacy.noise_multiplier"] = rng.choice([0, 0.01, 1])
    if settings["training.mode"] in ("flat", "simultaneous") and rng.random() < 0.5:
        privacy["privacy.secure_sum"] = True
        privacy["privacy.sum_min_satellites"] = rng.choice([2, 3, 3, 6])
        privacy["privacy.sum_bits"] = rng.choice([32, 64])
        privacy["training.aggregator"] = rng.choice(WEIGHTED_MEANS)
    return privacy


def random_settings(seed):
    rng = random.Random(seed)
    mode = list(ROUTERS)[seed % len(ROUTERS)]
    cipher = CHOICES["cipher"][seed // len(ROUTERS) % len(CHOICES["cipher"])]
    usable = [each for each in CHOICES["keys"] if (each, cipher) != ("ml-kem", "otp")]
    [keys] = rng.choices(usable, [RARE_KEYS.get(each, 1) for each in usable])
    settings = {
        "seed": seed,
        "duration_s": 3600,
        **random_satellites(seed, rng.choice(["53:10/1/0", "53:12/1/0", "70:20/2/1"])),
        **random_sky(seed),
        "model.circuit": "zz-real-amplitudes",
        "training.mode": mode,
        "training.rounds": ROUNDS,
        "training.steps": 2,
        **MODE_OPTIONS.get(mode, {}),
        "training.aggregator": rng.choice(AGGREGATORS.get(mode, CHOICES["aggregator"])),
        "routing.protocol": rng.choice(ROUTERS[mode]),
        "routing.queue_messages": rng.choice([4, 1024, 1024]),
        "security.keys": keys,
        "security.cipher": "spy",
        "payload.codec": rng.choice(CHOICES["codec"]),
        "compute.flops": 10 ** rng.uniform(4.5, 8),
        "links.frame_bytes": 1024 if keys in RARE_KEYS else rng.choice([128, 1024]),
        "links.frame_loss": rng.choice([0, 0.1, 0.3, 0.5, 0.8]),
        "links.bit_error_rate": rng.choice([0, 1e-5]),
        "links.ground.bit_rate_bps": rng.choice([9600, 256_000]),
        "runtime.isolation": "inline",
        "faults": [random_fault(rng) for _ in range(rng.randrange(9))],
    }
    return cipher, settings | random_privacy(seed, settings)


def random_uploads(seed, spy):
    """The spy's own file again, so that nonces, queues and state must come whole through each change."""
    rng = random.Random(f"uploads {seed}")
    return [
        {"plugin": str(spy), "at_s": 600 * rng.randrange(2) + 10 ** rng.uniform(-2, 2), "trial_s": 100}
        for _ in range(rng.choice([0, 0, 0, 0, 1, 2]))
    ]


def with_a_large_model(seed, cipher, settings):
    """One that crosses in pieces: a real one, which is also a blob in the store, or a stand-in."""
    rng = random.Random(f"model {seed}")
    real = {"model.hidden": [170, 170], "budgets.store_mib": rng.choice([0.6, 16])}
    large = rng.choice([real, real, {"model.hidden": [4], "payload.model_bytes": 140_000}])
    large |= {"model.learner": "mlp", "links.frame_bytes": 4096, "links.bit_error_rate": 0}
    large["links.frame_loss"] = min(settings["links.frame_loss"], 0.3)
    # Pads and key discussions of this size would take the time of many missions.
    large["security.keys"] = rng.choice(["preshared", "ml-kem"])
    kept = {key: value for key, value in settings.items() if key != "model.circuit"}
    return cipher.replace("otp", "aes-gcm"), kept | large | {"compute.flops": 100 * settings["compute.flops"]}


def fly(folder, settings, spy):
    with suppress(flightsw_ground.MissionFailed):
        flightsw_ground.run("default", settings, out=folder, plugins=[spy])
    return flightsw_ground.Run(folder)


def check_invariants(folder, seed, large=False, on_every_host=True):
    test = "test_invariants_with_a_large_model" if large else "test_invariants"
    print(f'To reproduce: .venv/bin/pytest "tests/soak/test_random_missions.py::{test}[{seed}]"')
    cipher, settings = random_settings(seed)
    if large:
        cipher, settings = with_a_large_model(seed, cipher, settings)
    (log := folder / "keys.log").touch()
    spy = write_plugin(folder, SPY.format(cipher=cipher, log=str(log)))
    settings["uploads"] = random_uploads(seed, spy)
    run = fly(folder / "inline", settings, spy)
    assert run.summary["faults"] == []
    assert run.summary["stop_reason"] != "interrupted"
    assert_accounted(run)
    assert_energy_balances(run)
    assert_nothing_ran_without_charge(run)
    assert_rounds_are_sane(run)
    assert_privacy_holds(run)
    assert_versions_only_rise(run)
    assert max(shares_of_the_bounds_on_bytes(run)) <= 1
    handled = Counter((event["sender"], event["tick"]) for event in run.events("handled"))
    assert set(handled.values()) <= {1}
    uses = log.read_text().splitlines()
    assert uses or not run.events("model_hop")
    assert_no_key_is_reused(cipher, uses)
    for isolation in ("process", "pooled") if on_every_host else ():
        before = set(psutil.Process().children(recursive=True))
        apart = fly(folder / isolation, settings | {"runtime.isolation": isolation}, spy)
        assert set(psutil.Process().children(recursive=True)) <= before
        assert (apart.events(), apart.rounds) == (run.events(), run.rounds)
        assert apart.summary["model_sha256"] == run.summary["model_sha256"]


def assert_versions_only_rise(run):
    newest = Counter()
    for event in run.events("image_installed"):
        assert event["version"] > newest[event["node"]]
        newest[event["node"]] = event["version"]
    assert {event["reason"] for event in run.events("upload_refused")} <= {"not the newest"}
    assert not run.events("image_rolled_back")


def assert_rounds_are_sane(run):
    # A forked ring would publish a lap twice.
    published = [event["round_number"] for event in run.events("model_published")]
    assert published == sorted(set(published))
    numbered = [event["round_number"] for event in run.events() if "round_number" in event]
    assert max(numbered, default=0) <= ROUNDS
    if run.settings["training.mode"] != "orbital":
        assert {event["node"] for event in run.events("model_published")} <= {"ground"}
    elif not run.summary["failure"]:
        [landed] = run.events("model_landed")
        assert landed["node"] == "ground"


def assert_privacy_holds(run):
    summary, settings = run.summary, run.settings
    assert (summary.get("epsilon") is not None) == (settings["privacy.noise_multiplier"] > 0)
    if settings["privacy.noise_multiplier"]:
        assert summary["epsilon_updates"] == max(row["updates_trained"] for row in run.satellites)
    if settings["privacy.secure_sum"]:
        sizes = [len(event["updates"]) for event in run.events("model_published") if event["updates"]]
        assert sizes == [event["satellites"] for event in run.events("sum_opened")]
        assert all(size >= settings["privacy.sum_min_satellites"] for size in sizes)
        reasons = {event["reason"] for event in run.events("sum_not_opened")}
        assert reasons <= {"too few to sum", "too few holders answered"}


def shares_of_the_bounds_on_bytes(run):
    """Each message may cross half the satellites, and a link message one hop, with the tries that loss needs.

    Besides, a peer that is out is probed, and then polled until it answers or is given up.
    """
    counted, frame_bytes = Counter(run.figures), run.settings["links.frame_bytes"]
    tries = 1 / (1 - run.settings["links.frame_loss"]) ** 2
    framing = frame_bytes / (frame_bytes - SEGMENT_OVERHEAD_BYTES)
    silences = counted["links_fell_silent"] + len(run.events("fault_injected"))
    probes = silences * (16 * frame_bytes + 200 * (SEGMENT_OVERHEAD_BYTES + 1))
    sealing = 100 * counted["messages_sent"]
    routed = (counted["message_bytes"] + sealing) * framing * tries * counted["satellites"] / 2
    discussed = 2 * counted["link_message_bytes"] * framing * tries
    return [
        (counted["sealed_bytes"] + counted["service_bytes"]) / (routed + probes + 1),
        counted["discussion_bytes"] / (discussed + probes + 1),
        counted["bytes_on_air"] / (2 * (routed + discussed + probes) + 1),
    ]


def assert_no_key_is_reused(cipher, uses):
    if cipher == "otp":
        pads = [use.split()[1] for use in uses]
        pieces = [pad[at : at + 24] for pad in pads for at in range(0, len(pad) - 23, 2)]
        assert len(pieces) == len(set(pieces))
    elif cipher != "none":
        assert len(uses) == len(set(uses))
