"""Flies one mission, from a scenario to a run folder."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

from flightsw import InputError, QpuError
from flightsw_ground.blas import one_blas_thread
from flightsw_ground.data import assess
from flightsw_ground.operations.folders import choose_folder, is_own_folder, making_folder
from flightsw_ground.operations.launch import Resources, launch, start_server_early
from flightsw_ground.operations.terminals import make_terminals
from flightsw_ground.qpu.allowance import Allowance, allowance_of
from flightsw_ground.qpu.service import Qpu
from flightsw_ground.results.account import Account
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.failure import failure
from flightsw_ground.results.folder import derive_files
from flightsw_ground.results.launch_record import launch_arrays, launch_documents
from flightsw_ground.results.observer import Observer
from flightsw_ground.results.provenance import input_copies, provenance, upload_copy
from flightsw_ground.results.remedies import Remedies
from flightsw_ground.results.resuming import prepare_again, rounds_to_repeat
from flightsw_ground.results.summary import satellite_rows, summarise, with_plugins
from flightsw_ground.results.verdict import Verdict
from flightsw_ground.results.writer import ArchiveWriter
from flightsw_ground.scenario.layers import Source
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import Flight, prepare_flight

Progress = Callable[[dict[str, Any]], None]


class MissionFailed(Exception):
    """No round completed, the protocol deadlocked, or a fault was neither injected nor mended.

    `run` is the record.
    """

    def __init__(self, run: Run) -> None:
        faults = run.summary["faults"]
        tracebacks = [fault["traceback"] for fault in faults if fault.get("mended_on") != fault["nodes"]]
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
    spend: bool | Allowance = False,
    resume: "str | PathLike[str] | None" = None,
    on_note: Callable[[str], None] | None = None,
) -> Run:
    """Fly a mission and return its record. Raises `InputError` before launch, or `MissionFailed` after.

    `scenario` is a built-in name, a TOML file or a mapping. `overrides` maps dotted keys to values. Each of
    `plugins` is a Python file, or an object with hooks. `progress` is given each round's row, and `on_note`
    each note on the scenario, before launch.

    `spend` allows jobs on real hardware, and a failure there raises `QpuError`. `resume` is the folder of a
    run to fly again with the QPU results in its journal.
    """
    started_s, allowance = perf_counter(), allowance_of(spend)
    plugins = list(plugins)
    earlier = None if resume is None else Run(resume)
    if earlier:
        if scenario != "default":
            raise InputError("--resume flies the run's own scenario. Leave out the other one.")
        earlier.check()
    in_sweep = bool(allowance and allowance.run_tag)
    chosen = choose_folder(
        None if out is None else Path(out), earlier, overwrite=overwrite, in_sweep=in_sweep
    )
    with ExitStack() as stack:
        if earlier:
            server, flight = None, prepare_again(earlier, overrides or {}, plugins=plugins)
        else:
            setup = load(scenario, overrides or {}, plugins=plugins)
            server, flight = start_server_early(setup, stack), prepare_flight(setup)
        folder = stack.enter_context(making_folder(chosen, scenario, earlier))
        # Opened afresh, since rounds may have been added before the folder was ours.
        replaces = (
            rounds_to_repeat(Run(folder), flight)
            if is_own_folder(earlier, folder) and not overwrite
            else None
        )
        qpu = stack.enter_context(Qpu(flight, folder, allowance))
        qpu.prepare()
        if on_note:
            for note in flight.notes:
                on_note(note)
        with (
            one_blas_thread(),
            closing(Resources(flight, server)) as resources,
            closing(ArchiveWriter(folder, overwrite=overwrite, replaces=replaces)) as archive,
        ):
            _fly(flight, resources, qpu, archive, started_s, progress)
    record = Run(folder, plugins=plugins, trust_code=True)
    if record.summary["failure"]:
        raise MissionFailed(record)
    return record


def _fly(
    flight: Flight,
    resources: Resources,
    qpu: Qpu,
    archive: ArchiveWriter,
    started_s: float,
    progress: Progress | None,
) -> None:
    scenario = flight.setup.scenario
    terminals = make_terminals(flight, resources, qpu.teleport)
    origin = resources.figures | provenance(flight.setup, flight.sky)

    def summary(**more: Any) -> dict[str, Any]:
        wall_s = perf_counter() - started_s
        own = summarise(flight, observer, resources.idle_bytes, wall_s) | terminals.counts | origin | more
        return with_plugins(own, observer)

    def on_round(row: dict[str, Any]) -> None:
        archive.commit(summary=summary())
        if progress:
            progress({**row, "rounds": scenario.training.rounds, "duration_s": scenario.duration_s})

    observer = Observer(flight, archive, on_round)
    inputs = input_copies(flight.setup, flight.sky)
    inputs += [upload_copy(number, each) for number, each in enumerate(flight.uploads, 1)]
    archive.begin(
        launch_arrays(flight),
        inputs,
        summary=summary(),
        initial_round=observer.rounds.initial_row,
        declared=observer.declared.as_document(),
        **launch_documents(flight),
    )
    try:
        launch(flight, resources, {"terminal": terminals, "qpu": qpu}, observer, archive)
        account, remedies = observer.close_account(), Remedies(flight, observer, resources.fleet)
        failed = failure(observer, remedies)
        archive.check_repeated(failed or "It ends without that round.")
        on_qpu = {} if failed else qpu.finish(observer.rounds.parameters)
        assessment = assess(flight.dataset, observer.rounds.predict_test())
        satellites = satellite_rows(flight, observer, resources.fleet)
        stations = observer.stations.rows(observer.now_ns)
        final = summary(**assessment, **on_qpu, failure=failed)
        # The verdict reads the account as `explain` does, from the archive.
        archive.commit(summary=final, satellites=satellites, stations=stations, account=account)
        lines = Verdict(flight, observer, Account(Run(archive.folder)), remedies).lines()
        fits = not failed and all(line["fits"] is not False for line in lines)
        archive.commit(summary=final | {"verdict": lines, "fits": fits})
        derive_files(Run(archive.folder))
    except (KeyboardInterrupt, InputError, QpuError) as stop:
        stop.add_note(f"The rounds that had finished are in {archive.folder}")
        if not Run(archive.folder).is_finished:
            archive.commit(summary=summary())
        derive_files(Run(archive.folder))
        raise
