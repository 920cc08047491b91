"""What `flightsw qpu` does, as functions. None of them flies a mission."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from flightsw import InputError
from flightsw.quantum import qpu_messages as m
from flightsw.settings import QpuSettings
from flightsw_ground.qpu import planning
from flightsw_ground.qpu.allowance import allowance_of
from flightsw_ground.qpu.circuits import classifier_of
from flightsw_ground.qpu.journal import FILE_NAME, Job, Journal
from flightsw_ground.qpu.process import QpuProcess
from flightsw_ground.qpu.service import NO_QPU, Qpu
from flightsw_ground.qpu.session import Cost, Provider, tell
from flightsw_ground.qpu.tracking import JobTracker
from flightsw_ground.qpu.uses import QpuFigures
from flightsw_ground.results.archive.run import Run, as_run
from flightsw_ground.results.folder import as_flown
from flightsw_ground.results.resuming import prepare_again
from flightsw_ground.scenario.layers import Source
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.plugins import find_plugins
from flightsw_ground.scenario.preparation import Flight, prepare_flight

Overrides = Mapping[str, Any] | None
Plugins = Iterable[object]


@dataclass(frozen=True)
class Check:
    """`quota_s` is None where there is no known limit."""

    device: m.Description
    quota_s: float | None
    circuits: dict[str, m.Price]
    cost: Cost


def estimate(
    scenario: Source = "default", overrides: Overrides = None, *, plugins: Plugins = ()
) -> dict[str, Cost]:
    """The most that each use would ask of the backend, and the `total`. It needs no account."""
    flight = _with_circuit(scenario, overrides, plugins)
    plan = planning.plan(flight.mission, flight.dataset)
    plan["total"] = planning.all_work(plan)
    return {use: planning.estimate(work) for use, work in plan.items()}


def paid_estimate_s(flight: Flight) -> float:
    """The QPU seconds that a flight may be billed for."""
    if not (backend := flight.mission.chosen.get("backend")) or not backend.metered:
        return 0.0
    return planning.estimate(planning.all_work(planning.plan(flight.mission, flight.dataset))).qpu_s


def check(scenario: Source = "default", overrides: Overrides = None, *, plugins: Plugins = ()) -> Check:
    """Log in, choose the device and transpile for it. No job is sent."""
    with Qpu(_with_circuit(scenario, overrides, plugins), None) as qpu:
        session = qpu.session
        circuits = {work.circuit: session.price(work.circuit) for work in qpu.work}
        return Check(session.tracker.device, session.tracker.quota_s(), circuits, session.cost(qpu.work))


def evaluate(
    run: "Run | str | PathLike[str]",
    overrides: Overrides = None,
    *,
    plugins: Plugins = (),
    spend: bool = False,
) -> QpuFigures:
    """Score a finished run's model on `qpu.evaluation_rows` test rows. A paid job is never repeated."""
    run, plugins = as_run(run), list(plugins)
    if not run.is_finished:
        raise InputError(f"{run.folder} did not finish. First go on with: flightsw run --resume {run.folder}")
    trained = run.model.classifier("evaluate on a QPU")
    only = {"qpu.uses": ["evaluation"], "qpu.link": None}
    flight = prepare_again(run, overrides or {}, only, plugins=plugins)
    if classifier_of(flight.mission).table != trained.table:
        raise InputError(
            f"These settings build another circuit than {run.folder} trained. Leave [model] as it was."
        )
    folder, backend = run.folder, flight.mission.backend
    flown = load(as_flown(run, run.folder), plugins=plugins).plugins["backend"]
    if backend.metered and (provider := Provider.of(backend)) != Provider.of(flown):
        # A journal belongs to one provider.
        folder /= re.sub(
            r"\W+",
            "-",
            " ".join(["evaluation", provider.name, *map(str, filter(None, provider.options.values()))]),
        )
    with Qpu(flight, folder, allowance_of(spend), "the same command") as qpu:
        if not qpu.plan:
            raise InputError(NO_QPU)
        qpu.prepare()
        return qpu.finish(run.model.parameters)


def jobs(folder: "str | PathLike[str]") -> list[Job]:
    """What a run's journal says of its jobs. It needs no account."""
    with closing(_journal(Path(folder))) as journal:
        return journal.jobs()


def cancel(folder: "str | PathLike[str]", *, plugins: Plugins = ()) -> list[Job]:
    """Cancel a run's pending jobs, and return all its jobs. One that has already run keeps its result."""
    with closing(_journal(Path(folder))) as journal:
        if journal.pending() and (provider := journal.note("provider", Provider)):
            request = m.Load(find_plugins(plugins).sources, provider.name, provider.options, b"", [])
            timeout_s = QpuSettings().timeout_s
            with closing(QpuProcess(request, timeout_s)) as process:
                JobTracker(process, journal, timeout_s, tell).cancel()
        return journal.jobs()


def _with_circuit(scenario: Source, overrides: Overrides, plugins: Plugins) -> Flight:
    flight = prepare_flight(load(scenario, overrides or {}, plugins=plugins))
    classifier_of(flight.mission)
    return flight


def _journal(folder: Path) -> Journal:
    if not (folder / FILE_NAME).is_file():
        raise InputError(
            f"{folder} has no {FILE_NAME}, so it sent no paid job. Give the folder of a run that did."
        )
    return Journal(folder)
