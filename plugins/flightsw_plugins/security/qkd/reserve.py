"""Key made ahead of need, so that a model seldom waits for terminals to point, or for a clear night.

A satellite keys one link at a time this way, and only while both ends have a terminal idle. It stops at
`security.reserve_models`. It leaves its crosslinks alone until one has been keyed for a message, since many
protocols never use them.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from flightsw import GROUND, NEVER_NS, SECOND_NS, KeyPool, KeySource, Node, NoKey
from flightsw.quantum import Availability, ask_terminal
from flightsw_plugins.security.channel import TIMEOUT_NS
from flightsw_plugins.security.demand import key_bytes_for

_RETRY_NS = 600 * SECOND_NS
_LOOK_AHEAD_NS = 3600 * SECOND_NS
_POOL_SHARES = 4  # Each direction has half of a pool, and a full pool discards key.

MakeKey = Callable[[Node, KeyPool, int], Awaitable[None]]


@dataclass
class Activity:
    """One key source's exchanges at one node, since it booted."""

    by_peer: Counter[str] = field(default_factory=Counter)
    keyed_crosslink: bool = False

    @classmethod
    def of(cls, node: Node) -> "Activity":
        activity: Activity = node.memory.setdefault("activity", cls())
        return activity

    def is_keying(self, peer: str) -> bool:
        return self.by_peer[peer] > 0

    @contextmanager
    def exchange(self, pool: KeyPool) -> Iterator[None]:
        self.by_peer[pool.peer] += 1
        try:
            yield
        finally:
            self.by_peer[pool.peer] -= 1
            self.keyed_crosslink |= pool.peer != GROUND and pool.blocks_added > 0


async def await_exchange(node: Node, peer: str) -> None:
    """Let an exchange that either end has begun on a link run to its end."""
    is_keying = partial(Activity.of(node).is_keying, peer)
    if not is_keying() and (ready_ns := ask_terminal(node.device, Availability(peer)).peer_ready_ns):
        await node.sleep_until(ready_ns + TIMEOUT_NS, is_keying)
    if is_keying():
        await node.sleep_until(NEVER_NS, lambda: not is_keying())


async def keep_reserves(node: Node, source: KeySource, make_key: MakeKey) -> None:
    """Look at each of the source's links when one may be short of key, and when a retry is due."""
    activity, retries_ns = Activity.of(node), dict[int, int]()

    def circumstances() -> tuple[bool, bool]:
        return activity.keyed_crosslink, node.spacecraft.may_train

    def have_changed() -> bool:
        return circumstances() != before

    def is_kept(peer: str) -> bool:
        is_ours = node.mission.keys_between(node.name, peer) is source
        return is_ours and (peer == GROUND or activity.keyed_crosslink)

    while True:
        before, look_ns = circumstances(), _next_look_ns(node, is_kept)
        retries_ns = {window: at_ns for window, at_ns in retries_ns.items() if node.now_ns < at_ns < NEVER_NS}
        contacts = node.plan.open(node.name, node.now_ns)
        for peer in sorted(contacts, key=node.plan.index.__getitem__):
            if contacts[peer].window not in retries_ns and node.spacecraft.may_train and is_kept(peer):
                retries_ns[contacts[peer].window] = await _top_up(node, node.pool(peer), make_key)
        await node.sleep_until(min([look_ns, *retries_ns.values()]), have_changed)


def _next_look_ns(node: Node, is_kept: Callable[[str], bool]) -> int:
    """Where one key suffices, a keyed link stays keyed, so only one that opens without key matters."""
    now_ns = node.now_ns
    if not _one_key_suffices(node):
        return node.plan.next_change_ns(node.name, now_ns)
    for contact in node.plan.contacts(node.name, now_ns, now_ns + _LOOK_AHEAD_NS):
        if contact.start_ns > now_ns and is_kept(contact.peer) and not node.pool(contact.peer).is_keyed:
            return contact.start_ns
    return max(now_ns + _LOOK_AHEAD_NS, node.plan.next_change_ns(node.name, now_ns))


async def _top_up(node: Node, pool: KeyPool, make_key: MakeKey) -> int:
    """Make key if the link is short of it and its terminals are idle. Returns when to look again."""
    if (shortfall_bytes := _shortfall_bytes(node, pool)) <= 0:
        return NEVER_NS
    available = ask_terminal(node.device, Availability(pool.peer))
    if available.free_ns is None:
        return node.now_ns + _RETRY_NS
    if available.free_ns > node.now_ns or available.peer_ready_ns or Activity.of(node).is_keying(pool.peer):
        return max(available.free_ns, node.now_ns) + 2 * SECOND_NS
    try:
        await make_key(node, pool, 2 * shortfall_bytes)
    except NoKey:
        return node.now_ns + _RETRY_NS
    return node.now_ns + SECOND_NS


def _one_key_suffices(node: Node) -> bool:
    models = node.settings.security.reserve_models + 1
    return key_bytes_for(node.mission, models) == key_bytes_for(node.mission, 1)


def _shortfall_bytes(node: Node, pool: KeyPool) -> int:
    """What this end lacks of its reserve, once half is spent: each exchange costs time to point."""
    mission, security = node.mission, node.settings.security
    if pool.is_keyed and _one_key_suffices(node):
        return 0
    most_bytes = (security.pool_kib << 10) // _POOL_SHARES
    reserve_bytes = min(key_bytes_for(mission, security.reserve_models), most_bytes)
    return reserve_bytes - pool.available_bytes if 2 * pool.available_bytes < reserve_bytes else 0
