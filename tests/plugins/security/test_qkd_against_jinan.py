"""Jinan-1's passes of September 2022 (Li et al., arXiv 2408.10994v1), with the scenario's hardware."""

import math
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest

from flightsw import SECOND_NS, NoKey
from flightsw.quantum import Survey, ask_terminal
from flightsw_ground.scenario.loading import load
from quantum_rig import SATELLITE, OnePass, Rig

EARTH_KM, ORBIT_KM = 6371, 6371 + 495  # The height at which 823 km is the range at 34.1 degrees.
ORBIT_RAD_S = math.sqrt(398_600 / ORBIT_KM**3)
MASK_DEG = 10


@pytest.fixture(scope="module")
def jinan():
    setup = load("jinan-1")
    quantum = setup.scenario.quantum
    return setup.plugins["keys"], asdict(quantum) | {"ground": quantum.ground, "isl": quantum.isl}


def elevation_deg(range_km):
    return math.degrees(math.asin((ORBIT_KM**2 - EARTH_KM**2 - range_km**2) / (2 * EARTH_KM * range_km)))


def central_angle_rad(elevation):
    return math.acos(EARTH_KM / ORBIT_KM * math.cos(math.radians(elevation))) - math.radians(elevation)


def night_pass(highest_deg):
    """From the mask up to a culmination and down again, in a circular orbit."""
    nearest = math.cos(central_angle_rad(highest_deg))
    half_s = math.acos(math.cos(central_angle_rad(MASK_DEG)) / nearest) / ORBIT_RAD_S

    def geometry(at_s):
        cosine = nearest * math.cos(ORBIT_RAD_S * (at_s - half_s))
        range_km = math.sqrt(EARTH_KM**2 + ORBIT_KM**2 - 2 * EARTH_KM * ORBIT_KM * cosine)
        return range_km, elevation_deg(range_km)

    return OnePass(geometry, duration_s=2 * half_s)


@pytest.mark.parametrize(("range_km", "published_hz"), [(823, 40_700), (1462, 9_380), (1630, 6_294)])
def test_count_rates(jinan, range_km, published_hz):
    protocol, quantum = jinan
    rig = Rig(sky=OnePass(lambda _: (range_km, elevation_deg(range_km))), **quantum)
    forecast = ask_terminal(rig.ground.device, Survey(SATELLITE, protocol.source(), SECOND_NS))
    ratio = np.frombuffer(forecast.detections)[-3:].sum() / published_hz
    assert 1 / 1.5 < ratio < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("highest_deg", "published_bits"), [(34.1, 406_784), (41.8, 330_240), (52.7, 436_096), (77.7, 571_392)]
)
def test_the_key_of_a_pass(jinan, highest_deg, published_bits):
    protocol, quantum = jinan
    rig = Rig(replace(protocol, exchange_bits=10**6), night_pass(highest_deg), **quantum)
    with suppress(NoKey):
        while True:
            rig.establish()
    assert published_bits / 2 < rig.counts["key_bits_generated"] < 2 * published_bits
