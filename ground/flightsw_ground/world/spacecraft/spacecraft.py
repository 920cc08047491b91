"""One satellite's loads, and the rule that decides which of them may run.

As the charge falls, a satellite sheds training and its quantum terminals, then its radios, then everything.
Each comes back at a higher charge than it went at. Heat throttles the processor in the same way.

Between two calls of `settle` every load is constant, so charge and temperature are known in closed form, and
so is `next_ns`, when it must be called again. A burst of frames is too short to be worth that: its energy
is drawn all at once, before it is sent or heard.
"""

from collections import Counter
from collections.abc import Callable
from math import ceil, inf

import msgspec

from flightsw import NEVER_NS, SECOND_NS, Event, to_ns
from flightsw.executive.events import LoadRestored, LoadShed, SwitchedOff, SwitchedOn
from flightsw.executive.spacecraft import SpacecraftState
from flightsw_ground.world.spacecraft.battery import WATT_HOUR_J, Battery
from flightsw_ground.world.spacecraft.heat import ThermalNode
from flightsw_ground.world.spacecraft.timeline import Hardware, Timeline, transmitters_w

# However small the battery or the body, what is shed stays so for this long.
_REST_NS = 60 * SECOND_NS
# The heat of bursts is added once it comes to this much.
_NEGLIGIBLE_K = 0.01
# The loads, in the order in which they are shed.
POWER_LOADS = _TRAINING, _RADIOS, _EVERYTHING = range(3)
_SHED = (LoadShed("training", "charge"), LoadShed("radios", "charge"), SwitchedOff())
_RESTORED = (LoadRestored("training", "charge"), LoadRestored("radios", "charge"), SwitchedOn())


class Spacecraft:
    def __init__(self, hardware: Hardware, timeline: Timeline, schedule: Callable[[int], None]) -> None:
        """`schedule` is told each new `next_ns`."""
        self.power, self.thermal = power, thermal = hardware.power, hardware.thermal
        self.battery, self.body = Battery(power), ThermalNode(thermal)
        self.next_ns = 0
        self.changes: list[Event] = []
        """What has been shed or restored, until the event loop takes it."""
        self.shed = 0
        """How many of the `POWER_LOADS` are shed."""
        self.throttled = False
        self.shed_ns: Counter[int] = Counter()
        """How long `shed` has had each value."""
        self.throttled_ns = 0
        self.drawn_unshed_j = 0.0
        self.largest_refused_j = 0.0
        self._schedule = schedule
        critical = power.min_charge / 2 if power.critical_charge is None else power.critical_charge
        shares, capacity_j = (power.min_charge, critical, 0.0), self.battery.capacity_j
        self._floors_j = [share * capacity_j for share in shares]
        self._restores_j = [min(share + power.hysteresis, 1) * capacity_j for share in shares]
        self._max_c = inf if thermal.max_c == "unlimited" else thermal.max_c
        self._transmitters_w, self._hold_ns = transmitters_w(hardware), to_ns(power.hold_s)
        self._timeline, self._row = timeline, -1
        self._row_until_ns, self._light, self._links_w = 0, 1.0, 0.0
        self._jobs_until_ns = 0
        self._terminals: list[tuple[int, int]] = []
        self._transmitting_until_ns: dict[int, int] = {}
        self._shed_until_ns = self._throttled_until_ns = 0
        self._settled_ns, self._settled_out_j = 0, 0.0
        self._bursts_j = self._bursts_limit_j = 0.0
        self._lost = False

    def allows(self, load: int, time_ns: int, energy_j: float) -> bool:
        """The rule. A load may run if it is not shed, and the energy that it needs would not shed it."""
        return self.shed <= load and self.battery.charge_at(time_ns) - energy_j > self._floors_j[load]

    def state_at(self, time_ns: int) -> SpacecraftState:
        """For any time from the last change until `next_ns`."""
        battery = self.battery
        charge_j = battery.charge_at(time_ns)
        return SpacecraftState(
            charge_j / battery.capacity_j,
            charge_j / WATT_HOUR_J if battery.is_limited else inf,
            self.body.celsius_at(time_ns),
            self._light >= 0.5,
            self.shed <= _TRAINING,
            self.shed <= _RADIOS,
            self.thermal.throttle if self.throttled else 1.0,
        )

    def foresee(self, time_ns: int) -> SpacecraftState | None:
        """What `state_at` will give if nothing is drawn before then, or None if something may be shed first.

        That is known until `next_ns`, and at it too if all that happens there is that its jobs end.
        """
        if time_ns < self.next_ns:
            return self.state_at(time_ns)
        if (
            not self.next_ns == time_ns == self._jobs_until_ns < self._row_until_ns
            or self.shed
            or self.throttled
        ):
            return None
        celsius = self.body.celsius_at(time_ns) + self._bursts_j / self.thermal.capacity_j_k
        if celsius >= self._max_c or not self.allows(_TRAINING, time_ns, 0):
            return None
        return msgspec.structs.replace(self.state_at(time_ns), temperature_c=celsius)

    def run_jobs(self, now_ns: int, until_ns: int) -> None:
        """The processor is busy until then. It runs only the jobs that its `SpacecraftState` allows."""
        if until_ns != self._jobs_until_ns and max(until_ns, self._jobs_until_ns) > now_ns:
            self._jobs_until_ns = until_ns
            self.settle(now_ns)

    def transmit(self, now_ns: int, peer: int, begin_ns: int, end_ns: int) -> bool:
        """Pay for a burst. If there is not the charge for it, the radios are shed instead."""
        on_from_ns = max(begin_ns, self._transmitting_until_ns.get(peer, 0))
        on_until_ns = max(end_ns + self._hold_ns, on_from_ns)
        energy_j = self._transmitters_w[peer > 0] * (on_until_ns - on_from_ns) / SECOND_NS
        if not self.allows(_RADIOS, now_ns, energy_j):
            self.largest_refused_j = max(self.largest_refused_j, energy_j)
            self.settle(now_ns, at_least=_RADIOS + 1)
            return False
        self._transmitting_until_ns[peer] = on_until_ns
        self._draw(now_ns, energy_j)
        return True

    def may_receive(self, time_ns: int, airtime_ns: int) -> bool:
        return self.allows(_RADIOS, time_ns, self.power.receive_w * airtime_ns / SECOND_NS)

    def receive(self, now_ns: int, airtime_ns: int) -> None:
        self._draw(now_ns, self.power.receive_w * airtime_ns / SECOND_NS)

    def terminal_may_run(self, now_ns: int, duration_ns: int) -> bool:
        """A terminal cannot be interrupted, so the charge must be there for it and for those booked."""
        booked_ns = sum(end_ns - max(start_ns, now_ns) for start_ns, end_ns in self._terminals)
        return self.allows(_TRAINING, now_ns, self.power.qkd_w * (booked_ns + duration_ns) / SECOND_NS)

    def run_terminal(self, start_ns: int, end_ns: int) -> None:
        """Book a span that is still to come."""
        self._terminals.append((start_ns, end_ns))
        self._settle_at(min(self.next_ns, start_ns))

    def lose(self, now_ns: int) -> None:
        """From now on it gains, draws and reports nothing."""
        if not self._lost:
            self.settle(now_ns)
            self._lost, self.battery.solar_w, self.battery.load_w = True, 0.0, 0.0
            self.body.hold()
            self.changes.clear()
            self._floors_j = [inf] * len(POWER_LOADS)
            self._settle_at(NEVER_NS)

    def settle(self, now_ns: int, at_least: int = 0) -> None:
        """Bring it up to date, shed or restore what is due, and work out the loads from now on."""
        if self._lost:
            return
        self._advance(now_ns)
        self._shed_for_charge(now_ns, at_least)
        self._throttle_for_heat(now_ns)
        loads_until_ns = self._set_loads(now_ns)
        self._settle_at(min(loads_until_ns, self._next_crossing_ns(now_ns)))

    def _draw(self, now_ns: int, energy_j: float) -> None:
        self.battery.advance(now_ns, energy_j)
        self._bursts_j += energy_j
        if self._bursts_j >= self._bursts_limit_j:
            self.settle(now_ns)

    def _advance(self, now_ns: int) -> None:
        battery, span_ns = self.battery, now_ns - self._settled_ns
        battery.advance(now_ns)
        self.body.advance(now_ns, self._bursts_j)
        self.shed_ns[self.shed] += span_ns
        self.throttled_ns += self.throttled * span_ns
        if not self.shed:
            self.drawn_unshed_j += battery.out_j - self._settled_out_j
        self._settled_ns, self._settled_out_j, self._bursts_j = now_ns, battery.out_j, 0.0
        while self._row_until_ns <= now_ns:
            self._row += 1
            self._row_until_ns, self._light, self._links_w = self._timeline.item(self._row)

    def _shed_for_charge(self, now_ns: int, at_least: int) -> None:
        charge_j = self.battery.charge_j
        while self.shed < len(_SHED) and (self.shed < at_least or charge_j <= self._floors_j[self.shed]):
            self.changes.append(_SHED[self.shed])
            self.shed += 1
            self._shed_until_ns = now_ns + _REST_NS
        while self.shed and now_ns >= self._shed_until_ns and charge_j >= self._restores_j[self.shed - 1]:
            self.shed -= 1
            self.changes.append(_RESTORED[self.shed])

    def _throttle_for_heat(self, now_ns: int) -> None:
        celsius = self.body.celsius
        if not self.throttled and celsius >= self._max_c:
            self.throttled, self._throttled_until_ns = True, now_ns + _REST_NS
            self.changes.append(LoadShed("processor", "heat"))
        elif self.throttled and now_ns >= self._throttled_until_ns and celsius <= self._cooled_c:
            self.throttled = False
            self.changes.append(LoadRestored("processor", "heat"))

    @property
    def _cooled_c(self) -> float:
        return self._max_c - self.thermal.hysteresis_k

    def _set_loads(self, now_ns: int) -> int:
        """Returns when one of them next changes."""
        power, thermal, until_ns = self.power, self.thermal, self._row_until_ns
        load_w = power.idle_w
        if self.shed > _EVERYTHING:
            load_w, self._jobs_until_ns, self._terminals = 0.0, 0, []
        if self.shed <= _RADIOS:
            load_w += self._links_w
        if now_ns < self._jobs_until_ns:
            load_w += power.compute_w * (thermal.throttle if self.throttled else 1)
            until_ns = min(until_ns, self._jobs_until_ns)
        if self._terminals:
            self._terminals = [span for span in self._terminals if span[1] > now_ns]
        for start_ns, end_ns in self._terminals:
            load_w += power.qkd_w * (start_ns <= now_ns)
            until_ns = min(until_ns, end_ns if start_ns <= now_ns else start_ns)
        self.battery.solar_w, self.battery.load_w = self._light * power.solar_w, load_w
        self.body.heat(self._light * thermal.sunlight_w + thermal.infrared_w + load_w)
        return until_ns

    def _next_crossing_ns(self, now_ns: int) -> int:
        battery, body = self.battery, self.body
        limit_c = self._cooled_c if self.throttled else self._max_c
        wait_s = min(body.seconds_valid(), body.seconds_to(limit_c))
        if self.shed:
            wait_s = min(wait_s, battery.seconds_to(self._restores_j[self.shed - 1]))
        if self.shed < len(_SHED):
            floor_j = self._floors_j[self.shed]
            # Bursts may take half of what is spare, and the loads the other half, before it settles again.
            # In the last second it settles after every burst.
            spare_j = (battery.charge_j - floor_j) / 2
            if (half_s := battery.seconds_to(floor_j + spare_j)) < 1:
                half_s, spare_j = battery.seconds_to(floor_j), 0.0
            wait_s = min(wait_s, half_s)
            self._bursts_limit_j = min(spare_j, _NEGLIGIBLE_K * self.thermal.capacity_j_k)
        crossing_ns = NEVER_NS if wait_s == inf else now_ns + max(ceil(wait_s * SECOND_NS), 1)
        for rested_ns in (self._shed_until_ns, self._throttled_until_ns):
            if now_ns < rested_ns < crossing_ns:
                crossing_ns = rested_ns
        return crossing_ns

    def _settle_at(self, time_ns: int) -> None:
        if time_ns != self.next_ns:
            self.next_ns = time_ns
            self._schedule(time_ns)
