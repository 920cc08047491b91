"""What plugins say to each other, and the decorators that make a method a handler.

A message is a class with annotated fields: numbers, text, bytes, containers of them, or a `Model`.
Its base class picks how it travels.
"""

from collections.abc import Callable, Coroutine
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar
from zlib import crc32

import msgspec

if TYPE_CHECKING:
    from flightsw.executive.node import Node


class Carriage(IntEnum):
    SEALED = 0
    SERVICE = 1
    LINK = 2


class Message(msgspec.Struct, array_like=True, dict=True):
    """Routed to any node, kept in the store on the way, and sealed on each hop. It waits for link keys."""

    carriage: ClassVar[Carriage] = Carriage.SEALED

    @property
    def sender(self) -> str:
        """The node that a received message came from."""
        return str(self.__dict__["sender"])


class ServiceMessage(Message):
    """Routed and stored too, but only authenticated, so it never waits for key. It cannot hold a model."""

    carriage: ClassVar[Carriage] = Carriage.SERVICE


class LinkMessage(Message):
    """For a neighbour, within one contact: authenticated, ahead of all else, and forgotten in a reset."""

    carriage: ClassVar[Carriage] = Carriage.LINK


@cache
def kind_of(message_type: type[Message]) -> int:
    """The number that stands for a message type on a link."""
    return crc32(f"{message_type.__module__}.{message_type.__qualname__}".encode())


class Trigger(NamedTuple):
    """What starts a handler, and on which nodes."""

    where: "type[Node] | None" = None
    message: type[Message] | None = None
    period_option: str | None = None


Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, None]])


def _marker(trigger: Trigger) -> Callable[[Handler], Handler]:
    def mark(handler: Handler) -> Handler:
        handler.trigger = trigger  # type: ignore[attr-defined]
        return handler

    return mark


def on_boot(where: "type[Node]") -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node)` afresh at every boot of a `Satellite` or of the `Ground`."""
    return _marker(Trigger(where))


def on_timer(where: "type[Node]", period_option: str) -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node, tick)` at time 0 and after each period. Ticks count from 1.

    `period_option` names the plugin's option that holds the period in seconds. A tick that a reset cuts
    short runs again, as a message's handler does.
    """
    return _marker(Trigger(where, period_option=period_option))


def on_message(message: type[Message], where: "type[Node] | None" = None) -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node, message)` for each message of a type, on any node or one sort.

    The message stays in the stored inbox until the handler returns. After a reset the handler runs again
    from the top; what it had already sent is not sent twice, and what it had trained is not trained twice.
    """
    return _marker(Trigger(where, message))
