"""The scene that world.js draws: tracks, links, roles and models on the move. Big arrays go as bytes."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from flightsw import SECOND_NS
from flightsw_ground.results.archive.run import Run
from flightsw_ground.results.report.page import Block, Text, World
from flightsw_ground.results.wording import clock

_MOST_ITEMS = 200_000
_LINGER_S = 60


def world(run: Run) -> Iterator[Block]:
    names, tracks, step_s = run.document("nodes"), run.array("tracks"), run.document("track_step_s")
    if not tracks.size:
        yield Text("There is no map, since links.contact_plan gives no orbits.")
        return
    node = {name: index for index, name in enumerate(names)}
    windows = run.array("windows")[:_MOST_ITEMS]
    hops = [
        (hop["time_s"], node[hop["peer"]], node[hop["node"]], hop["updates"])
        for hop in run.events("model_hop", limit=_MOST_ITEMS)
    ]
    end_s = min(
        run.summary["mission_s"] + _LINGER_S,
        (len(tracks) - 1) * step_s,
        windows["start_ns"][-1] / SECOND_NS if len(windows) == _MOST_ITEMS else np.inf,
        hops[-1][0] if len(hops) == _MOST_ITEMS else np.inf,
    )
    times_s = [windows[edge] / SECOND_NS for edge in ("start_ns", "end_ns")]
    links = np.column_stack([*times_s, windows["a"], windows["b"], windows["station"]])
    stations = [(each["name"], each["lat_deg"], each["lon_deg"]) for each in run.scenario["stations"]]
    moving = [at for at, each in enumerate(run.scenario["stations"]) if "orbit_km" in each]
    scene_tracks = np.concatenate([tracks, *run.arrays("station_tracks").values()], axis=1)
    land = json.loads(Path(__file__).with_name("land.json").read_bytes())["path"]
    scene = {
        "names": names,
        "stations": stations,
        "moving_stations": moving,
        "start_ms": run.scenario["start"].timestamp() * 1000,
        "end_s": float(end_s),
        "step_s": step_s,
        "reach_deg": max(
            [int(np.abs(scene_tracks[..., 0]).max()) / 100, *(abs(lat) for _, lat, _ in stations)]
        ),
        "tracks": scene_tracks[: int(end_s / step_s) + 2].astype("<i2").tobytes(),
        "windows": links[links[:, 0] <= end_s].astype("<f4").tobytes(),
        "hops": np.array(hops, "<f4").tobytes(),
        "roles": [_roles(event, node) for event in run.events("roles_assigned") if event["time_s"] <= end_s],
        "health": _health(run, node),
        "rounds": sorted(
            (row["end_s"], row["round"], row["server_val_accuracy"])
            for row in run.rounds
            if row["end_s"] <= end_s
        ),
        "land": zlib.compress(land.encode()),
    }
    part = f"To stay light, the map ends at {clock(end_s)}. " if end_s < run.summary["mission_s"] else ""
    yield World(
        scene,
        f"{part}Links are those of the contact plan. A model's hop is drawn for the minute after it, "
        "to the right of its way. Click a satellite to pin it. "
        "Coastlines: Natural Earth.",
    )


def _health(run: Run, node: dict[str, int]) -> list[tuple[float, int, bool]]:
    """Each time that a satellite stopped taking part, was told to resume, or reset into an upload."""
    taking_part = {"satellite_lost": False, "safe_mode": False, "SafeMode": False, "Resume": True}
    taking_part["image_installed"] = True
    return [
        (event["time_s"], node[event["node"]], not taking_part[cause])
        for event in run.events("satellite_lost", "safe_mode", "command_executed", "image_installed")
        if (cause := str(event.get("command", event["event"]))) in taking_part
    ]


def _roles(event: dict[str, Any], node: dict[str, int]) -> tuple[float, list[int], list[int]]:
    clusters = event["clusters"]
    secondaries = [node[member] for members in clusters.values() for member in members]
    return event["time_s"], [node[primary] for primary in clusters], secondaries
