"""The engineer's question: does this protocol fit the satellite? One line for each resource."""

from typing import Any

import numpy as np

from flightsw import SECOND_NS
from flightsw_ground.control.observer import Observer
from flightsw_ground.control.preparation import Flight


def verdict(
    flight: Flight, observer: Observer, summary: dict[str, Any], satellites: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Each line has the worst satellite's use, its limit, the share that is spare, and whether it fits."""
    budgets, dropped = flight.setup.scenario.budgets, summary["updates_dropped"]
    totals = observer.usage.totals
    needed_ns, room_ns = observer.tightest_training or (0, flight.mission.duration_ns)
    out_of_memory = any(fault["cause"] == "memory" for fault in summary["faults"])
    peak_mib, idle_mib = summary["peak_rss_mib"], summary["idle_rss_mib"]
    above_idle = (
        f"{max(peak_mib - idle_mib, 0):.1f} MiB above the idle runtime" if peak_mib else "not measured inline"
    )
    store_mib, power_w = (
        max(row[key] for row in satellites) for key in ("peak_store_mib", "average_power_w")
    )
    overflows, late, keyless = totals["overflows"], dropped.get("late", 0), observer.keyless.total()
    # A link without key is routed round. It counts against the budget only if updates suffered.
    starved = late or not summary["rounds_completed"]
    cut_short = totals["trainings_cut_short"]
    key_bytes = totals["key_bytes_added"] + getattr(flight.mission.keys, "preloaded_bytes", 0) * len(
        observer.linked
    )
    return [
        _line("memory", peak_mib, budgets.memory_mib, "MiB", out_of_memory, above_idle),
        _line("store", store_mib, budgets.store_mib, "MiB", overflows, f"{overflows} messages overflowed"),
        _line(
            "time",
            needed_ns / SECOND_NS,
            room_ns / SECOND_NS,
            "s",
            cut_short,
            f"{cut_short} trainings cut short",
        ),
        _line("power", power_w, budgets.power_w, "W", False, "orbit average"),
        _line("link", *_busiest_radio_s(flight, observer), "s", late, f"{late} updates came too late"),
        _line(
            "key", totals["key_bytes_spent"], key_bytes, "B", keyless and starved, f"{keyless} times a link got no key"
        ),
    ]


def _line(
    resource: str, used: float | None, limit: float, unit: str, failed: float, detail: str
) -> dict[str, Any]:
    return {
        "resource": resource,
        "fits": None if used is None else bool(used <= limit and not failed),
        "used": used,
        "limit": limit,
        "unit": unit,
        "margin": 1 - used / limit if used is not None and limit else None,
        "detail": detail,
    }


def _busiest_radio_s(flight: Flight, observer: Observer) -> tuple[float, float]:
    """The time that a satellite transmitted and the contact time that it had, where that share is largest."""
    windows, nodes = flight.sky.windows, len(flight.mission.plan.names)
    open_s = np.maximum(np.minimum(windows["end_ns"], observer.now_ns) - windows["start_ns"], 0) / SECOND_NS
    contact_s = sum(np.bincount(windows[end], open_s, nodes) for end in ("a", "b"))
    pairs = [(observer.usage.by_node[at]["send_s"], float(np.take(contact_s, at))) for at in range(1, nodes)]
    return max(pairs, key=lambda pair: pair[0] / pair[1] if pair[1] else 0)
