"""How much later something is than it would be if every resource were ample, and whose doing that is."""

import msgspec

from flightsw import NEVER_NS
from flightsw_ground.results.account.records import Delay


class Lag(msgspec.Struct, frozen=True, gc=False):
    """A wait for a contact absorbs a lag; but if the lag made it miss a contact, the wait adds to it."""

    total_ns: int = 0
    way_closes_ns: int = NEVER_NS
    """When the first of the contacts closes that led here. An answer may well need them."""
    shares_ns: dict[str, float] = {}
    longest: dict[str, tuple[int, Delay]] = {}
    """These two are by cause."""

    def plus(self, delay: Delay, duration_ns: int) -> "Lag":
        if duration_ns <= 0:
            return self
        cause, longest = delay.cause, self.longest
        if cause not in longest or duration_ns >= longest[cause][0]:
            longest = longest | {cause: (duration_ns, delay)}
        shares_ns = self.shares_ns | {cause: self.shares_ns.get(cause, 0) + duration_ns}
        return Lag(self.total_ns + duration_ns, self.way_closes_ns, shares_ns, longest)

    def scaled_to(self, total_ns: int) -> "Lag":
        """Each cause keeps its share."""
        if total_ns == self.total_ns or not self.total_ns:
            return self
        if total_ns <= 0:
            return Lag(0, self.way_closes_ns)
        factor = total_ns / self.total_ns
        shares_ns = {cause: factor * share_ns for cause, share_ns in self.shares_ns.items()}
        return Lag(total_ns, self.way_closes_ns, shares_ns, self.longest)

    def shares(self) -> list[tuple[Delay, float]]:
        """Each cause's longest delay and its share of the whole, the largest first."""
        shares = [(self.longest[cause][1], ns / self.total_ns) for cause, ns in self.shares_ns.items()]
        return sorted(shares, key=lambda each: -each[1])

    @property
    def culprit(self) -> Delay | None:
        return self.shares()[0][0] if self.total_ns else None


NO_LAG = Lag()
