"""What became of a run's uploads, in words."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, Literal

from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.wording import counted, mission_time, some


def upload_findings(run: Run) -> Iterator[tuple[Literal["warn", "good"], str, str]]:
    """For the headline: each as a tone, a few words, and a sentence."""
    for fault in run.summary["faults"]:
        if fault.get("mended_on") == fault["nodes"]:
            what, where = (
                f"{fault['hook']} in {PurePath(fault['plugin']).name}",
                counted(len(fault["nodes"]), "satellite"),
            )
            yield "warn", "It was mended in flight", f"An upload mended a fault of {what}, on {where}."
    uploads = run.summary.get("uploads", ())
    for row in uploads:
        file = PurePath(row["file"]).name
        if row["version"] is None:
            yield "warn", "An upload was not sent", f"The mission ended before {file} was due to go up."
            continue
        is_whole = row["installed"] + row["overtaken"] == row["satellites"] and not row["rolled_back"]
        answer = "An upload was rolled back" if row["rolled_back"] else "An upload did not arrive"
        yield (
            "good" if is_whole else "warn",
            answer,
            f"Upload {row['version']}, {file}, {_outcome(run, row)}.",
        )


def _outcome(run: Run, row: dict[str, Any]) -> str:
    parts = [
        f"was sent at {mission_time(row['sent_s'])} and installed on {row['installed']:,} of "
        f"{counted(row['satellites'], 'satellite')}"
    ]
    if row["overtaken"]:
        parts.append(f"a later one got to {row['overtaken']:,} first")
    refusals = [each for each in run.events("upload_refused") if each["version"] == row["version"]]
    for reason in dict.fromkeys(each["reason"] for each in refusals):
        names = dict.fromkeys(each["node"] for each in refusals if each["reason"] == reason)
        parts.append(f"{some([*names])} refused it ({reason})")
    if row["rolled_back"]:
        parts.append(f"{row['rolled_back']:,} rolled it back")
    if row["on_trial"]:
        parts.append(f"it was still on trial on {row['on_trial']:,} at the end")
    return "; ".join(parts)


def back_from_safe_mode(run: Run) -> set[str]:
    """The satellites that an upload took out of safe mode for good."""
    last = {each["node"]: each["event"] for each in run.events("safe_mode", "image_installed")}
    return {node for node, event in last.items() if event == "image_installed"}
