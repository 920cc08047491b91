"""Takes each model, difference and array in a message through the codec, once at each end.

Masked updates go as they are.
"""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from flightsw.declarations import Event
from flightsw.errors import BrokenContract, Refused
from flightsw.learning import events
from flightsw.learning.model import (
    CodecArray,
    Masked,
    MaskedForm,
    Model,
    Outline,
    PackedForm,
    PackedValues,
    decode_outline,
)
from flightsw.learning.nodes import Node
from flightsw.link.message import Delivery, PackedMessage
from flightsw.payload import CodecContext, all_finite
from flightsw.plan import GROUND
from flightsw.units import Floats, whole_ns

_UPDATE_BYTES = 5
_decode_bytes = msgspec.msgpack.Decoder(bytes).decode


class _Context(CodecContext):
    def __init__(
        self, node: Node, message: PackedMessage, position: int, packed: PackedValues | Outline
    ) -> None:
        mission, names = node.mission, node.plan.names
        self._message = message
        self._id = (message.source, message.destination, message.sequence, position)
        self._updates = len(packed.updates)
        self.peer = names[message.destination if names[message.source] == node.name else message.source]
        self.trained = bool(packed.updates)
        if isinstance(packed.form, tuple):
            self.content, self.size, self.codec = "array", prod(packed.form), mission.codec
            # State of their own, so that arrays never upset what a codec remembers of models.
            self.node = node.for_plugin(f"{mission.codec.plugin_label}, for arrays")
        else:
            self.content, self.codec = "difference" if packed.form is True else "model", mission.wrapped_codec
            self.size, self.node = mission.architecture.parameter_count, node.for_plugin(mission.codec)
            self.statistics = mission.architecture.statistics
        is_array = self.content == "array"
        self.dtype = (
            mission.design.dtype if self.codec.takes_float32 and not is_array else np.dtype(np.float64)
        )
        self.state = self.node.state

    @cached_property
    def initial(self) -> Floats:  # type: ignore[override]
        if self.content == "model":
            return np.asarray(self.node.mission.initial_model.parameters, self.dtype)
        return np.zeros(self.size, self.dtype)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.node.rng("codec", *self._id)

    @cached_property
    def room_bytes(self) -> int:
        used_bytes = self._message.size_bytes + _UPDATE_BYTES * self._updates
        return max(self.node.room_bytes(self.peer) - used_bytes, 0)


class ModelPacker:
    def __init__(self, node: Node) -> None:
        self._node = node

    def pack(self, attachments: Sequence[Any], message: PackedMessage, array_bytes: int) -> bool:
        node = self._node
        arrays = [self._values_of(each) for each in attachments]
        if not all(values.dtype == np.uint8 or all_finite(values) for values in arrays):
            return self._give_up(attachments, events.ModelNotFinite(), "not finite")
        for position, (attachment, values) in enumerate(zip(attachments, arrays, strict=True)):
            if isinstance(attachment, Masked):
                self._attach(message, attachment, values.data)
                continue
            context = _Context(node, message, position, attachment.pack(b""))
            if len(values) != context.size:
                raise ValueError(
                    f"A Model has {context.size} parameters, not {len(values)}. Send others as a CodecArray"
                )
            try:
                with node.calling(context.codec, "encode"):
                    payload = context.codec.encode(np.asarray(values, context.dtype), context)
                    if not isinstance(payload, bytes):
                        raise BrokenContract(f"It gave {type(payload).__name__}, not bytes")
            except OverflowError as error:
                return self._give_up(attachments, events.ModelTooLarge(str(error)), "too large for the codec")
            self._attach(message, attachment, payload)
            message.ready_ns = max(message.ready_ns, whole_ns(context.ready_ns))
        if array_bytes and message.delivery is Delivery.SEALED:
            node.count(events.PAYLOAD_BYTES, array_bytes)
        return True

    def _values_of(self, attachment: Model | CodecArray) -> NDArray[Any]:
        if isinstance(attachment, Masked):
            return attachment.content
        if isinstance(attachment, CodecArray):
            return attachment.values.ravel()
        if attachment.updates and self._node.mission.masking and self._node.name != GROUND:
            raise ValueError(
                "With a secure sum, no update may leave a satellite unmasked. Send what `mask` gives"
            )
        return attachment.parameters

    def _attach(
        self, message: PackedMessage, attachment: Model | CodecArray, payload: bytes | memoryview
    ) -> None:
        packed = attachment.pack(payload)
        message.attachments.append(msgspec.Raw(msgspec.msgpack.encode(packed)))
        self._node.count(events.PAYLOAD_BYTES, max(len(payload), self._stand_in_bytes(packed)))

    def unpack(self, message: PackedMessage) -> list[Model | CodecArray] | None:
        node, unpacked = self._node, []
        for position, packed in enumerate(map(decode_outline, message.attachments)):
            if isinstance(packed.form, MaskedForm):
                unpacked.append(packed.holding(np.frombuffer(_decode_bytes(packed.payload), np.uint8)))
                continue
            context = _Context(node, message, position, packed)
            try:
                with node.calling(context.codec, "decode"):
                    values = context.codec.decode(_decode_bytes(packed.payload), context)
                    if np.shape(values) != (context.size,):
                        raise BrokenContract(
                            f"It gave values of shape {np.shape(values)}, not {(context.size,)}"
                        )
            except Refused as refusal:
                node.emit(events.ModelUndecodable(context.peer, str(refusal)))
                return None
            dtype = np.float64 if context.content == "array" else node.mission.design.dtype
            unpacked.append(packed.holding(np.asarray(values, dtype)))
        return unpacked

    def unpacked_bytes(self, message: PackedMessage) -> int:
        forms = (decode_outline(each).form for each in message.attachments)
        model_bytes = self._node.mission.initial_model.parameters.nbytes
        return sum(_stored_bytes(form, model_bytes) for form in forms)

    def outlines(self, message: PackedMessage) -> list[msgspec.Raw]:
        emptied = (msgspec.structs.replace(decode_outline(each), payload=b"") for each in message.attachments)
        return [msgspec.Raw(msgspec.msgpack.encode(each)) for each in emptied]

    def padding_bytes(self, message: PackedMessage) -> int:
        if self._node.settings.payload.model_bytes is None:
            return 0
        outlines = map(decode_outline, message.attachments)
        return sum(max(self._stand_in_bytes(each) - len(each.payload), 0) for each in outlines)

    def _stand_in_bytes(self, packed: PackedValues | Outline) -> int:
        """An array or a masked update stands in for one that is larger by as much as the model is."""
        model_bytes = self._node.settings.payload.model_bytes or 0
        count = self._node.mission.architecture.parameter_count
        if isinstance(packed.form, MaskedForm):
            return packed.form.size_bytes + model_bytes - 4 * count if packed.updates else 0
        return model_bytes * prod(packed.form) // count if isinstance(packed.form, tuple) else model_bytes

    def note_hop(self, message: PackedMessage, peer: str) -> None:
        if message.attachments:
            size_bytes = message.piece.air_bytes if message.piece else message.size_bytes
            self._node.emit(events.ModelHop(peer, size_bytes, len(_updates_in(message))))

    def note_drop(self, message: PackedMessage, reason: str) -> None:
        if updates := _updates_in(message):
            self._node.emit(events.UpdatesDropped(updates, reason))

    def _give_up(self, attachments: Sequence[object], event: Event, reason: str) -> bool:
        self._node.emit(event)
        for each in attachments:
            if isinstance(each, Model):
                self._node.drop(each, reason)
        return False


def _stored_bytes(form: PackedForm, model_bytes: int) -> int:
    if isinstance(form, MaskedForm):
        return form.size_bytes
    return 8 * prod(form) if isinstance(form, tuple) else model_bytes


def _updates_in(message: PackedMessage) -> list[int]:
    return [update for each in message.attachments for update in decode_outline(each).updates]
