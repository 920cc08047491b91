"""The engineer's question: does this protocol fit the satellite? One line for each resource.

Each has the satellite with least to spare, its use and its limit, and whether it fits; None if that is
unknown. A resource fails by what the account says that it cost, so trouble that was got round does not count,
and nor does what a fault lost. The lines that fail come first, the costliest at their head.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from math import ceil, inf
from typing import Any

import numpy as np

from flightsw import SECOND_NS
from flightsw_ground.results.account import Account, outcomes
from flightsw_ground.results.account.costs import DIRECTIONS, CauseCost, costs, place_of
from flightsw_ground.results.account.table import in_words, tally_of
from flightsw_ground.results.observer import Observer
from flightsw_ground.results.reach import more_hops
from flightsw_ground.results.remedies import Remedies, Settings
from flightsw_ground.results.wording import counted, duration, number, some, to_lift
from flightsw_ground.scenario.preparation import Flight
from flightsw_ground.world.orbits.settings import MAX_DURATION_S

Row = dict[str, Any]
_ENOUGH_SATELLITES = 0.9
_BUSIEST_SHARE = 1 / 6
_CAUSES = {resource: cause for cause, resource in outcomes.RESOURCES.items()}


@dataclass
class VerdictLine:
    resource: str
    satellite: str | None
    used: float | None
    limit: float | None
    unit: str
    detail: str
    fits: bool | None = True
    margin: float | None = None
    direction: str | None = None
    updates_lost: float = 0
    lift: Settings = field(default_factory=dict)

    def __post_init__(self) -> None:
        # What is left of a budget that was passed, or found wanting, is no margin.
        if self.used is not None and self.limit and self.used <= self.limit:
            self.margin = 1 - self.used / self.limit

    def fail(self, lift: Settings) -> None:
        self.fits, self.lift, self.detail = (
            False,
            lift,
            self.detail.rstrip(".") + "." * bool(lift) + to_lift(lift),
        )
        is_over = self.used is not None and self.limit and self.used > self.limit
        self.margin = 1 - self.used / self.limit if is_over and self.used and self.limit else None


class Verdict:
    def __init__(self, flight: Flight, observer: Observer, account: Account, remedies: Remedies) -> None:
        self._flight, self._observer, self._account, self._remedies = flight, observer, account, remedies
        self._summary, self._satellites = account.run.summary, account.run.satellites
        self._costs = costs(observer.losses)
        self._indices = flight.mission.plan.index

    def lines(self) -> list[Row]:
        measures = (self._store, self._time, self._battery, self._heat, self._link, self._key)
        store, time, *rest = map(self._judged, measures)
        self._fail_for_faults(store, "store", "More state was asked for, and refused")
        lines = [self._memory(), store, time, self._power(), *rest, self._participation()]

        def urgency(line: VerdictLine) -> float:
            has_faulted = any(fault["cause"] == line.resource for fault in self._summary["faults"])
            return -1 if line.fits is not False else inf if has_faulted else line.updates_lost

        return [asdict(line) for line in sorted(lines, key=urgency, reverse=True)]

    def _judged(self, measure: Callable[[list[Row], CauseCost | None], VerdictLine]) -> VerdictLine:
        """A line is measured where it cost most if it binds, and otherwise where least is spare."""
        line = measure(self._satellites, None)
        if (cost := self._costs.get(_CAUSES[line.resource])) is None:
            return line
        lost = counted(max(round(cost.updates), 1), "update")
        if cost.binds(self._summary["updates_aggregated"]):
            line = measure([self._satellites[place_of(cost.example) - 1]], cost)
            name = self._account.nodes[cost.example.satellite]
            line.detail = (
                f"{line.detail[:1].upper()}{line.detail[1:]}. It cost about {lost}, from "
                f"{counted(cost.satellites, 'satellite')}. {name}, round {cost.example.round_number}: "
                f"{cost.example.text}"
            )
            line.fail(self._remedies.of(cost.example))
        elif cost.updates >= 0.5:
            line.detail += f"; it cost {lost}"
        line.updates_lost = round(cost.updates, 2)
        return line

    def _fail_for_faults(self, line: VerdictLine, cause: str, detail: str) -> None:
        names = [
            node for fault in self._summary["faults"] if fault["cause"] == cause for node in fault["nodes"]
        ]
        if name := next((name for name in names if self._indices[name]), None):
            scenario = self._flight.scenario_of(name)
            more_memory = {"budgets.memory_mib": 2 * scenario.budgets.memory_mib}
            lift = self._remedies.for_store(scenario) if cause == "store" else more_memory
            line.satellite, line.detail = name, detail
            line.fail(self._remedies.in_group(name, lift))

    def _tightest(
        self, rows: list[Row], used: Callable[[Row], float], limit: Callable[[Row], float]
    ) -> tuple[str, float, float]:
        row = max(rows, key=lambda row: used(row) / limit(row) if limit(row) else 0)
        return row["satellite"], used(row), limit(row)

    def _of(self, row: Row) -> Any:
        return self._flight.scenario_of(row["satellite"])

    def _counted(self, row: Row, metric: str) -> float:
        return self._observer.usage.by_node[self._indices[row["satellite"]]][metric]

    def _memory(self) -> VerdictLine:
        name, peak_mib, budget_mib = self._tightest(
            self._satellites,
            lambda row: row["peak_rss_mib"] or 0,
            lambda row: self._of(row).budgets.memory_mib,
        )
        if peak_mib:
            detail = (
                f"{max(peak_mib - (self._summary['idle_rss_mib'] or 0), 0):.1f} MiB above the idle runtime"
            )
            if sample := self._summary.get("budgets_enforced_on"):
                detail += f"; measured on {len(sample)} of {len(self._satellites):,} satellites"
            line = VerdictLine("memory", name, peak_mib, budget_mib, "MiB", detail, peak_mib <= budget_mib)
        else:
            line = VerdictLine("memory", None, None, budget_mib, "MiB", "not measured inline", None)
        self._fail_for_faults(line, "memory", "More was asked for, and refused")
        return line

    def _store(self, rows: list[Row], _: CauseCost | None) -> VerdictLine:
        worst = self._tightest(
            rows, lambda row: row["peak_store_mib"], lambda row: self._of(row).budgets.store_mib
        )
        return VerdictLine(
            "store", *worst, "MiB", f"{counted(self._observer.overflows.total(), 'message')} overflowed"
        )

    def _time(self, rows: list[Row], cost: CauseCost | None) -> VerdictLine:
        if (tightest := self._observer.tightest_training) is None:
            name = rows[0]["satellite"] if cost else None
            return VerdictLine("time", name, None, None, "s", "nobody finished training", None)
        name, cut_short = self._account.nodes[tightest.node], self._observer.trainings_cut_short
        needed_s, room_s = tightest.needed_ns / SECOND_NS, tightest.room_ns / SECOND_NS
        return VerdictLine("time", name, needed_s, room_s, "s", f"{counted(cut_short, 'training')} cut short")

    def _power(self) -> VerdictLine:
        name, power_w, budget_w = self._tightest(
            self._satellites, lambda row: row["orbit_power_w"], lambda row: self._of(row).budgets.power_w
        )
        line = VerdictLine("power", name, power_w, budget_w, "W", "the highest average over an orbit")
        if power_w > budget_w:
            line.fail(self._remedies.in_group(name, {"budgets.power_w": ceil(power_w)}))
        return line

    def _battery(self, rows: list[Row], _: CauseCost | None) -> VerdictLine:
        """Its use is the depth of discharge, and its limit the depth at which loads are shed."""
        if not (limited := [row for row in rows if row["min_charge_wh"] is not None]):
            return VerdictLine("battery", None, None, None, "Wh", "unlimited")
        worst = self._tightest(
            limited,
            lambda row: self._of(row).power.battery_wh - row["min_charge_wh"],
            lambda row: self._of(row).power.battery_wh * (1 - self._of(row).power.min_charge),
        )
        shed_s = max(row["training_shed_s"] for row in limited)
        return VerdictLine(
            "battery", *worst, "Wh", f"shed for {duration(shed_s)}" if shed_s else "nothing was shed"
        )

    def _heat(self, rows: list[Row], _: CauseCost | None) -> VerdictLine:
        if not (limited := [row for row in rows if self._of(row).thermal.max_c != "unlimited"]):
            return VerdictLine("heat", None, None, None, "°C", "unlimited")
        row = max(limited, key=lambda row: row["peak_temperature_c"] - self._of(row).thermal.max_c)
        peak_c, max_c = row["peak_temperature_c"], self._of(row).thermal.max_c
        throttled_s = max(row["throttled_s"] for row in limited)
        detail = (
            f"throttled for {duration(throttled_s)}" if throttled_s else f"{max_c - peak_c:.1f} K to spare"
        )
        line = VerdictLine("heat", row["satellite"], peak_c, max_c, "°C", detail)
        line.margin = None  # A share of a temperature means nothing.
        return line

    def _link(self, rows: list[Row], cost: CauseCost | None) -> VerdictLine:
        directions = [self._remedies.direction(cost.example)] if cost else DIRECTIONS
        measured = [(*self._airtime(rows, direction), direction) for direction in directions]
        name, used_s, contact_s, direction = max(
            measured, key=lambda each: each[1] / each[2] if each[2] else 0
        )
        detail = "time on the air, of the time in contact"
        if cost:
            rate_bps = self._remedies.rate_bps(cost.example, direction)
            model_s = 8 * self._flight.mission.model_bytes / rate_bps
            detail = f"a model takes up to {duration(model_s)} at {number(rate_bps)} bit/s"
        return VerdictLine("link", name, used_s, contact_s, "s", detail, direction=direction)

    def _airtime(self, rows: list[Row], direction: str) -> tuple[str, float, float]:
        contact_s = self._contact_s(self._flight.sky.windows["a"] > 0, direction == "crosslink")
        airtimes_s = self._observer.usage.airtimes_s[direction]
        return self._tightest(
            rows,
            lambda row: airtimes_s[self._indices[row["satellite"]]],
            lambda row: contact_s[self._indices[row["satellite"]]],
        )

    def _contact_s(self, is_crosslink: Any, wanted: bool) -> list[float]:
        windows, nodes = self._flight.sky.windows[is_crosslink == wanted], len(self._indices)
        open_ns = np.maximum(np.minimum(windows["end_ns"], self._observer.now_ns) - windows["start_ns"], 0)
        by_end = [np.bincount(windows[end], open_ns / SECOND_NS, nodes) for end in ("a", "b")]
        return list(map(float, by_end[0] + by_end[1]))

    def _key(self, rows: list[Row], _: CauseCost | None) -> VerdictLine:
        """Key that is made as needed is always nearly spent, so what is scarce is the time to make it."""
        if not self._summary["encrypted"]:
            return VerdictLine("key", None, None, None, "B", "no key is used")
        failures = f"a link got no key {counted(self._observer.keyless.total(), 'time')}"
        if self._flight.mission.keys.preloaded_bytes:
            worst = self._tightest(
                rows,
                lambda row: self._counted(row, "key_bytes_spent"),
                lambda row: self._counted(row, "key_bytes_added"),
            )
            return VerdictLine("key", *worst, "B", f"spent, of what was preloaded; {failures}")
        is_crosslink = self._flight.sky.windows["a"] > 0
        contact_s = np.add(self._contact_s(is_crosslink, True), self._contact_s(is_crosslink, False)).tolist()
        worst = self._tightest(
            rows,
            lambda row: self._observer.book.judge.key_waits_ns[self._indices[row["satellite"]]] / SECOND_NS,
            lambda row: contact_s[self._indices[row["satellite"]]],
        )
        return VerdictLine("key", *worst, "s", f"waiting for key, of the time in contact; {failures}")

    def _participation(self) -> VerdictLine:
        rows = [row for row in self._satellites if row["samples"]]
        if self._summary["rounds_completed"] and not self._summary["updates_trained"]:
            detail = "the mode never calls train, so it has no updates to count"
            return VerdictLine("participation", None, None, len(rows), "", detail, None)
        counts = sorted((row["updates_aggregated"] for row in rows), reverse=True)
        absent = [row["satellite"] for row in rows if not row["updates_aggregated"]]
        busiest = max(round(_BUSIEST_SHARE * len(rows)), 1)
        detail = f"{len(rows) - len(absent):,} of {counted(len(rows), 'satellite')} contributed"
        if total := sum(counts):
            detail += (
                f", and the busiest {busiest:,} gave {sum(counts[:busiest]):,} of {counted(total, 'update')}"
            )
        given_up = Counter(
            self._observer.updates.reason(loss.update)
            for loss in self._observer.losses
            if loss.delay.cause == outcomes.DROPPED and loss.update is not None
        )
        detail += "".join(f"; {count:,} dropped: {why}" for why, count in given_up.most_common() if why)
        least = min(rows, key=lambda row: row["updates_aggregated"])["satellite"] if rows else None
        line = VerdictLine("participation", least, len(rows) - len(absent), len(rows), "", detail)
        line.margin = None
        if len(rows) - len(absent) < _ENOUGH_SATELLITES * len(rows):
            tally = tally_of(self._account.outcomes[[self._indices[name] - 1 for name in absent]])
            line.detail += f". The rounds of {some(absent)}: {in_words(tally)}"
            line.fail(self._for_participation(tally.most_common(1)[0][0]))
        return line

    def _for_participation(self, cause: str) -> Settings:
        """Another line lifts a resource, and no setting a fault."""
        scenario, router = self._flight.setup.scenario, self._flight.mission.router
        has_crosslinks = (self._flight.sky.windows["a"] > 0).any()
        if cause not in (outcomes.NOT_CHOSEN, outcomes.NO_CONTACT) or self._account.stall:
            return {}
        if self._observer.book.roles and router.name != "contact-graph" and (has_crosslinks or router.relays):
            starts_ns = [roles.start_ns for roles in self._observer.book.roles]
            return more_hops(self._flight, self._account.run.settings, starts_ns) or {
                "routing.protocol": "contact-graph"
            }
        if self._summary["stop_reason"] == "duration" and cause == outcomes.NO_CONTACT:
            return {"duration_s": min(4 * scenario.duration_s, MAX_DURATION_S)}
        return {}
