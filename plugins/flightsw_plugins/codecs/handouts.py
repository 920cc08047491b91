"""The hand-outs that a node keeps for one peer, in its non-volatile memory, by the tags of their messages.

Each model has a key of its own in `state`, which it keeps when it moves from one list to another. One more
key holds the lists.
"""

from itertools import count

import msgspec
import numpy as np

from flightsw import CodecContext, Floats

STORED = np.dtype("<f4")
_LISTS = "lists/"

Tagged = dict[int, int]
"""For each tag, oldest first, the number in its model's key."""


class _Lists(msgspec.Struct, array_like=True):
    unanswered: Tagged = {}
    answered: Tagged = {}
    sent: Tagged = {}
    decoded: Tagged = {}
    acknowledged: Tagged = {}


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Lists).decode


class Handouts:
    """A hand-out is `sent` at one end and `unanswered` at the other, then `acknowledged` and `answered`.

    `sent` has the values as they were meant, and `decoded` the same hand-outs as the peer decodes them.
    """

    def __init__(self, context: CodecContext, peer: str) -> None:
        self._context, self._state, self._peer = context, context.state, peer
        self._stored = self._state.get(_LISTS + peer)
        self._lists = _decode(self._stored) if self._stored else _Lists()
        self.unanswered, self.answered, self.sent, self.decoded, self.acknowledged = self._all()

    @classmethod
    def of_every_peer(cls, context: CodecContext) -> list["Handouts"]:
        return [cls(context, key.removeprefix(_LISTS)) for key in context.state if key.startswith(_LISTS)]

    def read(self, tagged: Tagged, tag: int) -> Floats:
        values = np.frombuffer(self._state[f"{self._peer}/{tagged[tag]}"], STORED)
        return values.astype(self._context.initial.dtype, copy=False)

    def put(self, tagged: Tagged, tag: int, values: Floats, depth: int) -> None:
        """A list holds `depth` models. The oldest makes way for the newest."""
        self._make_way(tagged, tag, depth)
        used = {number for each in self._all() for number in each.values()}
        tagged[tag] = number = next(number for number in count() if number not in used)
        self._state[f"{self._peer}/{number}"] = values.astype(STORED, copy=False).tobytes()

    def move(self, tag: int, source: Tagged, target: Tagged, depth: int) -> None:
        self._make_way(target, tag, depth)
        target[tag] = source.pop(tag)

    def discard(self, tagged: Tagged, tag: int) -> None:
        del self._state[f"{self._peer}/{tagged.pop(tag)}"]

    def save(self) -> None:
        """Call it after any change."""
        if any(self._all()):
            self._state[_LISTS + self._peer] = _encode(self._lists)
        elif self._stored:
            del self._state[_LISTS + self._peer]

    def _make_way(self, tagged: Tagged, tag: int, depth: int) -> None:
        if tag in tagged:
            self.discard(tagged, tag)
        if len(tagged) == depth:
            self.discard(tagged, next(iter(tagged)))

    def _all(self) -> tuple[Tagged, ...]:
        return msgspec.structs.astuple(self._lists)
