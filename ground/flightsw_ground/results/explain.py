"""Answers "why?" from a run's account: for the run, a satellite, a round or an update."""

from collections.abc import Iterator
from itertools import groupby
from os import PathLike
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from flightsw import InputError
from flightsw.learning.model import update_author
from flightsw_ground.results.account import OUTCOMES, Account
from flightsw_ground.results.account.costs import costs
from flightsw_ground.results.account.outcomes import CODES, CONTRIBUTED, RESOURCES
from flightsw_ground.results.account.records import DELIVERED, STILL_HELD, JourneyRecord
from flightsw_ground.results.account.table import in_words, tally_of
from flightsw_ground.results.archive.run import Run, as_run
from flightsw_ground.results.headline import headline
from flightsw_ground.results.wording import counted, duration, mission_time, size, some, to_lift
from flightsw_ground.suggestions import suggest

Timed = tuple[float, str]
_STANDS_OUT = 3
"""An update stands out at this many times its round's median size."""
_MOST_LOSSES = 10
_PARTIAL = "This run kept no record of its messages' waits, so some causes are unknown."
_INCIDENTS = {
    "reset": "It reset ({cause}).",
    "fault": "{hook} in {plugin} faulted ({cause}).",
    "fault_injected": "The scenario injected a fault: {kind}.",
    "safe_mode": "It went into safe mode.",
    "safe_mode_left": "It left safe mode.",
    "image_installed": "It installed upload {version}, on trial.",
    "image_confirmed": "Upload {version} passed its trial.",
    "image_rolled_back": "It gave up upload {version} ({cause}), and went back to version {to_version}.",
    "upload_refused": "It refused upload {version}: {reason}.",
    "satellite_lost": "It was lost.",
    "record_corrupt": "It found a corrupt record.",
    "load_shed": "It shed its {load}, for {cause}.",
    "load_restored": "It restored its {load}.",
    "switched_off": "Its battery ran out.",
    "switched_on": "It came back on.",
}


class Explanation(NamedTuple):
    """An answer in lines of text. `str` gives it as the command prints it."""

    title: str
    lines: list[str]

    def __str__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines)])


def explain(
    run: "Run | str | PathLike[str]",
    satellite: str | None = None,
    *,
    round: int | None = None,
    update: int | None = None,
) -> Explanation:
    """What held a run back; or what happened to a satellite, in a round, or both; or an update's journey.

    An update goes by the number in its `update_trained` event, which a satellite's explanation also gives.
    """
    record = as_run(run)
    with record.reading():
        account = Account(record)
        if satellite is not None and satellite not in account.satellites:
            raise InputError(
                f"{record.folder} has no satellite {satellite!r}. {suggest(satellite, account.satellites)}"
            )
        if round is not None and round not in account.rounds:
            raise InputError(f"{record.folder} has no round {round}. Its last is {account.rounds[-1]}.")
        if update is not None and (satellite is not None or round is not None):
            raise InputError("An update has one satellite and one round. Give the update alone.")
        explainer = _Explainer(account)
        if update is not None:
            title, *lines = explainer.update(update)
        elif satellite is not None:
            title, *lines = (
                explainer.satellite(satellite) if round is None else explainer.cell(satellite, round)
            )
        else:
            title, *lines = explainer.run() if round is None else explainer.round(round)
        return Explanation(title, lines if account.is_whole else [*lines, _PARTIAL])


class _Explainer:
    """Each method gives a title, and then the lines."""

    def __init__(self, account: Account) -> None:
        self._account, self._run, self._nodes = account, account.run, account.nodes

    def run(self) -> Iterator[str]:
        account, summary, found = self._account, self._run.summary, headline(self._run)
        yield f"{found.answer}: {found.tally}, in {counted(summary['rounds_completed'], 'round')}."
        if stall := account.stall:
            yield found.lines[0]
            yield from stall.lines
        yield from found.lines[bool(stall) :]
        yield f"Each satellite in each round: {in_words(tally_of(account.outcomes))}."
        lifts = {line["resource"]: line.get("lift", {}) for line in summary.get("verdict", ())}
        for cause, cost in costs(account.losses).items():
            if cost.updates >= 0.5:
                loss = cost.example
                yield (
                    f"{cause.capitalize()}: about {counted(np.rint(cost.updates), 'update')}. "
                    f"{self._nodes[loss.satellite]}, round {loss.round_number}: {loss.text}"
                    f"{to_lift(lifts.get(RESOURCES.get(cause, ''), {}))}"
                )
        if lift := lifts.get("participation"):
            yield f"Too few satellites took part.{to_lift(lift)}"
        yield from self._outliers(account.trained)

    def satellite(self, name: str) -> Iterator[str]:
        account, row = self._account, self._account.satellites.index(name)
        yield account.satellite_sentences()[row]
        story = self._incidents(name)
        # Rounds in a row that went alike, with nothing lost, share a line.
        for (code, detail), group in groupby(
            range(len(account.rounds)), lambda at: (account.outcomes[row, at], account.details.get((row, at)))
        ):
            if code != CODES[CONTRIBUTED] or detail:
                first, *rest = group
                numbers = (
                    f"s {account.rounds[first]} to {account.rounds[rest[-1]]}"
                    if rest
                    else f" {account.rounds[first]}"
                )
                text = f"Round{numbers}: {OUTCOMES[code].name}. {detail or OUTCOMES[code].meaning}"
                story.append((account.spans_s[first, 0], text))
        story += [(each["time_s"], self._training(each)) for each in account.trained if each["node"] == name]
        yield from _in_order(story)
        yield from self._outliers(account.trained, name)

    def cell(self, name: str, number: int) -> Iterator[str]:
        account, node, column = self._account, self._nodes.index(name), self._account.position(number)
        outcome = OUTCOMES[account.outcomes[node - 1, column]]
        detail = account.details.get((node - 1, column), outcome.meaning)
        yield f"{name} in round {number}: {outcome.name}. {detail}"
        trained = [each for each in account.trained if each["node"] == name and self._is_in(each, number)]
        updates, (start_s, end_s) = {each["update"] for each in trained}, account.spans_s[column]
        story = [each for each in self._incidents(name) if start_s <= each[0] <= end_s]
        story += [(each["time_s"], self._training(each)) for each in trained]

        def is_own(journey: JourneyRecord) -> bool:
            is_an_end = journey.round_number == number and node in (journey.destination, journey.legs[0].node)
            return is_an_end or not updates.isdisjoint(journey.updates)

        for journey in account.journeys(is_own):
            story += self._hops(journey)
        yield from _in_order(story + self._contacts(node, start_s, end_s))

    def round(self, number: int) -> Iterator[str]:
        account, column = self._account, self._account.position(number)
        yield account.round_sentences()[column]
        story: list[Timed] = [(account.spans_s[column, 0], "It began.")]
        trained = [each for each in account.trained if self._is_in(each, number)]
        for word, each in dict(zip(("first", "last"), trained[:1] + trained[1:][-1:], strict=False)).items():
            story.append(
                (
                    each["time_s"],
                    f"{each['node']} was the {word} to finish training, with update {each['update']}.",
                )
            )
        losses = [
            each
            for each in account.losses
            if not each.is_estimate and account.position(each.round_number) == column
        ]
        story += [
            (loss.time_s, f"{self._nodes[loss.satellite]}: {loss.text}") for loss in losses[:_MOST_LOSSES]
        ]
        if row := next((row for row in self._run.curve if row["round"] == number), None):
            where, accuracy = "on board" if row["on_board"] else "on the ground", row["server_val_accuracy"]
            updates = counted(row["updates"], "update")
            story.append(
                (
                    row["end_s"],
                    f"It was published {where}, with {updates}; validation accuracy {accuracy:.3f}.",
                )
            )
            if row["on_board"] and row["landed_s"] is not None:
                story.append((row["landed_s"], "Its model reached the ground."))
        else:
            story.append((account.spans_s[column, 1], "The mission ended before it was published."))
        yield from _in_order(story)
        if len(losses) > _MOST_LOSSES:
            yield f"{counted(len(losses) - _MOST_LOSSES, 'more loss')} followed."
        for name in tally_of(account.outcomes[:, column]):
            rows = np.flatnonzero(account.outcomes[:, column] == CODES[name])
            yield f"{name.capitalize()}: {some([account.satellites[row] for row in rows], 6)}."
        yield from self._outliers(trained)

    def update(self, update: int) -> Iterator[str]:
        account = self._account
        trained = next((each for each in account.trained if each["update"] == update), None)
        if trained is None:
            raise InputError(
                f"{self._run.folder} has no update {update}. Explain a satellite, to list its updates."
            )
        whose = f"of {trained['node']}, for round {trained['round_number']}"
        yield f"Update {update} {whose}: {self._fate(trained)}."
        author = update_author(update)
        journeys = account.journeys(lambda each: each.destination == author or update in each.updates)
        begun_ms = 1000 * trained["time_s"] - trained["needed_ns"] / 1e6
        inbound = [each for each in journeys if each.destination == author and each.ending == DELIVERED]
        before = [each for each in inbound if each.end_ms <= begun_ms + 1]
        story = self._hops(max(before, key=lambda each: each.end_ms)) if before else []
        story.append((trained["time_s"], f"{trained['node']}: {self._training(trained)}"))
        held_s = trained["time_s"]
        for journey in journeys:
            if update in journey.updates:
                story += _kept(self._nodes[journey.legs[0].node], held_s, journey.sent_ms / 1000)
                story += self._hops(journey)
                held_s = journey.end_ms / 1000
        if event := account.aggregations.get(update):
            story += _kept(event["node"], held_s, event["time_s"]) if account.is_whole else []
            story.append(
                (event["time_s"], f"Aggregated at {event['node']}, in round {event['round_number']}.")
            )
        story += [(loss.time_s, loss.text) for loss in account.losses if loss.update == update]
        yield from _in_order(story)
        usual = _usual_norms(
            [each for each in account.trained if each["round_number"] == trained["round_number"]]
        )
        if "norm" in trained and (usual_norm := usual.get(trained["round_number"])):
            yield f"Its size is {trained['norm'] / usual_norm:.3g} times the median of its round's."

    def _is_in(self, trained: dict[str, Any], number: int) -> bool:
        """An update is in the round that aggregated it, or else in the one that it was trained for."""
        return bool(self._account.aggregations.get(trained["update"], trained)["round_number"] == number)

    def _fate(self, trained: dict[str, Any]) -> str:
        if event := self._account.aggregations.get(trained["update"]):
            return f"aggregated in round {event['round_number']}"
        return "never aggregated"

    def _training(self, trained: dict[str, Any]) -> str:
        norm = f", size {trained['norm']:.3g}" if "norm" in trained else ""
        took = f"{counted(trained['steps'], 'step')}"
        if trained["needed_ns"] <= trained["room_ns"]:
            took += f" in {duration(trained['needed_ns'] / 1e9)}"
        return f"Trained update {trained['update']} ({took}{norm}), {self._fate(trained)}."

    def _incidents(self, name: str) -> list[Timed]:
        events = self._run.events(*_INCIDENTS, node=name)
        unknown = dict.fromkeys(("cause", "hook", "plugin", "kind"), "unknown")
        return [(each["time_s"], _INCIDENTS[each["event"]].format_map(unknown | each)) for each in events]

    def _contacts(self, node: int, start_s: float, end_s: float) -> list[Timed]:
        windows, stations = self._run.array("windows"), self._run.scenario["stations"]
        own = windows[(windows["a"] == 0) & (windows["b"] == node) & (windows["end_ns"] > start_s * 1e9)]
        story = []
        for at, (station, first_ns, last_ns) in enumerate(own[["station", "start_ns", "end_ns"]].tolist()):
            if at and first_ns > end_s * 1e9:
                break
            name = stations[station]["name"] if 0 <= station < len(stations) else "the ground"
            story.append(
                (first_ns / 1e9, f"A pass over {name} began, of {duration((last_ns - first_ns) / 1e9)}.")
            )
        return story

    def _hops(self, journey: JourneyRecord) -> list[Timed]:
        nodes = [self._nodes[leg.node] for leg in journey.legs]
        destination, time_s = self._nodes[journey.destination], journey.sent_ms / 1000
        holds = f", {counted(len(journey.updates), 'update')}" if journey.updates else ""
        story = [
            (
                time_s,
                f"{nodes[0]} sent {journey.type_name} ({size(journey.size_bytes)}{holds}) to {destination}.",
            )
        ]
        following = [*nodes[1:], destination if journey.ending == DELIVERED else None]
        for leg, node, receiver in zip(journey.legs, nodes, following, strict=True):
            waits = ", then ".join(f"{duration(ms / 1000)} {note}" for _, note, ms in leg.waits if ms)
            time_s = min(time_s + sum(ms for _, _, ms in leg.waits) / 1000, journey.end_ms / 1000)
            ending = (
                "still there at the end" if journey.ending == STILL_HELD else f"dropped ({journey.ending})"
            )
            where = f"{node} to {receiver}" if receiver else f"At {node}, {ending}"
            story.append((time_s, f"  {where}: {waits or 'no wait'}."))
        return story

    def _outliers(self, trained: list[dict[str, Any]], name: str | None = None) -> Iterator[str]:
        usual = _usual_norms(trained)
        ratios = [
            (each["norm"] / usual[each["round_number"]], each)
            for each in trained
            if "norm" in each and usual[each["round_number"]] and name in (None, each["node"])
        ]
        if large := sorted((pair for pair in ratios if pair[0] >= _STANDS_OUT), key=lambda pair: -pair[0]):
            ratio, largest = large[0]
            authors = some(list(dict.fromkeys(each["node"] for _, each in large)))
            yield (
                f"{counted(len(large), 'update')} of {authors} stood out by size. The largest, "
                f"{largest['update']} in round {largest['round_number']}, is {ratio:.3g} times the median."
            )


def _kept(node: str, from_s: float, until_s: float) -> list[Timed]:
    text = f"The mode kept it at {node} for {duration(until_s - from_s)}."
    return [(from_s + 1e-3, text)] if until_s - from_s >= 1 else []


def _usual_norms(trained: list[dict[str, Any]]) -> dict[int, float]:
    by_round: dict[int, list[float]] = {}
    for each in trained:
        if "norm" in each:
            by_round.setdefault(each["round_number"], []).append(each["norm"])
    return {number: median(norms) for number, norms in by_round.items()}


def _in_order(story: list[Timed]) -> list[str]:
    return [
        f"{mission_time(time_s)}  {text}"
        for time_s, text in sorted(story, key=lambda each: int(1000 * each[0]))
    ]
