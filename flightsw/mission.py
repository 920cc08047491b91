"""What nodes are given before launch.

The `Manifest` is the same for all and holds nothing private, so it is loaded once, as a `Mission`, before
satellites are forked.
"""

from collections.abc import Callable, Sequence
from copy import copy
from hashlib import sha256
from typing import Any, Self, cast

import msgspec
import numpy as np

from flightsw.contracts import KeySource, Service, TrainingMode
from flightsw.declarations import name_of
from flightsw.errors import InputError
from flightsw.executive.messages import Command
from flightsw.executive.node import BaseNode
from flightsw.executive.software import Software
from flightsw.executive.triggers import triggers_of
from flightsw.executive.values import decode_as
from flightsw.learning.aggregation import Aggregator
from flightsw.learning.learner import Architecture, Learner, ModelDesign
from flightsw.learning.masking import Masking
from flightsw.learning.model import Model
from flightsw.learning.nodes import Ground, Node, Satellite
from flightsw.learning.objective import Optimizer
from flightsw.learning.packing import ModelPacker
from flightsw.learning.steps import UpdateStep, in_order
from flightsw.link.pieces import piece_bytes
from flightsw.payload import Codec
from flightsw.plan import GROUND, WINDOW, ContactPlan, Place
from flightsw.plugin_source import PluginSource
from flightsw.quantum.backend import Backend
from flightsw.registry import Registry
from flightsw.settings import FlightSettings


class Choice(msgspec.Struct, frozen=True):
    """A plugin that flies, with its options as MessagePack."""

    kind: str
    name: str
    options: bytes


class Manifest(msgspec.Struct, frozen=True):
    seed: int
    start_unix_ns: int
    duration_ns: int
    frame_bytes: int
    settings: FlightSettings
    satellites: tuple[str, ...]
    places: tuple[Place, ...]
    group_settings: dict[str, FlightSettings]
    windows: bytes
    orbits: bytes
    design: bytes
    sources: tuple[PluginSource, ...]
    choices: tuple[Choice, ...]
    samples: dict[str, int] = {}
    upload_key: bytes = b""
    """The public key that uploads are signed under. Without one, no satellite runs any."""
    awaiting_uploads: tuple[str, ...] = ()
    """The satellites that the scenario's uploads are for, so that a seat can refuse before launch."""


class Mission(Software):
    """What every node knows: the settings, the contact plan, the model and the chosen plugins."""

    def __init__(self, manifest: Manifest, registry: Registry) -> None:
        self.seed = manifest.seed
        self.start_unix_ns = manifest.start_unix_ns
        self.duration_ns = manifest.duration_ns
        """When the mission ends at the latest."""
        self.frame_bytes = manifest.frame_bytes
        self.settings = manifest.settings
        """Those that all nodes share. `settings_of` has a group's own hardware too."""
        self._group_settings = manifest.group_settings
        windows = np.frombuffer(manifest.windows, WINDOW)
        self.plan = ContactPlan(manifest.satellites, windows, manifest.places, manifest.orbits)
        self.samples = manifest.samples
        """How many rows each satellite trains on, by name."""
        self.upload_key = manifest.upload_key
        """The public key that uploads are signed under; empty if it takes none."""
        self.round_hooks = registry.round_hooks
        self.origins = registry.origins
        """The module or the file that each plugin was launched from, by its label."""
        self.notes: list[str] = []
        """What `prepare` methods want the user to know."""
        self.design = decode_as(manifest.design, ModelDesign)
        self.initial_model = Model(self.design.initial_parameters)
        """The `Model` that every node is launched with."""
        plugins = [
            msgspec.msgpack.decode(each.options, type=registry.classes[each.kind][each.name])
            for each in manifest.choices
        ]
        self._take(plugins, None)

    def with_plugins(self, plugins: Sequence[Any], round_hooks: dict[str, Callable[..., object]]) -> Self:
        """A copy that flies others in their places, as a satellite does after an upload."""
        mission = copy(self)
        mission.round_hooks = round_hooks
        keeps_learner = any(each is self.learner for each in plugins)
        mission._take(plugins, self.architecture if keeps_learner else None)  # noqa: SLF001
        return mission

    def _take(self, plugins: Sequence[Any], architecture: Architecture | None) -> None:
        self.plugins = plugins
        self.chosen: dict[str, Any] = {plugin.plugin_kind: plugin for plugin in self.plugins}
        """The plugin of each kind that a key picks. Most are attributes too, such as `mode`."""
        self.mode: TrainingMode = self.chosen["mode"]
        self.router, self.cipher = self.chosen["router"], self.chosen["cipher"]
        security = self.settings.security
        key_sources = {each.name: each for each in self.plugins if isinstance(each, KeySource)}
        self.keys = self.chosen["keys"] = key_sources[security.keys]
        self.isl_keys = key_sources[security.isl_keys or security.keys]
        self.codec: Codec = self.chosen["codec"]
        self.aggregator: Aggregator = self.chosen["aggregator"]
        self.optimizer: Optimizer = self.chosen["optimizer"]
        self.learner: Learner = self.chosen["learner"]
        self.services = [each for each in self.plugins if isinstance(each, Service)]
        self.masking = next((each for each in self.services if isinstance(each, Masking)), None)
        """The `Masking` among the services, if one flies."""
        self.steps = in_order([each for each in self.plugins if isinstance(each, UpdateStep)])
        self.architecture: Architecture = architecture or self.learner.architecture(self.design)
        """The `Architecture` of the model."""
        self.wrapped_codec = self.codec
        for step in self.steps:
            self.wrapped_codec = step.wrap_codec(self.wrapped_codec, self)
        packed_bytes = 4 * self.architecture.parameter_count + self.wrapped_codec.overhead_bytes
        packed_bytes += self.masking.overhead_bytes(self) if self.masking else 0
        self.model_bytes: int = 256 + (self.settings.payload.model_bytes or packed_bytes)
        """A generous size for a message that holds one model, for planning."""
        self.piece_bytes: int = piece_bytes(self.model_bytes, self.plan)
        """That of the pieces in which it crosses links, over several contacts if it must."""

    @property
    def mission_id(self) -> bytes:
        """A digest of its seed, start, satellites and key, which every upload's signature covers."""
        identity = (
            "flightsw upload",
            self.seed,
            str(self.start_unix_ns),
            self.plan.satellites,
            self.upload_key,
        )
        return sha256(msgspec.msgpack.encode(identity)).digest()

    @property
    def backend(self) -> Backend:
        """Only where the learner uses one."""
        return cast(Backend, self.chosen["backend"])

    @property
    def commands(self) -> dict[str, type[Command]]:
        """The `Command`s that the plugins handle, by the name that a scenario gives them."""
        handled = (
            each.message for plugin in self.plugins for each in triggers_of(cast(type, type(plugin))).values()
        )
        commands: dict[str, type[Command]] = {}
        for each in handled:
            if (
                issubclass(each, Command)
                and commands.setdefault(name_of(each.__name__, "-"), each) is not each
            ):
                raise InputError(
                    f"Two plugins each have a command named {each.__name__}. Rename one of them."
                )
        return commands

    def settings_of(self, name: str) -> FlightSettings:
        """A node's settings, with the hardware of its group."""
        return self.settings if name == GROUND else self._group_settings[self.plan.places[name].group]

    def node_type(self, name: str) -> type[Node]:
        return Ground if name == GROUND else Satellite

    def packer(self, node: BaseNode) -> ModelPacker:
        return ModelPacker(cast(Node, node))
