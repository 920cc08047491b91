import csv
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from flightsw import InputError, Satellite, Service, TrainingMode, on_boot, on_timer
from flightsw_ground import Run
from flightsw_ground.results.report.terminal import print_summary
from flightsw_ground.scenario.loading import load
from flightsw_ground.scenario.preparation import prepare_flight
from flightsw_plugins.privacy.noise import epsilon
from noise_support import CLIP, PRIVATE, copying_to, fly_with_rows, mirrored, traffic, unlearnable
from offering import offering
from operations_rig import NAMES
from support import assert_accounted, fly

SCAFFOLD = Path(__file__).parents[3] / "examples" / "scaffold" / "flightsw_scaffold.py"
ONE_ROUND = PRIVATE | {"training.rounds": 1}
CLIPPED_ONLY = {"privacy.noise_multiplier": 0}


@pytest.mark.parametrize(
    ("multiplier", "updates", "by_pld", "by_opacus_prv"),
    [(1, 1, 4.3772, 4.3874), (2, 36, 16.6755, 16.6862), (5, 36, 5.4135, 5.4238)],
)
def test_epsilon_against_other_accountants(multiplier, updates, by_pld, by_opacus_prv):
    """dp-accounting 0.6.0's `PLDAccountant`, and Opacus 1.6.0, which adds 0.01 for its own error."""
    assert epsilon(multiplier, updates, 1e-5) == pytest.approx(by_pld, abs=1e-4)
    assert epsilon(multiplier, updates, 1e-5) == pytest.approx(by_opacus_prv - 0.01, abs=1e-3)


def test_rows_move_what_is_released_by_the_clip_norm_at_most_under_noise_of_the_stated_size(tmp_path):
    """One seed gives each flight the same noise, and a training that diverges releases that alone."""
    flights = {change: {} for change in (lambda rows: rows, mirrored, unlearnable)}
    for change, released in flights.items():
        run = fly_with_rows(tmp_path, ONE_ROUND, [change] * 4, copying_to(released))
    own, other, noise = (np.array([each[name][0] for name in NAMES]) for each in flights.values())
    for update in own, other:
        np.testing.assert_allclose(np.linalg.norm(update - noise, axis=1), CLIP)
    assert np.linalg.norm(own - other, axis=1).min() > CLIP / 2
    assert noise.std() == pytest.approx(2 * CLIP, rel=0.07)
    assert abs(noise.mean()) < 0.2 * CLIP
    assert run.event_counts["update_zeroed"] == run.summary["updates_aggregated"] == 4


def test_clipping_alone_shortens_only_long_updates_and_promises_nothing(tmp_path):
    runs = [
        fly(tmp_path / str(norm), ONE_ROUND | CLIPPED_ONLY | {"privacy.clip_norm": norm})
        for norm in (None, 1e6, CLIP)
    ]
    free, loose, tight = ([event["norm"] for event in run.events("update_trained")] for run in runs)
    assert loose == pytest.approx(free)
    assert tight == pytest.approx([CLIP] * 4)
    assert [run.summary["epsilon"] for run in runs] == [None] * 3
    assert [run.summary.get("updates_clipped") for run in runs] == [None, 0, 4]


@pytest.mark.parametrize(
    "overrides",
    [
        {"training.keep_moments": True, "payload.error_feedback": True, "training.epochs": 0.2},
        {"training.mode": "sequential", "links.always_connected": False, "training.optimizer": "cobyla"},
    ],
    ids=["state", "chain"],
)
def test_the_noised_updates_are_all_that_links_carry_of_the_rows(tmp_path, overrides):
    """tests/soak has every mode and learner."""
    settings = PRIVATE | {"constellation.walker": "53:12/1/0", "training.rounds": 2} | overrides
    assert traffic(tmp_path, settings, []) == traffic(tmp_path, settings, [mirrored, unlearnable] * 6)


def test_without_noise_the_links_do_tell_of_a_training_that_diverged(tmp_path):
    settings = ONE_ROUND | CLIPPED_ONLY | {"training.rounds": 2}
    sizes = [
        [sum(map(len, burst[-1])) for burst in traffic(tmp_path, settings, changes)]
        for changes in ([], [mirrored], [unlearnable])
    ]
    assert sizes[0] == sizes[1] != sizes[2]


@dataclass(frozen=True)
class Twice(TrainingMode):
    name = "twice"
    default_router = "direct"
    period_s: float = 100.0

    @on_timer(Satellite, "period_s")
    async def work(self, satellite, number):
        for _ in range(2):
            model = await satellite.train(satellite.mission.initial_model, 1)
            satellite.state["kept"] = model
            satellite.adopt(model, number)


def test_no_noise_is_used_twice_or_goes_uncounted_through_resets_and_repeats_of_a_round(tmp_path):
    faults = [{"kind": kind, "rate_per_h": 200, "satellite": NAMES[0]} for kind in ("reset", "bit-flip")]
    settings = {key: value for key, value in PRIVATE.items() if not key.endswith(("round_s", "deadline_s"))}
    settings |= {"training.mode": "twice", "duration_s": 600, "compute.flops": 5e4, "compute.boot_s": 0.5}
    settings |= {"faults": faults, "privacy.noise_multiplier": 50}
    run = fly_with_rows(tmp_path, settings, [], offering(Twice), copying_to(released := {}))
    counts = [len(released[name]) for name in NAMES]
    assert run.event_counts["record_corrupt"] and counts[0] != counts[1] == 12
    for first, second in combinations([each for own in released.values() for each in own], 2):
        assert abs(np.corrcoef(first, second)[0, 1]) < 0.4
    assert [row["epsilon"] for row in run.satellites] == [epsilon(50, count, 1e-5) for count in counts]
    assert run.summary["epsilon"] == epsilon(50, max(counts), 1e-5)


def test_each_satellite_is_charged_for_its_own_updates_even_those_that_never_arrive(tmp_path, capsys):
    faults = [
        {"kind": "loss", "satellite": NAMES[0], "at_s": 0},
        {"kind": "link-outage", "satellite": NAMES[1], "at_s": 100.5},
    ]
    run = fly(tmp_path, PRIVATE | {"faults": faults, "compute.flops": 1e5, "privacy.delta": 1e-6})
    assert_accounted(run)
    assert [row["updates_aggregated"] for row in run.satellites] == [0, 1, 3, 3]
    with (run.folder / "satellites.csv").open() as file:
        written = [float(row["epsilon"]) for row in csv.DictReader(file)]
    assert written == [epsilon(2, count, 1e-6) for count in (0, 2, 3, 3)]
    assert run.summary["epsilon"] == written[-1]
    assert run.summary["epsilon_any_rows"] == epsilon(1, 3, 1e-6)
    print_summary(run)
    for text in capsys.readouterr().out, (run.folder / "report.html").read_text():
        assert f"epsilon {written[-1]:.2f} at delta 1e-06" in text
    assert load(run.folder / "scenario.toml").by_key()["privacy.delta"] == 1e-6


def test_a_run_that_is_flying_or_was_stopped_has_its_epsilon_so_far(tmp_path):
    seen = []

    def watch(row):
        seen.append(Run(tmp_path / "run").summary["epsilon"])
        if row["round"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fly(tmp_path, PRIVATE, progress=watch)
    assert [*seen, Run(tmp_path / "run").summary["epsilon"]] == [epsilon(2, n, 1e-5) for n in (1, 2, 2)]


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"privacy.clip_norm": None}, "needs a clip_norm"),
        ({"privacy.noise_multiplier": 1e-300}, "must be 0, or at least"),
        ({"data.calibration": "training"}, "fits the preprocessing on the satellites' rows"),
        ({"training.mode": "scaffold"}, "variates would give away"),
        ({"model.learner": "circuit", "training.backend": "ibm"}, "send satellites' rows to its provider"),
    ],
)
def test_what_the_noise_cannot_cover_is_refused_before_launch(overrides, reason):
    with pytest.raises(InputError, match=reason):
        prepare_flight(load(PRIVATE, overrides, plugins=[SCAFFOLD]))


async def _read(satellite):
    return satellite.rows


async def _read_held_out(satellite):
    return satellite.held_out


async def _score(satellite):
    return await satellite.score(satellite.mission.initial_model)


async def _fit(satellite):
    return await satellite.train(satellite.mission.initial_model, 1, fit=lambda objective, _: objective.start)


@pytest.mark.parametrize("use", [_read, _read_held_out, _score, _fit])
def test_no_plugin_gets_at_the_rows_on_board(tmp_path, use):
    @dataclass(frozen=True)
    class Peek(Service):
        name = "peek"

        @on_boot(Satellite)
        async def peek(self, satellite):
            await use(satellite)

    [fault] = fly_with_rows(tmp_path, ONE_ROUND | {"duration_s": 60}, [], offering(Peek)).summary["faults"]
    assert fault["hook"] == "peek"
    assert "which [privacy] forbids" in fault["traceback"]
