"""What BB84 adds to the default mission. Divide the difference in time by `links_keyed`."""

import pytest

import flightsw_ground


@pytest.mark.benchmark(group="The default mission, by key source")
@pytest.mark.parametrize("keys", ["preshared", "bb84"])
def test_default_mission(benchmark, tmp_path, keys):
    def fly():
        return flightsw_ground.run("default", {"security.keys": keys}, out=tmp_path / "run", overwrite=True)

    summary = benchmark.pedantic(fly, rounds=3).summary
    benchmark.extra_info.update({key: summary.get(key, 0) for key in ("links_keyed", "qkd_round_trips")})
    assert summary["rounds_completed"] == 36
