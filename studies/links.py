"""The link study: flies every codec over thin and lossy links, and prints the tables in docs/payloads.md.

python studies/links.py
"""

from collections.abc import Callable, Iterable
from itertools import product
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import flightsw_ground

CODECS: dict[str, dict[str, Any]] = {
    "float32": {"codec": "float32"},
    "float16": {"codec": "float16"},
    "quantized": {"codec": "quantized"},
    "quantized, 4 bits": {"codec": "quantized", "bits": 4},
    "delta": {"codec": "delta"},
    "delta, top-k": {"codec": "delta", "keep_fraction": 0.1, "reply_bits": 3, "error_feedback": True},
}
SEEDS = range(1, 6)
RATES_BPS = {"1.2 kbit/s": 1200, "9.6 kbit/s": 9600, "256 kbit/s": 256_000, "10 Mbit/s": 10_000_000}
FRAME_LOSSES = (0.0, 0.1, 0.2)
TARGET_ACCURACY = 0.85

# Key discussion would be the same for every codec, and would hide the differences between them.
COMMON = {"runtime.isolation": "inline", "security.keys": "preshared"}
# With rounds back to back, time depends on the link. With a one-time pad, key depends on the bytes.
ON_LINKS = {
    "training.rounds": 12,
    "training.round_s": 0,
    "security.cipher": "otp",
    "security.preloaded_bytes": 2**18,
}


class Flight(NamedTuple):
    summary: dict[str, Any]
    rounds: list[dict[str, Any]]


def fly(codec: str, overrides: dict[str, Any]) -> Flight:
    payload = {f"payload.{key}": value for key, value in CODECS[codec].items()}
    with TemporaryDirectory() as folder:
        run = flightsw_ground.run("default", COMMON | payload | overrides, out=folder)
        return Flight(run.summary, run.rounds)


def time_to_target(flight: Flight) -> str:
    times_s = [row["end_s"] for row in flight.rounds if row["server_val_accuracy"] >= TARGET_ACCURACY]
    return f"{times_s[0]:,.1f}" if times_s else "never"


MEASURES: dict[str, Callable[[Flight], str]] = {
    f"Mission seconds to {TARGET_ACCURACY} validation accuracy": time_to_target,
    "Validation accuracy after the last round": lambda f: f"{f.rounds[-1]['server_val_accuracy']:.3f}",
    "Megabytes on air": lambda f: f"{f.summary['bytes_on_air'] / 1e6:.2f}",
    "Megabits of key": lambda f: f"{8 * f.summary['key_bytes_spent'] / 1e6:.1f}",
}


def print_table(title: str, columns: list[str], rows: Iterable[list[str]]) -> None:
    print(f"### {title}\n")
    for cells in (columns, ["---"] + ["---:"] * (len(columns) - 1), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def mission_row(codec: str, flights: list[Flight], baseline: list[Flight]) -> list[str]:
    def average(key: str, of: list[Flight]) -> float:
        return float(mean(flight.summary[key] for flight in of))

    accuracies = [flight.summary["test_accuracy"] for flight in flights]
    return [
        codec,
        f"{mean(flight.rounds[-1]['server_val_accuracy'] for flight in flights):.3f}",
        f"{mean(accuracies):.3f} ± {stdev(accuracies):.3f}",
        f"{average('payload_bytes', flights):,.0f}",
        f"{average('payload_bytes', baseline) / average('payload_bytes', flights):.1f}",
        f"{average('bytes_on_air', flights):,.0f}",
    ]


def study_default_mission() -> None:
    flights = {codec: [fly(codec, {"seed": seed}) for seed in SEEDS] for codec in CODECS}
    print_table(
        "The default mission",
        ["Codec", "Validation accuracy", "Test accuracy", "Payload bytes", "Times fewer", "Bytes on air"],
        (mission_row(codec, flights[codec], flights["float32"]) for codec in CODECS),
    )


def study_links() -> None:
    flights = {}
    for (label, rate_bps), loss in product(RATES_BPS.items(), FRAME_LOSSES):
        links = {
            "links.ground.bit_rate_bps": rate_bps,
            "links.isl.bit_rate_bps": rate_bps,
            "links.frame_loss": loss,
        }
        flights[f"{label}, {loss:.0%}"] = [fly(codec, ON_LINKS | links) for codec in CODECS]
    for title, measure in MEASURES.items():
        rows = ([link, *map(measure, row)] for link, row in flights.items())
        print_table(title, ["Rate, frame loss", *CODECS], rows)


if __name__ == "__main__":
    study_default_mission()
    study_links()
