"""Turns messages into bundles and back. Each model in a message goes through the codec, once at each end."""

from collections.abc import Callable, MutableMapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, get_origin

import msgspec
import numpy as np

from flightsw.executive.store import decode_extension, encode_extension
from flightsw.link.bundles import Bundle
from flightsw.messages import Carriage, Message
from flightsw.model import Model, PackedModel

if TYPE_CHECKING:
    from flightsw.executive.node import Node

M = TypeVar("M", bound=Message)


class Context:
    """The `CodecContext` of one model on its way to or from `peer`."""

    def __init__(
        self, node: "Node", state: MutableMapping[str, bytes], bundle: Bundle, position: int
    ) -> None:
        names = node.plan.names
        self._bundle = bundle
        self.node = node
        self.state = state
        self.peer = names[bundle.destination if names[bundle.source] == node.name else bundle.source]
        self.initial = node.mission.initial_model.parameters
        self.size = len(self.initial)
        self.trained = False
        self.extra_bytes = 0
        """What the model takes beside its parameters."""
        self.ready_ns = 0
        """A codec may set this to hold the message back until then."""
        self.message_id = (bundle.source, bundle.destination, bundle.sequence, position)
        """The same at both ends."""

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.node.rng("codec", *self.message_id)

    @cached_property
    def room_bytes(self) -> int:
        return max(self.node.room_bytes(self.peer) - self._bundle.size_bytes - self.extra_bytes, 0)


def encode_body(message: Message) -> tuple[bytes, list[Model]]:
    """A message's bytes, in which each model is only its position in the list."""
    models: list[Model] = []

    def set_aside(value: object) -> object:
        if not isinstance(value, Model):
            return encode_extension(value)
        if message.carriage is not Carriage.SEALED:
            raise TypeError(f"{type(message).__name__} is not sealed, so it cannot hold a model")
        models.append(value)
        return len(models) - 1

    body = msgspec.msgpack.encode(message, enc_hook=set_aside)
    # Read back at once, so that a field of the wrong type fails in the sender's handler, not at the far end.
    name, unread = type(message).__name__, dict(enumerate(models))
    try:
        _decode(body, type(message), unread.pop)
    except KeyError:
        raise TypeError(f"{name} has a number where its annotations say Model") from None
    except msgspec.ValidationError as error:
        fields = ", ".join(message.__struct_fields__)
        raise TypeError(f"{name}({fields}) does not match its annotations: {error}") from None
    if unread:
        raise TypeError(f"{name} holds a model where its annotations do not say Model")
    return body, models


def decode_body(body: bytes, models: list[PackedModel], message_type: type[M], sender: str) -> M:
    message = _decode(body, message_type, lambda at: models[at].unpack())
    message.__dict__["sender"] = sender
    return message


def _decode(body: bytes, message_type: type[M], model_at: Callable[[int], Model]) -> M:
    def restore(annotation: Any, value: Any) -> object:
        if annotation is Model and type(value) is int:
            return model_at(value)
        if (get_origin(annotation) or annotation) is np.ndarray:
            return np.asarray(value)
        raise TypeError(f"Expected `{annotation.__name__}`")

    return msgspec.msgpack.decode(body, type=message_type, dec_hook=restore, ext_hook=decode_extension)
