"""A mode with a bug, the same mode mended, and missions that upload one over the other."""

import base64
import random

import pytest

import flightsw_ground
from operations_rig import FOUR
from support import fly, write_plugin

MODE = """
import ctypes, time
from dataclasses import dataclass

import flightsw as fsw
from flightsw_plugins.training.flat import Flat
from flightsw_plugins.training.rounds import Order, Result

AT_IMPORT


@dataclass(frozen=True)
class Mine(Flat):
    name = "mine"
    default_router = "contact-graph"

    @fsw.on_message(Order)
    async def take_part(self, satellite, order):
        IN_HANDLER
        satellite.state["orders"] = satellite.state.get("orders", 0) + 1
        satellite.event("took_part", by="TAG", orders=satellite.state["orders"])
        model = await self.train(satellite, order.model, order.round_number, order.deadline_ns)
        satellite.send(fsw.GROUND, Result(order.round_number, model), order.deadline_ns)


@fsw.hookimpl
def training_modes():
    return [Mine]
"""
BUG = "raise ValueError('a bug')"
FLEET = FOUR | {"model.learner": "logistic", "training.mode": "mine", "training.rounds": 6}
"""Four satellites that can always reach the ground, in six rounds of 100 s."""


def mode_file(folder, tag, *, at_import="", in_handler="pass", padding_bytes=0):
    """Its events say `tag`. The padding does not compress."""
    text = MODE.replace("TAG", tag).replace("AT_IMPORT", at_import).replace("IN_HANDLER", in_handler)
    if padding_bytes:
        text += f"# {base64.b64encode(random.Random(1).randbytes(padding_bytes)).decode()}\n"
    return write_plugin(folder, text, f"{tag}.py")


def upload_of(path, at_s, **more):
    return {"plugin": str(path), "at_s": at_s, "trial_s": 50, **more}


def fly_with(folder, launched, uploads, overrides=None, plugins=()):
    return fly(folder, FLEET | {"uploads": uploads} | (overrides or {}), plugins=[launched, *plugins])


def fail_with(*arguments, **more):
    with pytest.raises(flightsw_ground.MissionFailed) as failed:
        fly_with(*arguments, **more)
    return failed.value.run


def last_flown(run):
    """The tag of the mode that each satellite last took part with."""
    return {event["node"]: event["by"] for event in run.events("took_part")}


def versions(run):
    return {row["satellite"]: row["software_version"] for row in run.satellites}


def short_passes(folder, count, duration_s):
    """A plan with no crosslinks, in which each satellite has a minute at 9.6 kbit/s in every ten."""
    rows = [
        f"S{number},ground,{start_s},{start_s + 60},9600"
        for number in range(1, count + 1)
        for start_s in range(70 * number, duration_s, 600)
    ]
    (folder / "plan.csv").write_text("\n".join(["a,b,start_s,end_s,rate_bps", *rows]))
    return {
        "links.contact_plan": str(folder / "plan.csv"),
        "model.learner": "logistic",
        "security.keys": "preshared",
        "training.mode": "mine",
        "training.round_s": 600,
        "training.rounds": duration_s // 600,
        "duration_s": duration_s,
    }


def last_reports(run):
    return {
        event["satellite"]: (event["running"], event["good"], event["newest"])
        for event in run.events("upload_reported")
    }
