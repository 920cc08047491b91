"""Deriving a run's files, the report among them, which every mission ends with."""

import pytest

import flightsw_ground


@pytest.mark.parametrize("satellites", [50, 1000])
def test_report(benchmark, tmp_path, satellites):
    benchmark.group = "report: 36 rounds"
    overrides = {"constellation.count": satellites, "training.steps": 1, "security.keys": "preshared"}
    flightsw_ground.run("default", overrides | {"runtime.isolation": "inline"}, out=tmp_path)
    benchmark(flightsw_ground.make_report, tmp_path)
