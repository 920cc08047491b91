"""What plugins say to each other, and the decorators that make a method a handler.

A message is a class with annotated fields: numbers, text, bytes, containers of them, arrays or a `Model`.
Its base class picks how it travels.
"""

from collections.abc import Callable, Coroutine
from enum import IntEnum
from functools import cache
from inspect import getmembers, iscoroutinefunction, isfunction, signature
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


@cache
def triggers_of(plugin_type: type) -> dict[str, Trigger]:
    """A plugin's handlers, by name."""
    return {
        name: each.trigger for name, each in getmembers(plugin_type, isfunction) if hasattr(each, "trigger")
    }


Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, None]])


def _marker(usage: str, trigger: Trigger, arguments: tuple[str, ...]) -> Callable[[Handler], Handler]:
    """Mistakes are refused here, as the plugin loads, where the error has the author's own line."""
    if not (
        isinstance(trigger.where, type | None)
        and isinstance(trigger.period_option, str | None)
        and isinstance(trigger.message, type | None)
        and issubclass(trigger.message or Message, Message)
    ):
        raise TypeError(f"Write {usage}")

    def mark(handler: Handler) -> Handler:
        if not iscoroutinefunction(handler) or len(signature(handler).parameters) != len(arguments):
            raise TypeError(f"Write `async def {handler.__name__}({', '.join(arguments)})`")
        handler.trigger = trigger  # type: ignore[attr-defined]
        return handler

    return mark


def on_boot(where: "type[Node]") -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node)` afresh at every boot of a `Satellite` or of the `Ground`."""
    return _marker("@on_boot(Satellite) or @on_boot(Ground)", Trigger(where), ("self", "node"))


def on_timer(where: "type[Node]", period_option: str) -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node, tick)` at time 0 and after each period. Ticks count from 1.

    `period_option` names the plugin's option that holds the period in seconds. A tick that a reset cuts
    short runs again, as a message's handler does.
    """
    usage = '@on_timer(Satellite, "period_s"), with the name of an option'
    return _marker(usage, Trigger(where, period_option=period_option), ("self", "node", "tick"))


def on_message(message: type[Message], where: "type[Node] | None" = None) -> Callable[[Handler], Handler]:
    """Start `async def handler(self, node, message)` for each message of a type, on any node or one sort.

    The message stays in the stored inbox until the handler returns. After a reset the handler runs again
    from the top; what it had already sent is not sent twice, and what it had trained is not trained twice.
    """
    usage = "@on_message(SomeMessage), with a subclass of Message"
    return _marker(usage, Trigger(where, message), ("self", "node", "message"))
