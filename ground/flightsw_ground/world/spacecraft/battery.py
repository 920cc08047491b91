"""A battery between panels and loads. While neither changes, its charge follows a straight line."""

from math import inf

from flightsw import SECOND_NS
from flightsw_ground.world.spacecraft.settings import Power

WATT_HOUR_J = 3600
# So large that, in floating point, no load changes it.
_UNLIMITED_J = 1e40


class Battery:
    """`charge_j` and the totals are as of the last `advance`. Set `solar_w` and `load_w` just after one."""

    def __init__(self, power: Power) -> None:
        if power.battery_wh == "unlimited":
            self.capacity_j = self.initial_j = _UNLIMITED_J
        else:
            self.capacity_j = power.battery_wh * WATT_HOUR_J
            self.initial_j = power.initial_charge * self.capacity_j
        self.is_limited = self.capacity_j < _UNLIMITED_J
        self.charge_j = self.lowest_j = self.initial_j
        self.in_j = self.out_j = self.solar_w = self.load_w = 0.0
        self._since_ns = 0

    def charge_at(self, time_ns: int) -> float:
        charge_j = self.charge_j + (self.solar_w - self.load_w) * (time_ns - self._since_ns) / SECOND_NS
        return charge_j if charge_j < self.capacity_j else self.capacity_j

    def drawn_by(self, time_ns: int) -> float:
        return self.out_j + self.load_w * (time_ns - self._since_ns) / SECOND_NS

    def seconds_to(self, charge_j: float) -> float:
        """Infinite if the charge is not on its way there."""
        gap_j, net_w = charge_j - self.charge_j, self.solar_w - self.load_w
        return gap_j / net_w if gap_j * net_w > 0 else inf

    def advance(self, now_ns: int, draw_j: float = 0.0) -> None:
        """Bring it up to date, and then draw some energy at once."""
        span_s = (now_ns - self._since_ns) / SECOND_NS
        used_j, offered_j = self.load_w * span_s, self.solar_w * span_s
        room_j = self.capacity_j - self.charge_j + used_j
        self.in_j += offered_j if offered_j < room_j else room_j
        self.out_j += used_j + draw_j
        self.charge_j, self._since_ns = self.charge_at(now_ns) - draw_j, now_ns
        if self.charge_j < self.lowest_j:
            # Times are whole nanoseconds, so an empty battery may be found a moment late.
            self.charge_j = self.lowest_j = max(self.charge_j, 0.0)
