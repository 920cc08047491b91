"""What the emulator keeps of a node: its provision, its store, and its host from one reset to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

from flightsw import NEVER_NS
from flightsw.executive.executive import Outputs
from flightsw.executive.software import Provision
from flightsw.executive.spacecraft import UNLIMITED, SpacecraftState
from flightsw.host.responder import void_after_ns
from flightsw.host.wire import Reply, Step
from flightsw_ground.engine.hosts import Host, Launcher
from flightsw_ground.world.faults import InjectedFault
from flightsw_ground.world.spacecraft.spacecraft import Spacecraft


class Arrival(NamedTuple):
    sender: int
    burst: bytes
    airtime_ns: int


Happening = Arrival | InjectedFault


@dataclass(slots=True, eq=False)
class NodeSlot:
    index: int
    provision: Provision
    launcher: Launcher
    craft: Spacecraft | None
    """The ground has none."""
    host: Host | None = None
    records: dict[str, bytes] = field(default_factory=dict)
    store_bytes: int = 0
    boots_ns: int = 0
    """When it next boots, while it has no host."""
    wake_ns: int = NEVER_NS
    happenings: list[tuple[int, Happening]] = field(default_factory=list)
    """What is on its way to it, in order of time."""
    unproven_ns: int = -1
    """A turn that a burst could still come before, and that will be looked at again."""
    job_due_ns: int = NEVER_NS
    job_flops: float = 0.0
    working: bool = False
    """Whether its host has been told that the pending jobs may start."""
    stepping: bool = False
    """Whether its host has been sent a step, whose reply is still to be read."""
    begun_ns: int = 0
    """The time of the last step that its host has been sent."""
    queued_ns: list[int] = field(default_factory=list)
    """Those of the steps that wait behind the one that it is taking."""
    failures: int = 0
    is_off: bool = False
    """Whether its battery is empty."""

    @property
    def lost(self) -> bool:
        return self.boots_ns == NEVER_NS

    @property
    def next_ns(self) -> int:
        """When it next has a turn, so far as is known."""
        return min(self.wake_ns, self.happenings[0][0]) if self.happenings else self.wake_ns

    def happenings_at(self, time_ns: int) -> list[Happening]:
        found = []
        for at_ns, happening in self.happenings:
            if at_ns > time_ns:
                break
            if at_ns == time_ns:
                found.append(happening)
        return found

    def hears(self, time_ns: int, arrivals: list[Arrival]) -> bool:
        """Without the charge to receive them they are lost, and their senders keep the messages."""
        if not (arrivals and self.craft):
            return True
        return self.craft.may_receive(time_ns, sum([each.airtime_ns for each in arrivals]))

    def state_at(self, now_ns: int) -> SpacecraftState:
        return self.craft.state_at(now_ns) if self.craft else UNLIMITED

    def foresee(self, time_ns: int) -> SpacecraftState | None:
        """What `state_at` will give when that time comes, if that is already certain."""
        return self.craft.foresee(time_ns) if self.craft else UNLIMITED

    def begin_step(self, time_ns: int, arrivals: list[Arrival], state: SpacecraftState) -> None:
        assert self.host is not None
        self.host.send(Step(time_ns, [(each.sender, each.burst) for each in arrivals], state, self.stepping))
        if self.stepping:
            self.queued_ns.append(time_ns)
        self.stepping, self.begun_ns = True, time_ns

    def end_step(self, reply: Reply | None) -> None:
        """The next of the queued steps is now the one that it is taking, unless they are void."""
        queued_ns = self.queued_ns
        self.stepping = (
            bool(queued_ns) and isinstance(reply, Outputs) and queued_ns[0] <= void_after_ns(reply)
        )
        del queued_ns[: 1 if self.stepping else None]

    def write(self, writes: dict[str, bytes | None]) -> None:
        for key, record in writes.items():
            self.store_bytes += len(record or b"") - len(self.records.pop(key, b""))
            if record is not None:
                self.records[key] = record
