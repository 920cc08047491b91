"""A satellite's half: it installs what arrives, ends the trial of an image that works, and reports."""

from flightsw import GROUND, NEVER_NS, Refused, Satellite, State, Versions, to_ns
from flightsw_plugins.uploads.messages import ImageReport, SignedImage, UploadRefused


class ImageTrial(State):
    version: int = 0
    length_ns: int = 0
    end_ns: int | None = None
    updates_before: int = 0
    """These two are set at the image's first boot."""


class LastReport(State):
    versions: Versions = Versions()


def take(satellite: Satellite, upload: SignedImage) -> None:
    refusal = ""
    if upload.signed and upload.version != satellite.images.versions.newest:
        try:
            image = satellite.images.install(upload.signed)
        except Refused as refused:
            refusal = str(refused)
            satellite.emit(UploadRefused(upload.version, refusal))
        else:
            satellite.save(ImageTrial(image.version, to_ns(image.trial_s)))
    _report(satellite, refusal)


async def watch_trial(satellite: Satellite) -> None:
    """Time alone proves little, since a mode's handlers may not run until the satellite's next pass."""
    _report_change(satellite)
    versions, trial = satellite.images.versions, satellite.load(ImageTrial)
    if not versions.on_trial or trial.version != versions.running:
        return
    if trial.end_ns is None:
        trial.end_ns, trial.updates_before = satellite.now_ns + trial.length_ns, satellite.updates_trained
        satellite.save(trial)
    await satellite.sleep_until(max(trial.end_ns, satellite.now_ns))
    if satellite.samples:
        await satellite.sleep_until(NEVER_NS, lambda: satellite.updates_trained > trial.updates_before)
    satellite.images.confirm(trial.version)
    _report_change(satellite)


def _report_change(satellite: Satellite) -> None:
    """In safe mode the router may be what is broken. So out of a station's sight it waits to be asked."""
    versions = satellite.images.versions
    may_speak = not satellite.status.safe_mode or GROUND in satellite.neighbours()
    if may_speak and versions != satellite.load(LastReport).versions:
        satellite.save(LastReport(versions))
        _report(satellite, "")


def _report(satellite: Satellite, refusal: str) -> None:
    """One that is made in a pass expires with it, and so never needs the router."""
    contact = satellite.plan.open(satellite.name, satellite.now_ns).get(GROUND)
    report = ImageReport(satellite.images.versions, refusal)
    satellite.send(GROUND, report, contact.end_ns if contact else NEVER_NS)
