"""The summary of a mission so far, and the table of what each satellite used."""

from typing import Any

from flightsw import SECOND_NS
from flightsw.executive.events import Reset
from flightsw.host import limits
from flightsw.link.events import LinkSilent, Overflow
from flightsw_ground.results.observer import Observer
from flightsw_ground.results.plugin_figures import FACTS
from flightsw_ground.results.report import qpu_facts
from flightsw_ground.scenario.preparation import Flight
from flightsw_ground.world.spacecraft import Fleet

_ALWAYS_COUNTED = ("payload_bytes", "bytes_on_air", "key_bits_generated", "qkd_aborts")
_COUNTS = ("updates_trained", "updates_aggregated", "resets", "bytes_on_air")
_RESERVED = (
    "verdict",
    "fits",
    "confusion",
    "classical_accuracy",
    "bell_pairs",
    "budgets_enforced_on",
    "uploads",
    FACTS,
    *qpu_facts.SENTENCES,
)
"""Only some summaries have these, and their readers go by that. So no plugin's figure takes their names."""


def summarise(flight: Flight, observer: Observer, idle_bytes: int, wall_s: float) -> dict[str, Any]:
    scenario, updates, usage, rounds = (
        flight.setup.scenario,
        observer.updates,
        observer.usage,
        observer.rounds,
    )
    score, happened = rounds.test_score, observer.event_counts
    rounds_completed = len(rounds.completed)
    encrypted = flight.mission.cipher.key_bytes(1) > 0
    in_flight = observer.stop_reason in (None, "interrupted")
    figures = {
        "satellites": len(flight.sky.names),
        "satellites_contributed": len(updates.contributors),
        "rounds_completed": rounds_completed,
        "stop_reason": observer.stop_reason or "interrupted",
        "test_accuracy": score.accuracy,
        "test_loss": score.loss,
        "model_sha256": rounds.model_sha256,
        "parameters": len(rounds.parameters),
        "mission_s": observer.now_ns / SECOND_NS,
        "wall_s": wall_s,
        "updates_trained": updates.trained,
        "updates_aggregated": updates.aggregated,
        "updates_dropped": updates.dropped(in_flight=in_flight),
        "peak_rss_mib": usage.most_resident_bytes / limits.MIB or None,
        "idle_rss_mib": idle_bytes / limits.MIB or None,
        "budgets_enforced": scenario.runtime.isolation == "process" and limits.ENFORCED,
        "encrypted": encrypted,
        "links_keyed": len(observer.linked) if encrypted else 0,
    }
    sometimes = {
        "overflows": happened[Overflow],
        "links_fell_silent": happened[LinkSilent],
        "trainings_cut_short": observer.trainings_cut_short,
    }
    counted = (
        dict.fromkeys(_ALWAYS_COUNTED, 0) | {"resets": happened[Reset]} | dict(sorted(usage.totals.items()))
    )
    ending = {
        "plugin_cpu_s": {plugin: spent_ns / SECOND_NS for plugin, spent_ns in usage.cpu_ns.most_common()},
        "faults": observer.uploads.with_mended(observer.failures),
        **({"uploads": observer.uploads.rows()} if observer.uploads else {}),
        "failure": None,
        "notes": flight.notes,
    }
    return figures | counted | {name: count for name, count in sometimes.items() if count} | ending


def with_plugins(own: dict[str, Any], observer: Observer) -> dict[str, Any]:
    """A summary with the plugins' figures and counts. Its `epsilon` is null unless a plugin gives one."""
    summary = observer.plugin_figures.added_to_summary(own, _RESERVED)
    summary.setdefault("epsilon", None)
    return summary | observer.usage.plugin_totals(taken={*summary, *_RESERVED})


def satellite_rows(flight: Flight, observer: Observer, fleet: Fleet) -> list[dict[str, Any]]:
    usage, rows = observer.usage, []
    for index, name in enumerate(flight.sky.names, 1):
        used = usage.by_node[index]
        rows.append(
            {
                "satellite": name,
                "group": flight.mission.plan.places[name].group,
                "plane": flight.mission.plan.places[name].plane if flight.manifest.orbits else None,
                "samples": len(flight.dataset.shards[name].train),
                **{key: used[key] for key in (*_COUNTS, "compute_s", "send_s", "receive_s", "qkd_s")},
                **fleet.usage(index)._asdict(),
                "peak_store_mib": usage.peak_store_bytes[index] / limits.MIB,
                "peak_rss_mib": usage.peak_resident_bytes[index] / limits.MIB or None,
                **observer.rounds.adopted_columns(name),
                **({"software_version": observer.uploads.version_of(name)} if observer.uploads else {}),
            }
        )
    observer.plugin_figures.add_to_satellites(rows)
    return rows
