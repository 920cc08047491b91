"""The hard seams of the executive, each proved by a small plugin on the public API."""

import pytest

import flightsw_ground
from quick_modes import fly_mode
from support import assert_accounted, fly, write_plugin

ISOLATIONS = pytest.mark.parametrize("isolation", ["inline", "process"])


def times_s(run, name, node=None):
    return [event["time_s"] for event in run.events(name) if node in (None, event["node"])]


@pytest.mark.slow
@ISOLATIONS
def test_a_reset_in_mid_round_loses_and_repeats_no_update(tmp_path, isolation):
    settings = {
        "compute.flops": 1e6,
        "runtime.isolation": isolation,
        "training.rounds": 2,
        "payload.codec": "float64",
    }
    calm = fly(tmp_path / "calm", settings)
    clusters = calm.events("roles_assigned")[0]["clusters"]
    primary = max(clusters, key=lambda name: len(clusters[name]))
    secondary = clusters[primary][0]
    trained_s = {name: times_s(calm, "update_trained", name)[0] for name in (primary, secondary)}
    # While the secondary trains; then while the primary holds its cluster's models, twice.
    strikes = [(secondary, trained_s[secondary] - 0.01), (primary, trained_s[primary] - 0.01)]
    strikes.append((primary, trained_s[secondary] + 11.5))
    faults = [{"kind": "reset", "satellite": name, "at_s": at_s} for name, at_s in strikes]
    shaken = fly(tmp_path / "shaken", settings | {"faults": faults})
    assert_accounted(shaken)
    assert shaken.summary["resets"] == 3
    assert shaken.rounds[0]["end_s"] > calm.rounds[0]["end_s"] + 10
    for key in ("updates_trained", "updates_aggregated", "payload_bytes", "model_sha256"):
        assert shaken.summary[key] == calm.summary[key]


@pytest.mark.slow
def test_a_reset_at_any_moment_of_a_round_changes_nothing_but_time(tmp_path):
    settings = {"training.rounds": 1, "payload.codec": "float64", "security.keys": "preshared"}
    calm = fly(tmp_path, settings)
    expected, moments = calm.summary, calm.events("model_hop", "update_trained")
    for event in [each for each in moments if each["node"] != "ground"][::5]:
        fault = {"kind": "reset", "satellite": event["node"], "at_s": event["time_s"] + 1e-6}
        shaken = fly(tmp_path, settings | {"faults": [fault]})
        assert_accounted(shaken)
        assert shaken.summary["model_sha256"] == expected["model_sha256"], fault


@ISOLATIONS
def test_a_key_source_that_talks_fills_the_pool_while_a_model_waits(tmp_path, isolation):
    source = """
        from dataclasses import dataclass
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
        from flightsw import LinkMessage, hookimpl, on_message

        class Offer(LinkMessage):
            block: int
            public: bytes

        class Answer(Offer):
            pass

        def agree(private, message):
            return 2 * private.exchange(X25519PublicKey.from_public_bytes(message.public))

        @dataclass(frozen=True)
        class Slow:
            name = "slow"

            async def establish(self, node, pool):
                private, block = X25519PrivateKey.generate(), node.now_ns
                node.send(pool.peer, Offer(block, private.public_key().public_bytes_raw()))
                answer = await node.receive(Answer, where=lambda answer: answer.sender == pool.peer)
                pool.add(block, agree(private, answer))

            @on_message(Offer)
            async def answer(self, node, offer):
                await node.sleep(7)
                private = X25519PrivateKey.generate()
                node.pool(offer.sender).add(offer.block, agree(private, offer))
                node.send(offer.sender, Answer(offer.block, private.public_key().public_bytes_raw()))

        @hookimpl
        def key_sources():
            return [Slow]
    """
    settings = {"security.keys": "slow", "runtime.isolation": isolation}
    run = fly(tmp_path, settings, plugins=[write_plugin(tmp_path, source)])
    keyed_s = {frozenset((e["node"], e["peer"])): e["time_s"] for e in reversed(run.events("link_keyed"))}
    hops = run.events("model_hop")
    assert min(keyed_s.values()) > 7
    assert all(hop["time_s"] > keyed_s[frozenset((hop["node"], hop["peer"]))] for hop in hops)
    assert run.summary["updates_aggregated"] == run.summary["updates_trained"] > 0


@ISOLATIONS
def test_a_model_passes_between_satellites_with_no_ground_contact(tmp_path, isolation):
    body = """
    @on_boot(Satellite)
    async def begin(self, satellite):
        if satellite.name == satellite.plan.satellites[0]:
            satellite.send(satellite.name, Carry(satellite.mission.initial_model))

    @on_message(Carry)
    async def carry(self, satellite, message):
        model, names = await satellite.train(message.model, 1), satellite.plan.satellites
        if satellite.name == names[-1]:
            satellite.publish(model, 1)
        else:
            satellite.send(names[names.index(satellite.name) + 1], Carry(model))
    """
    pole = [{"name": "Pole", "lat_deg": 90, "lon_deg": 0}]
    run = fly_mode(tmp_path, body, {"stations": pole, "runtime.isolation": isolation})
    assert run.summary["updates_aggregated"] == 12
    assert (run.arrays("")["windows"]["a"] > 0).all()


@ISOLATIONS
def test_a_satellite_relays_while_it_trains(tmp_path, isolation):
    body = """
    @on_boot(Satellite)
    async def begin(self, satellite):
        first, middle, last = satellite.plan.satellites[:3]
        if satellite.name == middle:
            satellite.publish(await satellite.train(satellite.mission.initial_model, 1), 1)
        elif satellite.name == first:
            await satellite.sleep(1)
            satellite.send(last, Carry(satellite.mission.initial_model))

    @on_message(Carry)
    async def arrive(self, satellite, message):
        satellite.event("arrived")
    """
    run = fly_mode(tmp_path, body, {"compute.flops": 1e5, "runtime.isolation": isolation})
    [trained], [arrived] = run.events("update_trained"), run.events("arrived")
    assert run.events("model_hop")[0]["node"] == trained["node"] != arrived["node"]
    assert 1 < arrived["time_s"] < 2 < trained["time_s"] - 10


def test_a_long_message_resumes_in_the_next_contact(tmp_path):
    body = """
    @on_boot(Ground)
    async def begin(self, ground):
        first = min(ground.plan.contacts(GROUND), key=lambda contact: contact.start_ns)
        size = int((first.end_ns - first.start_ns) / SECOND_NS * first.send_bps / 8 * 1.2)
        ground.event("sent", size=size, first_ends_s=first.end_ns / SECOND_NS)
        ground.send(first.peer, Long(bytes(size)))

    @on_message(Long)
    async def arrive(self, satellite, message):
        satellite.event("arrived", size=len(message.data))
        satellite.publish(await satellite.train(satellite.mission.initial_model, 1), 1)
    """
    settings = {"constellation.walker": "53:1/1/0", "links.ground.bit_rate_bps": 2400, "duration_s": 86400}
    run = fly_mode(tmp_path, body, settings)
    [sent], [arrived] = run.events("sent"), run.events("arrived")
    assert arrived["size"] == sent["size"]
    assert arrived["time_s"] > sent["first_ends_s"]
    assert run.summary["sealed_bytes"] < 1.1 * sent["size"]


@ISOLATIONS
def test_times_may_be_floats_or_infinite_and_numbers_numpys(tmp_path, isolation):
    body = """
    @on_boot(Satellite)
    async def begin(self, satellite):
        import numpy as np
        await satellite.sleep_until(0.5e9)
        model = await satellite.train(satellite.mission.initial_model, np.int64(1), float("inf"))
        satellite.send(GROUND, Carry(Model(model.parameters, np.int64(5), model.updates)), 100.5e9)
        await satellite.sleep(1e300)

    @on_boot(Ground)
    async def listen(self, ground):
        ground.publish((await ground.receive(Carry, float("inf"))).model, 1)
    """
    settings = {
        "constellation.walker": "53:1/1/0",
        "links.always_connected": True,
        "runtime.isolation": isolation,
    }
    assert 0.5 < fly_mode(tmp_path, body, settings).summary["mission_s"] < 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("while True: pass", "cpu"),
        ("__import__('time').sleep(99)", "hang"),
        ("__import__('ctypes').string_at(0)", "crash"),
        ("await ground.compute(lambda: 1 / 0, 1)", "exception"),
    ],
)
def test_a_bug_on_the_ground_ends_the_mission_with_one_fault(tmp_path, statement, cause):
    body = f"""
    @on_boot(Ground)
    async def misbehave(self, ground):
        {statement}
    """
    settings = {"runtime.isolation": "process", "budgets.hook_cpu_s": 0.2, "budgets.hang_s": 0.3}
    with pytest.raises(flightsw_ground.MissionFailed) as failed:
        fly_mode(tmp_path, body, settings)
    [fault] = failed.value.run.summary["faults"]
    assert (fault["cause"], fault["plugin"], fault["nodes"]) == (
        cause,
        str(tmp_path / "plugin.py"),
        ["ground"],
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "    steps: int = option(5, '')",
            "training.steps is a setting of both the mode 'test' and flightsw",
        ),
        ("    decay: float = option(5, '')", "both the mode 'test' and the optimizer 'adam'"),
        ("    folder: object = option(__import__('pathlib').Path(), '')", "cannot be sent on board"),
        (
            "    def prepare(self, mission): 1 / 0",
            r"plugin.py, line \d+, failed to prepare: ZeroDivisionError",
        ),
    ],
)
def test_an_option_that_clashes_or_cannot_fly_is_refused(tmp_path, body, message):
    with pytest.raises(flightsw_ground.InputError, match=message):
        fly_mode(tmp_path, body)


def test_a_plugin_file_that_is_not_picked_is_pointed_out(tmp_path):
    [note] = fly_mode(tmp_path, "", {"training.mode": "simultaneous"}).summary["notes"]
    assert note.startswith(f"Nothing of {tmp_path / 'plugin.py'} flew")


def test_a_message_that_nobody_takes_is_not_blamed_on_the_link(tmp_path):
    body = """
    wait_s: float = option(float("inf"), "")

    @on_boot(Ground)
    async def begin(self, ground):
        ground.send(ground.plan.satellites[0], Carry(ground.mission.initial_model), 60 * SECOND_NS)
        await ground.sleep(self.wait_s)
    """
    with pytest.raises(flightsw_ground.MissionFailed, match="1 message arrived and no handler") as failed:
        fly_mode(tmp_path, body, {"links.always_connected": True})
    verdict = failed.value.run.summary["verdict"]
    assert [line["resource"] for line in verdict if line["fits"] is False] == ["participation"]


def test_arrays_cross_links_and_resets_exactly(tmp_path):
    body = """
    @on_boot(Satellite)
    async def begin(self, satellite):
        if "mask" not in satellite.state:
            satellite.state["mask"] = np.eye(2, dtype=np.int8)
        else:
            satellite.send(GROUND, Arrays(np.array([0.1, 1e-300]), satellite.state["mask"] * 3))
            await satellite.sleep(5)
            satellite.publish(await satellite.train(satellite.mission.initial_model, 1), 1)

    @on_boot(Ground)
    async def listen(self, ground):
        heard = await ground.receive(Arrays)
        ground.event("heard", doubled=heard.momentum * 2, dtype=str(heard.mask.dtype), mask=heard.mask.T)

import numpy as np

class Arrays(Message):
    momentum: Floats
    mask: np.ndarray
    """
    settings = {"constellation.walker": "53:1/1/0", "links.always_connected": True}
    [heard] = fly_mode(tmp_path, body, settings | {"faults": [{"kind": "reset", "at_s": 1}]}).events("heard")
    assert heard["dtype"] == "int8"
    assert (heard["doubled"], heard["mask"]) == ([0.2, 2e-300], [[3, 0], [0, 3]])


def test_a_timer_ticks_on_every_satellite_and_a_cut_tick_runs_again(tmp_path):
    body = """
    period_s: float = option(100.0, "")

    @on_timer(Satellite, "period_s")
    async def tick(self, satellite, tick):
        model = await satellite.train(satellite.mission.initial_model, tick)
        await satellite.sleep(50)
        satellite.event("ticked", tick=tick)
        satellite.publish(model, tick, fly_on=True)
    """
    faults = [{"kind": "reset", "at_s": 120}]
    run = fly_mode(tmp_path, body, {"duration_s": 290, "faults": faults, "constellation.walker": "53:2/1/0"})
    assert sorted(event["tick"] for event in run.events("ticked")) == [1, 1, 2, 2, 3, 3]
    assert run.summary["updates_trained"] == run.summary["updates_aggregated"] == 6


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"routing.queue_messages": 2}, "queue full"), ({"budgets.store_mib": 0.02}, "store full")],
)
def test_a_full_queue_or_store_drops_the_newcomer_and_says_so(tmp_path, limit, reason):
    body = """
    @on_boot(Satellite)
    async def flood(self, satellite):
        for number in range(1, 12):
            satellite.send(GROUND, Carry(await satellite.train(satellite.mission.initial_model, number)))
        satellite.publish(await satellite.train(satellite.mission.initial_model, 1), 1)
    """
    pole = [{"name": "Pole", "lat_deg": 90, "lon_deg": 0}]
    run = fly_mode(tmp_path, body, {"stations": pole, "constellation.walker": "53:1/1/0"} | limit)
    assert_accounted(run)
    assert set(run.summary["updates_dropped"]) == {reason, "mission ended"}
    assert not next(line for line in run.summary["verdict"] if line["resource"] == "store")["fits"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("await __import__('asyncio').sleep(0)", "can await only the node's own methods"),
        ("ground.send(GROUND, Loose({'m': ground.mission.initial_model}))", "Loose holds a Model where"),
        ("ground.send(GROUND, Long(1.5))", r"Long\(data\) does not match its annotations"),
        ("ground.send(GROUND, Carry(3))", r"Carry\(model\) does not match its annotations"),
        ("while True: await ground.sleep_until(ground.now_ns + 10)", "Times are in nanoseconds"),
        ("ground.emit('x')", "is not an Event"),
        ("ground.emit(type('Mine', (Event,), {})())", "Add Mine to the plugin's `declares`"),
        ("await ground.compute(lambda: ground.state.update(a=1), 1)", "A job cannot change the node"),
        ("ground.event(7)", "cannot name an event"),
        ("ground.begin_round('first')", "Expected `int`"),
        (
            "ground.publish(ground.mission.initial_model - ground.mission.initial_model, 1)",
            "cannot be scored",
        ),
        ("ground.send(ground.plan.names[1], Carry(Model([1.0])))", "as a CodecArray"),
        ("ground.event('mine', model=ground.mission.initial_model)", "Model cannot be kept here"),
        ("await ground.compute(int, -1)", "cannot cost -1"),
        ("ground.send('nobody', Carry(ground.mission.initial_model))", "no node named 'nobody'"),
        ("ground.send(GROUND, Open(ground.mission.initial_model))", "not sealed, so it cannot hold a Model"),
        ("ground.publish(Model(ground.mission.initial_model.parameters * float('nan')), 1)", "not finite"),
    ],
)
def test_a_misused_node_fails_the_run_and_names_the_handler(tmp_path, statement, complaint):
    body = f"""
    @on_boot(Ground)
    async def misuse(self, ground):
        {statement}

class Loose(Message):
    anything: dict

class Open(ServiceMessage):
    model: Model
    """
    with pytest.raises(flightsw_ground.MissionFailed, match=complaint) as failed:
        fly_mode(tmp_path, body)
    assert failed.value.run.summary["stop_reason"] == "ground fault"
    assert failed.value.run.summary["faults"][0]["hook"] == "misuse"


def test_a_merge_unwraps_angles_and_leaves_out_what_is_unsound(tmp_path):
    body = """
    @on_boot(Satellite)
    async def merge(self, satellite):
        base, periods = satellite.mission.initial_model, satellite.mission.architecture.periods
        good, turned, broken, weightless = [await satellite.train(base, number) for number in (1, 2, 3, 4)]
        models = [
            good.with_parameters(base.parameters + 0.1),
            good.with_parameters(base.parameters + 0.1),
            turned.with_parameters(base.parameters + 0.3 - periods),
            broken.with_parameters(base.parameters * float("inf")),
            Model(base.parameters + 9, 0, weightless.updates),
        ]
        merged = satellite.merge(models, base)
        satellite.event("moved", by=merged.parameters - base.parameters, angles=(periods > 0).sum())
        satellite.publish(merged, 1)
    """
    run = fly_mode(tmp_path, body, {"constellation.walker": "53:1/1/0", "training.aggregator": "fedavg"})
    [moved] = run.events("moved")
    assert moved["angles"] > 0
    assert moved["by"] == pytest.approx([0.2] * run.summary["parameters"])
    assert run.summary["updates_dropped"] == {"not finite": 1, "zero weight": 1}
    assert_accounted(run)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_beginning_steps_early_changes_no_event(tmp_path, monkeypatch, seed):
    settings = {"seed": seed, "constellation.walker": "53:36/3/1", "links.frame_loss": 0.1}
    settings["faults"] = [{"kind": "reset", "at_s": 0.3 * number} for number in range(1, 6)]
    early = fly(tmp_path, settings).events()
    monkeypatch.setattr("flightsw_ground.engine.look_ahead.LookAhead._begin", lambda *_: None)
    assert fly(tmp_path, settings).events() == early
