"""The steps that an update passes through, between its training and the codec."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from flightsw.contracts import OptionalPlugin
from flightsw.errors import BrokenContract, InputError
from flightsw.payload import Codec, all_finite
from flightsw.units import Floats

if TYPE_CHECKING:
    from flightsw.learning.nodes import Satellite
    from flightsw.mission import Mission


class Form(NamedTuple):
    """What a step takes or gives. A difference is from the model that the training started from."""

    content: Literal["model", "difference"]
    numbers: Literal["floats", "integers"] = "floats"

    def __str__(self) -> str:
        return f"a {self.content} in {self.numbers}"


FORMS = {Form("model"), Form("difference"), Form("model", "integers"), Form("difference", "integers")}


class UpdateStep(OptionalPlugin):
    """Changes each update as its training ends, or wraps the codec, or both."""

    plugin_kind = "step"
    order: ClassVar[int] = 0
    """Steps run from the lowest to the highest, and then by name."""
    takes: ClassVar[Form] = Form("model")
    """In floats, models and differences are turned into each other as needed."""
    gives: ClassVar[Form] = Form("model")
    """The last step must give floats."""

    @property
    def guards_rows(self) -> bool:
        """Whether all that a satellite sends of its rows must pass through this step.

        If so, no plugin may read the rows on board, and the step is also given updates that are not finite.
        """
        return False

    def apply(self, satellite: "Satellite", values: Floats, round_number: int) -> Floats:
        """The values to pass on, of the same shape."""
        return values

    def wrap_codec(self, codec: Codec, mission: "Mission") -> Codec:
        """The codec for models and differences. Raises `InputError` if it cannot work with this one."""
        return codec


def in_order(steps: Sequence[UpdateStep]) -> list[UpdateStep]:
    """The chain, or `InputError` where one step cannot take what the last one gives."""
    chain = sorted(steps, key=lambda step: (step.order, step.name))
    named = {f"the step {step.name!r}": step for step in _that_apply(chain)}
    givers = [("training", Form("model")), *((name, step.gives) for name, step in named.items())]
    takers = [*((name, step.takes) for name, step in named.items()), ("the codec", Form("model"))]
    for (giver, gives), (taker, takes) in zip(givers, takers, strict=True):
        if gives != takes and "integers" in (gives.numbers, takes.numbers):
            raise InputError(
                f"The steps of an update do not fit: {giver} gives {gives}, and {taker} takes {takes}. "
                "Enable a step that goes between them, or disable one."
            )
    return chain


def apply_steps(satellite: "Satellite", values: Floats, base: Floats, round_number: int) -> Floats:
    # An update that has diverged is dropped, unless a guard must hide that its rows made it diverge.
    if not all_finite(values) and not guard_among(satellite.mission.steps):
        return values
    content, shape = "model", values.shape
    for step in _that_apply(satellite.mission.steps):
        if content != step.takes.content:
            values = base + values if content == "difference" else values - base
        with satellite.calling(step, "apply"):
            values = np.asarray(step.apply(satellite.for_plugin(step), values, round_number))
            if values.shape != shape or (values.dtype.kind == "f") != (step.gives.numbers == "floats"):
                raise BrokenContract(
                    f"It gave {values.dtype} of shape {values.shape}, not {step.gives} of {shape}"
                )
        content = step.gives.content
    return base + values if content == "difference" else values


def guard_among(steps: Iterable[UpdateStep]) -> UpdateStep | None:
    """The step that `guards_rows`, if there is one."""
    return next((step for step in steps if step.guards_rows), None)


def refuse_if_guarded(steps: Iterable[UpdateStep], use: str) -> None:
    """What a plugin learns of the rows in any other way, it could send round the guard."""
    if guard := guard_among(steps):
        raise PermissionError(
            f"It {use}, which [{guard.table or guard.name}] forbids: all that a satellite sends of its rows "
            f"must pass through the step {guard.name!r}. Fly one without the other"
        )


def _that_apply(steps: Sequence[UpdateStep]) -> list[UpdateStep]:
    """Without those that only wrap the codec."""
    return [step for step in steps if type(step).apply is not UpdateStep.apply]
