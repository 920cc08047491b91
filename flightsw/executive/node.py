"""What a handler is given. Each plugin has its own view of a node, with its own state, events and metrics."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np

from flightsw.contracts import KeySource, Parcel, Plugin
from flightsw.declarations import FLIGHTSW, Event, Metric, is_flightsws
from flightsw.executive.core import SAFE_MODE, Core, Emitted, as_fields
from flightsw.executive.events import SafeMode, SafeModeLeft
from flightsw.executive.images import Images
from flightsw.executive.inbox import Incoming, Wanted
from flightsw.executive.jobs import Processor
from flightsw.executive.messages import M, Message
from flightsw.executive.messaging import Messaging
from flightsw.executive.scheduler import Wait
from flightsw.executive.spacecraft import SpacecraftState
from flightsw.executive.store import STATE, PluginState, State
from flightsw.executive.values import plain
from flightsw.link.pools import KeyPool
from flightsw.streams import stream
from flightsw.units import NEVER_NS, to_ns

T = TypeVar("T")
S = TypeVar("S", bound=State)
BOOTS = "boots"


class Status(NamedTuple):
    """A node's health, for housekeeping."""

    safe_mode: bool
    resets: int
    inbox_messages: int
    outbox_messages: int
    store_bytes: int
    plugin_cpu_ns: int
    """Host CPU time since boot. It differs from run to run, so let no result depend on it."""


class BaseNode:
    """What every node can do. Times are mission time, in nanoseconds."""

    def __init__(self, core: Core, messaging: Messaging, processor: Processor) -> None:
        self.name = core.name
        """This node's name. The ground's is `GROUND`."""
        self.software = core.software
        """What this node flies. A plugin reads it as `mission`."""
        self.plan = core.software.plan
        """The `ContactPlan` of all nodes."""
        self.settings = core.settings
        """The scenario's tables that fly, with this node's own hardware."""
        self.files: Mapping[str, bytes] = core.files
        """Read-only data that this node alone was launched with."""
        self.parameters: MutableMapping[str, Any] = PluginState(core.store, f"{STATE}parameters/")
        """What commands have set, such as `training_steps`. All plugins share it, and it survives a reset."""
        self.events_since_boot: Mapping[type[Event], int] = core.events_since_boot
        """How often each declared event has happened here."""
        self._core, self._messaging, self._processor = core, messaging, processor
        self._views: dict[str, Any] = {}
        self._belong_to(FLIGHTSW)

    @property
    def now_ns(self) -> int:
        """The time."""
        return self._core.now_ns

    @property
    def state(self) -> MutableMapping[str, Any]:
        """This plugin's values that survive a reset. They are committed when the handler waits or returns."""
        return self._state

    @property
    def memory(self) -> dict[str, Any]:
        """This plugin's scratch values, which a reset forgets."""
        return self._memory

    @property
    def status(self) -> Status:
        """Its `Status` now."""
        store, messaging = self._core.store, self._messaging
        cpu_ns = sum(self._core.meter.spent_ns.values())
        queues = messaging.inbox.depth, len(messaging.custody)
        return Status(SAFE_MODE in store, int(store[BOOTS]) - 1, *queues, store.size_bytes, cpu_ns)

    @property
    def spacecraft(self) -> SpacecraftState:
        """Its `SpacecraftState` now: charge, temperature, and what they allow."""
        return self._core.spacecraft

    @property
    def images(self) -> Images:
        """Its `Images`: the uploaded software in its store."""
        return Images(self._core)

    def neighbours(self) -> list[str]:
        """The nodes that this one has a contact with now, by name. The ground may be one."""
        return sorted(self.plan.open(self.name, self.now_ns))

    def load(self, state_type: type[S]) -> S:
        """This plugin's `State` of a type, as it was last saved or with its defaults."""
        return self._state.load(state_type)

    def save(self, state: State) -> None:
        """Keep a `State` in `state`, under its type's name."""
        self._state[type(state).__name__] = state

    def send(self, destination: str, message: Message, expires_ns: int = NEVER_NS) -> None:
        """Hand a message to the executive, which delivers it once, or drops it at `expires_ns`."""
        task, type_id = self._messaging.scheduler.current, self._messaging.type_ids[type(message)]
        if task.journal:
            label = task.journal.label(f"send {type_id} {destination}")
            if label in task.journal:
                return
            task.journal[label] = None
        self._messaging.send(destination, type_id, message, expires_ns)

    def is_sending(self, destination: str, message_type: type[Message]) -> bool:
        """Whether a message of a type that this node sent to a destination has yet to make its first hop."""
        messaging = self._messaging
        return messaging.custody.holds(self.plan.index[destination], messaging.type_ids[message_type])

    async def receive(
        self, message_type: type[M], until_ns: int = NEVER_NS, where: Callable[[M], bool] | None = None
    ) -> M | None:
        """The oldest message of a type that has no handler of its own; None if none comes in time.

        `where` is asked of each message as it arrives, and again whenever another handler has run.
        """
        claimed = await self._claim(message_type, 1, until_ns, where)
        return claimed[0].read(message_type) if claimed else None

    async def collect(
        self, message_type: type[M], count: int, until_ns: int, where: Callable[[M], bool] | None = None
    ) -> list[M]:
        """`count` messages, or as many as come in time, in the order of their senders' names."""
        claimed = await self._claim(message_type, count, until_ns, where)
        return [each.read(message_type) for each in sorted(claimed, key=lambda each: each.sender)]

    def handles(self, message_type: type[Message]) -> bool:
        """Whether a message of a type would start a handler here. In safe mode the mode's would not."""
        return self._messaging.type_ids[message_type] in self._messaging.recipients

    async def sleep(self, duration_s: float) -> None:
        """Wait for some seconds."""
        await Wait(self.now_ns + to_ns(duration_s))

    async def sleep_until(self, time_ns: int, or_when: Callable[[], bool] | None = None) -> None:
        """Wait for a time. `or_when` is asked in each of this node's steps, and ends the wait sooner."""
        await Wait(time_ns, or_when)

    async def compute(self, work: Callable[[], T], flops: float, deadline_ns: int = NEVER_NS) -> T:
        """Run `work` as a job, in the mission time that `flops` cost. It must not touch the node.

        A job waits while training is shed, and heat slows it. At its deadline it raises `JobCutShort`.
        """
        if not flops >= 0:
            raise ValueError(f"A job cannot cost {flops} operations")
        task = self._messaging.scheduler.current
        if flops:
            task.note_progress()
        is_for_links = self._owner.startswith(f"{KeySource.plugin_kind} ")
        return await self._processor.compute(work, flops, task.call, deadline_ns, is_for_links=is_for_links)

    def job_end_ns(self, flops: float) -> int:
        """When a job would end if it were started now, behind those that are running, and not shed."""
        return self._processor.free_ns + self._processor.cost_ns(flops)

    async def once(self, action: str, work: Callable[[], Awaitable[T]]) -> T:
        """Await `work`, unless this handler had done so before a reset: then give the result that it had."""
        if (journal := self._messaging.scheduler.current.journal) is None:
            return await work()
        if (label := journal.label(action)) not in journal:
            journal[label] = await work()
        result: T = journal[label]
        return result

    def emit(self, event: Event) -> None:
        """Record a declared `Event` in the archive, with the time and this node's name."""
        event_type, plugins = type(event), self.software.plugins
        if not isinstance(event, Event):
            raise TypeError(f"{event!r} is not an Event. For one that is not declared, call node.event")
        if is_flightsws(event_type):
            # The record of the mission rests on these, so a field of the wrong type fails in its handler.
            event = msgspec.convert(as_fields(event), event_type, strict=False)
        elif not any(event_type in each.declares for each in plugins):
            raise TypeError(f"Add {event_type.__name__} to the plugin's `declares`")
        self._core.emit(event, self._owner)

    def event(self, name: str, /, **fields: Any) -> None:
        """As `emit`, for an event that is not declared."""
        fields = msgspec.to_builtins(fields, enc_hook=plain, str_keys=True)
        self._core.events.append(Emitted.of_fields(self._owner, _checked_name(name), fields))

    def count(self, metric: Metric | str, amount: float = 1) -> None:
        """Add to a `Metric`, or to a name that is not declared. The summary has the total over all nodes."""
        name = metric.name if isinstance(metric, Metric) else _checked_name(metric)
        self._core.counts[self._owner, name] += float(amount)

    def rng(self, purpose: str, *keys: str | int) -> np.random.Generator:
        """A generator fixed by the seed, this node, the purpose and the keys. Never use it for a secret."""
        return stream(self.software.seed, purpose, self.name, *keys)

    def pool(self, peer: str) -> KeyPool:
        """This end's `KeyPool` for a link."""
        return self._messaging.custody.link(peer).pool

    def next_hop(self, destination: str, size_bytes: int) -> str | None:
        """The neighbour that the router would now hand such a message to."""
        return self._messaging.next_hop(Parcel(self.name, destination, size_bytes, 0, NEVER_NS, frozenset()))

    def device(self, name: str, request: bytes) -> bytes:
        """A blocking call to one of the host's devices."""
        return self._core.device(name, request)

    def reset(self, *, safe_mode: bool | None = None) -> None:
        """Reset at the end of this step: into safe mode, out of it, or as it is."""
        self._core.wants_reset = True
        if safe_mode:
            self._core.store[SAFE_MODE] = b""
            self.emit(SafeMode())
        elif safe_mode is not None and SAFE_MODE in self._core.store:
            del self._core.store[SAFE_MODE]
            self.emit(SafeModeLeft())

    def calling(self, plugin: Plugin | str, hook: str, *, timed: bool = True) -> AbstractContextManager[None]:
        """Put this round a call into another plugin, so that its CPU time and its faults are its own.

        Reading the clock takes time too, so leave a short and frequent call untimed.
        """
        return self._core.meter.call(_label(plugin), hook, timed)

    def for_plugin(self, plugin: Plugin | str) -> Self:
        """This node as another plugin sees it, to pass in such a call. A plugin may be given by its label."""
        if (label := _label(plugin)) not in self._views:
            copy(self)._belong_to(label)
        view: Self = self._views[label]
        return view

    def _belong_to(self, owner: str) -> None:
        self._owner = owner
        self._state = PluginState(self._core.store, f"{STATE}{owner}/")
        self._memory: dict[str, Any] = {}
        self._views[owner] = self

    async def _claim(
        self, message_type: type[M], count: int, until_ns: int, where: Callable[[M], bool] | None
    ) -> list[Incoming]:
        task, inbox = self._messaging.scheduler.current, self._messaging.inbox
        wanted = Wanted(message_type, self._messaging.type_ids[message_type], count, where)
        if task.journal is None:
            # No reset will rerun this handler, and it may never return: it is done with what it took before.
            while task.claimed:
                inbox.release(task.claimed.pop())

        def complete() -> bool:
            task.claimed += inbox.claim(wanted)
            return len(wanted.claimed) >= count

        if not complete():
            await Wait(until_ns, complete, wanted.type_id, wanted)
            complete()
        if wanted.claimed:
            task.note_progress()
        return wanted.claimed


def _label(plugin: Plugin | str) -> str:
    return plugin if isinstance(plugin, str) else plugin.plugin_label


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{name!r} cannot name an event or a metric. Give text, or `emit` a declared event")
    return name
