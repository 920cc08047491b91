"""Did the mission do what was asked? The answer is good only if nothing below speaks against it."""

from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Literal, NamedTuple

from flightsw.settings import UNLIMITED_ROUNDS, Training
from flightsw_ground.results.account import Account
from flightsw_ground.results.account.records import STILL_HELD
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.upload_wording import back_from_safe_mode, upload_findings
from flightsw_ground.results.verdict_table import name_of_line
from flightsw_ground.results.wording import counted, duration, mission_time, some
from flightsw_ground.scenario.schema import Scenario

Severity = Literal["bad", "warn", "good"]
_CLEAR_FALL = 0.05
_FAR_SHORT = 0.5
_ACCURACY = "server_val_accuracy"
_INJECTED = {
    "station-outage": ("A station was out", "{} had an outage"),
    "link-outage": ("Links were out", "The links of {} had an outage"),
    "poison": ("Updates were poisoned", "The updates of {} were poisoned"),
    "bit-flip": ("Faults struck", "Bits flipped on {}"),
    "reset": ("Faults struck", "Resets struck {}"),
}


class Finding(NamedTuple):
    tone: Severity
    answer: str
    line: str


class Headline(NamedTuple):
    answer: str
    tone: Severity
    lines: list[str]
    """The worst first."""
    tally: str


def headline(run: Run) -> Headline:
    account, summary = Account(run), run.summary
    findings = [
        *_ending(run, account),
        *_unfit(run),
        *(Finding(*each) for each in upload_findings(run)),
        *_faults(run),
        *_left_out(run, account),
        *_accuracy(run),
        *_length(run),
        *_put_off(run),
        *_dropped(run),
    ]
    findings.sort(key=lambda finding: ("bad", "warn", "good").index(finding.tone))
    tone, answer, _ = findings[0] if findings else Finding("good", "", "")
    tally = f"{summary['updates_aggregated']:,} of {counted(summary['updates_trained'], 'update')} aggregated"
    if "satellites_contributed" in summary:
        tally += (
            f", from {summary['satellites_contributed']:,} of {counted(summary['satellites'], 'satellite')}"
        )
    lines = [finding.line for finding in findings]
    return Headline(answer if tone != "good" else "It did what was asked", tone, lines, tally)


def fall_from_best(run: Run) -> str:
    """A sentence if the last model, which is the one reported, is clearly worse than an earlier one."""
    if not run.rounds or "test_accuracy_high" not in run.summary:
        return ""
    best, last = max(run.rounds, key=itemgetter(_ACCURACY)), run.rounds[-1]
    noise = run.summary["test_accuracy_high"] - run.summary["test_accuracy_low"]
    if best[_ACCURACY] - last[_ACCURACY] <= max(_CLEAR_FALL, noise):
        return ""
    return (
        f"Validation accuracy fell from {best[_ACCURACY]:.3f} in round {best['round']} to "
        f"{last[_ACCURACY]:.3f} in the last, which had {counted(last['updates'], 'update')}."
    )


def _ending(run: Run, account: Account) -> Iterator[Finding]:
    summary, stall = run.summary, account.stall
    if summary["failure"]:
        answer = "It deadlocked" if stall and stall.is_deadlock else "It failed"
        yield Finding(
            "bad", answer, summary["failure"].partition("\n")[0].partition(". ")[0].rstrip(".") + "."
        )
    elif stall:
        yield Finding("bad", "It stalled", f"The protocol stalled at {mission_time(stall.since_s)}.")
    if summary["stop_reason"] == "interrupted":
        yield Finding(
            "warn", "It was cut short", f"It was interrupted at {mission_time(summary['mission_s'])}."
        )


def _unfit(run: Run) -> Iterator[Finding]:
    for line in run.summary.get("verdict", ()):
        if line["fits"] is False and line["resource"] != "participation":
            where = f" on {line['satellite']}" if line.get("satellite") else ""
            lost = round(line.get("updates_lost", 0))
            cost = f": it cost about {counted(lost, 'update')}" if lost else ""
            yield Finding("bad", "Over budget", f"The {name_of_line(line)} budget does not fit{where}{cost}.")


def _faults(run: Run) -> Iterator[Finding]:
    for name, answer, state in (
        ("satellite_lost", "A satellite was lost", "Lost for good"),
        ("safe_mode", "A satellite went into safe mode", "In safe mode"),
        ("switched_off", "A battery ran out", "Switched off by an empty battery"),
    ):
        nodes = dict.fromkeys(event["node"] for event in run.events(name))
        back = back_from_safe_mode(run) if name == "safe_mode" and nodes else ()
        if names := [node for node in nodes if node not in back]:
            yield Finding("warn", answer, f"{state}: {some(names)}.")
    injected = run.events("fault_injected")
    for kind, (answer, text) in _INJECTED.items():
        if own := [event for event in injected if event["kind"] == kind]:
            # The first release left an outage's station out of its event.
            given = (each.get("station") for each in run.scenario.get("faults", ()) if each["kind"] == kind)
            targets = [*filter(None, (event.get("target") for event in own))] or [*filter(None, given)]
            targets = targets or [event["node"] for event in own]
            times = f", {counted(len(own), 'time')} in all" if len(own) > 1 else ""
            since = mission_time(own[0]["time_s"])
            yield Finding(
                "warn", answer, f"{text.format(some([*dict.fromkeys(targets)]))}, from {since}{times}."
            )


def _left_out(run: Run, account: Account) -> Iterator[Finding]:
    rows = [row for row in run.satellites if row["samples"]]
    if not run.summary["updates_trained"]:
        return
    if rows and "updates_aggregated" not in rows[0]:
        gave = Counter(each["node"] for each in account.trained if each["update"] in account.aggregations)
        rows = [row | {"updates_aggregated": gave[row["satellite"]]} for row in rows]
    if absent := [row["satellite"] for row in rows if not row["updates_aggregated"]]:
        fails = any(
            line["resource"] == "participation" and not line["fits"] for line in run.summary["verdict"]
        )
        text = f"{len(absent):,} of {counted(len(rows), 'satellite')} never contributed: {some(absent)}."
        yield Finding("bad" if fails else "warn", "Satellites were left out", text)


def _accuracy(run: Run) -> Iterator[Finding]:
    if fall := fall_from_best(run):
        yield Finding("warn", "Accuracy fell", fall)


def _length(run: Run) -> Iterator[Finding]:
    """A limit that is left at its default was not asked for."""
    summary, duration_s, rounds = run.summary, run.settings["duration_s"], run.settings["training.rounds"]
    sets_duration, sets_rounds = duration_s != Scenario.duration_s, rounds != Training.rounds
    if summary["stop_reason"] == "interrupted" or summary["failure"]:
        return
    if sets_duration and summary["mission_s"] < _FAR_SHORT * duration_s:
        flown, asked = duration(summary["mission_s"]), duration(duration_s)
        text = f"It ended after {flown}, far short of duration_s ({asked})"
        if summary["stop_reason"] != "rounds":
            yield Finding("warn", "It ended early", f"{text}: {summary['stop_reason']}.")
        else:
            text += f", at training.rounds = {rounds:,}"
            wanted = min(round(rounds * duration_s / max(summary["mission_s"], 1)), UNLIMITED_ROUNDS)
            advice = "." if sets_rounds else f", the default. To fly it all: --set training.rounds={wanted}"
            yield Finding("good" if sets_rounds else "warn", "It ended early", text + advice)
    elif summary["rounds_completed"] < rounds < UNLIMITED_ROUNDS:
        text = f"It completed {summary['rounds_completed']:,} of {counted(rounds, 'round')}."
        is_asked = sets_rounds or not sets_duration or summary["stop_reason"] == "rounds"
        yield Finding("warn" if is_asked else "good", "Rounds are missing", text)


def _put_off(run: Run) -> Iterator[Finding]:
    if put_off := run.events("round_put_off"):
        text = (
            f"A round was put off {counted(len(put_off), 'time')}, since fewer satellites were in reach than"
        )
        yield Finding("good", "", f"{text} the {put_off[0]['least']:,} that a secure sum needs.")


def _dropped(run: Run) -> Iterator[Finding]:
    for reason, count in run.summary["updates_dropped"].items():
        if reason == STILL_HELD:
            yield Finding("good", "", f"{counted(count, 'update')} had yet to be aggregated when it ended.")
        else:
            yield Finding("warn", "Some updates dropped", f"{counted(count, 'update')} dropped: {reason}.")
