"""Tells the observer where each sealed message is and what holds it, and at the end what is left waiting.

These events feed the ground's account of a mission, and are not kept one by one. Nothing on board depends on
them, and no plugin has to help.
"""

import gc
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

import msgspec

from flightsw.declarations import FLIGHTSW, Event
from flightsw.executive.core import Core
from flightsw.executive.inbox import Incoming
from flightsw.executive.scheduler import Task, TimePassed as TimePassed
from flightsw.executive.values import Attachment
from flightsw.link.message import Delivery, PackedMessage
from flightsw.units import NEVER_NS

MessageId = tuple[int, int, int]
"""Its source, its destination and its sequence number."""
_CONTAINERS = (list, tuple, set, frozenset, dict, deque, msgspec.Struct)


class MessageSent(Event):
    """A handler sent a message. `labels` are its attachments'."""

    message: MessageId
    type_id: int
    type_name: str
    size_bytes: int
    expires_ns: int
    ready_ns: int
    labels: list[Any]


class MessageWaits(Event):
    """A message in custody has another next hop, obstacle, or set of links to stay off."""

    message: MessageId
    peer: str | None
    obstacle: str
    avoid: list[tuple[int, int, int]]


class MessageArrived(Event):
    """A message made a hop."""

    message: MessageId
    peer: str


class MessageDropped(Event):
    """A copy of a message was given up."""

    message: MessageId
    reason: str


class MessageUnread(Event):
    """At the end, a message lay in the inbox, and no handler had taken it."""

    sender: str
    type_id: int


class HandlerWaiting(Event):
    """At the end, a handler was waiting: for `number` messages of a type, for a condition, or for a time."""

    plugin: str
    handler: str
    place: str
    since_ns: int
    until_ns: int | None
    on_condition: bool
    type_name: str = ""
    number: int = 0
    is_sealed: bool = False
    senders: list[str] = msgspec.field(default_factory=list)


class AttachmentsHeld(Event):
    """At the end, handlers had attachments with these labels in their variables or their plugin's memory."""

    labels: list[Any]


class Tracer:
    def __init__(self, core: Core) -> None:
        self._core = core

    def note_sent(
        self, message: PackedMessage, message_type: type, attachments: Sequence[Attachment], size_bytes: int
    ) -> None:
        if message.delivery is Delivery.SEALED:
            what = message.type_id, message_type.__name__, size_bytes
            labels = [each.label for each in attachments]
            self._core.emit(MessageSent(_id(message), *what, message.expires_ns, message.ready_ns, labels))

    def note_arrival(self, message: PackedMessage, peer: str) -> None:
        if message.delivery is Delivery.SEALED:
            self._core.emit(MessageArrived(_id(message), peer))

    def note_drop(self, message: PackedMessage, reason: str) -> None:
        if message.delivery is Delivery.SEALED:
            self._core.emit(MessageDropped(_id(message), reason))

    def note_waits(self, waits: Iterable[tuple[PackedMessage, str | None, str]]) -> None:
        for message, peer, obstacle in waits:
            self._core.emit(MessageWaits(_id(message), peer, obstacle, message.avoid))

    def note_end(self, tasks: Iterable[Task], unread: Iterable[Incoming], memories: Sequence[object]) -> None:
        core, variables = self._core, list(memories)
        for task in tasks:
            frames = [each for each in _frames(task) if not _is_flightsws(each.f_globals.get("__name__", ""))]
            variables += [dict(each.f_locals) for each in frames]
            place = f"{PurePath(frames[-1].f_code.co_filename).name}:{frames[-1].f_lineno}" if frames else ""
            core.emit(_waiting(task, place))
        for incoming in unread:
            core.emit(MessageUnread(incoming.sender, incoming.packed.type_id))
        modules = {type(plugin).__module__ for plugin in core.software.plugins}
        if labels := [each.label for each in _attachments_in(variables, modules)]:
            core.emit(AttachmentsHeld(labels))


def _id(message: PackedMessage) -> MessageId:
    return message.whole_id[1:]


def _is_flightsws(module: str) -> bool:
    return module.startswith(f"{FLIGHTSW}.")


def _frames(task: Task) -> Iterator[Any]:
    """From the handler down to what it awaits."""
    awaited: Any = task.coroutine
    while frame := getattr(awaited, "cr_frame", None):
        yield frame
        awaited = awaited.cr_await


def _waiting(task: Task, place: str) -> HandlerWaiting:
    wait, call = task.wait, task.call
    until_ns = None if wait.until_ns >= NEVER_NS else wait.until_ns
    waiting = HandlerWaiting(call.plugin, call.hook, place, task.since_ns, until_ns, wait.ready is not None)
    if wanted := wait.wanted:
        waiting.type_name, waiting.number = wanted.message_type.__name__, min(wanted.number, NEVER_NS)
        waiting.is_sealed = wanted.message_type.delivery is Delivery.SEALED
        waiting.senders = [each.sender for each in wanted.claimed]
    return waiting


def _attachments_in(values: list[object], modules: Container[str]) -> Iterator[Attachment]:
    """Looks inside containers, messages, and objects of the classes that some modules define."""
    seen: dict[int, object] = {}
    while values:
        value = values.pop()
        if id(value) in seen:
            continue
        if isinstance(value, Attachment):
            yield value
        elif isinstance(value, _CONTAINERS) or type(value).__module__ in modules:
            values += gc.get_referents(value)
        else:
            continue
        seen[id(value)] = value
