"""Every hook. One hook for each kind of plugin returns named classes; the others only notify.

A plugin class is a frozen dataclass. Its `name` is what a scenario picks it by, and its fields are its
options, set in the same scenario table. It keeps no state on itself, and importing it loads nothing heavy.
"""
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import pluggy

if TYPE_CHECKING:
    from flightsw.executive.node import Satellite
    from flightsw.learner import Aggregator, Backend, Circuit, Optimizer
    from flightsw.partition import Partition
    from flightsw.payload import Codec
    from flightsw.protocols import Cipher, KeySource, Router, Service, TrainingMode

hookspec = pluggy.HookspecMarker("flightsw")
hookimpl = pluggy.HookimplMarker("flightsw")


class Kind(NamedTuple):
    """A kind of plugin: the hook that registers it, and the scenario key that picks one."""

    hook: str
    table: str
    key: str
    members: tuple[str, ...]
    """What its classes must have."""
    flies: bool = True


KINDS = {
    "mode": Kind("training_modes", "training", "mode", ("default_router",)),
    "router": Kind("routers", "routing", "protocol", ("clusters", "next_hop")),
    "keys": Kind("key_sources", "security", "keys", ("establish",)),
    "cipher": Kind("ciphers", "security", "cipher", ("messages_per_key", "key_bytes", "seal", "open")),
    "codec": Kind("codecs", "payload", "codec", ("encode", "decode")),
    "aggregator": Kind("aggregators", "training", "aggregator", ("combine", "advance")),
    "optimizer": Kind("optimizers", "training", "optimizer", ("evaluations", "minimize")),
    "backend": Kind("backends", "training", "backend", ("evaluations", "fit")),
    "partition": Kind("partitions", "data", "partition", ("assign",), flies=False),
    "circuit": Kind("circuits", "model", "circuit", ("features", "scaling", "build"), flies=False),
}


@hookspec
def training_modes() -> Iterable[type[TrainingMode]]:
    """Choices for `training.mode`: who trains what, and when."""


@hookspec
def routers() -> Iterable[type[Router]]:
    """Choices for `routing.protocol`: who takes part in a round, and each message's next hop."""


@hookspec
def key_sources() -> Iterable[type[KeySource]]:
    """Choices for `security.keys`: how the two ends of a link agree key."""


@hookspec
def ciphers() -> Iterable[type[Cipher]]:
    """Choices for `security.cipher`: how a message is sealed for one hop."""


@hookspec
def codecs() -> Iterable[type[Codec]]:
    """Choices for `payload.codec`: how a model's parameters become bytes, from end to end."""


@hookspec
def aggregators() -> Iterable[type[Aggregator]]:
    """Choices for `training.aggregator`: how models are merged, and the server's step."""


@hookspec
def optimizers() -> Iterable[type[Optimizer]]:
    """Choices for `training.optimizer`: how a local training moves the parameters."""


@hookspec
def backends() -> Iterable[type[Backend]]:
    """Choices for `training.backend`: what evaluates the circuit."""


@hookspec
def partitions() -> Iterable[type[Partition]]:
    """Choices for `data.partition`: which training rows each satellite gets. Runs on the ground."""


@hookspec
def circuits() -> Iterable[type[Circuit]]:
    """Choices for `model.circuit`: the Qiskit circuit that is trained. Runs on the ground."""


@hookspec
def services() -> Iterable[type[Service]]:
    """Handlers that run on every mission beside the chosen plugins, such as telemetry."""


@hookspec
def onboard_round_started(satellite: Satellite, round_number: int) -> None:
    """Called on board, inside the budgets, before a satellite trains. Rounds count from 1."""
