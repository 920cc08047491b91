"""The conformance checks. Every plugin flies the general ones; some kinds have more of their own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from itertools import product
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from flightsw import Floats, Ints, Objective, Refused, Trainer, hookimpl, stream
from flightsw_ground.archive.run import Run
from flightsw_ground.authoring.bench import Bench, require

Check = Callable[[Bench], None]


def declares_its_options(bench: Bench) -> None:
    require(type(bench.plugin).__dataclass_params__.frozen, "make the class @dataclass(frozen=True)")
    for each in fields(bench.plugin):
        declared = each.default is not MISSING and "description" in each.metadata
        require(declared, f"declare {each.name} with flightsw.option, or annotate it as a ClassVar")


def flies_within_the_budgets(bench: Bench) -> None:
    _require_accounted(bench.in_processes)


def is_deterministic(bench: Bench) -> None:
    first, second = bench.in_processes, bench.fly({})
    require(
        first.summary["model_sha256"] == second.summary["model_sha256"] and first.events() == second.events(),
        "one seed gave two results. Use the generator that you are given, and never iterate a set of text",
    )


def survives_lossy_links_and_resets(bench: Bench) -> None:
    resets = [{"kind": "reset", "at_s": at_s} for at_s in (0.02, 0.1, 600.05)]
    _require_accounted(bench.fly({"links.frame_loss": 0.2, "links.bit_error_rate": 1e-5, "faults": resets}))


def _require_accounted(run: Run) -> None:
    require(
        "discarded by the mode" not in run.summary["updates_dropped"],
        "some updates vanished. Publish, adopt, send, store or drop every model that you train or receive",
    )


def round_trips_and_refuses_tampering(bench: Bench) -> None:
    cipher, rng = bench.plugin, stream(0, "cipher")
    for size in (1, 31, 700):
        plaintext, header = rng.bytes(size), rng.bytes(10)
        key, other_key = (rng.bytes(cipher.key_bytes(size)) for _ in range(2))
        sealed = cipher.seal(key, 7, header, plaintext, 10**9)
        require(cipher.open(key, 7, header, sealed) == plaintext, "open must give back what was sealed")
        if not key:
            continue  # It claims no protection, and every run that uses it says so.
        require(size < 8 or plaintext[:8] not in sealed, "the plaintext shows in the sealed bytes")
        changed = [
            bytes([*sealed[:at], sealed[at] ^ 0x10, *sealed[at + 1 :]]) for at in range(0, len(sealed), 7)
        ]
        forgeries = [(key, header, each) for each in (*changed, sealed[:-1], b"")]
        for each_key, each_header, each_sealed in (
            *forgeries,
            (key, header[::-1], sealed),
            (other_key, header, sealed),
        ):
            with suppress(Refused):
                cipher.open(each_key, 7, each_header, each_sealed)
                require(False, "a changed message, header or key must raise Refused")


def makes_secret_keys(bench: Bench) -> None:
    first, second = _KeySpy(), _KeySpy()
    for spy in (first, second):
        bench.fly({"security.cipher": "key-spy"}, spy)
    require(first.keys and not first.keys & second.keys, "one seed gave the same key twice. Use os.urandom")


@dataclass(eq=False)
class _KeySpy:
    """A plugin whose cipher notes the keys that it is given."""

    keys: set[bytes] = field(default_factory=set)

    @hookimpl
    def ciphers(self) -> list[type]:
        seen = self.keys

        @dataclass(frozen=True)
        class Spy:
            name: ClassVar[str] = "key-spy"
            messages_per_key: ClassVar[int] = 1000

            def key_bytes(self, plaintext_bytes: int) -> int:
                return 32

            def seal(self, key: bytes, nonce: int, header: bytes, plaintext: bytes, now_ns: int) -> bytes:
                seen.add(key)
                return key + plaintext

            def open(self, key: bytes, nonce: int, header: bytes, sealed: bytes) -> bytes:
                require(sealed.startswith(key), "the two ends of a link got different keys")
                return sealed[len(key) :]

        return [Spy]


def round_trips_and_refuses_garbage(bench: Bench) -> None:
    codec, rng = bench.plugin, stream(0, "codec")
    for size, trained in product((1, 5, 300), (False, True)):
        initial = rng.normal(size=size)
        values = initial + 0.1 * rng.normal(size=size)
        data = codec.encode(values, _context(initial, trained))
        error = np.linalg.norm(codec.decode(data, _context(initial)) - values)
        require(error < 0.5 * np.linalg.norm(values), "decode must give back roughly what was encoded")
        for garbage in (
            b"",
            data[:-1],
            data + b"\0",
            b"\xff" * len(data),
            *(rng.bytes(len(data)) for _ in range(20)),
        ):
            with suppress(Refused):
                decoded = codec.decode(garbage, _context(initial))
                sound = np.shape(decoded) == (size,) and np.isfinite(decoded).all()
                require(sound, "decode must raise Refused, or give context.size finite values")


def _context(initial: Floats, trained: bool = False) -> Any:
    return SimpleNamespace(
        peer="peer",
        size=len(initial),
        initial=initial,
        trained=trained,
        state={},
        rng=stream(0, "context"),
        room_bytes=10**6,
    )


def leaves_agreement_alone(bench: Bench) -> None:
    model = stream(0, "aggregator").normal(size=9)
    for count in (1, 2, 7):
        weights = np.arange(1, count + 1)
        combined = bench.plugin.combine(np.tile(model, (count, 1)), weights, weights, 0 * weights)
        require(np.allclose(combined, model), "equal models must combine to that model")
    require(
        np.allclose(bench.plugin.advance(model, model, {}), model), "advance must not move a settled model"
    )


def descends_within_its_declared_cost(bench: Bench) -> None:
    mission, rows, used = bench.flight.mission, bench.flight.dataset.train, [0]

    class Counting:
        def losses(self, objective: Objective, points: Floats, features: Floats, labels: Ints) -> Floats:
            used[0] += len(points) * len(labels)
            return mission.backend.losses(objective, points, features, labels)

        def gradient(self, objective: Objective, point: Floats, features: Floats, labels: Ints) -> Floats:
            used[0] += len(labels) * mission.backend.gradient_evaluations(mission.classifier)
            return mission.backend.gradient(objective, point, features, labels)

    counting: Any = Counting()
    start, steps = mission.initial_model.parameters, 60
    trainer = Trainer(mission.classifier, bench.plugin, counting, rows.features, rows.labels)
    end = bench.plugin.minimize(Objective(trainer, start.copy(), stream(0, "optimizer"), bytes), steps, 1)
    before, after = (mission.classifier.score(each, rows.features, rows.labels).loss for each in (start, end))
    require(after < before, f"the loss must fall, but went from {before:.3f} to {after:.3f}")
    declared = mission.backend.evaluations(trainer, steps)
    require(used[0] <= declared, f"it declared {declared} evaluations and used {used[0]}")


def assigns_nobody_twice(bench: Bench) -> None:
    for event in bench.in_processes.events("roles_assigned"):
        names = [name for primary, members in event["clusters"].items() for name in (primary, *members)]
        require(len(names) == len(set(names)), f"a satellite is in two clusters at {event['time_s']:g} s")


_GENERAL = (declares_its_options, flies_within_the_budgets, is_deterministic, survives_lossy_links_and_resets)
_PARTICULAR: dict[str, Check] = {
    "router": assigns_nobody_twice,
    "keys": makes_secret_keys,
    "cipher": round_trips_and_refuses_tampering,
    "codec": round_trips_and_refuses_garbage,
    "aggregator": leaves_agreement_alone,
    "optimizer": descends_within_its_declared_cost,
}


def checks_for(kind: str) -> list[Check]:
    return [*_GENERAL, *([_PARTICULAR[kind]] if kind in _PARTICULAR else [])]
