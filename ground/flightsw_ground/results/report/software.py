"""Which version of the software each satellite ran, and when."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import PurePath
from typing import Any, NamedTuple

from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.report.charts import BLUE, GREY, axes, satellite_axis, time_unit
from flightsw_ground.results.report.page import Block, Chart, PageTable
from flightsw_ground.results.wording import clock, size

_COLOURS = BLUE, "#009e73", "#8e6bd1"
"""None of them means trouble, as the marks' do."""
_ON_TRIAL_OPACITY = 0.45
_MARKS = {
    "safe_mode": ("went into safe mode", "triangle-down", "#e0a100"),
    "upload_refused": ("refused an upload", "circle-open", "#d6453a"),
    "image_rolled_back": ("rolled back", "x", "#d6453a"),
    "satellite_lost": ("was lost", "square", "#d6453a"),
}


class VersionSpan(NamedTuple):
    satellite: str
    version: int
    on_trial: bool
    start_s: float
    end_s: float


def version_spans(run: Run) -> list[VersionSpan]:
    """A version's begins with the reset into it. Version 0 is the software that was launched."""
    current = dict.fromkeys(run.document("nodes")[1:], (0, False, 0.0))
    spans = []
    for event in run.events("image_installed", "image_confirmed", "image_rolled_back", "satellite_lost"):
        name, time_s = event["node"], event["time_s"]
        spans.append(VersionSpan(name, *current.pop(name), time_s))
        if event["event"] != "satellite_lost":
            version = event.get("to_version", event["version"])
            current[name] = version, event["event"] == "image_installed", time_s
    return spans + [VersionSpan(name, *since, run.summary["mission_s"]) for name, since in current.items()]


def software(run: Run) -> Iterator[Block]:
    if uploads := run.summary.get("uploads"):
        yield _versions(run, [row["version"] for row in uploads if row["version"]])
        counts = ("satellites", "installed", "rolled_back", "running")
        rows = [
            [
                row["version"],
                PurePath(row["file"]).name,
                ", ".join(row.get("plugins", ())),
                clock(row["sent_s"]) if row["version"] else "never",
                size(row["bytes"]) if row["version"] else None,
                *(row.get(key, 0) for key in counts),
            ]
            for row in uploads
        ]
        columns = (
            "Version",
            "File",
            "Replaces",
            "Sent",
            "Size",
            "For",
            "Installed",
            "Rolled back",
            "Running",
        )
        yield PageTable("Uploads, and how many satellites each reached", columns, rows)


def _versions(run: Run, versions: list[int]) -> Chart:
    names, mission_s = run.document("nodes")[1:], max(run.summary["mission_s"], 1)
    (rows, height_px), (unit_s, title) = satellite_axis(names), time_unit(mission_s)
    colours = {0: GREY} | dict(zip(versions, cycle(_COLOURS)))
    width_px = min(max(0.6 * (height_px - 130) / len(names), 1.5), 7)
    alike: defaultdict[tuple[int, bool], list[VersionSpan]] = defaultdict(list)
    for span in version_spans(run):
        alike[span.version, span.on_trial].append(span)
    traces: list[dict[str, Any]] = []
    for version, on_trial in sorted(alike, key=lambda each: (each[0], not each[1])):
        own = alike[version, on_trial]
        traces.append(
            {
                "name": f"version {version}{', on trial' * on_trial}" if version else "as launched",
                "x": [time for each in own for time in (each.start_s / unit_s, each.end_s / unit_s, None)],
                "y": [each.satellite for each in own for _ in range(3)],
                "mode": "lines",
                "line": {"color": colours[version], "width": width_px},
                "opacity": _ON_TRIAL_OPACITY if on_trial else 1,
            }
        )
    for event_name, (name, symbol, colour) in _MARKS.items():
        if events := run.events(event_name):
            marker = {"symbol": symbol, "color": colour, "size": width_px + 3}
            times, nodes = [each["time_s"] / unit_s for each in events], [each["node"] for each in events]
            traces.append({"name": name, "x": times, "y": nodes, "mode": "markers", "marker": marker})
    layout = axes(title, "Satellite", xaxis={"range": [0, mission_s / unit_s]}, yaxis=rows, showlegend=True)
    return Chart("The version that each satellite ran", traces, layout, width=6, height_px=height_px + 30)
