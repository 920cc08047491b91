"""Loading and judging data, beside pandas with scikit-learn and a plain Pillow loop."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from data_support import blobs, load, save
from flightsw_ground.data import assess
from flightsw_ground.data.sources import STATLOG

SCRIPTS = {
    "flightsw": """
from flightsw_ground.data import DataSettings, assess, prepare
from flightsw_plugins.partitions import Iid
dataset = prepare(DataSettings(path), Iid(), [str(i) for i in range(50)], 16, "standard", 1)
assess(dataset, dataset.test.labels)
""",
    "pandas and scikit-learn": """
import pandas
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
frame = pandas.read_csv(path)
labels = frame.pop("label")
train, test, train_labels, test_labels = train_test_split(frame, labels, test_size=0.1, stratify=labels)
model = make_pipeline(StandardScaler(), PCA(16, whiten=True), LogisticRegression())
model.fit(train, train_labels).score(test, test_labels)
""",
}


@pytest.fixture(scope="module", params=["Statlog", "100,000 rows"])
def table(request, tmp_path_factory):
    if request.param == "Statlog":
        return request.param, STATLOG
    columns = {name: np.round(cells, 4).tolist() for name, cells in blobs(100_000, 36, 26).items()}
    return request.param, save(tmp_path_factory.mktemp("data") / "big.csv", columns)


@pytest.mark.parametrize("tool", SCRIPTS)
def test_from_a_new_process_to_a_baseline(benchmark, table, tool):
    benchmark.group = f"data: import, load, reduce and fit, {table[0]}"
    command = [sys.executable, "-c", f"path = {str(table[1])!r}{SCRIPTS[tool]}"]
    benchmark.pedantic(subprocess.check_call, [command], rounds=3)


@pytest.mark.parametrize("tool", ["flightsw", "scikit-learn"])
def test_classical_baseline(benchmark, table, tool):
    benchmark.group = f"data: logistic regression, {table[0]}"
    dataset = load(table[1])
    if tool == "flightsw":
        benchmark(assess, dataset, dataset.test.labels)
    else:
        benchmark(LogisticRegression().fit, dataset.train.features, dataset.train.labels)


@pytest.mark.parametrize("tool", ["flightsw, first time", "flightsw, again", "Pillow, decoding alone"])
def test_eurosat(benchmark, real_data, tmp_path, monkeypatch, tool):
    benchmark.group = "data: EuroSAT, 27,000 images"
    monkeypatch.setenv("FLIGHTSW_CACHE", str(tmp_path))
    path = real_data / "eurosat-rgb.zip"

    def decode():
        with zipfile.ZipFile(path) as archive:
            return [np.asarray(Image.open(io.BytesIO(archive.read(name)))) for name in archive.namelist()]

    warmup_rounds = int(tool == "flightsw, again")
    benchmark.pedantic(decode if "Pillow" in tool else lambda: load(path), warmup_rounds=warmup_rounds)
