"""What the secure sum reports."""

from flightsw import Event, Metric

TOO_FEW = "too few to sum"
TOO_FEW_HOLDERS = "too few holders answered"
OUT_OF_RANGE = "outside privacy.sum_range"


class SumOpened(Event):
    """The ground opened a secure sum. `threshold` of its holders together could have opened any update."""

    satellites: int
    dropped_out: int
    holders: int
    threshold: int
    wait_ns: int


class SumNotOpened(Event):
    """A secure sum stayed closed, and its updates were dropped."""

    warning = "sum|sums not opened"
    satellites: int
    reason: str


class HolderRefused(Event):
    """A holder would not help to open a sum, since that could have exposed an update."""

    warning = "request|requests to open a sum refused"
    reason: str


class UpdateOutOfRange(Event):
    """An update moved a parameter by more than `privacy.sum_range`, and was left out."""

    warning = "update|updates outside privacy.sum_range"


SUM_BYTES = Metric("secure_sum_bytes", "The secure sum's shares, requests and pads, before relaying.")
SUM_WAIT_S = Metric("secure_sum_wait_s", "Mission time that the ground waited for the secure sum's holders.")
ALL = (SumOpened, SumNotOpened, HolderRefused, UpdateOutOfRange, SUM_BYTES, SUM_WAIT_S)
