"""The ground's half: it sends each satellite its newest upload, until it has heard how the trial ended.

Custody carries an image across passes, frame loss and resets. But a relay may be lost with it, or route it
nowhere, so one that has left the ground and brings no answer is sent again: after a wait that doubles, or
sooner in that satellite's own pass, where no relay or router is needed.

The ground's node never has the private key. It is handed signed images by a device.
"""

from dataclasses import dataclass

import msgspec

from flightsw import GROUND, NEVER_NS, SECOND_NS, Ground
from flightsw_plugins.uploads.messages import ImageReport, SignedImage, UploadReported, UploadSent

SIGNER = "signer"
"""The device. It gives the uploads that are due, when the next is, and whether one may come at any time."""
_FIRST_WAIT_NS = 1800 * SECOND_NS
_ANSWER_NS = 60 * SECOND_NS
"""How long into a pass a satellite has to bring its answer down."""

_decode = msgspec.msgpack.Decoder(tuple[list[tuple[SignedImage, list[str]]], int, bool]).decode


@dataclass
class _Unsettled:
    """An upload of which the ground has yet to hear the end, on one satellite."""

    upload: SignedImage
    retry_ns: int = 0
    wait_ns: int = _FIRST_WAIT_NS


class ImageSender:
    def __init__(self, ground: Ground) -> None:
        self._ground = ground
        self._unsettled: dict[str, _Unsettled] = {}
        self._signed: list[tuple[SignedImage, list[str]]] = []
        self._next_upload_ns, self._is_live = 0, False

    async def run(self) -> None:
        ground = self._ground
        while True:
            if self._next_upload_ns <= ground.now_ns:
                self._ask_signer()
            for upload, names in self._signed:
                for name in names:
                    self._unsettled[name] = _Unsettled(upload)
                    self._send(name)
            self._signed.clear()
            for name, each in self._unsettled.items():
                if each.retry_ns <= ground.now_ns:
                    self._retry(name)
            retry_ns = min((each.retry_ns for each in self._unsettled.values()), default=NEVER_NS)
            until_ns = min(retry_ns, self._next_upload_ns)
            await ground.sleep_until(until_ns, self._ask_signer if self._is_live else None)

    def hear(self, report: ImageReport) -> None:
        name, versions = report.sender, report.versions
        self._ground.emit(
            UploadReported(name, versions.running, versions.good, versions.newest, report.refusal)
        )
        each = self._unsettled.get(name)
        if each is None or versions.newest < each.upload.version:
            return
        if versions.on_trial:
            each.upload = SignedImage(each.upload.version, b"")
            each.retry_ns = max(each.retry_ns, self._ground.now_ns + each.wait_ns)
        else:
            del self._unsettled[name]

    def _ask_signer(self) -> bool:
        signed, self._next_upload_ns, self._is_live = _decode(self._ground.device(SIGNER, b""))
        self._signed += signed
        return bool(self._signed)

    def _retry(self, name: str) -> None:
        if self._ground.is_sending(name, SignedImage):
            self._plan_retry(name)
        else:
            self._unsettled[name].wait_ns *= 2
            self._send(name)

    def _send(self, name: str) -> None:
        upload = self._unsettled[name].upload
        if upload.signed:
            self._ground.emit(UploadSent(name, upload.version))
        self._ground.send(name, upload)
        self._plan_retry(name)

    def _plan_retry(self, name: str) -> None:
        each, plan, now_ns = self._unsettled[name], self._ground.plan, self._ground.now_ns
        each.retry_ns = min(now_ns + each.wait_ns, NEVER_NS)
        for contact in plan.contacts(name, now_ns, each.retry_ns):
            if contact.peer == GROUND and contact.start_ns > now_ns:
                overdue_ns = contact.start_ns + min(_ANSWER_NS, (contact.end_ns - contact.start_ns) // 2)
                each.retry_ns = min(each.retry_ns, overdue_ns)
