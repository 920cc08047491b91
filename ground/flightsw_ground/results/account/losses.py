"""When a mission has ended: everything that it lost, each with its satellite, round and cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flightsw import SECOND_NS
from flightsw.learning.model import update_author
from flightsw_ground.results.account.bookkeeper import Bookkeeper, Moment, delivery_key, held_up
from flightsw_ground.results.account.lag import Lag
from flightsw_ground.results.account.outcomes import (
    CAUSE_OF_FATE,
    DROPPED,
    FAULTED,
    NO_CONTACT,
    RESOURCES,
    UNDER_WAY,
)
from flightsw_ground.results.account.records import STILL_HELD, Delay, Loss
from flightsw_ground.results.account.transits import Transit
from flightsw_ground.results.account.unasked import unasked
from flightsw_ground.results.updates import UNEXPLAINED, UpdateFates
from flightsw_ground.results.wording import duration, mission_time

_TELLING_SHARE_OF_MISSION = 0.01
_TELLING_SHARE_OF_ROUND = 0.1
"""A shorter lag than these is no reason why something was still on its way, or came too late to be used."""
_GONE = {"safe mode": "went into safe mode", "lost": "was lost"}
_OWN_FAULT = ("not finite", "zero weight", "too large for the codec", "undecodable", "hop limit", UNEXPLAINED)
_OF_THE_SUM = ("too few to sum", "too few holders answered", "outside privacy.sum_range")
"""No lag of an update's own explains these either."""


class LossFinder:
    def __init__(
        self,
        book: Bookkeeper,
        fates: UpdateFates,
        rows: Sequence[dict[str, Any]],
        now_ns: int,
        stop_reason: str,
    ) -> None:
        self._book, self._fates, self._rows, self._now_ns = book, fates, rows, now_ns
        self._out_of_time = stop_reason != "rounds"
        # A mission that ended as its last update came had all that it was waiting for.
        self._is_cut_off = self._out_of_time or book.ended_by_timer
        self._telling_ns = _TELLING_SHARE_OF_ROUND * now_ns / (len(rows) + 1)
        self._transits = list(book.transits.undelivered.values())
        self._running = [
            (node, number, book.training_lag(node, begun, now_ns))
            for node, trainings in book.trainings.items()
            for number, begun in trainings.items()
        ]

    def find(self) -> list[Loss]:
        book = self._book
        of_updates = list(self._of_updates())
        losses = [*of_updates, *_not_among(book.losses, of_updates)]
        absences = [*self._of_messages(losses), *self._of_running_trainings(), *book.absences]
        absences += [loss for lag_ns, loss in book.late_calls if lag_ns > self._telling_ns]
        losses += _not_among(absences, losses, book.trained)
        losses += _not_among(list(self._of_clusters(losses)), losses, book.trained)
        losses += _not_among(list(unasked(book, self._rows, self._now_ns)), losses, book.trained)
        if self._out_of_time:
            losses += book.missed_passes if book.keeps_updates else self._of_falling_behind()
        for loss in losses:
            # No resource would have got anything from a satellite that was gone, or in safe mode.
            time_ns = round(loss.time_s * SECOND_NS) if loss.update is None else -1
            for gone in book.impairments.during(loss.satellite, _GONE, time_ns, time_ns):
                since = mission_time(gone.start_ns / SECOND_NS)
                loss.delay, loss.text = gone.delay, f"It {_GONE[gone.kind]} at {since}."
        return sorted(losses, key=lambda loss: loss.time_s)

    def _of_updates(self) -> Iterator[Loss]:
        """One for each update that was not aggregated."""
        carriers = {update: transit for transit in self._transits for update in transit.updates}
        for update, trained in self._fates.open.items():
            reason = self._fates.reason(update) or UNEXPLAINED
            holder, last = self._book.updates[update]
            transit, time_ns, count = carriers.get(update), last.time_ns, 1
            if transit and transit.sent_ns >= last.time_ns:
                holder, time_ns = transit.latest.node, transit.latest.since_ns
                delay, text = self._judge(transit)
                count = int(delay.cause not in RESOURCES or self._could_have_mattered(transit))
            else:
                delay, text = self._judge_at_rest(holder, last, reason)
            cause = CAUSE_OF_FATE.get(reason)
            if cause and (not transit or cause == FAULTED or delay.cause not in RESOURCES):
                delay = Delay(cause, "", holder, kind=reason)
                text = f"Its update was dropped at {self._book.names[holder]}: {reason}."
            yield Loss(
                update_author(update), trained.round_number, time_ns / SECOND_NS, delay, text, count, update
            )

    def _judge(self, transit: Transit) -> tuple[Delay, str]:
        """What lost a message, and a sentence that says so."""
        stay, names = transit.latest, self._book.names
        what = f"The {transit.sent.type_name} from {names[transit.source]} to {names[transit.destination]}"
        if transit.ending == STILL_HELD:
            what, culprit = (
                f"{what} was still at {names[stay.node]} at the end",
                self._culprit_at_end(stay.lag),
            )
        elif transit.ending == "late":
            what, culprit = f"{what} expired at {names[stay.node]}", stay.lag.culprit
        else:
            what = f"{what} was dropped at {names[stay.node]} ({transit.ending})"
            if transit.ending in _OWN_FAULT:
                return Delay(DROPPED, "", stay.node), f"{what}."
            culprit = stay.lag.culprit
        lost = self._book.impairments.lasting(stay.node, "lost")
        if lost and lost.start_ns <= stay.since_ns:
            return lost.delay, f"{what}, {lost.delay.note}."
        if culprit:
            return culprit, f"{what}, {held_up(stay.lag)}." if stay.waits else f"{what}."
        last, waited_ns = stay.waits[-1] if stay.waits else (None, 0)
        if last and last.cause == NO_CONTACT:
            return last, f"{what}, after {duration(waited_ns / SECOND_NS)} {last.note}."
        return Delay(UNDER_WAY if transit.ending == STILL_HELD else NO_CONTACT, "", stay.node), f"{what}."

    def _judge_at_rest(self, holder: int, last: Moment, reason: str) -> tuple[Delay, str]:
        """For an update that was not lost on the way."""
        name, culprit = self._book.names[holder], last.lag.culprit
        if reason == STILL_HELD:
            text = f"Its update was still at {name} at the end"
            if holder and culprit and self._out_of_time and self._book.passes_missed(holder, last):
                return culprit, f"{text}, and had missed a pass, {held_up(last.lag)}."
            return Delay(UNDER_WAY, "", holder), f"{text}."
        text = f"Its update was dropped at {name} ({reason})"
        if culprit and reason not in _OWN_FAULT + _OF_THE_SUM and last.lag.total_ns > self._telling_ns:
            return culprit, f"{text}, {held_up(last.lag)}."
        # A node that is rebooting or in safe mode takes nothing from its inbox.
        for each in self._book.impairments.during(holder, ("safe mode", "reset"), last.time_ns, last.time_ns):
            return each.delay, f"{text}, {each.delay.note}."
        return Delay(DROPPED, "", holder), f"{text}."

    def _could_have_mattered(self, transit: Transit) -> bool:
        """Not if the contacts that it needed, or that its answer did, come only after the end."""
        book, since_ns = self._book, transit.sent_ns - transit.lag_ns
        if book.flight.mission.router.relays:
            return True
        if book.keeps_updates and not transit.updates and not (transit.source and transit.destination):
            return book.passes_begun(transit.source or transit.destination, transit.sent_ns, self._now_ns) > 0
        until_ns = min(transit.sent.expires_ns, self._now_ns)
        return any(book.links.windows(transit.source, transit.destination, since_ns, until_ns))

    def _culprit_at_end(self, lag: Lag) -> Delay | None:
        is_telling = lag.total_ns > _TELLING_SHARE_OF_MISSION * self._now_ns
        return lag.culprit if self._is_cut_off and is_telling else None

    def _of_messages(self, losses: list[Loss]) -> Iterator[Loss]:
        """Those that held no update that was lost. Any that count whatever else happened join `losses`."""
        for transit in self._transits:
            updates, was_resent = transit.updates, delivery_key(transit) in self._book.deliveries
            is_made_up = was_resent and (updates or not self._out_of_time)
            if is_made_up or any(update in self._fates.open for update in updates):
                continue
            satellite = transit.destination or transit.source
            delay, text = self._judge(transit)
            # What is still on its way to a satellite at the end might never have brought an update back.
            is_settled = transit.ending != STILL_HELD or not self._fates.aggregated
            count = int(is_settled and self._could_have_mattered(transit))
            time_s = transit.latest.since_ns / SECOND_NS
            loss = Loss(satellite, transit.round_number, time_s, delay, text, count)
            if updates and transit.destination:
                losses.append(loss)
            else:
                yield loss

    def _of_running_trainings(self) -> Iterator[Loss]:
        book = self._book
        for node, number, lag in self._running:
            text = "It was still training at the end"
            is_absorbed = book.keeps_updates and not book.passes_missed(node, Moment(self._now_ns, lag))
            if not is_absorbed and (culprit := self._culprit_at_end(lag)):
                yield Loss(node, number, self._now_ns / SECOND_NS, culprit, f"{text}, {held_up(lag)}.")
            else:
                yield Loss(node, number, self._now_ns / SECOND_NS, Delay(UNDER_WAY, "", node), f"{text}.")

    def _of_clusters(self, losses: list[Loss]) -> Iterator[Loss]:
        """The members of a cluster get the model through each other."""
        by_cell: defaultdict[tuple[int, int], list[Loss]] = defaultdict(list)
        for loss in losses:
            by_cell[loss.satellite, loss.round_number].append(loss)
        for roles in self._book.roles:
            for cluster in roles.clusters:
                own = [loss for node in cluster for loss in by_cell.get((node, roles.round_number), ())]
                if first := min(own, key=lambda loss: loss.time_s, default=None):
                    text = f"It depended on {self._book.names[first.satellite]}. {first.text}"
                    for node in cluster:
                        yield Loss(node, roles.round_number, first.time_s, first.delay, text, first.updates)

    def _of_falling_behind(self) -> Iterator[Loss]:
        """With no lag, a mission that ran out of time would have done as much again as it did in that lag."""
        held = [each.latest for each in self._transits if each.ending == STILL_HELD]
        chains = [(stay.node or stay.destination, stay.lag) for stay in held]
        chains += [(node, lag) for node, _, lag in self._running]
        carried = {update for transit in self._transits for update in transit.updates}
        resting = {
            self._book.updates[update][0]
            for update in self._fates.open
            if update not in carried and self._fates.reason(update) == STILL_HELD
        }
        times_s = [0, *sorted(row["end_s"] for row in self._rows)]
        totals, now_s = np.cumsum([0, *(row["updates"] for row in self._rows)]), self._now_ns / SECOND_NS
        for satellite, lag in chains:
            behind = totals[-1] - np.interp(now_s - lag.total_ns / SECOND_NS, times_s, totals)
            for delay, share in lag.shares() if behind else ():
                text = f"The mission ran out of time, {held_up(lag)}."
                count = float(share * behind / (len(chains) + len(resting)))
                yield Loss(satellite, self._book.round_number, now_s, delay, text, count, None, True)


def _not_among(
    candidates: list[Loss], losses: list[Loss], cells: set[tuple[int, int]] | None = None
) -> list[Loss]:
    """The first for each satellite and round that has no loss yet, and is not among `cells`."""
    taken, new = {(loss.satellite, loss.round_number) for loss in losses} | (cells or set()), []
    for loss in candidates:
        if loss.satellite and (cell := (loss.satellite, loss.round_number)) not in taken:
            taken.add(cell)
            new.append(loss)
    return new
