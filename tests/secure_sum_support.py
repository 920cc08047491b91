"""Small missions with the secure sum, and FedAvg by a plain loop to hold them to."""

import numpy as np

from flightsw.learning.model import update_author
from flightsw_plugins.privacy.secure_sum import SecureSum
from mode_support import EXACT, assert_sound, fly, prepared, train

SECURE = EXACT | {"privacy.secure_sum": True}
FLAT = SECURE | {
    "training.mode": "flat",
    "constellation.walker": "53:10/1/0",
    "links.always_connected": True,
}
"""Ten satellites, each always in reach of the ground."""
CLUSTERS = SECURE | {"training.mode": "simultaneous", "routing.protocol": "contact-graph"}
"""Twelve in a ring, with primaries, relays and secondaries."""
TIMED = FLAT | {"training.rounds": 1, "links.ground.bit_rate_bps": 9600}
STAGES = ("before the order", "in training", "while sending", "before the request", "while answering")


def faults(kind, numbers, at_s, **more):
    return [{"kind": kind, "satellite": f"SAT-1-{each:02}", "at_s": at_s, **more} for each in numbers]


def survivors(run):
    """The names of those in each round's model."""
    names = ["ground", *(row["satellite"] for row in run.satellites)]
    return [
        {names[update_author(each)] for each in event["updates"]} for event in run.events("model_published")
    ]


def assert_is_fedavg(run, settings):
    """Over the same survivors. Each rounds by under a step, and the sum is scaled up for dropouts."""
    assert_sound(run)
    flight, bound = prepared(settings), 0
    model, rows = flight.mission.initial_model.parameters, flight.mission.samples
    for number, names in enumerate(survivors(run), 1):
        if names:
            weights = [rows[name] for name in names]
            model = np.average([train(flight, name, model, number) for name in names], 0, weights)
            bound += len(names) * SecureSum().quantiser.step * sum(rows.values()) / sum(weights)
    assert 0 < bound < 1e-4
    np.testing.assert_allclose(run.model_arrays()["parameters"], model, rtol=0, atol=bound)


def time_stages(folder):
    """A moment in each stage of the first round, from a mission in which nobody drops out."""
    run = fly(folder, TIMED)
    assert_is_fedavg(run, TIMED)
    trained, [opened] = run.events("update_trained")[0], run.events("sum_opened")
    asked_s = opened["time_s"] - opened["wait_ns"] / 1e9
    training_s = trained["time_s"] - trained["needed_ns"] / 2e9
    times_s = 0, training_s, (trained["time_s"] + asked_s) / 2, asked_s + 0.01, opened["time_s"] - 0.05
    return dict(zip(STAGES, times_s, strict=True))


def check_losses(folder, stages_s, stage, lost):
    """A satellite's frames that are on the air still arrive when it is lost, so its links go out as well."""
    gone = [*faults("link-outage", lost, stages_s[stage]), *faults("loss", lost, stages_s[stage])]
    run = fly(folder, TIMED | {"faults": gone})
    assert_is_fedavg(run, TIMED)
    # An update that has arrived counts, though its author is gone.
    absent = lost if STAGES.index(stage) < STAGES.index("before the request") else []
    assert survivors(run) == [{f"SAT-1-{each:02}" for each in range(1, 11) if each not in absent}]
