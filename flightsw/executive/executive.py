"""One node, as a function of its inputs.

`step` takes the time and the bursts that have arrived. It returns frames, store writes, events and the
next wake-up, which the host applies together; if the step fails, none of them happened. The executive
does no I/O, so the same one runs inline, in a process, or on another computer.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from flightsw.contracts import KeySource
from flightsw.declarations import FLIGHTSW
from flightsw.errors import NoKey
from flightsw.executive import handlers
from flightsw.executive.core import SAFE_MODE, Core, Emitted
from flightsw.executive.events import KEY_REQUESTS, KEY_WAIT_S, RecordCorrupt
from flightsw.executive.inbox import INBOX
from flightsw.executive.jobs import Processor
from flightsw.executive.journal import JOURNAL
from flightsw.executive.messaging import Messaging
from flightsw.executive.node import BOOTS
from flightsw.executive.spacecraft import UNLIMITED, SpacecraftState
from flightsw.executive.store import STATE
from flightsw.link.custody import OUTBOX
from flightsw.link.events import LinkKeyed
from flightsw.link.link import Link
from flightsw.units import NEVER_NS, SECOND_NS


class Outputs(msgspec.Struct, array_like=True, tag=True):
    bursts: list[tuple[int, list[bytes]]]
    """Frames to transmit, for each window of the contact plan."""
    writes: dict[str, bytes | None]
    events: list[Emitted]
    counts: dict[tuple[str, str], float]
    wake_ns: int
    job_due_ns: int
    """`work` must be called before any step at or after this time."""
    job_flops: float
    busy_until_ns: int
    """Until when the processor works, unless its limits change."""
    reset: bool
    local_bytes: int = 0
    """Of the blobs in its store that the host has not been given."""


class Executive:
    def __init__(self, core: Core) -> None:
        software = core.software
        self._core = core
        self._messaging = Messaging(core)
        self._processor = Processor(core, self._messaging.scheduler)
        self._node = software.node_type(core.name)(core, self._messaging, self._processor)
        self._messaging.packer = software.packer(self._node)
        self._messaging.router_node = self._node.for_plugin(software.router)
        self._keying: set[Link] = set()
        self._booted = False

    def step(
        self, now_ns: int, bursts: Iterable[tuple[int, bytes]], spacecraft: SpacecraftState = UNLIMITED
    ) -> Outputs:
        """Each burst comes with the index of the node that the antenna points at."""
        core, messaging = self._core, self._messaging
        custody, scheduler = messaging.custody, messaging.scheduler
        core.now_ns, core.spacecraft = now_ns, spacecraft
        self._processor.follow_limits()
        if not self._booted:
            self._boot()
        for index, burst in bursts:
            peer = core.software.plan.names[index]
            for packed in custody.hear(peer, burst):
                messaging.deliver(packed, peer)
                # At once, since a handler may add the key that the next message in this burst needs.
                scheduler.run()
        scheduler.run()
        # With the radios shed, messages stay in the store, and no link counts the silence against its peer.
        frames, custody_wake_ns = self._run_links() if spacecraft.radios_on else ([], NEVER_NS)
        wake_ns = min(custody_wake_ns, messaging.expire(), scheduler.wake_ns)
        messaging.tracer.note_waits(custody.waits())
        events, counts, core.events = core.events, dict(core.counts), []
        core.counts.clear()
        processor, writes = self._processor, core.store.take_writes()
        jobs = processor.due_ns, processor.pending_flops, processor.busy_until_ns
        return Outputs(frames, writes, events, counts, wake_ns, *jobs, core.wants_reset)

    def work(self) -> None:
        """Run the pending jobs. Each result appears at its own end time, whenever this is called."""
        self._processor.run_pending()

    def stop(self) -> list[Emitted]:
        """Returns a last report, of what was left waiting."""
        core, messaging = self._core, self._messaging
        memories = [self._node.for_plugin(plugin).memory for plugin in core.software.plugins]
        messaging.tracer.note_end(messaging.scheduler, messaging.inbox.unclaimed, memories)
        messaging.scheduler.close()
        return core.events

    def _run_links(self) -> tuple[list[tuple[int, list[bytes]]], int]:
        core, custody, scheduler = self._core, self._messaging.custody, self._messaging.scheduler
        while starved := [link for link in custody.dispatch() if link not in self._keying]:
            for link in starved:
                self._keying.add(link)
                keys = core.software.keys_between(core.name, link.peer)
                scheduler.start(self._make_key(link, keys), core.calling(keys, "establish"))
            scheduler.run()
        return custody.transmit()

    def _boot(self) -> None:
        core, messaging = self._core, self._messaging
        self._booted = True
        for key in core.store.corrupt:
            core.emit(RecordCorrupt(key))
            # Going on without a counter could repeat a nonce or a pad.
            if not _is_expendable(key):
                raise RuntimeError(f"The stored record {key!r} is corrupt")
        core.store.next_number(BOOTS)
        for plugin in core.software.plugins:
            if plugin.runs_in_safe_mode or SAFE_MODE not in core.store:
                handlers.install(core, messaging, self._node, plugin)
        for incoming in messaging.inbox.restore():
            messaging.hand_out(incoming)

    async def _make_key(self, link: Link, keys: KeySource) -> None:
        core, pool = self._core, link.pool
        node: Any = self._node.for_plugin(keys)
        core.count(KEY_REQUESTS)
        started_ns, blocks = core.now_ns, pool.blocks_added
        try:
            await keys.establish(node, pool)
            if pool.blocks_added == blocks:
                raise NoKey("the key source made none")
        except NoKey as failure:
            self._messaging.custody.pause_for_key(link, str(failure), failure.cause)
        else:
            core.emit(LinkKeyed(link.peer, core.now_ns - started_ns))
            link.keyless.clear()
        core.count(KEY_WAIT_S, (core.now_ns - started_ns) / SECOND_NS)
        self._keying.remove(link)


def _is_expendable(key: str) -> bool:
    """Whether a node can boot without a record: a message, a handler's journal, or a plugin's state."""
    return key.startswith((INBOX, OUTBOX, JOURNAL, STATE)) and not key.startswith(f"{STATE}{FLIGHTSW}/")
