"""Models as differences from one that the peer is known to hold.

Two nodes take turns. A global model is handed out, and the trained reply goes as a delta against it. By
naming the hand-out, the reply acknowledges it, so the next hand-out to that peer can be a delta against it
too. Whatever has no such reference goes as a delta against the initial model. Each end uses a reference once:
after a lost message or a lost memory, the next model goes without one, and the two are in step again.

The sender of a hand-out adds the reply to the values it meant, not to those that arrived, so a hand-out's
rounding does not enter the global model, and it can be coarse. Replies are small and are averaged, so they
can be coarser still. A trained model that is passed on is neither, and gets the most bits.

A reply that is a difference already goes as it is. So does any array, at the width of a model passed on.
"""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil, log2, sqrt

import numpy as np

from flightsw import GROUND, CodecContext, Floats, Refused, option
from flightsw.payload import indices_size, pack_indices, unpack_indices, unsendable
from flightsw_plugins.codecs.handouts import STORED, Handouts, Tagged
from flightsw_plugins.codecs.quantized import Header, Quantized

TAG_BYTES = 2
RESULT_BITS = 16
LARGEST = 1e30  # Leaves room in what is stored for differences, rounding and feedback.
LEFT_OUT = "left out"


class DeltaKind(IntEnum):
    """From `NEXT_HANDOUT` to `DIFFERENCE_REPLY`, the tag of a hand-out follows."""

    PASSED_ON = 0
    FIRST_HANDOUT = 1
    NEXT_HANDOUT = 2
    REPLY = 3
    DIFFERENCE_REPLY = 4
    FROM_ZERO = 5


# The peer relies on `sent` and `answered`, so they are deep enough for messages that wait or cross.
DEPTH = 16
# A larger model is too dear to keep so many of, or for a satellite to keep for each of its neighbours.
SMALL_SIZE = 8192
LARGE_DEPTH = 2


def _depth(context: CodecContext) -> int:
    return DEPTH if context.size <= SMALL_SIZE else LARGE_DEPTH


@dataclass(frozen=True)
class Delta(Quantized):
    """Quantised differences from a model that the peer holds."""

    name = "delta"
    bits: int = option(5, "Bits for each parameter of a global model that is handed out.", ge=1, le=16)
    reply_bits: int = option(2, "Bits for each parameter of a trained reply to a hand-out.", ge=1, le=16)
    chain_bits: int = option(8, "Bits for each parameter of a trained model that is passed on.", ge=1, le=16)
    keep_fraction: float = option(1.0, "Top-k: a reply holds only this share, the largest.", gt=0, le=1)
    error_feedback: bool = option(False, "Add what a node's reply left out to its next reply.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.error_feedback and self.rounding == "stochastic" and 1 in (self.reply_bits, self.min_bits):
            raise ValueError(
                'error_feedback diverges on stochastic rounding to 1 bit: set rounding = "nearest", '
                "or reply_bits and min_bits to 2 or more"
            )

    def encode(self, values: Floats, context: CodecContext) -> bytes:
        if not _is_storable(values):
            raise unsendable(values, str(LARGEST))
        if context.content == "model" and not context.trained:
            # One that goes to the ground is a result, whose rounding no later training makes good.
            if context.peer == GROUND:
                return self._pass_on(values, RESULT_BITS, context)
            return self._hand_out(values, context)
        if not context.trained or not (kept := Handouts(context, context.peer)).unanswered:
            return self._pass_on(values, self.chain_bits, context)
        [tag] = kept.unanswered
        handout = kept.read(kept.unanswered, tag)
        if context.size <= SMALL_SIZE or context.peer == GROUND:
            kept.move(tag, kept.unanswered, kept.answered, _depth(context))
        else:
            kept.discard(kept.unanswered, tag)
        kept.save()
        if _is_difference(values, handout, context):
            return self._reply(DeltaKind.DIFFERENCE_REPLY, values.copy(), tag, context)
        return self._reply(DeltaKind.REPLY, values - handout, tag, context)

    def decode(self, data: bytes, context: CodecContext) -> Floats:
        """Memory changes only once the message is known to be good."""
        header, body = Header.split(data, kinds=len(DeltaKind))
        if header.kind in (DeltaKind.FROM_ZERO, DeltaKind.PASSED_ON):
            values = self._dequantize(body, context.size, header, context)
            return _storable(values if header.kind == DeltaKind.FROM_ZERO else context.initial + values)
        kept = Handouts(context, context.peer)
        if header.kind in (DeltaKind.REPLY, DeltaKind.DIFFERENCE_REPLY):
            tag, body = _reference(body, kept.sent)
            change = self._change(body, header, context)
            values = _storable(
                kept.read(kept.sent, tag) + change if header.kind == DeltaKind.REPLY else change
            )
            kept.discard(kept.sent, tag)
            if tag in kept.decoded:
                kept.move(tag, kept.decoded, kept.acknowledged, depth=1)
        elif header.kind == DeltaKind.NEXT_HANDOUT:
            tag, body = _reference(body, kept.answered)
            change = self._dequantize(body, context.size, header, context)
            values = _storable(kept.read(kept.answered, tag) + change)
            kept.discard(kept.answered, tag)
            kept.put(kept.unanswered, header.tag, values, depth=1)
        else:
            values = _storable(context.initial + self._dequantize(body, context.size, header, context))
            kept.put(kept.unanswered, header.tag, values, depth=1)
        kept.save()
        return values

    def _pass_on(self, values: Floats, bits: int, context: CodecContext) -> bytes:
        # The training has gone elsewhere, so no later model is a small step from a hand-out now in hand.
        for kept in Handouts.of_every_peer(context) if context.trained else ():
            for tag in list(kept.unanswered):
                kept.discard(kept.unanswered, tag)
                kept.save()
        from_zero = _is_difference(values, context.initial, context)
        kind = DeltaKind.FROM_ZERO if from_zero else DeltaKind.PASSED_ON
        header = self._header(kind, bits, context.size, 0, context)
        return header.pack() + self._quantize(
            values if from_zero else values - context.initial, header, context
        )

    def _hand_out(self, values: Floats, context: CodecContext) -> bytes:
        kind, bits, reference, named = DeltaKind.FIRST_HANDOUT, self.bits, context.initial, b""
        kept = Handouts(context, context.peer)
        if kept.acknowledged:
            [tag] = kept.acknowledged
            held = kept.read(kept.acknowledged, tag)
            kept.discard(kept.acknowledged, tag)
            near, far = np.abs(values - held).sum(), np.abs(values - reference).sum()
            if near < far:
                # A smaller change needs fewer levels for the same step.
                bits = max(1, ceil(log2((2**bits - 1) * near / far + 1)))
                kind, reference, named = DeltaKind.NEXT_HANDOUT, held, tag.to_bytes(TAG_BYTES, "little")
        header = self._header(kind, bits, context.size, len(named), context)
        while header.tag in kept.sent:
            header = header._replace(tag=header.tag % 0xFFFF + 1)
        body = self._quantize(values - reference, header, context)
        kept.put(kept.sent, header.tag, values, _depth(context))
        if context.size <= SMALL_SIZE or context.node.name == GROUND:
            decoded = reference + self._dequantize(body, context.size, header, context)
            kept.put(kept.decoded, header.tag, decoded, _depth(context))
        kept.save()
        return header.pack() + named + body

    def _reply(self, kind: DeltaKind, change: Floats, tag: int, context: CodecContext) -> bytes:
        if self.error_feedback and LEFT_OUT in context.state:
            change += np.frombuffer(context.state[LEFT_OUT], STORED)
        kept, indices, count = change, b"", self._kept_count(context.size)
        if count < context.size:
            # A stable sort breaks ties alike on every processor.
            largest = np.sort(np.argsort(-np.abs(change), kind="stable")[:count])
            kept, indices = change[largest], pack_indices(largest, context.size)
        header = self._header(kind, self.reply_bits, count, TAG_BYTES + len(indices), context)
        body = indices + self._quantize(kept, header, context)
        if self.error_feedback:
            left_out = change - self._change(body, header, context)
            context.state[LEFT_OUT] = left_out.astype(STORED).tobytes()
        return header.pack() + tag.to_bytes(TAG_BYTES, "little") + body

    def _change(self, body: bytes, header: Header, context: CodecContext) -> Floats:
        """What a reply adds to its hand-out."""
        size, count = context.size, self._kept_count(context.size)
        if count == size:
            return self._dequantize(body, size, header, context)
        split = indices_size(count, size)
        kept = self._dequantize(body[split:], count, header, context)
        indices = unpack_indices(body[:split], count, size)
        change = np.zeros(size, kept.dtype)
        change[indices] = kept
        return change

    def _kept_count(self, size: int) -> int:
        return ceil(self.keep_fraction * size)


def _is_difference(values: Floats, reference: Floats, context: CodecContext) -> bool:
    """Also where a mode has put one in a `Model`, which shows in its being much nearer to zero."""
    return context.content != "model" or bool(np.abs(values).sum() < np.abs(values - reference).sum() / 2)


def _reference(body: bytes, held: Tagged) -> tuple[int, bytes]:
    tag = int.from_bytes(body[:TAG_BYTES], "little")
    if tag not in held:
        raise Refused("the model is a delta against one that is no longer held")
    return tag, body[TAG_BYTES:]


def _is_storable(values: Floats) -> bool:
    """No value is larger than their norm, which is the quicker to find."""
    return sqrt(np.vdot(values, values)) <= LARGEST or bool(np.abs(values).max() <= LARGEST)


def _storable(values: Floats) -> Floats:
    if not _is_storable(values):
        raise Refused("the model holds values that are too large")
    return values
