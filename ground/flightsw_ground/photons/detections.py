"""Samples one exchange's detections, never its pulses, a tile at a time.

The seed decides each detection's intensity, its two settings and whether the two bits differ. The sender's
bit comes from the operating system. So nothing that the seed decides reveals a key, and nothing that a
run reports depends on one.
"""

import os

import numpy as np

from flightsw import Detections, Floats, Refused

TILE_DETECTIONS = 1 << 17


def intercept(detections: Floats, errors: Floats, fraction: float) -> Floats:
    """The errors once a fraction of pulses is measured in Z or X at random, and sent on.

    Whatever the two ends' settings, that halves the correlation of their bits.
    """
    return errors + fraction * (detections / 4 - errors / 2)


class Exchange:
    """Holds each tile from when one end reads it until the other does."""

    def __init__(self, number: int, ready_ns: int, expected_tally: Floats, rng: np.random.Generator) -> None:
        self.number = number
        self.ready_ns = ready_ns
        self._rng = rng
        self._receiver_settings = expected_tally.shape[-2]
        expected = expected_tally.ravel().clip(min=1e-300)
        self._shares = expected / expected.sum()
        self._undrawn = int(rng.poisson(expected.sum()))
        self.tiles = max(1, -(-self._undrawn // TILE_DETECTIONS))
        self._tiles_drawn = 0
        self._unread: dict[tuple[int, bool], Detections] = {}

    def read(self, tile: int, is_sender: bool) -> Detections:
        if tile == self._tiles_drawn < self.tiles:
            self._unread[tile, True], self._unread[tile, False] = self._draw()
            self._tiles_drawn += 1
        if (tile, is_sender) not in self._unread:
            raise Refused("the terminal does not hold those detections")
        return self._unread.pop((tile, is_sender))

    def _draw(self) -> tuple[Detections, Detections]:
        count = min(self._undrawn, TILE_DETECTIONS)
        self._undrawn -= count
        outcomes = np.arange(len(self._shares)).repeat(self._rng.multinomial(count, self._shares))
        self._rng.shuffle(outcomes)  # Fastest on machine words.
        choices, differ = np.divmod(outcomes.astype(np.uint8), 2)
        sender, receiver = np.divmod(choices, self._receiver_settings)
        bits = np.unpackbits(np.frombuffer(os.urandom(count // 8 + 1), np.uint8), count=count)
        return (
            Detections(True, sender.tobytes(), bits.tobytes()),
            Detections(False, receiver.tobytes(), (bits ^ differ).tobytes()),
        )
