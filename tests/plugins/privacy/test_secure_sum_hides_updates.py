"""Records all that each node ever holds, and looks in it for other satellites' updates."""

from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from flightsw import GROUND, NEVER_NS, Ground, hookimpl, on_boot, stream
from flightsw.executive.executive import Executive
from flightsw.executive.store import Store
from flightsw.learning import Form, UpdateStep
from flightsw_plugins.privacy.secure_sum import protocol
from flightsw_plugins.privacy.secure_sum.roster import Terms, to_bitmap
from flightsw_plugins.security.aes_gcm import AesGcm
from mode_support import fly
from secure_sum_support import CLUSTERS, FLAT, survivors

LINEAR = {"model.circuit": "reupload", "model.learner": "logistic", "training.rounds": 1}


def signs_of(name, count):
    return stream(0, "signs", name).integers(2, size=count).astype(bool)


@dataclass(frozen=True)
class Signed(UpdateStep):
    """Gives each update a pattern of signs that is its author's own."""

    name = "signed"
    takes = gives = Form("difference")

    def apply(self, satellite, values, round_number):
        return np.where(signs_of(satellite.name, len(values)), -50.0, 50.0)


class Signing:
    update_steps = hookimpl(lambda self: [Signed])


@pytest.fixture
def seen(monkeypatch):
    """By node: each value that it stored, each message that it opened, and the masks that it knew."""
    seen = SimpleNamespace(node=None, held=defaultdict(list), masks=defaultdict(list))

    def watch(owner, name, before=None, after=None):
        original = getattr(owner, name)

        def watched(*arguments):
            if before:
                before(*arguments)
            result = original(*arguments)
            if after:
                after(result)
            return result

        monkeypatch.setattr(owner, name, watched)

    def hold(*values):
        seen.held[seen.node] += [bytes(each) for each in values]

    for name in ("step", "work"):
        watch(Executive, name, lambda executive, *_: setattr(seen, "node", executive._core.name))
    for name in ("put", "__setitem__"):
        watch(
            Store,
            name,
            lambda store, key, value, parts=(): hold(value, *(p for p in parts if isinstance(p, memoryview))),
        )
    watch(AesGcm, "open", after=hold)
    watch(protocol, "add_mask", lambda vector, seed, sign: seen.masks[seen.node].append(seed))
    return seen


def updates_found(run, seen):
    """By node, the others whose signs it held: as floats or integers of any width, at any offset."""
    patterns = {
        row["satellite"]: signs_of(row["satellite"], run.summary["parameters"]) for row in run.satellites
    }
    assert run.summary["parameters"] >= 48
    found = {}
    for node, values in seen.held.items():
        top_bits = np.frombuffer(b"".join(values), np.uint8) >= 128
        text = b"|".join(top_bits[at::width].tobytes() for width in (1, 2, 4, 8) for at in range(width))
        found[node] = {name for name, signs in patterns.items() if name != node and signs.tobytes() in text}
    return found


def roles(run):
    """A primary with members, and a satellite that only relayed others' updates."""
    clusters = run.events("roles_assigned")[0]["clusters"]
    carriers = {event["node"] for event in run.events("model_hop") if event["updates"]}
    return max(clusters, key=lambda name: len(clusters[name])), min(carriers - {GROUND, *clusters})


def fly_signed(folder, settings):
    return fly(
        folder, settings | LINEAR | {"data.partition": "iid", "payload.codec": "float32"}, plugins=[Signing()]
    )


@pytest.mark.parametrize(
    "settings", [CLUSTERS, CLUSTERS | {"training.mode": "flat"}], ids=["clusters", "flat"]
)
def test_no_relay_primary_or_ground_ever_holds_an_update(tmp_path, seen, settings):
    run = fly_signed(tmp_path, settings)
    found = updates_found(run, seen)
    assert run.summary["updates_aggregated"] == 12
    assert {GROUND, *roles(run)} <= found.keys()
    assert not any(found.values())


@pytest.mark.parametrize("is_secure", [False, True], ids=["no secure sum", "quantised but not masked"])
def test_the_same_search_finds_them_without_masks(tmp_path, seen, monkeypatch, is_secure):
    monkeypatch.setattr(protocol, "add_mask", lambda *_: None)
    settings = CLUSTERS | {"privacy.secure_sum": is_secure}
    run = fly_signed(tmp_path, settings)
    found = updates_found(run, seen)
    assert all(found[node] for node in roles(run))
    run = fly_signed(tmp_path, settings | {"training.mode": "flat"})
    assert len(updates_found(run, seen)[GROUND]) == 12


def test_the_ground_can_take_no_update_s_masks_off_not_even_a_late_one_s(tmp_path, seen):
    late = {"kind": "link-outage", "satellite": "SAT-1-03", "at_s": 0.05, "duration_s": 550}
    run = fly(tmp_path, FLAT | {"training.rounds": 2, "compute.flops": 1e6, "faults": [late]})
    assert "SAT-1-03" in survivors(run)[1] - survivors(run)[0]
    known = set(seen.masks.pop(GROUND))
    # A satellite has its own mask, and then one for each of eight neighbours.
    rounds = {name: [seeds[:9], seeds[9:]] for name, seeds in seen.masks.items()}
    own, *paired = rounds["SAT-1-03"][0]
    assert own not in known and set(paired) <= known
    for name, (first, second) in rounds.items():
        assert len({*first, *second}) == 18
        assert second[0] in known and known.isdisjoint(second[1:])
        assert name == "SAT-1-03" or len(set(first) - known) >= 7


def test_holders_refuse_a_ground_that_asks_for_too_few_or_asks_twice(tmp_path):
    terms = Terms(1, NEVER_NS, to_bitmap(range(1, 11)), tuple(range(1, 11)))

    @dataclass(frozen=True)
    class Prying:
        name = "prying"

        @on_boot(Ground)
        async def pry(self, ground):
            # Before the real sum: two satellites alone, and a stranger. After it: all but one.
            for time_ns, listed in ((0, [1, 2]), (0, [1, 2, 3, 11]), (100 * 10**9, range(2, 11))):
                await ground.sleep_until(time_ns)
                for name in ground.plan.satellites:
                    ground.send(name, protocol.Survivors(terms, to_bitmap(listed), NEVER_NS))

    class Plugin:
        services = hookimpl(lambda self: [Prying])

    run = fly(tmp_path, FLAT | {"training.rounds": 2}, plugins=[Plugin()])
    reasons = [event["reason"] for event in run.events("holder_refused") if event["node"] == "SAT-1-01"]
    assert reasons == [
        "too few to sum",
        "a survivor is not in the sum",
        "it has answered for that sum, or a later one",
    ]
    assert len(run.events("holder_refused")) == 30
    assert run.summary["sums_opened"] == 2
