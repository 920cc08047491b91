"""Everything else that the archive holds. Whatever a plugin counts or announces shows up here by itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from flightsw.quantum import CIRCUIT_EVALUATIONS
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.declared import Declared
from flightsw_ground.results.report.page import Block, PageTable, Text
from flightsw_ground.results.report.wording import in_words
from flightsw_ground.results.wording import clock

_DRAWN_ELSEWHERE = {
    "link_keyed",
    "model_adopted",
    "model_hop",
    "model_published",
    "qkd_exchange",
    "roles_assigned",
    "round_started",
    "update_trained",
    "updates_stranded",
}
_MADE_BY = {
    "python": "Python",
    "platform": "Platform",
    "libraries": "Library",
    "code": "Source code",
    "plugins": "Plugin file",
    "inputs": "Input",
}
_EVENTS_OF_A_KIND = 25
_LONGEST_DETAIL = 300


def declarations(run: Run) -> dict[str, Any]:
    """The mission's events and metrics. An archive from before they were kept has flightsw's own."""
    return run.document("declared") or Declared().as_document()


def shown_figures(run: Run) -> dict[str, Any]:
    """Every summary counts circuit evaluations, even where there is no circuit."""
    idle = {CIRCUIT_EVALUATIONS.name} - {run.work_metric}
    return {name: value for name, value in run.figures.items() if value or name not in idle}


def record(run: Run) -> Iterator[Block]:
    summary, declared = run.summary, declarations(run)
    for fault in summary["faults"]:
        text = f"On {', '.join(fault['nodes'][:10])}: {fault['message']}"
        if mended := fault.get("mended_on"):
            text += f" An upload mended it on {len(mended):,} of {len(fault['nodes']):,}."
        yield Text(text, "warn" if mended == fault["nodes"] else "bad", fault["traceback"])
    if summary["notes"]:
        yield PageTable("How the input was taken", (), [[note] for note in summary["notes"]])
    kinds = [name for name in run.event_counts if name not in _DRAWN_ELSEWHERE]
    events = [event for name in kinds for event in run.events(name, limit=_EVENTS_OF_A_KIND)]
    if events:
        whole = len(events) == sum(run.event_counts[name] for name in kinds)
        title = "Notable events" + ("" if whole else f": the first {_EVENTS_OF_A_KIND} of each kind")
        rows = [
            [clock(event["time_s"]), event["node"], event["event"], event_details(event)]
            for event in sorted(events, key=lambda event: event["time_s"])
        ]
        yield PageTable(title, ("Time", "Node", "Event", "Details"), rows)
    dropped = {f"updates_dropped: {reason}": count for reason, count in summary["updates_dropped"].items()}
    figures = [(*each, declared["metrics"].get(each[0])) for each in (shown_figures(run) | dropped).items()]
    yield PageTable("Every figure, with plugins' own", (), figures)
    meanings = {name: event["description"] for name, event in declared["events"].items()}
    counts = [(name, count, meanings.get(name)) for name, count in run.event_counts.items()]
    yield PageTable("Events by kind", (), counts)
    yield PageTable(
        "Every setting", (), [(key, in_words(value)) for key, value in run.settings.items()], folded=True
    )
    yield _made_by(summary)


def _made_by(summary: Mapping[str, Any]) -> Block:
    if "made_by" not in summary:
        return Text("This run does not record which versions and inputs made it.")
    rows = []
    for part, value in summary["made_by"].items():
        named = value if isinstance(value, dict) else {"": value}
        rows += [(_MADE_BY.get(part, part), name, text) for name, text in named.items()]
    return PageTable(
        f"Made by flightsw {summary['version']}", ("", "Name", "Version or SHA-256"), rows, folded=True
    )


def event_details(event: Mapping[str, Any]) -> str:
    details = in_words({key: value for key, value in event.items() if key not in ("time_s", "node", "event")})
    return details[:_LONGEST_DETAIL] + "…" * (len(details) > _LONGEST_DETAIL)
