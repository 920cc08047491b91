"""The sky of a mission that flies from a contact plan.

The plan gives the satellites and every window. If the scenario's orbits are those that the plan was made
from, they still give ranges, eclipses, planes and the map. If not, what physics needs has a stand-in, and
what a plugin would take for a fact is refused.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path as FilePath

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flightsw import GROUND, SECOND_NS, Floats, InputError, Place
from flightsw_ground.data.tables import listed
from flightsw_ground.world.orbits.budget import LIGHT_KM_S
from flightsw_ground.world.orbits.catalogue import DEFAULT_START, table_of
from flightsw_ground.world.orbits.constellation import Constellation, Groups, build_constellation
from flightsw_ground.world.orbits.plans.given import GivenContact, GivenPlan
from flightsw_ground.world.orbits.plans.reading import both_ways, read_plan
from flightsw_ground.world.orbits.plans.windows import as_bodies, plan_windows
from flightsw_ground.world.orbits.radios import Radios
from flightsw_ground.world.orbits.search import spans
from flightsw_ground.world.orbits.settings import (
    MAX_SATELLITES,
    ConstellationSettings,
    LinkSettings,
    Station,
)
from flightsw_ground.world.orbits.sky import Path, Sky, longest_light_ns

_GROUND_KM, _ELEVATION_DEG, _CROSSLINK_KM = 1000, 30.0, 2000
_SAME_RANGE = 0.01


class PlannedSky(Sky):
    """The plan vouches that its links close, so no budget adds errors."""

    def path(self, window_index: int, time_ns: int) -> Path:
        if self.elements:
            return msgspec.structs.replace(
                super().path(window_index, time_ns), forward_ber=0.0, reverse_ber=0.0
            )
        a, *_, light_ns, _ = self.windows.item(window_index)
        range_km, elevation_deg = (_CROSSLINK_KM, None) if a else (_GROUND_KM, _ELEVATION_DEG)
        return Path(1000 * range_km, light_ns, elevation_deg, 0.0, 0.0)

    def ground_tracks(self, times_s: ArrayLike) -> tuple[Floats, Floats]:
        if not self.elements:
            raise InputError("data.partition needs ground tracks, and links.contact_plan gives no orbits.")
        return super().ground_tracks(times_s)


def sky_of_plan(
    groups: Groups, stations: Sequence[Station], start: datetime | None, duration_s: float, seed: int
) -> Sky:
    links = next(iter(groups.values()))[1]
    plan = read_plan(FilePath(links.contact_plan or ""))
    _check_spellings(plan)
    ground, notes = _ground_nodes(plan, links, stations), plan.notes
    names = sorted(plan.nodes - ground)
    if not 1 <= len(names) <= MAX_SATELLITES or GROUND in names:
        raise InputError(
            f"{plan.source} has {len(names):,} satellites: give from 1 to {MAX_SATELLITES:,}, none of them "
            f"named {GROUND!r}. links.ground_nodes says which nodes are stations."
        )
    contacts = _links(plan, ground, links)
    start = start or _usual_start(plan, contacts)
    placed, unplaced = _stations(ground, stations)
    table = as_bodies(contacts, names, [each.name for each in placed])
    table = _within(table, plan, start, duration_s)

    if not unplaced and not np.isnan(table["light_s"]).any() and _has_orbits_for_names(groups):
        own = build_constellation(groups, placed, start, duration_s, seed)
        if list(own.names) == names and _made_from(table, own):
            notes.append(f"{plan.source} gives the windows, and the orbits that it was made from the rest.")
            return PlannedSky(own, plan_windows(table, own, plan.source, notes), notes)
    flying = _stand_ins(names, groups, placed, start, duration_s)
    windows = plan_windows(table, flying, plan.source, notes)
    usual_ns = np.where(windows["a"], _CROSSLINK_KM, _GROUND_KM) * SECOND_NS // LIGHT_KM_S
    windows["light_ns"] = np.where(windows["light_ns"], windows["light_ns"], usual_ns)
    return PlannedSky(flying, windows, notes + _stand_in_notes(plan.source, unplaced))


def _check_spellings(plan: GivenPlan) -> None:
    """A name that is typed in two ways would be two nodes."""
    first: dict[str, str] = {}
    for name in sorted(plan.nodes):
        plain = re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", name).casefold())
        if (other := first.setdefault(plain, name)) != name:
            raise InputError(
                f"{plan.source} has nodes named {other!r} and {name!r}. Write one node's name alike "
                "throughout, or tell two further apart."
            )


def _ground_nodes(plan: GivenPlan, links: LinkSettings, stations: Sequence[Station]) -> set[str]:
    given = set(map(str, links.ground_nodes))
    if strays := sorted(given - plan.nodes):
        raise InputError(
            f"links.ground_nodes: {plan.source} has no node {strays[0]!r}. "
            f"It has {listed(sorted(plan.nodes))}."
        )
    by_name = plan.nodes & {GROUND, *(station.name for station in stations)}
    if not (ground := plan.ground | given or by_name):
        raise InputError(
            f"{plan.source} does not say which nodes are on the ground. List them in links.ground_nodes, "
            f"from {listed(sorted(plan.nodes))}."
        )
    return ground


def _links(plan: GivenPlan, ground: set[str], links: LinkSettings) -> list[GivenContact]:
    contacts = [each for each in plan.contacts if each.a != each.b and not {each.a, each.b} <= ground]
    if skipped := len(plan.contacts) - len(contacts):
        plan.notes.append(
            f"{plan.source}: {skipped:,} contacts of a node with itself, or between stations, are skipped. "
            "Every station reaches mission control at no cost."
        )
    contacts = [each for each in contacts if each.start_s < each.end_s]
    contacts = both_ways(contacts, links.one_way_contacts, plan.notes) if plan.is_one_way else contacts
    if not contacts:
        raise InputError(f"{plan.source} has no contact that a satellite can use both ways. Add some.")
    return contacts


def _usual_start(plan: GivenPlan, contacts: list[GivenContact]) -> datetime:
    if plan.epoch is None or plan.begins_at_epoch:
        return plan.epoch or DEFAULT_START
    return plan.epoch + timedelta(seconds=min(each.start_s for each in contacts))


def _stations(ground: set[str], given: Sequence[Station]) -> tuple[list[Station], list[str]]:
    """The stations, and the names of those that the scenario does not place."""
    if not (unplaced := sorted(ground - {each.name for each in given})):
        return list(given), []
    spread = [Station(name, 0, 360 * at / len(unplaced) - 180) for at, name in enumerate(unplaced)]
    return [each for each in given if each.name in ground] + spread, unplaced


def _within(
    contacts: NDArray[np.void], plan: GivenPlan, start: datetime, duration_s: float
) -> NDArray[np.void]:
    """In the mission's seconds, and cut at its ends."""
    shift_s = (plan.epoch - start).total_seconds() if plan.epoch else 0
    first_s, last_s = contacts["start_s"].min() + shift_s, contacts["end_s"].max() + shift_s
    for edge in ("start_s", "end_s"):
        contacts[edge] = (contacts[edge] + shift_s).clip(0, duration_s)
    kept = contacts[contacts["start_s"] < contacts["end_s"]]
    span = f"{plan.source} runs from {first_s:,.0f} to {last_s:,.0f} s after the start"
    if not len(kept):
        raise InputError(f"{span}, and has no contact in the mission. Change start or duration_s.")
    if len(kept) < len(contacts):
        plan.notes.append(f"{span}, so {len(contacts) - len(kept):,} contacts lie outside duration_s.")
    elif last_s < 0.9 * duration_s:
        plan.notes.append(f"{span}. There is no contact in the rest of duration_s.")
    return kept


def _has_orbits_for_names(groups: Groups) -> bool:
    """A group's `names` may be the plan's alone, and not those of its shell."""
    return all(
        settings.file or settings.celestrak or re.fullmatch(rf"{group or 'SAT'}-\d+-\d+", name)
        for group, (settings, _) in groups.items()
        for name in settings.names
    )


def _made_from(contacts: NDArray[np.void], flying: Constellation) -> bool:
    """Whether the orbits give the plan's light times. That of a contact which is cut may be longer."""
    whole = spans(contacts["a"], contacts["b"], contacts["start_s"], contacts["end_s"])
    ratios = longest_light_ns(whole, flying.ephemeris, flying.radios) / (contacts["light_s"] * SECOND_NS)
    is_cut = (whole["start_s"] == 0) | (whole["end_s"] == flying.ephemeris.duration_s)
    return bool(((ratios < 1.001) & (ratios > np.where(is_cut, 0.1, 1 - _SAME_RANGE))).all())


def _stand_ins(
    names: list[str], groups: Groups, stations: list[Station], start: datetime, duration_s: float
) -> Constellation:
    for group, (settings, _) in groups.items():
        if settings.file or settings.celestrak:
            raise InputError(
                f"links.contact_plan was not made from the orbits of {table_of(group)}: its names or light "
                "times are not theirs. Keep one of the two."
            )
    count, links = len(names), [each for _, each in groups.values()]
    shell = ConstellationSettings(walker=f"53:{count}/{count}/{int(0.618 * count)}", count="all")
    flying = build_constellation({"": (shell, LinkSettings())}, stations, start, duration_s, 0)
    group_of, group_names = _groups_of(names, groups), list(groups)
    period_ns = flying.places[0].period_ns
    # A negative plane is an unknown one. They still put the groups in order.
    places = tuple(Place(group_names[at], at - len(groups), 0, period_ns) for at in group_of)
    radios = Radios(links, np.array(group_of), stations)
    return replace(flying, names=tuple(names), places=places, planes=(), elements=b"", radios=radios)


def _groups_of(names: list[str], groups: Groups) -> list[int]:
    listed_in = {name: at for at, (settings, _) in enumerate(groups.values()) for name in settings.names}
    if strays := sorted(listed_in.keys() - set(names)):
        raise InputError(f"links.contact_plan has no satellite {strays[0]!r}. Remove it from `names`.")
    found = []
    for name in names:
        begun = [at for at, group in enumerate(groups) if len(groups) == 1 or name.startswith(f"{group}-")]
        if name not in listed_in and len(begun) != 1:
            raise InputError(f"links.contact_plan: {name!r} is in no one group. Add it to a group's `names`.")
        found.append(listed_in[name] if name in listed_in else begun[0])
    return found


def _stand_in_notes(source: str, unplaced: list[str]) -> list[str]:
    notes = [
        f"{source} gives the satellites and their links, and no orbits: no setting of a shell, a sample, a "
        "topology, a mask or a range is used. As stand-ins, each satellite has the eclipses and period of "
        f"a 550 km orbit; a station is {_GROUND_KM:,} km away and sees it at {_ELEVATION_DEG:g} degrees, and "
        f"another satellite is {_CROSSLINK_KM:,} km away."
    ]
    if unplaced:
        notes.append(
            f"For daylight, the plan's stations stand evenly round the equator: {listed(unplaced, 4)}. "
            "To place them, give stations of those names."
        )
    return notes
