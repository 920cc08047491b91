"""Does the protocol fit the satellite, and what did each satellite and plugin use?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.report.charts import Series, bars, lines
from flightsw_ground.results.report.page import Block, PageTable, PinButton, Text, Tone
from flightsw_ground.results.report.wording import enforcement
from flightsw_ground.results.verdict_table import VERDICT_COLUMNS, verdict_cells


def budgets(run: Run) -> Iterator[Block]:
    summary, satellites = run.summary, run.satellites
    if not summary["budgets_enforced"]:
        yield Text(f"Memory and CPU budgets were {enforcement(summary)}.", "warn")
    if verdict := summary.get("verdict"):
        yield _verdict(verdict, {row["satellite"] for row in satellites})
    if summary["plugin_cpu_s"]:
        yield bars("What each plugin cost", summary["plugin_cpu_s"], "CPU seconds in all", ".2f")
    for title, key, unit in (
        ("Energy", "energy_j", "Joules"),
        ("Peak memory", "peak_rss_mib", "Resident MiB"),
    ):
        if used := sorted((row[key] for row in satellites if row[key]), reverse=True):
            ranked = Series(title, list(range(1, len(used) + 1)), used)
            idle_mib = summary["idle_rss_mib"] if key == "peak_rss_mib" else None
            levels = {"idle runtime": idle_mib} if idle_mib else {}
            yield lines(title, [ranked], "Satellites, from the highest", unit, levels=levels, from_zero=True)
    if satellites:
        rows = [[PinButton(name), *figures] for name, *figures in map(dict.values, satellites)]
        yield PageTable("Each satellite", list(satellites[0]), rows, folded=True)


def _verdict(verdict: Sequence[Mapping[str, Any]], names: set[str]) -> PageTable:
    failed = [line for line in verdict if line["fits"] is False]
    spare = [line for line in verdict if line["margin"] is not None]
    tightest = failed[0] if failed else min(spare, key=lambda line: line["margin"], default=None)
    rows: list[list[object]] = []
    for line in verdict:
        resource, *cells = verdict_cells(line)
        mark = (" (binds)" if failed else " (tightest)") if line is tightest else ""
        rows.append([resource + mark, *(PinButton(cell) if cell in names else cell for cell in cells)])
    tones: list[Tone] = ["bad" if line in failed else "warn" if line is tightest else "" for line in verdict]
    return PageTable("Each budget, on its worst satellite", VERDICT_COLUMNS, rows, tones=tones, scrolls=False)
