"""The device that signs uploads as they fall due, and hands them to the ground's node.

The private key stays here, in the emulator's own process: no node, plugin's handler or archive has it.
"""

from collections import deque
from dataclasses import replace

import msgspec

from flightsw import NEVER_NS, SECOND_NS, Image, to_ns
from flightsw.executive.images import sign
from flightsw_ground.operations.telemetry.live import LivePorts
from flightsw_ground.results.provenance import upload_copy
from flightsw_ground.results.upload_history import UploadHistory
from flightsw_ground.results.writer import ArchiveWriter
from flightsw_ground.scenario.preparation import Flight
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_ground.scenario.uploads import CheckedUpload, check_sequence, in_time_order

SIGNER = "signer"


class Signer:
    def __init__(
        self, flight: Flight, history: UploadHistory, archive: ArchiveWriter, ports: LivePorts | None
    ) -> None:
        self._flight, self._history, self._archive, self._is_live = flight, history, archive, bool(ports)
        self._scheduled = deque(in_time_order(flight.uploads))
        self._accepted: list[CheckedUpload] = []
        """From a live operator, and not yet handed over."""
        self._sent: list[CheckedUpload] = []
        self._setup = flight.setup
        if ports:
            ports.accept_upload = self._accept

    def call(self, node_index: int, now_ns: int, request: bytes) -> bytes:
        """Only the ground is given anything."""
        if node_index:
            return b""
        due, self._accepted = [self._archived(each, now_ns) for each in self._accepted], []
        while self._next_ns <= now_ns:
            due.append(self._scheduled.popleft())
        signed = [(self._signed(each, now_ns), each.satellites) for each in due]
        return msgspec.msgpack.encode((signed, self._next_ns, self._is_live))

    def _accept(self, upload: PluginUpload, content: bytes) -> tuple[int, list[str]]:
        """Check a live operator's upload, or raise `InputError`. Returns its version, and notes on it."""
        checked = self._flight.upload_checker.check(upload, content)
        check_sequence([*self._sent, *self._accepted, checked, *self._scheduled])
        self._accepted.append(checked)
        return len(self._sent) + len(self._accepted), list(checked.notes)

    @property
    def _next_ns(self) -> int:
        return to_ns(self._scheduled[0].settings.at_s) if self._scheduled else NEVER_NS

    def _signed(self, upload: CheckedUpload, now_ns: int) -> tuple[int, bytes]:
        """Versions are given out here, so that they rise in the order of sending."""
        self._sent.append(upload)
        flight, version, settings = self._flight, len(self._sent), upload.settings
        addressees = upload.satellites if settings.satellites else ()
        image = Image(version, upload.text, addressees, settings.trial_s, upload.options)
        assert flight.signing_key is not None
        signed = sign(image, flight.mission.mission_id, flight.signing_key)
        self._history.note_sent(upload, version, now_ns, len(signed))
        return version, signed

    def _archived(self, upload: CheckedUpload, now_ns: int) -> CheckedUpload:
        """It joins the run's scenario, so that this flies the same upload at the same time."""
        settings, scenario = replace(upload.settings, at_s=now_ns / SECOND_NS), self._setup.scenario
        self._setup = replace(self._setup, scenario=replace(scenario, uploads=(*scenario.uploads, settings)))
        self._archive.commit([upload_copy(len(scenario.uploads) + 1, upload)], scenario=self._setup.as_toml())
        return replace(upload, settings=settings)
