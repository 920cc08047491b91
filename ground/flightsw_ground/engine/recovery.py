"""What befalls a node that fails, whose battery is empty, or that an injected fault strikes.

It stands for a satellite's hardware watchdog. A step that fails has no effect on the store, so this leaves
the marks there that the next boot reads: to enter safe mode, or to give up an upload that was on trial.
"""

from flightsw import NEVER_NS, Mission, stream, to_ns
from flightsw.executive.core import SAFE_MODE
from flightsw.executive.events import FaultInjected, Reset, SatelliteLost
from flightsw.executive.images import TRIAL_FAILED, ImageRolledBack, stored_versions
from flightsw.executive.store import as_record
from flightsw.host.wire import NodeFailure
from flightsw.learning.events import UpdatesStranded
from flightsw.learning.stored import stored_models, stored_updates
from flightsw.settings import FlightSettings
from flightsw_ground.engine.node_slot import NodeSlot
from flightsw_ground.results.observer import Observer
from flightsw_ground.world.faults import InjectedFault
from flightsw_ground.world.radio import flip_bits

_STALLS_IN_FULL = 4


class Recovery:
    """Each method may leave a slot without a host, and then sets `boots_ns` for the event loop to act on."""

    def __init__(self, mission: Mission, observer: Observer) -> None:
        self._mission = mission
        self._observer = observer
        self._stalled: set[int] = set()
        self._good_versions: dict[int, int] = {}
        """The software that each satellite's count of failures is of."""

    @property
    def patience(self) -> float:
        """The share of the time budgets that the watchdog still allows.

        Stalls are paid for in turn, and the run has failed already, so one that is everywhere is cut short.
        But a mission that takes uploads may yet be mended.
        """
        return 1.0 if len(self._stalled) < _STALLS_IN_FULL or self._mission.upload_key else 0.1

    def recover(self, slot: NodeSlot, failed: NodeFailure) -> None:
        """In steps: a reset; then safe mode; then, if even that fails, the satellite stays off.

        A fault while an upload is on trial only ends the trial, and is not counted.
        """
        versions = stored_versions(slot.records)
        if versions.on_trial and TRIAL_FAILED not in slot.records and failed.cause != "disconnected":
            self._observer.note_failure(slot.index, failed)
            self.reset(slot, failed.cause)
            slot.write({TRIAL_FAILED: as_record(b"")})
            self._observer.note(slot.index, ImageRolledBack(versions.running, versions.good, failed.cause))
            return
        if self._good_versions.get(slot.index, 0) != versions.good:
            self._good_versions[slot.index], slot.failures = versions.good, 0
        resets = self._settings(slot).budgets.resets
        slot.failures += 1
        if failed.cause in ("cpu", "hang"):
            self._stalled.add(slot.index)
        # A bug that has already driven one satellite into safe mode needs no second proof.
        if self._observer.note_failure(slot.index, failed):
            slot.failures = max(slot.failures, resets)
        if not slot.index:
            self._observer.stop_reason = "ground fault"
            self.switch_off(slot, "mission ended")
            slot.boots_ns = NEVER_NS
        elif slot.failures >= 2 * resets:
            self._lose(slot)
        else:
            self.reset(slot, failed.cause)
            if slot.failures >= resets:
                slot.write({SAFE_MODE: as_record(b"")})
                self._observer.note_safe_mode(slot.index, failed)

    def strike(self, slot: NodeSlot, fault: InjectedFault) -> None:
        """Outages and poison were laid down before launch, so here they are only noted.

        Bits that flip where no model is stored harm nothing, and so are no event.
        """
        if fault.kind == "bit-flip" and not any(stored_models(slot.records)):
            return
        target = fault.station or fault.satellite
        self._observer.note(slot.index, FaultInjected(fault.kind, target))
        if slot.lost:
            return
        if fault.kind == "loss":
            self._lose(slot)
        elif fault.kind in ("reset", "bit-flip") and not slot.is_off:
            self.reset(slot, "injected")
        if fault.kind == "bit-flip":
            self._corrupt(slot, fault.bits)

    def reset(self, slot: NodeSlot, cause: str) -> None:
        self.switch_off(slot, "reset")
        self._observer.note(slot.index, Reset(cause))
        self._boot_soon(slot)

    def run_out(self, slot: NodeSlot) -> None:
        self.switch_off(slot, "no charge")
        slot.is_off, slot.boots_ns = True, self._mission.duration_ns + 1

    def switch_on(self, slot: NodeSlot) -> None:
        slot.is_off = False
        self._boot_soon(slot)

    def switch_off(self, slot: NodeSlot, reason: str) -> None:
        """`reason` is the fate of the updates that it holds, unless more is heard of them."""
        host, slot.host, slot.job_due_ns, slot.stepping = slot.host, None, NEVER_NS, False
        if host is not None:
            self._observer.usage.add_peak(slot.index, host.kill())
        if slot.craft:
            slot.craft.run_jobs(self._observer.now_ns, 0)
        self._strand(slot, reason)

    def _settings(self, slot: NodeSlot) -> FlightSettings:
        return self._mission.settings_of(slot.provision.name)

    def _boot_soon(self, slot: NodeSlot) -> None:
        slot.boots_ns = self._observer.now_ns + max(to_ns(self._settings(slot).compute.boot_s), 1)

    def _strand(self, slot: NodeSlot, reason: str, key: str | None = None) -> None:
        if updates := stored_updates(slot.records, key):
            self._observer.note(slot.index, UpdatesStranded(updates, reason))

    def _lose(self, slot: NodeSlot) -> None:
        self.switch_off(slot, "satellite lost")
        self._observer.note(slot.index, SatelliteLost())
        if slot.craft:
            slot.craft.lose(self._observer.now_ns)
        slot.boots_ns = NEVER_NS

    def _corrupt(self, slot: NodeSlot, bits: int) -> None:
        records = slot.records
        rng = stream(self._mission.seed, "bit flip", slot.index, self._observer.now_ns)
        keys = sorted({key for key, _ in stored_models(records)})
        key = keys[rng.integers(len(keys))]
        self._strand(slot, "store corrupted", key)
        records[key] = flip_bits(records[key], bits, rng)
