"""The first screen: did it learn, how long did it take, what did it cost, and did anything go wrong?"""

from collections.abc import Iterator
from pathlib import PurePath

from flightsw.declarations import worded
from flightsw_ground.results.account import Account
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.headline import fall_from_best, headline
from flightsw_ground.results.report.page import Block, Card, PageTable, Text
from flightsw_ground.results.report.record import declarations
from flightsw_ground.results.report.wording import titled
from flightsw_ground.results.wording import clock, counted, size
from flightsw_ground.scenario.preparation import UNFLOWN_QKD

_MOST_LINES = 3
_ACCURACY = "server_val_accuracy"


def describe(run: Run) -> str:
    """The mission in one line."""
    scenario, summary = run.scenario, run.summary
    security, model = scenario["security"], scenario["model"].get("circuit") or scenario["model"]["learner"]
    parts = [
        counted(summary["satellites"], "satellite"),
        scenario["training"]["mode"],
        scenario["routing"].get("protocol"),
        f"{PurePath(model).name} on {PurePath(scenario['data']['source']).name}",
        f"{security['keys']} with {security['cipher']}" if summary["encrypted"] else "not encrypted",
        f"seed {scenario['seed']}",
    ]
    return " · ".join(filter(None, parts))


def overview(run: Run) -> Iterator[Block]:
    summary = run.summary
    if summary["failure"]:
        yield Text(f"The mission failed. {summary['failure']}", "bad")
    if summary["stop_reason"] == "interrupted":
        yield Text("This run did not finish. The report shows the rounds that it had recorded.", "warn")
    if not summary["encrypted"]:
        yield Text(
            "NOT ENCRYPTED: every model crossed its links in the clear. This is only a baseline.", "bad"
        )
    yield from (_learning(run), _duration(run), _cost(run), _troubles(run))


def stall(account: Account) -> Iterator[Block]:
    if account.stall:
        yield PageTable("Where the protocol stalled", (), [[line] for line in account.stall.lines])


def _learning(run: Run) -> Card:
    summary = run.summary
    question, answer = "Did it learn?", f"{summary['test_accuracy']:.3f} test accuracy"
    if "classical_accuracy" not in summary:
        return Card(question, answer, ["Baselines are worked out only when a run finishes."], "warn")
    low, high = summary["test_accuracy_low"], summary["test_accuracy_high"]
    lines = [
        f"95% interval {low:.3f} to {high:.3f}",
        f"Macro-F1: {summary['test_macro_f1']:.3f}",
        f"Logistic regression: {summary['classical_accuracy']:.3f}",
        f"Always the commonest class: {summary['majority_accuracy']:.3f}",
    ]
    if low <= summary["majority_accuracy"]:
        return Card(question, answer, ["Not clearly better than one fixed answer.", *lines], "bad")
    if fall := fall_from_best(run):
        return Card(question, answer, [fall, *lines], "warn")
    return Card(question, answer, lines, "good" if high >= summary["classical_accuracy"] else "warn")


def _duration(run: Run) -> Card:
    summary = run.summary
    lines = [f"of mission time, for {counted(summary['rounds_completed'], 'round')}"]
    if summary["rounds_completed"]:
        best = max(row[_ACCURACY] for row in run.rounds)
        near = next(row for row in run.rounds if row[_ACCURACY] >= best - 0.01)
        lines.append(
            f"Within 0.01 of its best validation accuracy by round {near['round']}, at {clock(near['end_s'])}"
        )
    lines.append(f"Flown in {summary['wall_s']:.1f} s of wall time")
    return Card("How long did it take?", clock(summary["mission_s"]), lines)


def _cost(run: Run) -> Card:
    summary = run.summary
    keys = f"{counted(summary['links_keyed'], 'link')} keyed" if summary["encrypted"] else "no keys"
    lines = [
        f"{size(summary['payload_bytes'])} of models, before hops and frames; {keys}",
        f"{titled(run.work_metric)}: {summary.get(run.work_metric, 0):,.0f}",
    ]
    if run.satellites:
        memory = f" and {summary['peak_rss_mib']:.0f} MiB" if summary["peak_rss_mib"] else ""
        lines.append(
            f"At most {max(row['average_power_w'] for row in run.satellites):.1f} W{memory} a satellite"
        )
    lines += [f"{label}: {text}" for label, text in summary.get("plugin_facts", ())]
    return Card("What did it cost?", f"{size(summary['bytes_on_air'])} on air", lines)


def _troubles(run: Run) -> Card:
    outcome = headline(run)
    lines = list(outcome.lines)
    for name, event in declarations(run)["events"].items():
        if event["warning"] and (count := run.event_counts.get(name)):
            lines.append(f"{count:,} {worded(event['warning'], count)}")
    if aborts := run.summary["qkd_aborts"]:
        lines.append(f"{counted(aborts, 'key exchange')} aborted")
    shown, more = [outcome.tally, *lines[:_MOST_LINES]], lines[_MOST_LINES:]
    if notes := run.summary["notes"]:
        if any(note.startswith(UNFLOWN_QKD) for note in notes):
            shown.append(UNFLOWN_QKD)
        shown.append(f"{counted(len(notes), 'note')} on the input, under Record")
    return Card("Did anything go wrong?", outcome.answer, shown, outcome.tone, more)
