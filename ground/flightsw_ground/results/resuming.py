"""Prepares an earlier run to fly again, from what its archive kept and not from what has changed since."""

import json
import shlex
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from flightsw import InputError
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.folder import as_flown, write_inputs
from flightsw_ground.results.provenance import code_settings, input_hashes
from flightsw_ground.scenario.groups import by_key
from flightsw_ground.scenario.inputs import code_digests, input_paths
from flightsw_ground.scenario.layers import flatten
from flightsw_ground.scenario.loading import Setup, load
from flightsw_ground.scenario.preparation import Flight, prepare_flight

_DECIDE_PREPROCESSING = ("seed", "data.", "model.")
_ALWAYS_REPEATED = ["round", "updates", "model_sha256"]


def prepare_again(earlier: Run, *overrides: Mapping[str, Any], plugins: Iterable[object] = ()) -> Flight:
    """With the run's own orbits and circuit, and its preprocessing unless `overrides` call for another."""
    write_inputs(earlier)
    with earlier.reading():
        scenario = as_flown(earlier, earlier.folder)
    try:
        setup = load(scenario, *overrides, plugins=plugins)
    except InputError as error:
        if copies := [str(earlier.folder / each.name) for each in earlier.inputs if not each.setting]:
            error.add_note(f"The run was flown with plugins, which are kept as {', '.join(copies)}")
        error.add_note(f"The run's settings are from {earlier.archive}")
        raise
    # A run from before there were other learners names none.
    flown = {"model.learner": "circuit"} | by_key(scenario)
    given = {key for each in overrides for key, _ in flatten(each, "")}
    # An archive may come from a stranger, so it does not get to choose what code runs.
    for key, code in code_settings(setup).items():
        if key not in given:
            raise InputError(
                f"{earlier.folder} was flown with Python code, which runs only if you name it. "
                f"If you trust it, add --set {key}={code}"
            )
    if setup.scenario.uploads and not given & {"uploads", "uploads.plugin"}:
        raise InputError(
            f"{earlier.folder} was flown with uploads, whose code runs only if you name it. "
            f"If you trust it, add --set {_as_argument('uploads', scenario['uploads'])}"
        )
    changed = _changed_settings(earlier, flown, setup) | (given - flown.keys())
    refit = any(key.startswith(_DECIDE_PREPROCESSING) for key in changed)
    return prepare_flight(setup, fitted=None if refit else earlier.model.preprocessing)


def _as_argument(key: str, rows: list[dict[str, Any]]) -> str:
    """An array of tables on one line, for a shell. JSON writes these values as TOML does."""
    pairs = (
        [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in row.items()] for row in rows
    )
    tables = ",".join("{" + ",".join(each) + "}" for each in pairs)
    return shlex.quote(f"{key}=[{tables}]")


def rounds_to_repeat(earlier: Run, flight: Flight) -> list[dict[str, Any]]:
    """Other software may time and count a round differently, and is held only to its model."""
    same_code = earlier.summary.get("made_by", {}).get("code") == code_digests(flight.setup.registry)
    with earlier.reading():
        rows = [
            {"model_sha256": sha256(parameters).hexdigest()} | row
            for row, parameters in zip(earlier.rounds, earlier.round_parameters(), strict=True)
        ]
        # A model may land after its round, and so after the earlier flight had stopped.
        keys = [key for key in rows[0] if key != "landed_s"] if rows and same_code else _ALWAYS_REPEATED
        return [{key: row[key] for key in keys} for row in rows]


def _changed_settings(earlier: Run, flown: dict[str, Any], setup: Setup) -> set[str]:
    """A file that has only moved is no change. One that has changed in its place is refused."""
    now = setup.by_key()
    changed = {key for key, value in flown.items() if now.get(key) != value}
    hashes = earlier.summary.get("made_by", {}).get("inputs", {})
    copied = {each.setting for each in earlier.inputs}
    changed -= set(input_paths(setup))
    for key, digest in input_hashes(setup).items():
        # An upload's file is inside the setting `uploads`, and has been named anew.
        if key not in now or (key in copied and now[key] == flown[key]):
            continue
        if key not in flown or hashes.get(key, digest) != digest:
            if now[key] == flown.get(key):
                raise InputError(
                    f"{key}: {now[key]} has changed since {earlier.folder} was flown. Restore it, "
                    f"or give a copy of the original with --set {key}=PATH, or start a new run."
                )
            changed.add(key)
    return changed
