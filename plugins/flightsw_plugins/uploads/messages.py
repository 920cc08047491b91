"""What the two ends say, and what they record. Service messages need no link key and, in sight, no router."""

from flightsw import Event, ServiceMessage, Versions


class SignedImage(ServiceMessage):
    """One that is empty, or that repeats a satellite's newest version, only asks for a report."""

    version: int
    signed: bytes


class ImageReport(ServiceMessage):
    versions: Versions
    refusal: str


class UploadSent(Event):
    """The ground sent an upload to a satellite: for the first time, or again for want of an answer."""

    satellite: str
    version: int


class UploadRefused(Event):
    """A satellite did not install an upload. `version` is the one that it claimed to be."""

    warning = "upload|uploads refused"
    version: int
    reason: str


class UploadReported(Event):
    """The ground heard a satellite's `Versions`, and why it refused an upload if it did."""

    satellite: str
    running: int
    good: int
    newest: int
    refusal: str


DECLARED = (UploadSent, UploadRefused, UploadReported)
