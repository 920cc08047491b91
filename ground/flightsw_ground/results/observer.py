"""The observer hears every node's events. It alone holds the test rows, and nothing comes back from it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from flightsw import Event
from flightsw.declarations import FLIGHTSW
from flightsw.executive import events as executive
from flightsw.executive.core import Emitted
from flightsw.executive.tracing import AttachmentsHeld
from flightsw.host.wire import NodeFailure
from flightsw.learning import events as learning
from flightsw.learning.model import update_author
from flightsw.learning.tracing import ModelLabel
from flightsw.link import events as link
from flightsw_ground.results.account.bookkeeper import Bookkeeper, models_in
from flightsw_ground.results.account.closing import close_account
from flightsw_ground.results.account.records import STILL_HELD, AccountDocument, Loss, Stall
from flightsw_ground.results.declared import OWN_EVENTS, TRACES, Declared
from flightsw_ground.results.faults import Culprit, describe
from flightsw_ground.results.plugin_figures import PluginFigures
from flightsw_ground.results.rounds import Rounds
from flightsw_ground.results.stations import StationUsage
from flightsw_ground.results.updates import UpdateFates
from flightsw_ground.results.upload_history import UploadHistory
from flightsw_ground.results.usage import Usage
from flightsw_ground.results.writer import ArchiveWriter
from flightsw_ground.scenario.preparation import Flight
from flightsw_ground.world.radio import Transmission

_DECODERS = {name: msgspec.msgpack.Decoder(each) for name, each in (OWN_EVENTS | TRACES).items()}


class TimedTraining(NamedTuple):
    node: int
    needed_ns: int
    room_ns: int

    @property
    def share(self) -> float:
        return self.needed_ns / self.room_ns


class Observer:
    def __init__(
        self, flight: Flight, archive: ArchiveWriter, on_round: Callable[[dict[str, Any]], None]
    ) -> None:
        mission = flight.mission
        self.now_ns = 0
        self.stop_reason: str | None = None
        self.declared = Declared(mission.plugins)
        self.plugin_figures = PluginFigures(mission, self.declared)
        self.updates = UpdateFates()
        self.uploads = UploadHistory(flight.uploads)
        self.stations = StationUsage(flight)
        self.usage = Usage(len(mission.plan.names), self.declared, self.stations)
        self.rounds = Rounds(mission, flight.dataset, self.usage)
        self.book = Bookkeeper(flight, archive.log, self._note_landing)
        self.losses: list[Loss] = []
        self.stall: Stall | None = None
        """These two are known once the account is closed."""
        self.event_counts: Counter[type[Event]] = Counter()
        """Of flightsw's own."""
        self.failures: dict[Culprit, dict[str, Any]] = {}
        self.linked: set[frozenset[str]] = set()
        """The links that were keyed, or carried a model."""
        self.keyless: Counter[str] = Counter()
        self.overflows: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        """These three are by reason."""
        self.trainings_cut_short = 0
        """Not those asked for after their deadline, which no processor could have helped."""
        self.tightest_training: TimedTraining | None = None
        """The one with least time to spare."""
        self._mission = mission
        self._names = mission.plan.names
        self._archive = archive
        self._origins = flight.setup.registry.origins
        self._on_round = on_round
        self._proven: set[Culprit] = set()
        self._adopted: list[learning.UpdateTrained] = []
        self._unlanded: dict[frozenset[int], int] = {}
        """The rounds that were published on board, by their updates."""
        self._given_up: dict[int, int] = {}
        """The rounds that a node gave up, each with that node. Another may publish one all the same."""

    def hear(self, index: int, emitted: Emitted) -> None:
        owner, name = emitted.owner, emitted.name
        if owner != FLIGHTSW:
            self._record(index, self.declared.event_name(owner, name), {"plugin": owner, **emitted.fields})
            self.plugin_figures.hear(self._names[index], emitted)
            return
        event: Event = _DECODERS[name].decode(emitted.encoded)
        if name in TRACES:
            if isinstance(event, AttachmentsHeld):
                self._note_held(index, event.labels)
            else:
                self.book.hear(index, self.now_ns, event)
            return
        if isinstance(event, learning.LapVoid):
            self._given_up.setdefault(event.round_number, index)
            return
        fields = emitted.fields
        fields.pop("parameters", None)
        self._record(index, name, fields | self.stations.hear(index, self.now_ns, event))
        self.event_counts[type(event)] += 1
        self.book.hear(index, self.now_ns, event)
        if self.uploads:
            self.uploads.hear(self._names[index], event)
        self._act_on(index, event)

    def note(self, index: int, event: Event) -> None:
        """An event that the ground saw for itself."""
        self.hear(index, Emitted.of(event))

    def note_transmission(self, index: int, sent: Transmission) -> None:
        self.usage.add_transmission(index, sent)
        self.book.links.note_transmission(index, sent)

    def note_failure(self, index: int, failed: NodeFailure) -> bool:
        """Record a fault that was not injected. True if it has put a satellite in safe mode before."""
        culprit = self._culprit(index, failed)
        self.note(index, executive.Fault(*culprit))
        name = self._names[index]
        group = self._mission.plan.places[name].group if index else ""
        message = describe(culprit, self._mission.settings_of(name).budgets, group)
        first = {**culprit._asdict(), "message": message, "traceback": failed.traceback, "nodes": []}
        nodes = self.failures.setdefault(culprit, first)["nodes"]
        if name not in nodes:
            nodes.append(name)
        self.uploads.note_fault(name, culprit, failed.plugin)
        return culprit in self._proven

    def note_safe_mode(self, index: int, failed: NodeFailure) -> None:
        self._proven.add(self._culprit(index, failed))
        self.note(index, executive.SafeMode())

    def close_account(self) -> AccountDocument:
        """Once every node has given its last report."""
        rows = sorted(self.rounds.rows.values(), key=lambda row: row["end_s"])
        ending = self.now_ns, self.stop_reason or ""
        document, self.losses = close_account(self.book, self.updates, rows, *ending, self._archive.log)
        self.stall = document.stall
        undelivered = self.book.transits.undelivered.values()
        if late := sum(each.ending == "late" and bool(each.models) for each in undelivered):
            self.usage.totals[learning.MODELS_LATE.name] = late
        return document

    def _note_held(self, index: int, labels: list[Any]) -> None:
        if held := [
            each for model in models_in(labels) for each in model.updates if each in self.updates.open
        ]:
            self.note(index, learning.UpdatesStranded(list(dict.fromkeys(held)), STILL_HELD))

    def _note_landing(self, model: ModelLabel) -> None:
        """A published model is known by its updates or, once it has been cleared of them, by its round."""
        number = self._unlanded.get(frozenset(model.updates), 0) if model.updates else model.round_number
        if not model.is_difference and (row := self.rounds.land(number, self.now_ns)):
            self._archive.amend_round(row)

    def _act_on(self, index: int, event: Event) -> None:
        match event:
            case learning.ModelHop() | link.LinkKeyed():
                self.linked.add(frozenset((self._names[index], event.peer)))
            case learning.UpdateTrained():
                self.updates.train(event)
                self.usage.by_node[index]["updates_trained"] += 1
                self._time_training(index, event.needed_ns, event.room_ns)
            case learning.TrainingCutShort() if event.room_ns > 0:
                self.trainings_cut_short += 1
                self._time_training(index, event.needed_ns, event.room_ns)
            case learning.UpdatesDropped():
                self.updates.drop(event.updates, event.reason)
            case learning.UpdatesStranded():
                self.updates.strand(event.updates, event.reason)
            case learning.RoundStarted():
                self.rounds.starts_ns[event.round_number] = self.now_ns
            case learning.ModelPublished():
                self._close_round(index, event)
            case learning.ModelAdopted():
                self._adopted += self._aggregate(event.updates)
                if index and event.parameters:
                    self.rounds.score_adopted(self._names[index], event.parameters)
            case learning.MissionFinished():
                self._finish(index, event)
            case link.LinkKeyless():
                self.keyless[event.reason] += 1
            case link.MessageRefused():
                self.refusals[event.reason] += 1
            case link.Overflow():
                self.overflows[event.reason] += 1
            case executive.Reset():
                self.usage.by_node[index]["resets"] += 1

    def _aggregate(self, updates: list[int]) -> list[learning.UpdateTrained]:
        fresh = self.updates.aggregate(updates)
        for each in fresh:
            self.usage.by_node[update_author(each.update)]["updates_aggregated"] += 1
        return fresh

    def _record(self, index: int, name: str, fields: dict[str, Any]) -> None:
        self._archive.add_event(self.now_ns, self._names[index], name, fields)

    def _culprit(self, index: int, failed: NodeFailure) -> Culprit:
        # After a comma, a label only says which part of that plugin it is.
        label = failed.plugin.partition(",")[0]
        origin = self.uploads.file_of(self._names[index], label) or self._origins.get(label, FLIGHTSW)
        return Culprit(failed.cause, origin, failed.hook)

    def _time_training(self, index: int, needed_ns: int, room_ns: int) -> None:
        timed = TimedTraining(index, needed_ns, min(max(room_ns, 1), self._mission.duration_ns))
        if self.tightest_training is None or timed.share > self.tightest_training.share:
            self.tightest_training = timed

    def _finish(self, index: int, event: learning.MissionFinished) -> None:
        """A result that was published on board keeps its round's times, but is scored as it landed."""
        if (number := event.round_number) in self.rounds.rows:
            self.rounds.land(number, self.now_ns)
            self._archive.add_round(self.rounds.score(number, event.parameters), event.parameters)
        elif number is not None:
            self.note(index, learning.ModelPublished(number, event.updates or [], event.parameters))
        self.stop_reason = event.reason

    def _close_round(self, index: int, event: learning.ModelPublished) -> None:
        number = event.round_number
        # Rounds are published in order, so one that was given up is void for certain once a later one is.
        for void in sorted(self._given_up):
            if max(self.rounds.rows, default=0) < void < number:
                emitted = Emitted.of(learning.LapVoid(void))
                self._record(self._given_up.pop(void), emitted.name, emitted.fields)
        fresh, self._adopted = self._adopted + self._aggregate(event.updates), []
        row = self.rounds.close(number, self.now_ns, event.parameters, fresh, on_board=index > 0)
        if not self.updates.trained and not self.event_counts[learning.TrainingCutShort]:
            self.rounds.complete_if_moved(number)
        if number not in self.rounds.completed:
            self.note(index, learning.RoundEmpty(number))
        else:
            self.book.progress_ns.append(self.now_ns)
        if index:
            self._unlanded[frozenset(event.updates)] = number
        self._archive.add_round(row, event.parameters)
        self._on_round(row)
