"""A mission's QPU: what the emulator calls, from the checks before launch to the figures at the end.

Whatever can be refused is refused before the first job, and permission to spend is checked before any account
is touched. A run that has jobs in its journal is a resume: it asks the provider nothing until it needs a
result that the journal lacks.
"""

import shlex
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec
import numpy as np

from flightsw import Floats, InputError, QpuBackend, QpuError, stream
from flightsw.quantum import qpu_messages as m
from flightsw.quantum.qpu import Measure, Train, draw_seed
from flightsw_ground.qpu import planning, uses
from flightsw_ground.qpu.allowance import Allowance
from flightsw_ground.qpu.circuits import classifier_of, feature_map_and_ansatz, to_qpy
from flightsw_ground.qpu.ledger import Diverged
from flightsw_ground.qpu.session import Session, Workload, tell
from flightsw_ground.scenario.inputs import code_digests
from flightsw_ground.scenario.preparation import Flight

# A simulation of more circuits than this takes minutes, so the user is told beforehand.
MANY_CIRCUITS = 100_000
NO_QPU = 'training.backend: nothing here runs on a QPU. Choose a backend such as "fake:manila" or "ibm".'


class Qpu:
    """Use it as a context manager. With the `native` backend it starts nothing and has no figures."""

    def __init__(
        self, flight: Flight, folder: Path | None, allowance: Allowance | None = None, again: str = ""
    ) -> None:
        """`again` is for work that is not a flight: what the user runs to go on after a stop."""
        mission, dataset, sources = flight.mission, flight.dataset, flight.manifest.sources
        self._notes = flight.notes
        self._plugins = [
            word for each in sources if each.text is not None for word in ("--plugin", each.origin)
        ]
        self._again = again or shlex.join(
            ["flightsw", "run", "--resume", str(folder), "--spend", *self._plugins]
        )
        self.plan = planning.plan(mission, dataset)
        self._mission, self._dataset, self._folder = mission, dataset, folder
        self._settings = mission.settings.qpu
        self.work = planning.all_work(self.plan)
        self._models_teleported = 0
        self._callers: set[str] = set()
        self._session: Session | None = None
        if self.plan and isinstance(mission.backend, QpuBackend):
            circuits = sorted({work.circuit for work in self.work})
            fingerprint = _fingerprint(flight) if mission.backend.metered and not again else None
            self._session = Session(flight, mission.backend, circuits, folder, allowance, fingerprint)

    @property
    def session(self) -> Session:
        if self._session is None:
            raise InputError(NO_QPU)
        return self._session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None and (advice := self._advice(can_go_on=not isinstance(error, Diverged))):
            error.add_note(advice)
        if self._session is not None:
            self._session.close()

    def prepare(self) -> None:
        """Before launch: check the circuits against the device, and the estimate against cap and quota."""
        if self._session is None:
            return
        session, ledger = self._session, self._session.ledger
        if not session.backend.metered:
            session.planned = session.cost(self.work)
            self._warn_if_slow()
            return
        planning.check_named(self._mission)
        session.claim_journal()
        if session.tracker.shares_jobs:
            session.tracker.settle()
        is_new = not session.journal.jobs()
        if is_new:
            ledger.check_allowance(planning.estimate(self.work).qpu_s)
        session.planned = session.cost(self.work)
        if is_new:
            ledger.admit(session.planned.qpu_s)
            if (device := session.device).instance:
                tell(f"Jobs go to {device.device}, on the instance {device.instance} ({device.plan} plan)")

    def call(self, node_index: int, now_ns: int, request: bytes) -> bytes:
        """Serve a satellite's QPU device. Its job has already declared its cost in mission time."""
        name, classifier = self._mission.plan.names[node_index], classifier_of(self._mission)
        if not self._settings.chooses(name):
            raise QpuError(f"{name} called the QPU, but qpu.satellites and qpu.uses do not let it")
        self._callers.add(name)
        call = msgspec.msgpack.decode(request, type=Measure | Train)
        if isinstance(call, Train):
            return self._train(call).tobytes()
        return uses.measure(self.session, f"{name}'s training", *call.arrays(classifier), call.seed).tobytes()

    def teleport(self, sender: str, receiver: str, angles: Floats, copies: int) -> Floats | None:
        """The receiver's readings, or None for a model that is not one of those chosen."""
        chosen = "teleportation" in self.plan and {sender, receiver} == set(self._settings.link or ())
        if not chosen or self._models_teleported >= self._settings.link_models:
            return None
        self._models_teleported += 1
        seed = draw_seed(stream(self._mission.seed, "qpu teleportation", self._models_teleported))
        return uses.teleport(self.session, f"a model from {sender} to {receiver}", angles, copies, seed)

    def finish(self, parameters: Floats) -> uses.QpuFigures:
        """Run the uses that follow the mission. Return the summary's `qpu_` figures."""
        if self._session is None:
            return {}
        self._note_what_was_not_used()
        session, seed, figures = self._session, self._mission.seed, uses.QpuFigures()
        if "evaluation" in self.plan:
            figures |= uses.evaluate(
                session, parameters, self._dataset.test, self.plan["evaluation"][0].rows, seed
            )
        if "bb84" in self.plan:
            figures |= planning.bb84(self._mission).run(session)
        if "teleportation" in self.plan:
            figures |= uses.teleportation_fidelity(session, seed)
            figures["qpu_models_teleported"] = self._models_teleported
        if session.backend.metered:
            session.ledger.await_last_bills()
            figures["qpu_s"] = session.ledger.spent_s
            if unbilled := session.journal.unbilled():
                figures["qpu_jobs_unbilled"] = len(unbilled)
        used, device = session.used, session.device
        if device.instance:
            figures |= {"qpu_instance": device.instance, "qpu_plan": device.plan}
        return {"qpu_device": device.device, "qpu_jobs": used.jobs, "qpu_shots": used.shots, **figures}

    def _note_what_was_not_used(self) -> None:
        """Orbits decide who takes part, so what was chosen for the QPU may never come to it."""
        notes, settings = self._notes, self._settings
        if "training" in self.plan and (idle := sorted(set(settings.satellites or ()) - self._callers)):
            notes.append(
                f"{', '.join(idle)} took part in none of qpu.rounds, and so never trained on the QPU."
            )
        if len(self.plan.get("teleportation", ())) > 1 and not self._models_teleported:
            notes.append("No model went between the ends of qpu.link, so none was teleported on the QPU.")

    def _advice(self, *, can_go_on: bool) -> str:
        """For a run that stopped early: what is safe, what is pending, and how to go on."""
        if self._session is None or self._folder is None or not self._session.journal.jobs():
            return ""
        pending = self._session.journal.pending()
        lines = [f"QPU results kept in the journal: {len(self._session.journal.in_state('done'))}."]
        lines += [
            f"Pending: job {job.job_id or '(not yet acknowledged)'}, for {job.purpose}." for job in pending
        ]
        if can_go_on:
            lines.append(f"To go on, with nothing sent twice: {self._again}")
        if pending:
            cancel = shlex.join(["flightsw", "qpu", "cancel", str(self._folder), *self._plugins])
            lines.append(f"To cancel what is pending: {cancel}")
        return "\n".join(lines)

    def _train(self, call: Train) -> Floats:
        session, classifier = self.session, classifier_of(self._mission)
        (weights,), features = call.arrays(classifier)
        labels = np.eye(classifier.class_count)[np.frombuffer(call.labels, np.int64)]
        circuits = to_qpy(feature_map_and_ansatz(classifier.table))
        request = m.Fit(circuits, weights.tolist(), features.tolist(), labels.tolist(), call.steps, call.seed)
        trained, evaluations = session.process.ask(request, tuple[list[float], int])
        session.used += Workload("model", evaluations * len(features), session.backend.shots).cost()
        return np.array(trained)

    def _warn_if_slow(self) -> None:
        circuits = sum(work.rows * work.times for work in self.work)
        if circuits > MANY_CIRCUITS:
            tell(
                f"This run simulates up to {circuits:,} circuits on {self.session.device.device}, at a "
                "millisecond or more each. qpu.satellites, qpu.rounds and qpu.steps narrow that."
            )


def _fingerprint(flight: Flight) -> str:
    """A digest of the code, the settings on board and the rows, less the cap and the time-out."""
    mission, registry = flight.mission, flight.setup.registry
    settings = replace(mission.settings, qpu=replace(mission.settings.qpu, cap_s=None, timeout_s=1.0))
    code = code_digests(registry), [source.text for source in registry.sources]
    described = repr((code, mission.seed, mission.start_unix_ns, settings, mission.plugins))
    return sha256(described.encode() + flight.dataset.train.features.tobytes()).hexdigest()
