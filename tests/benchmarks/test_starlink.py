"""All of Starlink for six hours and 36 rounds, pooled, beside 500 of its satellites."""

import pytest

from benchmark_support import PRESHARED, generated_table, mission, wall_s, wall_s_and_peak_pss_gib
from flightsw_ground import Run
from flightsw_ground.data.tables import write_csv
from flightsw_ground.world.orbits import DEFAULT_STATIONS
from support import command

SATELLITES, ROWS, ANTENNAS, ROUNDS = 7218, 200_000, 64, 36


def scenario(folder, catalogue, satellites):
    """Rows and antennas are in proportion, so that an update is the same work at any size."""
    folder.mkdir()
    antennas = round(ANTENNAS * satellites / SATELLITES)
    stations = [[each.name, each.lat_deg, each.lon_deg, antennas] for each in DEFAULT_STATIONS]
    write_csv(folder / "stations.csv", ["name", "lat_deg", "lon_deg", "antennas"], stations)
    return PRESHARED | {
        "constellation.file": catalogue,
        "constellation.count": "all" if satellites == SATELLITES else satellites,
        "stations": folder / "stations.csv",
        "data.source": generated_table(folder / "table.csv", ROWS * satellites // SATELLITES),
        "duration_s": 6 * 3600,
        "training.rounds": ROUNDS,
        "runtime.isolation": "pooled",
    }


@pytest.mark.timeout(0)
def test_all_of_starlink_beside_500_satellites(tmp_path, record, real_data):
    update_ms = {}
    for name, satellites in (("five_hundred", 500), ("all", SATELLITES)):
        settings = scenario(tmp_path / name, real_data / "starlink.tle", satellites)
        folder = tmp_path / name / "run"
        whole_s, peak_gib = wall_s_and_peak_pss_gib(mission(folder, settings))
        summary = Run(folder).summary
        assert (summary["satellites"], summary["rounds_completed"]) == (satellites, ROUNDS)
        update_ms[name] = 1e3 * whole_s / summary["updates_aggregated"]
    record("Time for each update, from start to report", "ms", at_most=1.5, **update_ms)
    record("All of Starlink", "min", whole=whole_s / 60)
    record("All of Starlink, peak PSS of every process", "GiB", at_most=8, measured=peak_gib)
    contributed = {
        "at least once": summary["satellites_contributed"],
        "to the average round": summary["updates_aggregated"] / ROUNDS,
    }
    for how, count in contributed.items():
        record(f"All of Starlink, contributed {how}", "%", at_least=90, share=100 * count / SATELLITES)
    satellite = Run(folder).document("nodes")[1]
    explained_s = wall_s(command("explain", folder, satellite, "--round", ROUNDS))
    record("All of Starlink, one satellite's round explained", "s", explain=explained_s)
