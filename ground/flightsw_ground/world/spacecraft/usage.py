"""What a satellite's power and heat came to, and the settings that would have kept it from shedding."""

import math
from typing import NamedTuple

from flightsw import SECOND_NS
from flightsw_ground.world.spacecraft.battery import WATT_HOUR_J
from flightsw_ground.world.spacecraft.heat import STEFAN_BOLTZMANN, ZERO_C_K
from flightsw_ground.world.spacecraft.spacecraft import POWER_LOADS, Spacecraft

_MARGIN = 1.25


class SpacecraftUsage(NamedTuple):
    """The energy in and the charges are None where the battery is unlimited."""

    energy_j: float
    energy_in_j: float | None
    """What the panels gave, less what a full battery could not take."""
    average_power_w: float
    orbit_power_w: float
    """The highest mean over any one orbit. A shorter mission is taken to idle for the rest of it."""
    eclipse_s: float
    initial_charge_wh: float | None
    min_charge_wh: float | None
    final_charge_wh: float | None
    peak_temperature_c: float
    training_shed_s: float
    radios_shed_s: float
    off_s: float
    throttled_s: float


def usage_of(craft: Spacecraft, mission_ns: int, orbit_power_w: float, eclipse_s: float) -> SpacecraftUsage:
    battery = craft.battery
    initial_wh, lowest_wh, final_wh = (
        charge_j / WATT_HOUR_J if battery.is_limited else None
        for charge_j in (battery.initial_j, battery.lowest_j, battery.charge_j)
    )
    training_s, radios_s, off_s = (
        sum(span_ns for shed, span_ns in craft.shed_ns.items() if shed > load) / SECOND_NS
        for load in POWER_LOADS
    )
    return SpacecraftUsage(
        energy_j=battery.out_j,
        energy_in_j=battery.in_j if battery.is_limited else None,
        average_power_w=battery.out_j * SECOND_NS / max(mission_ns, 1),
        orbit_power_w=orbit_power_w,
        eclipse_s=eclipse_s,
        initial_charge_wh=initial_wh,
        min_charge_wh=lowest_wh,
        final_charge_wh=final_wh,
        peak_temperature_c=craft.body.peak_c,
        training_shed_s=training_s,
        radios_shed_s=radios_s,
        off_s=off_s,
        throttled_s=craft.throttled_ns / SECOND_NS,
    )


def charge_remedies(
    craft: Spacecraft, usage: SpacecraftUsage, period_s: float, longest_eclipse_s: float
) -> dict[str, float]:
    """Panels that pay for an orbit, and a battery that pays for an eclipse, at what it drew while unshed."""
    power = craft.power
    if not usage.training_shed_s:
        return {}
    remedies, usable = {}, power.initial_charge - power.min_charge
    if usable < power.hysteresis and power.initial_charge < 1:
        remedies["power.initial_charge"], usable = 1.0, 1 - power.min_charge
    demand_w = _MARGIN * _demand_w(craft, usage)
    solar_w = demand_w * period_s / (period_s - longest_eclipse_s)
    battery_j = (demand_w * longest_eclipse_s + _MARGIN * craft.largest_refused_j) / usable
    if solar_w > power.solar_w:
        remedies["power.solar_w"] = _rounded_up(solar_w)
    if battery_j > craft.battery.capacity_j:
        remedies["power.battery_wh"] = _rounded_up(battery_j / WATT_HOUR_J)
    # If the means were met, it was a peak that shed it.
    return remedies or {"power.battery_wh": _rounded_up(2 * craft.battery.capacity_j / WATT_HOUR_J)}


def heat_remedies(craft: Spacecraft, usage: SpacecraftUsage) -> dict[str, float]:
    """A radiator that keeps it below the limit in unbroken sunlight, with the processor at full speed."""
    thermal = craft.thermal
    if not usage.throttled_s or thermal.max_c == "unlimited":
        return {}
    heat_w = thermal.sunlight_w + thermal.infrared_w + _demand_w(craft, usage) + craft.power.compute_w
    radiator_m2 = _MARGIN * heat_w / (STEFAN_BOLTZMANN * (thermal.max_c + ZERO_C_K) ** 4)
    remedies = {}
    if thermal.initial_c >= thermal.max_c:
        remedies["thermal.initial_c"] = thermal.max_c - thermal.hysteresis_k
    if radiator_m2 > thermal.radiator_m2 or not remedies:
        remedies["thermal.radiator_m2"] = _rounded_up(max(radiator_m2, _MARGIN * thermal.radiator_m2))
    return remedies


def _demand_w(craft: Spacecraft, usage: SpacecraftUsage) -> float:
    if unshed_s := craft.shed_ns[0] / SECOND_NS:
        return max(craft.drawn_unshed_j / unshed_s, usage.orbit_power_w)
    return max(craft.power.idle_w + craft.power.compute_w, usage.orbit_power_w)


def _rounded_up(value: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")
