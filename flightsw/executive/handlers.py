"""Finds the handlers on a mission's plugins, and starts those that boot and timers trigger."""

from collections.abc import Callable, Coroutine, Iterable
from itertools import count
from typing import Any
from zlib import crc32

from flightsw.executive.node import Node
from flightsw.executive.post import Post, Recipient
from flightsw.messages import ServiceMessage, kind_of, triggers_of
from flightsw.units import NEVER_NS, to_ns


class _Tick(ServiceMessage):
    """A timer's tick is a message to oneself, so it is stored and rerun like any other."""

    number: int


def install(node: Node, post: Post, plugins: Iterable[tuple[str, Any]]) -> None:
    for account, plugin in plugins:
        plugin_type: type = type(plugin)
        for name, trigger in triggers_of(plugin_type).items():
            if not isinstance(node, trigger.where or Node):
                continue
            handler = getattr(plugin, name)
            if trigger.message is not None:
                _register(post, kind_of(trigger.message), Recipient(trigger.message, handler, account))
            elif trigger.period_option is not None:
                kind = crc32(f"{account} {plugin.name} {name}".encode())
                _register(post, kind, Recipient(_Tick, _on_tick(handler), account))
                period_ns = to_ns(getattr(plugin, trigger.period_option))
                if period_ns > 0:
                    post.scheduler.start(_tick(node, post, kind, period_ns), account)
            else:
                post.scheduler.start(handler(node), account)


def _register(post: Post, kind: int, recipient: Recipient) -> None:
    if post.recipients.setdefault(kind, recipient) is not recipient:
        raise ValueError(f"{recipient.message_type.__name__} has two handlers on one node; keep one")


def _on_tick(handler: Callable[[Node, int], Coroutine[Any, Any, None]]) -> Callable[[Node, _Tick], Any]:
    return lambda node, tick: handler(node, tick.number)


async def _tick(node: Node, post: Post, kind: int, period_ns: int) -> None:
    for elapsed in count(-(-node.now_ns // period_ns)):
        await node.sleep_until(elapsed * period_ns)
        post.send(node.name, kind, _Tick(elapsed + 1), NEVER_NS)
