"""Reads a run's account. A run that kept no losses has what its events and its contact plan show."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from flightsw import SECOND_NS, to_ns
from flightsw.declarations import name_of
from flightsw.learning.events import UpdateTrained
from flightsw.learning.model import update_author
from flightsw_ground.results.account.impairments import IMPAIRING, Impairments
from flightsw_ground.results.account.outcomes import (
    CAUSE_OF_CUT,
    CAUSE_OF_FATE,
    CODES,
    CONTRIBUTED,
    DROPPED,
    NO_CONTACT,
    NO_ROWS,
    NOT_CHOSEN,
    OUTCOMES,
    UNDER_WAY,
    UNKNOWN,
)
from flightsw_ground.results.account.records import (
    ACCOUNT_DOCUMENT,
    JOURNEYS_LOG,
    LOSSES_LOG,
    STILL_HELD,
    AccountDocument,
    Delay,
    JourneyRecord,
    Loss,
    Stall,
)
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.wording import counted

Mask = NDArray[np.bool_]


class Account:
    """For each satellite and round of a run, what it did or why it did not."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.nodes: list[str] = run.document("nodes")
        self.satellites = self.nodes[1:]
        document = run.document(ACCOUNT_DOCUMENT)
        self.is_whole = document is not None
        """False if the run was killed, or flown before accounts were kept."""
        relays = {"uses_crosslinks": run.settings.get("routing.protocol") != "direct"}
        self._document = msgspec.convert(document or relays, AccountDocument)
        self._index = {name: at for at, name in enumerate(self.nodes)}

    @property
    def stall(self) -> Stall | None:
        return self._document.stall

    @cached_property
    def trained(self) -> list[dict[str, Any]]:
        return self.run.events("update_trained")

    @cached_property
    def aggregations(self) -> dict[int, dict[str, Any]]:
        """For each update that was aggregated, the first event that names it."""
        events = self.run.events("model_published", "model_adopted")
        return {update: event for event in reversed(events) for update in event["updates"]}

    @cached_property
    def losses(self) -> list[Loss]:
        if self.is_whole:
            return list(self.run.log(LOSSES_LOG, Loss))
        return list(self._losses_in_events())

    def journeys(self, where: Callable[[JourneyRecord], bool] | None = None) -> list[JourneyRecord]:
        """Every sealed message, or those that pass a test, in the order in which they were sent."""
        return sorted(filter(where, self.run.log(JOURNEYS_LOG, JourneyRecord)), key=lambda each: each.sent_ms)

    @cached_property
    def rounds(self) -> list[int]:
        """Their numbers. The last may be one that was never closed."""
        numbers = [row["round"] for row in self.run.rounds]
        last = max(numbers, default=0)
        has_more = not numbers or any(loss.round_number > last and loss.updates for loss in self.losses)
        is_last_asked_for = last >= self.run.settings["training.rounds"]
        return [*numbers, last + 1] if has_more and not is_last_asked_for else numbers

    @cached_property
    def spans_s(self) -> NDArray[np.float64]:
        """The start and end of each of `rounds`."""
        spans = [(row["start_s"], row["end_s"]) for row in self.run.rounds]
        if len(self.rounds) > len(spans):
            spans.append((spans[-1][1] if spans else 0, self.run.summary["mission_s"]))
        return np.maximum.accumulate(np.array(spans, float), axis=0)

    def position(self, round_number: int) -> int:
        """Where in `rounds` a round is accounted for. One that was never published goes with the next."""
        return min(int(self._numbers.searchsorted(round_number)), len(self.rounds) - 1)

    @cached_property
    def outcomes(self) -> NDArray[np.uint8]:
        """For each satellite and round, a position in `OUTCOMES`. Each rule below overrules those before."""
        chosen, by_router, ends_s = self._choices()
        contributed = self._contributed()
        outcomes = np.full(contributed.shape, CODES[NOT_CHOSEN], np.uint8)
        outcomes[chosen] = CODES[UNKNOWN]
        outcomes[self._under_way()] = CODES[UNDER_WAY]
        outcomes[~chosen & ~self._in_contact(contributed, ends_s)] = CODES[NO_CONTACT]
        self._mark_impaired(outcomes, ~by_router | chosen)
        for (row, column), loss in self._first_losses.items():
            outcomes[row, column] = CODES[loss.delay.cause]
        outcomes[[at for at, row in enumerate(self.run.satellites) if not row["samples"]]] = CODES[NO_ROWS]
        outcomes[contributed] = CODES[CONTRIBUTED]
        return outcomes

    @cached_property
    def details(self) -> dict[tuple[int, int], str]:
        """What was lost, by the positions of a satellite and a round."""
        return {cell: loss.text for cell, loss in self._first_losses.items()}

    def satellite_sentences(self) -> list[str]:
        total = counted(len(self.rounds), "round")
        return [
            f"{name} contributed to {tally.pop(CONTRIBUTED, 0):,} of {total}{_absences(tally)}."
            for name, tally in zip(self.satellites, map(tally_of, self.outcomes), strict=True)
        ]

    def round_sentences(self) -> list[str]:
        total = counted(len(self.satellites), "satellite")
        return [
            f"{tally.pop(CONTRIBUTED, 0):,} of {total} contributed to round {number}{_absences(tally)}."
            for number, tally in zip(self.rounds, map(tally_of, self.outcomes.T), strict=True)
        ]

    @cached_property
    def _numbers(self) -> NDArray[np.int64]:
        return np.array(self.rounds)

    @cached_property
    def _first_losses(self) -> dict[tuple[int, int], Loss]:
        """An estimate for the whole mission belongs to no cell."""
        return {
            (loss.satellite - 1, self.position(loss.round_number)): loss
            for loss in reversed(self.losses)
            if not loss.is_estimate
        }

    def _empty(self) -> Mask:
        return np.zeros((len(self.satellites), len(self.rounds)), bool)

    def _contributed(self) -> Mask:
        contributed = self._empty()
        rows = np.array([update_author(update) - 1 for update in self.aggregations], int)
        numbers = [event["round_number"] for event in self.aggregations.values()]
        contributed[rows, np.minimum(self._numbers.searchsorted(numbers), len(self.rounds) - 1)] = True
        return contributed

    def _choices(self) -> tuple[Mask, Mask, NDArray[np.float64]]:
        """Whom the router chose, in which rounds it was asked, and until when each round could have run."""
        chosen, by_router, ends_s = self._empty(), np.zeros(len(self.rounds), bool), self.spans_s[:, 1].copy()
        for event in self.run.events("roles_assigned"):
            column = int(self.spans_s[:, 1].searchsorted(event["time_s"], "right"))
            if column < len(self.rounds):
                names = [name for head, rest in event["clusters"].items() for name in (head, *rest)]
                chosen[[self._index[name] - 1 for name in names], column] = by_router[column] = True
                ends_s[column] = max(ends_s[column], event.get("deadline_ns", 0) / SECOND_NS)
        return chosen, by_router, np.maximum.accumulate(ends_s)

    def _under_way(self) -> Mask:
        """The rounds that closed between the start of a training and the aggregation of its update."""
        under_way, ends_s = self._empty(), self.spans_s[:, 1]
        used = [each for each in self.trained if each["update"] in self.aggregations]
        firsts = ends_s.searchsorted(
            [each["time_s"] - each["needed_ns"] / SECOND_NS for each in used], "right"
        )
        lasts = ends_s.searchsorted([self.aggregations[each["update"]]["time_s"] for each in used])
        for at in np.flatnonzero(firsts < lasts):
            under_way[update_author(used[at]["update"]) - 1, firsts[at] : lasts[at]] = True
        return under_way

    def _in_contact(self, contributed: Mask, ends_s: NDArray[np.float64]) -> Mask:
        """Whether a round's contacts, in any order, join a satellite to the ground or to a contributor."""
        windows, reached = self.run.array("windows"), self._empty()
        firsts = ends_s.searchsorted(windows["start_ns"] / SECOND_NS)
        lasts = self.spans_s[:, 0].searchsorted(windows["end_ns"] / SECOND_NS)
        is_pass = windows["a"] == 0
        for node, first, last in zip(windows["b"][is_pass], firsts[is_pass], lasts[is_pass], strict=True):
            reached[node - 1, first:last] = True
        if not self._document.uses_crosslinks:
            return reached
        reached |= contributed
        a, b, firsts, lasts = (each[~is_pass] for each in (windows["a"] - 1, windows["b"] - 1, firsts, lasts))
        for column, joined in enumerate(reached.T):
            is_open = (firsts <= column) & (column < lasts)
            one, other = a[is_open], b[is_open]
            while (crosses := joined[one] != joined[other]).any():
                joined[one[crosses]] = joined[other[crosses]] = True
        return reached

    def _mark_impaired(self, outcomes: NDArray[np.uint8], may_take_part: Mask) -> None:
        """A lost satellite is faulted whatever its contacts. Any other impairment counts if it was wanted."""
        impairments = Impairments(self.nodes, lambda _: to_ns(self.run.settings["compute.boot_s"]))
        types = {name_of(each.__name__): each for each in IMPAIRING}
        events = self.run.events(*types)
        if any(event["event"] == "safe_mode" for event in events):
            types["update_trained"] = UpdateTrained  # type: ignore[assignment]
            events = sorted([*events, *self.trained], key=lambda event: event["time_s"])
        for event in events:
            typed = msgspec.convert(event, types[event["event"]])
            impairments.note(self._index[event["node"]], to_ns(event["time_s"]), typed)
        starts_s, ends_s = self.spans_s.T
        for node, own in impairments.by_node.items():
            row = outcomes[node - 1]
            for each in sorted(own, key=lambda each: each.kind == "lost"):
                span = slice(
                    ends_s.searchsorted(each.start_ns / SECOND_NS),
                    starts_s.searchsorted(each.end_ns / SECOND_NS),
                )
                is_wanted = may_take_part[node - 1, span] & (row[span] != CODES[NO_CONTACT])
                row[span][is_wanted | (each.kind == "lost")] = CODES[each.delay.cause]

    def _losses_in_events(self) -> Iterator[Loss]:
        drops = self.run.events("updates_stranded") + self.run.events("updates_dropped")
        fates = {update: event for event in drops for update in event["updates"]}
        for each in self.trained:
            if (update := each["update"]) not in self.aggregations:
                fate = fates.get(update, each)
                reason, node = fate.get("reason", STILL_HELD), self._index[fate["node"]]
                cause = CAUSE_OF_FATE.get(reason, UNDER_WAY if reason == STILL_HELD else DROPPED)
                text = f"Its update ended at {fate['node']}: {reason}."
                delay = Delay(cause, "", node)
                yield Loss(
                    update_author(update), each["round_number"], fate["time_s"], delay, text, 1, update
                )
        for cut in self.run.events("training_cut_short"):
            node, text = self._index[cut["node"]], f"Its training was cut to {counted(cut['steps'], 'step')}."
            delay = Delay(CAUSE_OF_CUT[cut.get("cause", "time")], "training", node)
            yield Loss(node, cut["round_number"], cut["time_s"], delay, text)


def tally_of(outcomes: NDArray[np.uint8]) -> Counter[str]:
    counts = np.bincount(outcomes.ravel(), minlength=len(OUTCOMES)).tolist()
    return +Counter({outcome.name: count for outcome, count in zip(OUTCOMES, counts, strict=True)})


def in_words(tally: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in tally.most_common())


def _absences(tally: Counter[str]) -> str:
    return f"; {in_words(tally)}" if tally else ""
