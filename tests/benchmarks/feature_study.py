"""How informative the features are: prints the table in docs/data.md. Give it EuroSAT's RGB zip."""

import sys

import numpy as np

from flightsw_ground.data import DataSettings, prepare
from flightsw_ground.data.logistic import fit_logistic
from flightsw_plugins.partitions import Iid


def validation_accuracy(settings, feature_count, seed):
    dataset = prepare(settings, Iid(), [f"s{i}" for i in range(50)], feature_count, "standard", seed)
    weights, biases = fit_logistic(dataset.train.features, dataset.train.labels, len(dataset.classes))
    return np.mean((dataset.validation.features @ weights + biases).argmax(1) == dataset.validation.labels)


if __name__ == "__main__":
    for title, settings in {
        "Statlog": DataSettings(),
        "EuroSAT, `compact`": DataSettings(sys.argv[1]),
        "EuroSAT, `pixels`": DataSettings(sys.argv[1], image_features="pixels"),
    }.items():
        means = [
            np.mean([validation_accuracy(settings, n, seed) for seed in range(1, 6)])
            for n in (4, 8, 16, 24, 32)
        ]
        print(f"| {title} | {' | '.join(f'{mean:.3f}' for mean in means)} |")
