"""Hears a mission's events, and keeps what the account needs: each chain's lag, and what is known to be lost.

Whatever a node does in the step in which a message arrives or a training ends is taken to follow from that,
and inherits its lag. What a timer starts has none.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from flightsw import SECOND_NS, Event, to_ns
from flightsw.executive import tracing
from flightsw.learning import events as learning
from flightsw.learning.model import update_author
from flightsw.learning.tracing import ModelLabel, NobodyChosen, TrainingBegun
from flightsw.link import events as link
from flightsw_ground.results.account.impairments import SLOW_TRAINING, Impairments
from flightsw_ground.results.account.lag import NO_LAG, Lag
from flightsw_ground.results.account.links import LinkHistory
from flightsw_ground.results.account.outcomes import CAUSE_OF_CUT, CAUSE_OF_FATE, NO_CONTACT, NO_ROOM, NO_TIME
from flightsw_ground.results.account.records import Delay, Loss
from flightsw_ground.results.account.transits import Transit, Transits, no_room
from flightsw_ground.results.account.waits import WaitJudge
from flightsw_ground.results.wording import counted, duration
from flightsw_ground.scenario.preparation import Flight


class Moment(msgspec.Struct, frozen=True, gc=False):
    """When something happened, and how late that was."""

    time_ns: int
    lag: Lag

    @property
    def ideal_ns(self) -> int:
        return self.time_ns - self.lag.total_ns

    def no_sooner_than(self, *times_ns: int) -> "Moment":
        return Moment(self.time_ns, self.lag.scaled_to(self.time_ns - max((self.ideal_ns, *times_ns))))


class Roles(NamedTuple):
    round_number: int
    start_ns: int
    deadline_ns: int
    clusters: list[list[int]]


class Bookkeeper:
    def __init__(
        self, flight: Flight, log: Callable[[str, object], None], on_landing: Callable[[ModelLabel], None]
    ) -> None:
        mission = flight.mission
        self.flight, self.names = flight, mission.plan.names
        self.impairments = Impairments(self.names, self._boot_ns)
        self.links = LinkHistory(flight, self.impairments)
        self.judge = WaitJudge(mission, self.links, self.impairments)
        self.transits = Transits(mission, self.links, self.judge, log)
        self.round_number = 1
        """The one that is open."""
        self.roles: list[Roles] = []
        self.trainings: defaultdict[int, dict[int, Moment]] = defaultdict(dict)
        """Those that are running, by node and round."""
        self.updates: dict[int, tuple[int, Moment]] = {}
        """Where and when each update that has not been aggregated was last trained or delivered."""
        self.trained: set[tuple[int, int]] = set()
        """Each satellite and round for which there was an update."""
        self.deliveries: set[int] = set()
        self.losses: list[Loss] = []
        self.absences: list[Loss] = []
        """Losses that stand only if the satellite has no update for that round."""
        self.late_calls: list[tuple[int, Loss]] = []
        """Absences with the lag of a message that held no model, and may have come too late to be heeded."""
        self.missed_passes: list[Loss] = []
        self.sent_types: dict[int, str] = {}
        self.last_sent_ns: dict[tuple[str, int], int] = {}
        """By type and destination."""
        self.uses_crosslinks = mission.router.relays
        self.progress_ns = [0]
        """When each training ended, and each round was completed."""
        self.last_activity_ns = 0
        self.ended_by_timer = True
        self.keeps_updates = False
        """Whether satellites keep their updates until a set time, such as a pass, which absorbs any lag."""
        self.left_waiting: list[tuple[int, tracing.HandlerWaiting]] = []
        self.left_unread: list[tuple[int, tracing.MessageUnread]] = []
        self._index = mission.plan.index
        self._on_landing = on_landing
        self._marks_rounds = False
        self._triggers: dict[int, Moment] = {}

    def hear(self, node: int, now_ns: int, event: Event) -> None:
        match event:
            case learning.ModelHop():
                pass  # The commonest come first, and this one says no more than `MessageArrived`.
            case tracing.MessageWaits():
                self.transits.note_wait(node, now_ns, event)
            case tracing.MessageArrived():
                if delivered := self.transits.note_arrival(node, now_ns, event):
                    self._deliver(node, Moment(now_ns, delivered[1]), delivered[0])
            case tracing.MessageSent():
                self._send(node, now_ns, event)
            case tracing.MessageDropped():
                self._drop(node, now_ns, event)
            case tracing.TimePassed():
                if trigger := self._trigger(node, now_ns):
                    self._triggers[node] = trigger.no_sooner_than(event.time_ns)
            case TrainingBegun():
                self.trainings[node].setdefault(event.round_number, Moment(now_ns, self._lag(node, now_ns)))
            case learning.UpdateTrained():
                self._finish_training(node, now_ns, event)
            case learning.TrainingCutShort():
                self._cut_training(node, now_ns, event)
            case learning.RolesAssigned():
                clusters = [
                    [self._index[name] for name in (head, *rest)] for head, rest in event.clusters.items()
                ]
                self.roles.append(Roles(self.round_number, now_ns, event.deadline_ns or now_ns, clusters))
            case NobodyChosen():
                self.roles.append(Roles(self.round_number, now_ns, event.deadline_ns, []))
            case learning.RoundStarted():
                self.round_number, self._marks_rounds = event.round_number, True
            case learning.ModelPublished() | learning.ModelAdopted():
                self._aggregate(node, now_ns, event)
            case learning.MissionFinished():
                self.ended_by_timer = self._trigger(node, now_ns) is None
            case link.LinkKeyed():
                self.links.note_keyed(node, self._index[event.peer])
            case link.LinkKeyless():
                self.links.note_keyless(node, self._index[event.peer], now_ns, event)
            case link.LinkSilent():
                self.links.note_silent(node, self._index[event.peer], now_ns)
            case tracing.HandlerWaiting():
                self.left_waiting.append((node, event))
            case tracing.MessageUnread():
                self.left_unread.append((node, event))
            case _:
                self.impairments.note(node, now_ns, event)

    def training_lag(self, node: int, begun: Moment, now_ns: int) -> Lag:
        """That of a training which has run until now."""
        lag = begun.lag
        impaired = list(self.impairments.during(node, SLOW_TRAINING, begun.time_ns, now_ns))
        impaired.sort(key=lambda each: SLOW_TRAINING.index(each.kind))
        inner_ns = {edge_ns for each in impaired for edge_ns in each.changes_ns(begun.time_ns, now_ns)}
        for start_ns, end_ns in pairwise((begun.time_ns, *sorted(inner_ns), now_ns)):
            delays = (each.delay for each in impaired if each.start_ns <= start_ns < each.end_ns)
            lag = lag.plus(next(delays, Delay(NO_TIME, "training", node)), end_ns - start_ns)
        return lag

    def passes_missed(self, satellite: int, ready: Moment) -> int:
        return self.passes_begun(satellite, ready.ideal_ns, ready.time_ns)

    def passes_begun(self, satellite: int, after_ns: int, until_ns: int) -> int:
        windows = self.links.windows(0, satellite, after_ns, until_ns)
        place = self.flight.mission.plan.places[self.names[satellite]]
        starts_ns = (start for each in windows for start in place.pass_starts_ns(each.start_ns, each.end_ns))
        return sum(after_ns < start_ns <= until_ns for start_ns in starts_ns)

    def _boot_ns(self, node: int) -> int:
        return to_ns(self.flight.mission.settings_of(self.names[node]).compute.boot_s)

    def _trigger(self, node: int, now_ns: int) -> Moment | None:
        trigger = self._triggers.get(node)
        return trigger if trigger and trigger.time_ns == now_ns else None

    def _lag(self, node: int, now_ns: int, updates: list[int] | None = None) -> Lag:
        """What is made of some updates could have been no sooner than the last of them."""
        if (trigger := self._trigger(node, now_ns)) is None:
            return NO_LAG
        if not updates:
            return trigger.lag
        ideals_ns = [self.updates[each][1].ideal_ns for each in updates if each in self.updates]
        return trigger.no_sooner_than(*ideals_ns).lag

    def _send(self, node: int, now_ns: int, sent: tracing.MessageSent) -> None:
        models = models_in(sent.labels)
        updates, destination = [update for model in models for update in model.updates], sent.message[1]
        self.transits.send(now_ns, sent, models, self.round_number, self._lag(node, now_ns, updates))
        self.sent_types[sent.type_id] = sent.type_name
        self.last_sent_ns[sent.type_name, destination] = self.last_activity_ns = now_ns
        self.uses_crosslinks |= bool(node and destination)
        if not destination and not self.roles:
            self._note_missed_passes(node, now_ns, updates)

    def _note_missed_passes(self, node: int, now_ns: int, updates: list[int]) -> None:
        """A satellite that keeps its update for a pass may have been too late for an earlier one."""
        for update in updates:
            holder, ready = self.updates.get(update, (None, None))
            if ready is None or not holder == node == update_author(update):
                continue
            trigger = self._trigger(node, now_ns)
            self.keeps_updates |= trigger is None or trigger.ideal_ns > ready.ideal_ns
            ready, missed = trigger or ready, self.passes_missed(node, trigger or ready)
            # What is sent as soon as it is ready may still go in the pass that has begun.
            missed -= bool(trigger and self.links.open_window(0, node, now_ns))
            if (culprit := ready.lag.culprit) and missed > 0:
                text = f"Its update missed {counted(missed, 'pass')}, {held_up(ready.lag)}."
                time_s = ready.time_ns / SECOND_NS
                self.missed_passes.append(Loss(node, self.round_number, time_s, culprit, text, missed))

    def _deliver(self, node: int, arrival: Moment, transit: Transit) -> None:
        self._triggers[node], self.last_activity_ns = arrival, arrival.time_ns
        self.deliveries.add(delivery_key(transit))
        for update in transit.updates:
            if update in self.updates:
                self.updates[update] = node, arrival
        if self._marks_rounds and not transit.models and (culprit := arrival.lag.culprit):
            text = (
                f"The {transit.sent.type_name} from {self.names[transit.source]} was {held_up(arrival.lag)}."
            )
            loss = Loss(
                node or transit.source, transit.round_number, arrival.time_ns / SECOND_NS, culprit, text
            )
            self.late_calls.append((arrival.lag.total_ns, loss))
        for model in transit.models:
            if not node:
                self._on_landing(model)
            elif not model.updates and (running := self.trainings.get(node)):
                lag = self.training_lag(node, next(iter(running.values())), arrival.time_ns)
                if culprit := lag.culprit:
                    text = f"Its {transit.sent.type_name} came while it was busy, {held_up(lag)}."
                    time_s = arrival.time_ns / SECOND_NS
                    self.absences.append(Loss(node, model.round_number + 1, time_s, culprit, text))

    def _drop(self, node: int, now_ns: int, event: tracing.MessageDropped) -> None:
        self.transits.note_drop(node, now_ns, event)
        if event.message[:2] == (node, node) and CAUSE_OF_FATE.get(event.reason) == NO_ROOM:
            text = f"A message to itself was dropped: {event.reason}."
            self.absences.append(
                Loss(node, self.round_number, now_ns / SECOND_NS, no_room(node, event.reason), text)
            )

    def _finish_training(self, node: int, now_ns: int, event: learning.UpdateTrained) -> None:
        begun = self.trainings[node].pop(event.round_number, None) or Moment(now_ns - event.needed_ns, NO_LAG)
        self.impairments.note(node, begun.time_ns, event)
        self._triggers[node] = ready = Moment(now_ns, self.training_lag(node, begun, now_ns))
        self.updates[event.update], self.last_activity_ns = (node, ready), now_ns
        self.progress_ns.append(now_ns)
        self.trained.add((node, event.round_number))

    def _cut_training(self, node: int, now_ns: int, event: learning.TrainingCutShort) -> None:
        """The processor is to blame only if the time was not mostly used up before it began."""
        running = self.trainings[node]
        begun = running.get(event.round_number) or Moment(now_ns, NO_LAG)
        lag = self.training_lag(node, begun, now_ns)
        if not event.steps:
            running.pop(event.round_number, None)
            self._triggers[node] = Moment(now_ns, lag)
        if event.room_ns > 0 or lag.total_ns:
            note = "training on the device" if event.cause == "device" else "training"
            lag = lag.plus(Delay(CAUSE_OF_CUT[event.cause], note, node, kind=event.cause), event.needed_ns)
        culprit = lag.culprit or Delay(NO_CONTACT, "", node)
        if event.room_ns <= 0:
            text = "Its training was asked for after its deadline"
        else:
            needed, room = duration(event.needed_ns / SECOND_NS), duration(event.room_ns / SECOND_NS)
            text = (
                f"Its training was cut to {counted(event.steps, 'step')}: it needed {needed} and had {room}"
            )
        text += "." if culprit.kind == "time" or not culprit.note else f", after time spent {culprit.note}."
        self.losses.append(Loss(node, event.round_number, now_ns / SECOND_NS, culprit, text))

    def _aggregate(
        self, node: int, now_ns: int, event: learning.ModelPublished | learning.ModelAdopted
    ) -> None:
        if self._trigger(node, now_ns):
            self._triggers[node] = Moment(now_ns, self._lag(node, now_ns, event.updates))
        for update in event.updates:
            self.updates.pop(update, None)
        if isinstance(event, learning.ModelPublished):
            self.round_number = min(event.round_number + 1, self.flight.mission.settings.training.rounds)


def models_in(labels: list[Any]) -> list[ModelLabel]:
    return [ModelLabel(label[0], tuple(label[1]), label[2]) for label in labels if label]


def delivery_key(transit: Transit) -> int:
    """The same for a message and for any that is sent again in its place."""
    return hash((transit.destination, transit.sent.type_id, *transit.models))


def held_up(lag: Lag) -> str:
    """Such as "held up for 8 min, mostly on the air"."""
    delay, share = lag.shares()[0]
    return (
        f"held up for {duration(lag.total_ns / SECOND_NS)}{'' if share > 0.95 else ', mostly'} {delay.note}"
    )
