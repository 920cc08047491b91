"""The names and the format of what a run folder holds."""

from typing import NamedTuple

import numpy as np

from flightsw import Floats

ARCHIVE = "archive.sqlite"
DERIVED = (
    "scenario.toml",
    "summary.json",
    "rounds.csv",
    "satellites.csv",
    "stations.csv",
    "model.npz",
    "report.html",
)
ORBITS_COPY, CIRCUIT_COPY, PLUGIN_COPY = "flown-orbits{}.txt.gz", "flown-circuit{}", "flown-plugin-{}.py"
CODE_COPY, PLAN_COPY = "flown-model-{}.py", "flown-plan{}"
"""By the learner's option that names the file."""
UPLOAD_COPY = "flown-upload-{}.py"
FORMAT_VERSION = 1

SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (name TEXT PRIMARY KEY, npy BLOB NOT NULL);
CREATE TABLE rounds (number INTEGER UNIQUE NOT NULL, json TEXT NOT NULL, parameters BLOB NOT NULL);
CREATE TABLE events (time_ns INTEGER NOT NULL, node TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE logs (name TEXT NOT NULL, chunk BLOB NOT NULL);
CREATE TABLE inputs (name TEXT NOT NULL, setting TEXT, content BLOB NOT NULL);
"""

ROUND_COLUMNS = (
    "round",
    "start_s",
    "end_s",
    "updates",
    "server_val_accuracy",
    "server_val_loss",
    "server_test_accuracy",
    "server_test_loss",
    "devices_train_accuracy",
    "devices_train_loss",
    "devices_test_accuracy",
    "devices_val_loss",
    "communication_s",
    "payload_bytes",
    "bytes_on_air",
    "circuit_evaluations",
    "key_bits_generated",
    "on_board",
    "landed_s",
    "model_sha256",
)


def as_parameters(model: bytes, count: int) -> Floats:
    """A round's model is kept as float32 or float64, which its size tells apart."""
    return np.frombuffer(model, np.float32 if len(model) == 4 * count else np.float64)


class InputCopy(NamedTuple):
    """An input as it was flown, and the name of its file in the run's folder."""

    name: str
    setting: str | None
    """The key that names such a file. A plugin has none."""
    content: bytes
