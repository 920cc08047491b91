"""When each satellite could not talk or train at full speed, by its events."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from flightsw import NEVER_NS, Event
from flightsw.executive import events as executive
from flightsw.learning.events import UpdateTrained
from flightsw_ground.results.account.outcomes import FAULTED, NO_CHARGE, TOO_HOT
from flightsw_ground.results.account.records import Delay

IMPAIRING = (
    executive.Reset,
    executive.SafeMode,
    executive.SatelliteLost,
    executive.LoadShed,
    executive.LoadRestored,
    executive.SafeModeLeft,
)
STOP_RADIOS = ("lost", "reset", "radios")
SLOW_TRAINING = ("lost", "reset", "safe mode", "training", "processor")
_STATES = {
    "lost": (FAULTED, "was lost"),
    "reset": (FAULTED, "was rebooting"),
    "safe mode": (FAULTED, "was in safe mode"),
    "radios": (NO_CHARGE, "had no charge for its radios"),
    "training": (NO_CHARGE, "had no charge for training or quantum keys"),
    "processor": (TOO_HOT, "was throttled by heat"),
}


@dataclass(slots=True)
class Impairment:
    kind: str
    delay: Delay
    start_ns: int
    end_ns: int

    def changes_ns(self, after_ns: int, before_ns: int) -> list[int]:
        """Its start and its end, if they lie strictly between two times."""
        return [edge_ns for edge_ns in (self.start_ns, self.end_ns) if after_ns < edge_ns < before_ns]


class Impairments:
    def __init__(self, names: Sequence[str], boot_ns: Callable[[int], int]) -> None:
        self.by_node: defaultdict[int, list[Impairment]] = defaultdict(list)
        self._names = names
        self._boot_ns = boot_ns
        self._lasting: dict[tuple[int, str], Impairment] = {}

    def note(self, node: int, now_ns: int, event: Event) -> None:
        match event:
            case executive.Reset():
                self._add(node, "reset", now_ns, now_ns + self._boot_ns(node))
            case executive.SafeMode():
                self._begin(node, "safe mode", now_ns)
            case executive.SatelliteLost():
                self._begin(node, "lost", now_ns)
            case executive.LoadShed():
                self._begin(node, event.load, now_ns)
            case executive.LoadRestored():
                self._end(node, event.load, now_ns)
            case UpdateTrained() | executive.SafeModeLeft():
                self._end(node, "safe mode", now_ns)

    def during(self, node: int, kinds: Container[str], start_ns: int, end_ns: int) -> Iterator[Impairment]:
        for each in self.by_node.get(node, ()):
            if each.end_ns > start_ns and each.start_ns <= end_ns and each.kind in kinds:
                yield each

    def lasting(self, node: int, kind: str) -> Impairment | None:
        return self._lasting.get((node, kind))

    def _add(self, node: int, kind: str, start_ns: int, end_ns: int) -> Impairment:
        cause, state = _STATES[kind]
        added = Impairment(kind, Delay(cause, f"while {self._names[node]} {state}", node), start_ns, end_ns)
        self.by_node[node].append(added)
        return added

    def _begin(self, node: int, kind: str, now_ns: int) -> None:
        if (node, kind) not in self._lasting:
            self._lasting[node, kind] = self._add(node, kind, now_ns, NEVER_NS)

    def _end(self, node: int, kind: str, now_ns: int) -> None:
        if ended := self._lasting.pop((node, kind), None):
            ended.end_ns = now_ns
