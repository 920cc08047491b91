"""What learning reports. The observer scores rounds and accounts for updates from these alone."""

from typing import Literal

from flightsw.declarations import Event, Metric


class RoundStarted(Event):
    """A mode marked the start of a round."""

    round_number: int


class RolesAssigned(Event):
    """The router chose a round's primaries, and the members of each."""

    clusters: dict[str, list[str]]
    deadline_ns: int | None = None


class UpdateTrained(Event):
    """A local training ended. The scores are on the satellite's own rows, and on those that it holds out.

    `norm` is the update's size: how far it moves the parameters, after any steps.
    """

    update: int
    steps: int
    round_number: int
    needed_ns: int
    room_ns: int
    train_loss: float | None = None
    train_accuracy: float | None = None
    test_loss: float | None = None
    test_accuracy: float | None = None
    norm: float | None = None


class TrainingCutShort(Event):
    """Not all of a training's steps fitted before its deadline."""

    warning, code = "training|trainings cut short", 8
    steps: int
    round_number: int
    needed_ns: int
    room_ns: int
    cause: Literal["time", "charge", "heat", "device"] = "time"


class ModelHop(Event):
    """A message with a model arrived from a neighbour."""

    peer: str
    size_bytes: int
    updates: int


class ModelPublished(Event):
    """A model was named as a round's result. Its parameters are kept with the round."""

    round_number: int
    updates: list[int]
    parameters: bytes = b""


class ModelAdopted(Event):
    """A node took a model as its own, without publishing it. It is scored on its held-out rows."""

    round_number: int
    updates: list[int]
    parameters: bytes = b""


class RoundEmpty(Event):
    """A round was published with no new update in it."""

    warning = "round|rounds with no update"
    round_number: int


class RoundPutOff(Event):
    """Fewer satellites could take part than a secure sum may be opened with, so no round was begun."""

    warning = "time|times that too few satellites were in reach for a secure sum"
    satellites: int
    least: int


class LapVoid(Event):
    """A mode gave a round up. It is recorded only once a later round is published and this one was not."""

    round_number: int


class MissionFinished(Event):
    """A plugin ended the mission, and perhaps named its result."""

    reason: str
    round_number: int | None = None
    updates: list[int] | None = None
    parameters: bytes = b""


class UpdatesDropped(Event):
    """A copy of some updates was given up."""

    updates: list[int]
    reason: str


class UpdatesStranded(Event):
    """A node was switched off with updates in its store. That is their fate unless more is heard of them."""

    updates: list[int]
    reason: str


class ModelNotFinite(Event):
    """A model had diverged, and was left out."""

    warning, code = "model|models not finite", 9


class ModelTooLarge(Event):
    """A model had values that the codec cannot carry."""

    warning = "model|models too large for the codec"
    reason: str


class ModelUndecodable(Event):
    """The codec could not read a model that arrived."""

    warning = "model|models undecodable"
    sender: str
    reason: str


PAYLOAD_BYTES = Metric("payload_bytes", "What the codec made of models, differences and arrays.")
MODELS_LATE = Metric("models_late", "Messages with models that expired on the way, each counted once.")
FORWARD_PASSES = Metric("forward_passes", "The cost of local trainings, one row's forward pass being 1.")
