"""Flies one mission, from a scenario to a run folder."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

from flightsw_ground.archive.folder import check_free, derive_files, new_folder
from flightsw_ground.archive.run import Run
from flightsw_ground.archive.writer import ArchiveWriter
from flightsw_ground.control.devices import Devices
from flightsw_ground.control.launch import launch, open_launcher
from flightsw_ground.control.observer import Observer
from flightsw_ground.control.preparation import Flight, prepare_flight
from flightsw_ground.control.record import launch_arrays, launch_documents
from flightsw_ground.control.summary import satellite_rows, summarise
from flightsw_ground.control.verdict import verdict
from flightsw_ground.data import assess
from flightsw_ground.emulator.hosts import Launcher
from flightsw_ground.scenario.layers import Source
from flightsw_ground.scenario.loading import load

Progress = Callable[[dict[str, Any]], None]


class MissionFailed(Exception):
    """No round completed, or there was a fault that the scenario did not inject. `run` has the record."""

    def __init__(self, run: Run) -> None:
        tracebacks = [fault["traceback"] for fault in run.summary["faults"]]
        super().__init__("\n".join([*tracebacks, run.summary["failure"]]))
        self.run = run


def run(
    scenario: Source = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: "str | PathLike[str] | None" = None,
    plugins: Iterable[object] = (),
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Fly a mission and return its record. Raises `InputError` before launch, or `MissionFailed` after.

    `scenario` is a built-in name, a TOML file or a mapping. `overrides` maps dotted keys to values. Each of
    `plugins` is a Python file, or an object with hooks. `progress` is given each round's row.
    """
    started_s = perf_counter()
    setup = load(scenario, overrides or {}, plugins=plugins)
    if out is not None and not overwrite:
        check_free(Path(out))
    flight = prepare_flight(setup)
    with closing(open_launcher(flight)) as launcher:
        folder = new_folder(scenario) if out is None else Path(out).absolute()
        with closing(ArchiveWriter(folder, overwrite=overwrite)) as archive:
            try:
                _fly(flight, launcher, archive, started_s, progress)
            except KeyboardInterrupt:
                derive_files(Run(folder))
                raise
    record = Run(folder)
    derive_files(record)
    if record.summary["failure"]:
        raise MissionFailed(record)
    return record


def _fly(
    flight: Flight, launcher: Launcher, archive: ArchiveWriter, started_s: float, progress: Progress | None
) -> None:
    scenario, mission, devices = flight.setup.scenario, flight.mission, Devices(flight)

    def summary() -> dict[str, Any]:
        return (
            summarise(flight, observer, launcher.idle_bytes, perf_counter() - started_s) | devices.figures()
        )

    def on_round(row: dict[str, Any]) -> None:
        archive.commit(summary=summary())
        if progress:
            progress({**row, "rounds": scenario.training.rounds})

    observer = Observer(mission, flight.dataset, archive, flight.setup.registry.files(), on_round)
    archive.begin(launch_arrays(flight), summary=summary(), **launch_documents(flight))
    try:
        launch(flight, launcher, devices.by_name, observer, archive)
    except KeyboardInterrupt:
        archive.commit(summary=summary())
        raise
    predicted = mission.classifier.probabilities(observer.parameters, flight.dataset.test.features).argmax(
        axis=1
    )
    final, satellites = assess(flight.dataset, predicted), satellite_rows(flight, observer)
    final = summary() | final
    archive.commit(
        summary=final | {"verdict": verdict(flight, observer, final, satellites)}, satellites=satellites
    )
