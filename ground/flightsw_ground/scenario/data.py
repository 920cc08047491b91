"""From a scenario to each satellite's rows, and to the problem that its model is designed for."""

from flightsw import InputError, stream
from flightsw.hookspecs import table_of
from flightsw.learning import Inputs, Problem, UpdateStep
from flightsw.learning.steps import guard_among
from flightsw_ground.data import Dataset, Preprocessing, prepare
from flightsw_ground.scenario.loading import Setup
from flightsw_ground.world.orbits import Sky


def share_data(
    setup: Setup, sky: Sky, inputs: Inputs, fitted: Preprocessing | None
) -> tuple[Dataset, Problem]:
    settings, seed, partition = setup.scenario.data, setup.scenario.seed, setup.plugins["partition"]
    guard = guard_among(each for each in setup.optional if isinstance(each, UpdateStep) and each.enabled)
    if guard and settings.calibration == "training":
        raise InputError(
            'data.calibration = "training" fits the preprocessing on the satellites\' rows, and gives it to '
            f'every node, which [{table_of(guard)}] cannot cover. Use "sample".'
        )
    dataset = prepare(
        settings,
        partition,
        sky.names,
        inputs.most,
        inputs.scaling,
        seed,
        fitted=fitted,
        orbits=sky.orbits,
        pixels=inputs.pixels,
        dtype=inputs.dtype,
    )
    rng = stream(seed, "initial model")
    return dataset, Problem(
        dataset.feature_count, len(dataset.classes), rng, setup.plugins, dataset.preprocessing.image_shape
    )
