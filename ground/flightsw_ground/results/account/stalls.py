"""Finds a protocol that stopped long before its mission did, and says who waited for what."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from flightsw import SECOND_NS
from flightsw.executive.tracing import HandlerWaiting
from flightsw_ground.results.account.bookkeeper import Bookkeeper
from flightsw_ground.results.account.outcomes import NO_CONTACT
from flightsw_ground.results.account.records import STILL_HELD, Stall
from flightsw_ground.results.account.transits import Transit
from flightsw_ground.results.wording import counted, mission_time, some

_QUIET_SHARE = 0.25
_MOST_LINES = 4
"""Of each kind, so that the whole fits on a screen."""


class StallFinder:
    def __init__(self, book: Bookkeeper, now_ns: int) -> None:
        self._book, self._names, self._now_ns = book, book.names, now_ns
        label = book.flight.mission.mode.plugin_label
        self._handlers = [(node, each) for node, each in book.left_waiting if each.plugin == label]
        self._blocked = [(node, each) for node, each in self._handlers if each.on_condition]
        self._held = [each for each in book.transits.undelivered.values() if each.ending == STILL_HELD]
        self._progress_ns = [time_ns for time_ns in book.progress_ns if time_ns < max(now_ns, 1)]

    def find(self) -> Stall | None:
        since_ns, mission = self._progress_ns[-1], self._book.flight.mission
        quiet_ns = self._now_ns - since_ns
        usual_ns = max((later - earlier for earlier, later in pairwise(self._progress_ns)), default=0)
        if self._now_ns < mission.duration_ns or quiet_ns <= 2 * usual_ns or self._is_only_slow(quiet_ns):
            return None
        if not self._left_contacts_unused(since_ns):
            return None
        is_deadlock = self._is_deadlock()
        only_sleeps = self._handlers and not self._blocked and not self._held
        if not is_deadlock and (only_sleeps or quiet_ns < _QUIET_SHARE * self._now_ns):
            return None
        lines = [
            *_few(self._waiting_handlers()),
            *_few(self._held_messages()),
            *_few(self._unread_messages()),
        ]
        if not lines:
            lines = ["No handler of the mode is waiting, and no message is on its way."]
        return Stall(since_ns / SECOND_NS, is_deadlock, [*lines, *_few(self._absent_satellites())])

    def _is_only_slow(self, quiet_ns: int) -> bool:
        is_training = any(
            running and not self._is_gone(node) for node, running in self._book.trainings.items()
        )
        moving = (each for each in self._held if not self._is_hopeless(each))
        return is_training or any(2 * each.latest.lag.total_ns > quiet_ns for each in moving)

    def _is_deadlock(self) -> bool:
        """Nothing can wake any handler: no timer is set, no message can arrive, and nobody will come back."""
        book, since_ns = self._book, self._book.last_activity_ns
        is_stuck = bool(self._blocked or self._held)
        may_wake = any(each.until_ns is not None or not each.on_condition for _, each in self._handlers)
        was_shed = any(
            any(book.impairments.during(node, ("radios", "training"), since_ns, self._now_ns))
            for node in book.impairments.by_node
        )
        hopeless = all(map(self._is_hopeless, self._held))
        return (
            is_stuck and hopeless and not may_wake and not was_shed and self._left_contacts_unused(since_ns)
        )

    def _is_hopeless(self, transit: Transit) -> bool:
        holder, destination = transit.latest.node, transit.destination
        if any(self._book.impairments.lasting(node, "lost") for node in (holder, destination)):
            return True
        never_meet = self._book.links.next_window(holder, destination, 0) is None
        return bool(transit.source and destination and never_meet and not transit.latest.peers)

    def _is_gone(self, node: int) -> bool:
        return any(self._book.impairments.lasting(node, kind) for kind in ("lost", "safe mode"))

    def _left_contacts_unused(self, since_ns: int) -> bool:
        """Otherwise the protocol may only be waiting for a contact that comes after the end."""
        book, windows = self._book, self._book.flight.sky.windows
        half_ns = (self._now_ns - since_ns) // 2
        fresh = windows[(windows["start_ns"] > since_ns) | (windows["end_ns"] > since_ns + half_ns)]
        if not book.uses_crosslinks and not any(node for node, _ in self._blocked):
            fresh = fresh[fresh["a"] == 0]
        shards = book.flight.dataset.shards
        return any(
            not self._is_gone(node) and len(shards[self._names[node]].train)
            for node in set(fresh["b"].tolist())
        )

    def _waiting_handlers(self) -> Iterator[str]:
        alike: defaultdict[object, list[tuple[int, HandlerWaiting]]] = defaultdict(list)
        for node, each in self._blocked:
            alike[each.handler, each.place, each.type_name].append((node, each))
        for group in alike.values():
            node, first = group[0]
            where = some([self._names[each] for each, _ in group])
            since = mission_time(first.since_ns / SECOND_NS)
            limit = ", with no deadline" if first.until_ns is None else ""
            wanted = self._wanted(node, first, [each for each, _ in group])
            yield f"On {where}, {first.handler} ({first.place}) has waited since {since}{limit}, for {wanted}"

    def _wanted(self, node: int, waiting: HandlerWaiting, nodes: list[int]) -> str:
        if not waiting.type_name:
            return "a condition of its own."
        wanted = counted(waiting.number, f"{waiting.type_name} message")
        if waiting.senders:
            heard = {self._names[node], *waiting.senders}
            silent = [at for at, name in enumerate(self._names) if at and name not in heard]
            silent.sort(key=lambda at: not self._is_gone(at))
            missing = f", and none from {some([self._names[at] for at in silent])}" if silent else ""
            return f"{wanted}. It has {len(waiting.senders)}{missing}."
        if not waiting.is_sealed:
            return f"{wanted}."
        sent_ns = [self._book.last_sent_ns.get((waiting.type_name, each), -1) for each in nodes]
        if max(sent_ns) < 0:
            return f"{wanted}. No other node ever sent one there."
        return f"{wanted}. The last was sent there at {mission_time(max(sent_ns) / SECOND_NS)}."

    def _held_messages(self) -> Iterator[str]:
        alike: defaultdict[object, list[Transit]] = defaultdict(list)
        for transit in self._held:
            alike[transit.sent.type_name, self._obstacle(transit)].append(transit)
        for first, *rest in alike.values():
            holder, destination = self._names[first.latest.node], self._names[first.destination]
            sent = mission_time(first.sent_ns / SECOND_NS)
            more = f" Likewise {len(rest)} more." if rest else ""
            obstacle = self._obstacle(first).replace("HOLDER", holder).replace("DESTINATION", destination)
            what = f"{first.sent.type_name} for {destination}, sent at {sent},"
            yield f"{what} lies at {holder}: {obstacle}.{more}"

    def _obstacle(self, transit: Transit) -> str:
        stay, links, lasting = transit.latest, self._book.links, self._book.impairments.lasting
        if lasting(stay.node, "lost"):
            return "HOLDER is lost"
        if lasting(stay.destination, "lost"):
            return "DESTINATION is lost"
        last, waited_ns = stay.waits[-1] if stay.waits else (None, 0)
        if last and last.cause != NO_CONTACT:
            return f"it is {last.note}"
        if links.next_window(stay.node, stay.destination, 0) is None:
            return "HOLDER never meets DESTINATION, and the router finds no other way"
        if links.next_window(stay.node, stay.destination, self._now_ns - waited_ns) is None:
            return "HOLDER has no more contacts with DESTINATION, and the router finds no other way"
        return "the router gives it no next hop"

    def _unread_messages(self) -> Iterator[str]:
        alike: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for node, each in self._book.left_unread:
            if type_name := self._book.sent_types.get(each.type_id):
                alike[type_name].append((node, each.sender))
        for type_name, ((node, sender), *rest) in alike.items():
            more = f" Likewise {len(rest)} more." if rest else ""
            where = f"the inbox of {self._names[node]}"
            yield f"{type_name} from {sender} lies in {where}, and no handler takes it.{more}"

    def _absent_satellites(self) -> Iterator[str]:
        for node in self._book.impairments.by_node:
            for kind, state in (("lost", "was lost"), ("safe mode", "went into safe mode")):
                if gone := self._book.impairments.lasting(node, kind):
                    yield f"{self._names[node]} {state} at {mission_time(gone.start_ns / SECOND_NS)}."


def _few(lines: Iterator[str]) -> list[str]:
    found = list(lines)
    if len(found) > _MOST_LINES:
        found[_MOST_LINES - 1 :] = [f"And {len(found) - _MOST_LINES + 1} more of that kind."]
    return found
