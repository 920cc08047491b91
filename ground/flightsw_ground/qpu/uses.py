"""What is run on a device, and how its counts are read. Each use also says beforehand what work it is."""

from collections.abc import Iterator
from itertools import product
from typing import TypeAlias

import numpy as np

from flightsw import Floats, Ints, stream
from flightsw.learning import Rows
from flightsw.quantum import binary_entropy, single_photon_bits
from flightsw.quantum.qpu import draw_seed
from flightsw.quantum.qpu_messages import Counts
from flightsw_ground.qpu.circuits import device_values
from flightsw_ground.qpu.session import Session, Workload

QpuFigures: TypeAlias = dict[str, float | int | str]

QUARTER = np.pi / 2
BASES = (0.0, QUARTER)
AXES = np.array([(QUARTER, 0), (QUARTER, QUARTER), (0, 0)])
SIX_STATES = np.concatenate([AXES, [(QUARTER, np.pi), (QUARTER, -QUARTER), (np.pi, 0)]])
# For the key that BB84 would yield: Cascade's efficiency, and the usual bounds on secrecy and correctness.
LEAK_FACTOR, EPS_SEC, EPS_COR = 1.16, 1e-10, 1e-15


def measure(session: Session, purpose: str, weights: Floats, features: Floats, seed: int) -> Floats:
    """Outcome frequencies by [weight vector, row, outcome]. Angles that are not numbers are never sent."""
    table, shots = session.classifier.table, session.backend.shots
    values = device_values(table, weights, features)
    frequencies = np.zeros((len(values), 2**table.qubits))
    if np.isfinite(values).all():
        for row, counts in zip(
            frequencies, session.counts(purpose, "model", values, shots, seed), strict=True
        ):
            row[list(counts)] = np.divide(list(counts.values()), sum(counts.values()))
    else:
        frequencies.fill(np.nan)
    return frequencies.reshape(len(weights), len(features), -1)


def evaluate(session: Session, parameters: Floats, test: Rows, rows: int, seed: int) -> QpuFigures:
    """A model's score on a seeded sample of the test rows, beside its exact score on the same rows."""
    rng, classifier = stream(seed, "qpu evaluation"), session.classifier
    picked = rng.permutation(len(test))[:rows]
    features, labels = test.features[picked], test.labels[picked]
    weights = parameters[None, : classifier.weight_count]
    (measured,) = measure(
        session,
        f"the evaluation on {len(picked)} rows at {session.backend.shots} shots",
        weights,
        features,
        draw_seed(rng),
    )
    noisy, ideal = (classifier.score(parameters, features, labels, each) for each in (measured, None))
    return {
        "qpu_rows": len(picked),
        "qpu_accuracy": noisy.accuracy,
        "qpu_loss": noisy.loss,
        "qpu_ideal_accuracy": ideal.accuracy,
        "qpu_ideal_loss": ideal.loss,
    }


class Bb84Demonstration:
    """A demonstration. The seed picks each pulse's bit and bases, and each sifted pulse is a shot."""

    def __init__(self, pulses: int, eavesdrop_fraction: float, seed: int, link: tuple[str, ...]) -> None:
        self._rng = rng = stream(seed, "qpu bb84", *sorted(link))
        sifted = rng.binomial(pulses, 0.5)
        intercepted = rng.binomial(sifted, eavesdrop_fraction)
        # For each circuit: rows of (bit, basis, and any eavesdropper's basis), and the pulses of each row.
        self._plan: dict[str, tuple[Floats, Ints]] = {}
        for circuit, count, bases in [
            ("bb84", sifted - intercepted, 1),
            ("intercepted bb84", intercepted, 2),
        ]:
            rows = np.array(list(product((0, 1), *[BASES] * bases)))
            if count:
                self._plan[circuit] = rows, rng.multinomial(count, np.full(len(rows), 1 / len(rows)))

    def work(self) -> Iterator[Workload]:
        return (
            Workload(circuit, len(rows), int(pulses.max())) for circuit, (rows, pulses) in self._plan.items()
        )

    def run(self, session: Session) -> QpuFigures:
        rng, sifted, errors = self._rng, 0, 0
        for circuit, (rows, pulses) in self._plan.items():
            bits, shots = rows[:, 0], int(pulses.max())
            values = np.column_stack([rows[:, 1] + np.pi * bits, rows[:, 1:]])
            ones = _ones(session.counts("BB84", circuit, values, shots, draw_seed(rng)))
            wrong = np.where(bits, shots - ones, ones).astype(int)
            # A job gives every row as many shots as its longest needs.
            errors += int(rng.hypergeometric(wrong, shots - wrong, pulses).sum())
            sifted += int(pulses.sum())
        tests = sifted // 2
        seen, kept = rng.hypergeometric(errors, sifted - errors, tests), sifted - tests
        leak = LEAK_FACTOR * kept * binary_entropy(errors / sifted)
        key_bits = single_photon_bits(np.array(kept), np.array(tests), np.array(seen), leak, EPS_SEC, EPS_COR)
        return {"qpu_qber": errors / sifted, "qpu_sifted_bits": sifted, "qpu_key_bits": int(key_bits)}


def teleportation_fidelity(session: Session, seed: int) -> QpuFigures:
    """The mean over the six cardinal states, each read along its own axis. No classical scheme beats 2/3."""
    shots, values = session.backend.shots, np.hstack([SIX_STATES, SIX_STATES])
    counts = session.counts(
        "teleportation", "teleportation", values, shots, draw_seed(stream(seed, "qpu states"))
    )
    return {"qpu_teleportation_fidelity": float(1 - _ones(counts).mean() / shots)}


def teleport(session: Session, purpose: str, angles: Floats, copies: int, seed: int) -> Floats:
    """The share of copies that read 1, by [qubit, axis X Y Z]."""
    values = np.hstack([np.repeat(angles, len(AXES), axis=0), np.tile(AXES, (len(angles), 1))])
    ones = _ones(session.counts(purpose, "teleportation", values, copies, seed))
    return ones.reshape(len(angles), len(AXES)) / copies


def _ones(counts: Counts) -> Floats:
    return np.array([sum(n for outcome, n in row.items() if outcome & 1) for row in counts], dtype=float)
