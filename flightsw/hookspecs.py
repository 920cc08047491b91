"""Every hook. One hook for each kind of plugin returns named classes; the others only notify.

A plugin class is a frozen dataclass. Its `name` is what a scenario picks it by, and its fields are its
options, set in the same scenario table. It keeps no state on itself, and importing it loads nothing heavy.
"""
# mypy: disable-error-code="empty-body"

from collections.abc import Iterable
from typing import Any, NamedTuple

import pluggy

from flightsw.contracts import Cipher, KeySource, Plugin, Router, Service, TrainingMode
from flightsw.learning.aggregation import Aggregator
from flightsw.learning.learner import Learner
from flightsw.learning.nodes import Satellite
from flightsw.learning.objective import Optimizer
from flightsw.learning.partition import Partition
from flightsw.learning.steps import UpdateStep
from flightsw.payload import Codec
from flightsw.quantum.backend import Backend
from flightsw.quantum.circuit import Circuit
from flightsw.topology import Topology

hookspec = pluggy.HookspecMarker("flightsw")
hookimpl = pluggy.HookimplMarker("flightsw")
"""Marks a function that has a hook's name."""


class Kind(NamedTuple):
    """A kind of plugin: the hook that registers it, its contract, and the scenario key that picks one."""

    hook: str
    contract: type[Plugin]
    table: str = ""
    key: str = ""
    flies: bool = True
    for_a_learner: bool = False
    """Whether it is picked only if the learner `uses` it."""


KINDS = {
    "mode": Kind("training_modes", TrainingMode, "training", "mode"),
    "router": Kind("routers", Router, "routing", "protocol"),
    "keys": Kind("key_sources", KeySource, "security", "keys"),
    "cipher": Kind("ciphers", Cipher, "security", "cipher"),
    "codec": Kind("codecs", Codec, "payload", "codec"),
    "aggregator": Kind("aggregators", Aggregator, "training", "aggregator"),
    "optimizer": Kind("optimizers", Optimizer, "training", "optimizer"),
    "partition": Kind("partitions", Partition, "data", "partition", flies=False),
    "topology": Kind("topologies", Topology, "links.isl", "topology", flies=False),
    "learner": Kind("learners", Learner, "model", "learner"),
    "backend": Kind("backends", Backend, "training", "backend", for_a_learner=True),
    "circuit": Kind("circuits", Circuit, "model", "circuit", flies=False, for_a_learner=True),
}
OPTIONAL_KINDS = {"service": Kind("services", Service), "step": Kind("update_steps", UpdateStep)}
"""No key picks these: all that are enabled fly."""
ALL_KINDS = KINDS | OPTIONAL_KINDS


def table_of(plugin: Any) -> str:
    """The scenario table that holds the options of a plugin, or of its class."""
    kind: str = plugin.plugin_kind
    return KINDS[kind].table if kind in KINDS else plugin.table or plugin.name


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
def topologies() -> Iterable[type[Topology]]:
    """Choices for `links.isl.topology`: which satellites link to which. Runs on the ground."""


@hookspec
def learners() -> Iterable[type[Learner]]:
    """Choices for `model.learner`: the kind of model that is trained."""


@hookspec
def circuits() -> Iterable[type[Circuit]]:
    """Choices for `model.circuit`: the Qiskit circuit that is trained. Runs on the ground."""


@hookspec
def services() -> Iterable[type[Service]]:
    """Handlers that run on every mission beside the chosen plugins, such as telemetry."""


@hookspec
def update_steps() -> Iterable[type[UpdateStep]]:
    """What each update passes through between its training and the codec."""


@hookspec
def onboard_round_started(satellite: Satellite, round_number: int) -> None:
    """Called on board, inside the budgets, before a satellite trains. Rounds count from 1."""
