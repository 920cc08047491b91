"""The smallest battery, bit rate, memory or processor with which a mission still fits."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flightsw import InputError
from flightsw_ground.data.tables import write_csv
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.report.page import share_chart_script
from flightsw_ground.results.report.wording import enforcement
from flightsw_ground.scenario.layers import Source
from flightsw_ground.scenario.loading import load
from flightsw_ground.sweeps.folder import claim, locked
from flightsw_ground.sweeps.plan import case_label, check_size
from flightsw_ground.sweeps.running import check_cluster
from flightsw_ground.sweeps.search import Point, SearchSpan, smallest
from flightsw_ground.sweeps.spans import span_of

if TYPE_CHECKING:
    from flightsw_ground.sweeps.probes import Probe

_DERIVED = ("size.csv", "size.svg", "size.pdf")
_MOST_KEYS = 8


@dataclass(frozen=True)
class Sizing:
    """What `size` found."""

    values: dict[str, float]
    """The smallest value of each key, as overrides. They fit together. Empty if nothing fits."""
    run: Run | None
    """The mission that was flown with them."""
    findings: list[str]
    """In words: what binds below each value, or why there is no such value."""
    trials: list[dict[str, Any]]
    """The rows of size.csv, in the order in which they were tried."""
    folder: Path


def size(
    scenario: Source,
    keys: str | Sequence[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: "str | PathLike[str] | None" = None,
    seeds: int = 1,
    plugins: Iterable[object] = (),
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Callable[[str], None] = lambda line: None,
) -> Sizing:
    """Search over real runs for the smallest values of `keys` with which the mission fits, at every seed.

    Each key is a number of which more is better. They are lowered in the order given. A search that is
    started again in the same folder flies only what is missing.
    """
    check_cluster(scheduler, workers)
    check_size({}, {}, seeds)
    from flightsw_ground.sweeps.cluster import Workers
    from flightsw_ground.sweeps.probes import Prober

    keys, plugins, base = (
        [keys] if isinstance(keys, str) else [*keys],
        [*plugins],
        [scenario, overrides or {}],
    )
    if not 1 <= len(set(keys)) == len(keys) <= _MOST_KEYS:
        raise InputError(f"Give from 1 to {_MOST_KEYS} keys to size, each once, such as power.battery_wh.")
    setup = load(*base, plugins=plugins)
    spans = {key: span_of(setup, key) for key in keys}
    with (
        locked(Path(out or _usual_folder(scenario, keys)).absolute(), _DERIVED) as folder,
        Workers(scheduler, workers, progress) as cluster,
    ):
        claim(folder)
        share_chart_script(folder)
        for name in _DERIVED:
            (folder / name).unlink(missing_ok=True)
        prober = Prober(base, seeds, plugins, folder, cluster, progress)
        point = smallest(spans, lambda point: prober.probe(point).fits)
        findings = [] if point is None else [*_findings(point, spans, prober.probe)]
        probes = [*prober.probes.values()]
        findings += [_nothing_fits(probes)] if point is None else _out_of_order(probes)
        answer = None if point is None else prober.probe(point)
        rows = [_row(probe, folder) for probe in probes]
        write_csv(folder / "size.csv", list(rows[0]), (row.values() for row in rows))
        from flightsw_ground.sweeps.size_figure import draw_sizes

        values = answer.settings if answer else {}
        draw_sizes(keys, rows, values, folder / "size")
    return Sizing(values, answer.run if answer else None, findings, rows, folder)


def _usual_folder(scenario: Source, keys: Sequence[str]) -> Path:
    stem = "run" if isinstance(scenario, Mapping) else Path(scenario).stem
    return Path("runs", re.sub(r"[^\w.-]+", "-", f"size-{stem}-{'-'.join(keys)}")[:120])


def _findings(
    point: Point, spans: Mapping[str, SearchSpan], probe: Callable[[Point], "Probe"]
) -> Iterator[str]:
    answer = probe(point)
    for key, span in spans.items():
        # A little more is flown too, since bisection alone cannot tell that more is not always better.
        probe(point | {key: span.more(point[key])})
        if point[key] > span.least:
            less = probe(point | {key: span.less(point[key])})
            yield f"{key}={answer.settings[key]} fits, and {less.settings[key]} does not. {less.obstacle}"
            continue
        summary = answer.run.summary if answer.run and key.endswith("memory_mib") else {}
        unenforced = not summary.get("budgets_enforced", True)
        yield (
            f"{key} fits all the way down to {answer.settings[key]}, where the search ends: "
            + (f"the budget was {enforcement(summary)}." if unenforced else "it does not limit this mission.")
        )


def _nothing_fits(probes: Sequence["Probe"]) -> str:
    # The greatest values that flew, since one that is refused says nothing of the mission.
    last = next((probe for probe in reversed(probes) if probe.run), probes[-1])
    return (
        f"Nothing fits, from {case_label(probes[0].settings)} up to {case_label(probes[-1].settings)}. "
        f"At {case_label(last.settings)}: {last.obstacle}"
    )


def _out_of_order(probes: Sequence["Probe"]) -> list[str]:
    return [
        f"More is not always better: {case_label(less.settings)} fits, but {case_label(more.settings)} does "
        f"not. So a larger value is not safe until it is flown, and a smaller one may fit. {more.obstacle}"
        for more in probes
        for less in probes
        if less.fits and not more.fits
        if all(less.settings[key] <= value for key, value in more.settings.items())
    ][:1]


def _row(probe: "Probe", folder: Path) -> dict[str, Any]:
    summary = probe.run.summary if probe.run else {}
    return probe.settings | {
        "fits": probe.fits,
        **{figure: summary.get(figure) for figure in ("updates_aggregated", "test_accuracy")},
        "reason": probe.obstacle or None,
        "run": probe.run and probe.run.folder.relative_to(folder).as_posix(),
    }
