"""The CPU time of each feature, small and large, from Python and from the command line.

There are no targets: a gap shows as a line that stands out from its neighbours. The table and the shell are
generated, in shapes that no default has. The command line adds only its start-up, so it runs the small size.
"""

import resource
from functools import cache, partial

import pandas
import pytest

import flightsw_ground
from benchmark_support import PRESHARED, generated_table, mission, wall_s
from support import as_arguments, command, write_plugin

SATELLITES = {"small": 21, "large": 84}
ROWS_A_SATELLITE, ROUNDS = 90, 3
MODES = "flat sequential asynchronous orbital fedasync fedbuff fedisl fedsat fedsat-schedule".split()  # noqa: SIM905
CHOICES = {
    "model.learner": ["circuit", "logistic", "mlp", "torch"],
    "training.mode": MODES,
    "training.aggregator": ["median"],
    "routing.protocol": ["contact-graph"],
    "security.keys": ["bb84", "decoy-bb84", "e91", "ml-kem"],
    "security.cipher": ["fernet", "otp"],
    "links.frame_loss": [0.2],
    "privacy.noise_multiplier": [1.0],
    "privacy.secure_sum": [True],
}
NEEDS = {"privacy.noise_multiplier": {"privacy.clip_norm": 1.0}}
NETWORK = """
    from torch import nn

    def build(input_shape, class_count):
        return nn.Sequential(nn.Linear(*input_shape, 64), nn.ReLU(), nn.Linear(64, class_count))
"""


def cpu_s(work):
    """Of this process and of those that it starts."""

    def so_far_s():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    started_s = so_far_s()
    work()
    return so_far_s() - started_s


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    @cache
    def of_size(size):
        count, path = SATELLITES[size], tmp_path_factory.mktemp(size) / "table.csv"
        return PRESHARED | {
            "seed": 47,
            "constellation.walker": f"71:{count}/{count // 21}/0",
            "constellation.count": "all",
            "constellation.altitude_km": 830,
            "data.source": generated_table(path, ROWS_A_SATELLITE * count, features=23, classes=7),
            "training.rounds": ROUNDS,
            "runtime.isolation": "inline",
        }

    return of_size


@pytest.fixture(scope="module")
def flown(tmp_path_factory, settings):
    """A run of each size. Flying them loads the usual libraries; any other counts towards `small`."""
    return {
        size: flightsw_ground.run("default", settings(size), out=tmp_path_factory.mktemp("run"))
        for size in SATELLITES
    }


@pytest.fixture
def time_both(record, flown):
    def add(title, arguments, call):
        times_s = {size: cpu_s(partial(call, size)) for size in flown}
        record(f"{title:34}", "CPU s", command=cpu_s(partial(wall_s, arguments)), **times_s)

    return add


@pytest.mark.parametrize(
    ("key", "value"), [(key, each) for key, values in CHOICES.items() for each in values]
)
def test_mission(tmp_path, settings, time_both, key, value):
    change = {key: value} | NEEDS.get(key, {})
    if value == "torch":
        pytest.importorskip("torch")
        change["model.network"] = f"{write_plugin(tmp_path, NETWORK)}:build"
    time_both(
        f"{key} = {value}",
        mission(tmp_path / "command", settings("small") | change),
        lambda size: flightsw_ground.run("default", settings(size) | change, out=tmp_path / size),
    )


def write_arff(table, path):
    attributes = [f"@attribute {name} numeric" for name in table.columns]
    path.write_text(
        "\n".join(["@relation table", *attributes, "@data", table.to_csv(index=False, header=False)])
    )


FORMATS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "arff": write_arff,
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_format(tmp_path, settings, flown, time_both, suffix):
    paths = {size: tmp_path / f"{size}.{suffix}" for size in flown}
    for size, path in paths.items():
        FORMATS[suffix](pandas.read_csv(settings(size)["data.source"]), path)
    time_both(
        f"predict from {suffix}",
        command("predict", flown["small"].folder, paths["small"]),
        lambda size: flightsw_ground.load_model(flown[size].folder).predict_proba(paths[size]),
    )


@pytest.mark.parametrize("kind", ["qiskit", "xtce", "telemetry", "pcap", "csv", "ion", "hdtn", "czml"])
def test_export(flown, time_both, tmp_path, kind):
    time_both(
        f"export {kind}",
        command("export", flown["small"].folder, kind, "--out", tmp_path / "command"),
        lambda size: flightsw_ground.export(flown[size].folder, kind, tmp_path / size),
    )


def test_explain_and_report(flown, time_both):
    folders = {size: run.folder for size, run in flown.items()}
    names = {size: run.satellites[-1]["satellite"] for size, run in flown.items()}
    small, explain = folders["small"], flightsw_ground.explain
    time_both("explain", command("explain", small), lambda size: str(explain(folders[size])))
    time_both(
        "explain a satellite",
        command("explain", small, names["small"]),
        lambda size: str(explain(folders[size], names[size])),
    )
    time_both(
        "explain a round",
        command("explain", small, "--round", 2),
        lambda size: str(explain(folders[size], round=2)),
    )
    time_both("report", command("report", small), lambda size: flightsw_ground.make_report(folders[size]))


def test_contacts(settings, time_both):
    time_both(
        "contacts",
        command("contacts", *as_arguments(settings("small"))),
        lambda size: flightsw_ground.contacts("default", settings(size)),
    )


def test_sweep(tmp_path, settings, time_both):
    time_both(
        "sweep of four runs",
        command("sweep", *as_arguments(settings("small")), "--seeds", 4, "--out", tmp_path / "command"),
        lambda size: flightsw_ground.sweep("default", settings(size), seeds=4, out=tmp_path / size),
    )


def test_size(tmp_path, settings, time_both):
    key = "power.battery_wh"
    time_both(
        "size of the battery",
        command("size", "default", key, *as_arguments(settings("small")), "--out", tmp_path / "command"),
        lambda size: flightsw_ground.size("default", key, settings(size), out=tmp_path / size),
    )
