"""Signed software images, and the two that a satellite's store keeps: the last good one, and one on trial.

An image is a plugin file that the ground has signed. Version 0 is the software that was launched, which
needs no room in the store. A step that faults has no effect, so an image cannot record its own failure: the
watchdog leaves a mark in the store, and the next boot gives the trial up.
"""

import zlib
from collections.abc import Mapping

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from flightsw.declarations import Event
from flightsw.errors import Refused
from flightsw.executive.core import SAFE_MODE, Core
from flightsw.executive.events import SafeMode, SafeModeLeft
from flightsw.executive.store import Store

VERSIONS = "image/versions"
TRIAL_FAILED = "image/failed"
"""The watchdog's mark."""
_SIGNATURE_BYTES = 64


class ImageInstalled(Event):
    """A satellite stored an upload whose signature is good. It resets into it, on trial."""

    version: int


class ImageBooted(Event):
    """A satellite booted with an upload's `plugins` in place of those that it was launched with."""

    version: int
    plugins: list[str]


class ImageConfirmed(Event):
    """An upload passed its trial, and is now the one that the satellite would go back to."""

    version: int


class ImageRolledBack(Event):
    """A satellite gave up an upload, for the last good one or, as version 0, what it was launched with."""

    warning = "upload|uploads rolled back"
    version: int
    to_version: int
    cause: str


class Image(msgspec.Struct, frozen=True, array_like=True):
    """What an upload's signature covers, besides the mission's identity."""

    version: int
    """Each upload of a mission has a higher one than the last, from 1."""
    text: str
    """The plugin file's."""
    satellites: tuple[str, ...]
    """Whom it is for; none for all."""
    trial_s: float
    """How long it has to fly without a fault."""
    options: dict[str, bytes]
    """Those of each plugin whose `prepare` filled them in otherwise than at launch, by its label."""


class Versions(msgspec.Struct, frozen=True, array_like=True):
    """Which images a satellite has. 0 stands for the software that it was launched with."""

    running: int = 0
    """The one that it boots."""
    good: int = 0
    """The one that it would go back to. While that is another, `running` is on trial."""
    newest: int = 0
    """The highest that it has ever installed. It refuses any that is not higher."""
    was_in_safe_mode: bool = False
    """Whether it was in safe mode when the trial began, and so would go back there."""

    @property
    def on_trial(self) -> bool:
        """Whether a fault would send it back to `good`."""
        return self.running != self.good


def sign(image: Image, mission_id: bytes, key: Ed25519PrivateKey) -> bytes:
    body = zlib.compress(msgspec.msgpack.encode(image), 9)
    return key.sign(mission_id + body) + body


def verified(signed: bytes, mission_id: bytes, public_key: bytes) -> Image:
    """Nothing is decompressed or decoded until the signature has been found good."""
    if not public_key:
        raise Refused("takes no uploads")
    signature, body = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, mission_id + body)
    except InvalidSignature:
        raise Refused("bad signature") from None
    return msgspec.msgpack.decode(zlib.decompress(body), type=Image)


def stored_versions(records: Mapping[str, bytes]) -> Versions:
    """As the host reads them."""
    store = Store({VERSIONS: records[VERSIONS]}) if VERSIONS in records else None
    return (store and store.load(VERSIONS, Versions)) or Versions()


class Images:
    """The images in a satellite's store."""

    def __init__(self, core: Core) -> None:
        self._core = core

    @property
    def versions(self) -> Versions:
        """Its `Versions` now."""
        return self._core.store.load(VERSIONS, Versions) or Versions()

    def install(self, signed: bytes) -> Image:
        """Store a signed `Image`, and reset into it at the end of this step, on trial and out of safe mode.

        Raises `Refused` unless the ground signed it for this satellite of this mission, and it is the newest.
        """
        core, before = self._core, self.versions
        image = self._verified(signed)
        if image.satellites and core.name not in image.satellites:
            raise Refused("for other satellites")
        if image.version <= before.newest:
            raise Refused("not the newest")
        core.store[_key(image.version)] = signed
        was_in_safe_mode = before.was_in_safe_mode or SAFE_MODE in core.store
        self._keep(Versions(image.version, before.good, image.version, was_in_safe_mode))
        core.emit(ImageInstalled(image.version))
        if SAFE_MODE in core.store:
            del core.store[SAFE_MODE]
            core.emit(SafeModeLeft())
        core.wants_reset = True
        return image

    def confirm(self, version: int) -> None:
        """End the trial of a version, if it is still on trial: it becomes the good one."""
        before = self.versions
        if before.on_trial and before.running == version:
            self._keep(Versions(version, version, before.newest))
            self._core.emit(ImageConfirmed(version))

    def _roll_back(self) -> int:
        before = self.versions
        version = before.good if before.on_trial else 0
        self._keep(Versions(version, version, before.newest))
        if before.was_in_safe_mode and SAFE_MODE not in self._core.store:
            self._core.store[SAFE_MODE] = b""
            self._core.emit(SafeMode())
        return version

    def _keep(self, versions: Versions) -> None:
        """And erase the images that they no longer name."""
        before = self.versions
        for version in {before.running, before.good} - {versions.running, versions.good}:
            self._core.store.discard(_key(version))
        self._core.store.save(VERSIONS, versions)

    def _verified(self, signed: bytes) -> Image:
        software = self._core.software
        return verified(signed, software.mission_id, software.upload_key)


def image_to_boot(core: Core) -> Image | None:
    """The image to fly, once any that has failed its trial or its signature has been given up."""
    images, store = Images(core), core.store
    if TRIAL_FAILED in store:
        del store[TRIAL_FAILED]
        images._roll_back()
    while version := images.versions.running:
        try:
            return images._verified(store.get(_key(version), b""))
        except Refused as refusal:
            core.emit(ImageRolledBack(version, images._roll_back(), str(refusal)))
    return None


def _key(version: int) -> str:
    return f"image/{version}"
