"""The secure sum: relays, primaries and the ground learn only the mean of a round's updates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from flightsw import SECOND_NS, Figures, InputError, Mission, Recorded, WeightedMean, option
from flightsw_plugins.codecs.delta import Delta
from flightsw_plugins.privacy.secure_sum import events
from flightsw_plugins.privacy.secure_sum.keys import launch_files
from flightsw_plugins.privacy.secure_sum.protocol import SEED_SIZE, DoubleMasking
from flightsw_plugins.privacy.secure_sum.roster import MOST_HOLDERS, reach_of, threshold_of
from flightsw_plugins.privacy.secure_sum.vectors import Quantiser

_MOST_ROUNDING = 0.01
_REPLY_OPTIONS = ("keep_fraction", "error_feedback", "reply_bits", "chain_bits")


@dataclass(frozen=True)
class SecureSum(DoubleMasking):
    """Satellites mask their updates, so that only the sum of a round's can be read."""

    name = "secure-sum"
    table = "privacy"
    declares = events.ALL
    example_options: ClassVar[Mapping[str, Any]] = {"secure_sum": True}

    secure_sum: bool = option(False, "Relays, primaries and the ground learn only the mean of the updates.")
    sum_min_satellites: int = option(
        3,
        "The fewest satellites whose sum may be opened, and the fewest that hold its shares.",
        ge=2,
        le=65535,
    )
    sum_range: float = option(
        256.0, "An update that moves a parameter further than this is left out of the sum.", ge=1e-9, le=1e12
    )
    sum_bits: int = option(32, "Bits for each parameter of a masked update: 16, 32 or 64.", ge=16, le=64)

    def __post_init__(self) -> None:
        if self.sum_bits not in (16, 32, 64):
            raise ValueError("sum_bits must be 16, 32 or 64.")

    @property
    def enabled(self) -> bool:  # type: ignore[override]
        return self.secure_sum

    @property
    def least_updates(self) -> int:
        return self.sum_min_satellites

    @property
    def quantiser(self) -> Quantiser:
        return Quantiser(self.sum_bits, self.sum_range)

    def overhead_bytes(self, mission: Mission) -> int:
        satellites, count = len(mission.plan.satellites), mission.architecture.parameter_count
        holders = max(min(satellites, MOST_HOLDERS), self.least_updates)
        shares = (holders - threshold_of(holders) + 1) * min(1 + 2 * reach_of(satellites), satellites)
        return 2 * SEED_SIZE * shares + max(self.quantiser.size_bytes(count) - 4 * count, 0)

    def prepare(self, mission: Mission) -> Self:
        if problem := _misfit(mission):
            raise InputError(f"privacy.secure_sum cannot work with {problem}")
        satellites = sum(samples > 0 for samples in mission.samples.values())
        if satellites < self.sum_min_satellites:
            raise InputError(
                f"privacy.secure_sum opens no sum of fewer than {self.sum_min_satellites:,} satellites "
                f"(privacy.sum_min_satellites), and the number that have rows is {satellites:,}."
            )
        if satellites > 2 ** (self.sum_bits - 2):
            raise InputError(f"privacy.sum_bits is too few to sum {satellites:,} satellites. Raise it.")
        if (rounding := satellites * self.quantiser.step) > _MOST_ROUNDING:
            raise InputError(
                f"With privacy.sum_bits = {self.sum_bits} and privacy.sum_range = {self.sum_range:g}, the "
                f"mean of {satellites:,} satellites could be out by {rounding:.2g}, and the limit is "
                f"{_MOST_ROUNDING:g}. Raise the bits, or keep the range under "
                f"{0.95 * self.sum_range * _MOST_ROUNDING / rounding:.2g}."
            )
        return self

    def provision(self, mission: Mission) -> dict[str, dict[str, bytes]]:
        return launch_files(mission)

    def figures(self, mission: Mission, recorded: Recorded) -> Figures:
        opened = [each for sums in recorded.by_node(events.SumOpened).values() for each in sums]
        closed = sum(map(len, recorded.by_node(events.SumNotOpened).values()))
        smallest = min((each.satellites for each in opened), default=None)
        fact = f"{len(opened):,} of {len(opened) + closed:,} opened"
        if opened:
            wait_s = sum(each.wait_ns for each in opened) / len(opened) / SECOND_NS
            fact += f", each of {smallest:,} satellites or more, in a mean of {wait_s:,.1f} s"
        return Figures({"sums_opened": len(opened), "smallest_sum": smallest}, facts={"Secure sum": fact})


def _misfit(mission: Mission) -> str | None:
    """A choice that needs to read single updates or to change them on the way, and what to do about it."""
    mode, aggregator, codec = mission.mode, mission.aggregator, mission.codec
    if not mode.masks_updates:
        return (
            f'training.mode = "{mode.name}", which passes updates on unmasked. Use "flat" or "simultaneous", '
            "which add up a whole round's before any is used."
        )
    if not isinstance(aggregator, WeightedMean) or type(aggregator).combine is not WeightedMean.combine:
        return (
            f'training.aggregator = "{aggregator.name}", which must see each update. Use a weighted mean: '
            '"fedavg", "fedavgm" or "fedadam".'
        )
    if mission.wrapped_codec is not codec:
        return (
            f"{mission.wrapped_codec.name} parameters, since a masked update must arrive bit for bit. Leave "
            "out security.teleport_parameters, or the step that wraps the codec."
        )
    for name in _REPLY_OPTIONS if isinstance(codec, Delta) else ():
        if getattr(codec, name) != getattr(Delta(), name):
            return (
                f"payload.{name}, since a masked update looks like noise, and cannot be thinned or rounded. "
                "Remove it. privacy.sum_bits sets the size of an update."
            )
    return None
