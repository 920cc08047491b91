"""What the spacecraft model adds to the default mission, and what a satellite-day costs beside Basilisk."""

import time
from statistics import median

import numpy as np
import pytest

import flightsw_ground
from flightsw import NEVER_NS, to_ns
from flightsw_ground.operations import launch
from flightsw_ground.world.spacecraft.usage import SpacecraftUsage
from spacecraft_support import advance, fleet_of

SATELLITES, DAY_S = 50, 86_400


class NoFleet:
    """Allows everything, and works nothing out."""

    next_ns = NEVER_NS

    def __init__(self, *_):
        self.crafts = {}

    def __getattr__(self, _):
        return lambda *_: True

    def usage(self, _):
        return SpacecraftUsage(*[0.0] * len(SpacecraftUsage._fields))

    def remedies(self, *_):
        return {}


def cpu_s(work):
    started_s = time.process_time()
    return work(), time.process_time() - started_s


def test_what_the_model_adds_to_the_default_mission(tmp_path, monkeypatch, record):
    def fly():
        settings = {"runtime.isolation": "inline", "training.rounds": 9}
        return flightsw_ground.run("default", settings, out=tmp_path, overwrite=True)

    times_s, events = {NoFleet: [], launch.Fleet: []}, []
    for fleet in [*times_s] * 3:
        monkeypatch.setattr(launch, "Fleet", fleet)
        run, spent_s = cpu_s(fly)
        times_s[fleet].append(spent_s)
        events.append(run.event_counts)
    without_s, with_s = map(median, times_s.values())
    record(
        "Nine rounds of the default mission, inline",
        "CPU s",
        at_most=1.1,
        without_spacecraft=without_s,
        with_them=with_s,
    )
    assert events[0] == events[1]


def fly_ours():
    """Orbits included, and also heat and the default mission's links, which Basilisk's run has not."""
    _, fleet = fleet_of({"constellation.count": SATELLITES, "duration_s": DAY_S})
    advance(fleet, DAY_S)
    fleet.land(to_ns(DAY_S))
    return [fleet.usage(index).final_charge_wh for index in fleet.crafts]


def fly_basilisk():
    """Two-body orbits, a shadow, a panel, a load and a battery, in steps of 10 s."""
    from Basilisk.architecture import messaging
    from Basilisk.simulation import eclipse, simpleBattery, simplePowerSink, simpleSolarPanel, spacecraft
    from Basilisk.utilities import SimulationBaseClass, simIncludeGravBody

    simulation = SimulationBaseClass.SimBaseClass()
    simulation.CreateNewProcess("all").addTask(simulation.CreateNewTask("task", to_ns(10)))
    gravity, shadow, bodies = simIncludeGravBody.gravBodyFactory(), eclipse.Eclipse(), []
    gravity.createEarth().isCentralBody = True
    for name, position_m in (("sun", [1.5e11, 0, 0]), ("earth", [0, 0, 0])):
        payload = messaging.SpicePlanetStateMsgPayload()
        payload.PlanetName, payload.PositionVector = name, position_m
        bodies.append(messaging.SpicePlanetStateMsg().write(payload))
    shadow.sunInMsg.subscribeTo(bodies[0])
    shadow.addPlanetToModel(bodies[1])
    crafts, parts = [spacecraft.Spacecraft() for _ in range(SATELLITES)], []
    for at, craft in enumerate(crafts):
        craft.hub.r_CN_NInit = 6.928e6 * np.array([np.cos(at), np.sin(at), 0])
        craft.hub.v_CN_NInit = 7585 * np.array([-0.6 * np.sin(at), 0.6 * np.cos(at), 0.8])
        gravity.addBodiesTo(craft)
        shadow.addSpacecraftToModel(craft.scStateOutMsg)
        panel, load = simpleSolarPanel.SimpleSolarPanel(), simplePowerSink.SimplePowerSink()
        panel.stateInMsg.subscribeTo(craft.scStateOutMsg)
        panel.sunInMsg.subscribeTo(bodies[0])
        panel.sunEclipseInMsg.subscribeTo(shadow.eclipseOutMsgs[at])
        panel.setPanelParameters([1, 0, 0], 0.06, 0.25)
        load.nodePowerOut = -12
        battery = simpleBattery.SimpleBattery()
        battery.storageCapacity, battery.storedCharge_Init = 3600 * 77, 3600 * 60
        for node in (panel, load):
            battery.addPowerNodeToModel(node.nodePowerOutMsg)
        parts += [panel, load, battery]
    for model in (*crafts, shadow, *parts):
        simulation.AddModelToTask("task", model)
    simulation.InitializeSimulation()
    simulation.ConfigureStopTime(to_ns(DAY_S))
    simulation.ExecuteSimulation()
    return [battery.batPowerOutMsg.read().storageLevel / 3600 for battery in parts[2::3]]


def test_a_satellite_day_beside_basilisk(record):
    pytest.importorskip("Basilisk.utilities.SimulationBaseClass", reason="needs Basilisk: pip install bsk")
    (ours_wh, ours_s), (theirs_wh, theirs_s) = cpu_s(fly_ours), cpu_s(fly_basilisk)
    record(
        "A satellite-day",
        "CPU ms",
        at_least=2,
        flightsw=1e3 * ours_s / SATELLITES,
        Basilisk=1e3 * theirs_s / SATELLITES,
    )
    assert min(ours_wh + theirs_wh) > 0
