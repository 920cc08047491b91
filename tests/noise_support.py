"""Flies missions with differential privacy, on neighbouring data sets, and copies what leaves satellites."""

import os
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

import flightsw_ground
from flightsw.learning import Form, Rows, UpdateStep
from flightsw_ground.scenario import preparation
from offering import offering
from operations_rig import FOUR
from support import fly

CLIP = 0.05
PRIVATE = FOUR | {
    "model.learner": "logistic",
    "model.precision": "float64",
    "training.mode": "flat",
    "privacy.clip_norm": CLIP,
    "privacy.noise_multiplier": 2.0,
}


def mirrored(rows):
    return Rows(-rows.features, rows.labels[::-1])


def unlearnable(rows):
    """Every training on these diverges."""
    return Rows(np.full_like(rows.features, np.nan), rows.labels)


def after_the_noise(change):
    """A step that passes on `change(satellite's name, noised update)`."""

    @dataclass(frozen=True)
    class AfterTheNoise(UpdateStep):
        name = "after-the-noise"
        takes = gives = Form("difference")

        def apply(self, satellite, values, round_number):
            return change(satellite.name, values)

    return offering(AfterTheNoise)


def copying_to(released):
    """It lists each satellite's noised updates under its name."""

    def copy(name, values):
        released.setdefault(name, []).append(values.copy())
        return values

    return after_the_noise(copy)


def fly_with_rows(folder, overrides, changes, *plugins):
    """Each of `changes` makes other rows of one satellite's, in the order of their names."""
    share_data = preparation.share_data

    def share_other_rows(*arguments):
        dataset, problem = share_data(*arguments)
        for name, change in zip(sorted(dataset.shards), changes, strict=False):
            shard = dataset.shards[name]
            dataset.shards[name] = replace(shard, train=change(shard.train), held_out=change(shard.held_out))
        return dataset, problem

    folder.mkdir(exist_ok=True)
    with patch.object(preparation, "share_data", share_other_rows):
        try:
            return fly(folder, overrides, plugins=plugins)
        except flightsw_ground.MissionFailed as failure:
            return failure.run


def traffic(folder, overrides, changes):
    """Every packet on every link, with its time, once the noised updates themselves are blanked."""
    watched = {"runtime.capture": "packets", "telemetry.housekeeping_s": 20, "telemetry.events_s": 1}
    blanking = after_the_noise(lambda _, values: np.linspace(-0.01, 0.01, len(values)))
    # The same secrets, so that sealed bytes can be compared.
    with patch.object(os, "urandom", bytes):
        run = fly_with_rows(folder, overrides | watched, changes, blanking)
    assert run.summary["updates_aggregated"] and run.summary["telemetry_packets"]
    return list(run.log("traffic"))
