"""A model is a plugin. Its learner designs it once on the ground, and runs that design everywhere."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from flightsw.contracts import Plugin
from flightsw.declarations import Metric
from flightsw.errors import BrokenContract
from flightsw.learning.events import FORWARD_PASSES
from flightsw.units import Floats, Ints

if TYPE_CHECKING:
    from flightsw.learning.nodes import Satellite
    from flightsw.learning.objective import Objective

_SCORED_AT_ONCE = 1024


@dataclass(frozen=True)
class Rows:
    """Examples: a row of `features` for each of `labels`, which count classes from 0."""

    features: Floats
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)


class Score(NamedTuple):
    """The mean cross-entropy in nats, and the share of rows that are classed right."""

    loss: float
    accuracy: float


class Inputs(NamedTuple):
    """The features that a model wants. More than `most` are reduced by PCA."""

    most: int = 1024
    scaling: Literal["standard", "minmax"] = "standard"
    pixels: bool = False
    """Whether it takes images as their raw pixels, from 0 to 1, which are then never reduced."""
    dtype: Literal["float64", "float32"] = "float64"
    """That of the features: the same as its parameters will have."""


class Problem(NamedTuple):
    """What a model is designed for. `plugins` has the scenario's choices, by kind."""

    feature_count: int
    class_count: int
    rng: np.random.Generator
    plugins: Mapping[str, Any] = {}
    image_shape: tuple[int, int, int] | None = None
    """Where the features are raw pixels: the bands, height and width that a row is flattened from."""


@dataclass(frozen=True, eq=False)
class ModelDesign:
    """What flies, and is saved with a model. `files` is whatever else the learner needs to run it."""

    feature_count: int
    class_count: int
    initial_parameters: Floats
    files: dict[str, bytes] = field(default_factory=dict)
    trusted: bool = False
    """Whether code that it holds or names may run. A saved model's is not, unless its user says so."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """float32 if the initial parameters are, and else float64. Models and rows are kept in it."""
        return np.dtype(np.float32 if self.initial_parameters.dtype == np.float32 else np.float64)


class Architecture(ABC):
    """A model without its parameters, which every method is given as one flat array. It never changes."""

    layout: Mapping[str, tuple[int, ...]]
    """The name and shape of each part of the parameters, in order."""
    flops_per_row: int
    """Floating-point operations in one row's forward pass."""
    gradient_evaluations: int = 3
    """What one row's gradient costs, in forward passes."""
    statistics: int = 0
    """How many of the last parameters are running statistics. They are averaged, and take no server step."""

    @cached_property
    def parameter_count(self) -> int:
        """The size of the flat array."""
        return sum(map(prod, self.layout.values()))

    @property
    def statistics_slice(self) -> slice:
        """Where the running statistics are in the flat array. It is empty if there are none."""
        return slice(self.parameter_count - self.statistics, None)

    def split(self, parameters: Floats) -> list[Floats]:
        """A view of each part, in its shape."""
        return [parameters[span].reshape(shape) for span, shape in self._spans_and_shapes]

    @cached_property
    def _spans_and_shapes(self) -> list[tuple[slice, tuple[int, ...]]]:
        shapes = self.layout.values()
        ends = accumulate(map(prod, shapes))
        return [(slice(end - prod(shape), end), shape) for shape, end in zip(shapes, ends, strict=True)]

    @abstractmethod
    def probabilities(self, parameters: Floats, features: Floats) -> Floats:
        """Each class's probability, for each row."""

    def loss_and_gradient(self, parameters: Floats, features: Floats, labels: Ints) -> tuple[float, Floats]:
        """The mean cross-entropy and its gradient. A learner with a `fit` of its own may leave this out.

        It updates any running statistics in place, and gives them a gradient of 0.
        """
        raise NotImplementedError(
            f'{type(self).__name__} has no gradient. Write one, or set training.optimizer = "spsa"'
        )

    def score(self, parameters: Floats, features: Floats, labels: Ints) -> Score:
        """From `probabilities`, a batch at a time."""
        loss = right = 0.0
        for first in range(0, len(labels), _SCORED_AT_ONCE):
            part = slice(first, first + _SCORED_AT_ONCE)
            found = self.probabilities(parameters, features[part])
            of_labels = found[np.arange(len(found)), labels[part]]
            loss -= np.log(np.maximum(of_labels, 1e-300, dtype=np.float64)).sum()
            right += np.count_nonzero(found.argmax(axis=1) == labels[part])
        return Score(float(loss / len(labels)), float(right / len(labels)))

    def rehearse(self, parameters: Floats, batch_rows: int) -> None:
        """Use the memory that scoring and a gradient on so many rows will, where that is much.

        It is called before launch, in a process of its own, to find the budget that a satellite needs.
        """
        return

    def align(self, parameters: Floats, base: Floats) -> Floats:
        """Where other parameters give the same model, the form of each row that is nearest to `base`."""
        return parameters

    def checked(self, parameters: Floats) -> Floats:
        """Parameters that a plugin has returned. Call it while that plugin is still the one to blame."""
        if np.shape(parameters) != (wanted := (self.parameter_count,)):
            raise BrokenContract(f"It gave parameters of shape {np.shape(parameters)}, not {wanted}")
        return parameters


class Learner(Plugin):
    """A family of models."""

    plugin_kind = "learner"
    uses: ClassVar[tuple[str, ...]] = ()
    """Kinds of plugin that a scenario picks only for this learner."""
    work_metric: ClassVar[Metric] = FORWARD_PASSES
    """What its evaluations are counted as."""
    default_settings: ClassVar[Mapping[str, Any]] = {}
    """Dotted scenario keys, with values that suit it better than the usual. A mode's come first."""
    default_rates: ClassVar[Mapping[str, float]] = {}
    """The `training.learning_rate` that suits it, by the optimiser's name, where the usual does not."""

    def inputs(self, plugins: Mapping[str, Any]) -> Inputs:
        """On the ground, before the data is prepared. `plugins` has the scenario's choices, by kind."""
        return Inputs()

    @abstractmethod
    def design(self, problem: Problem) -> ModelDesign:
        """On the ground, once. Raises `InputError` if it has no model for the problem."""

    @abstractmethod
    def architecture(self, design: ModelDesign) -> Architecture:
        """On board, on the ground, and wherever a saved model predicts."""

    def objective(self, usual: "Objective", satellite: "Satellite", round_number: int) -> "Objective":
        """What one local training minimises, if that is not the usual."""
        return usual

    def evaluations(self, objective: "Objective", steps: int) -> int:
        """An upper bound on what `fit` costs, one row's forward pass being 1."""
        return objective.optimizer.evaluations(steps, len(objective.labels), objective.gradient_evaluations)

    def fit(self, objective: "Objective", steps: int, round_number: int) -> Floats:
        """One local training from `objective.start`. It is a job, so it must not touch the node."""
        with objective.calling("optimizer", "minimize"):
            return objective.architecture.checked(
                objective.optimizer.minimize(objective, steps, round_number)
            )
