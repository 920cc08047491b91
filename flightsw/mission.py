"""What nodes are given before launch.

The `Manifest` is the same for all and holds nothing private, so it is loaded once, as a `Mission`, before
satellites are forked. A `Provision` is one node's own: its data and its secrets.
"""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from flightsw.errors import InputError
from flightsw.learner import Aggregator, Backend, Classifier, Optimizer
from flightsw.model import Model
from flightsw.payload import Codec
from flightsw.plan import GROUND, WINDOW, ContactPlan
from flightsw.protocols import Cipher, KeySource, Router, Service, TrainingMode
from flightsw.quantum.teleporting import Teleporting
from flightsw.registry import PluginSource, Registry
from flightsw.settings import FlightSettings
from flightsw.units import Floats, Ints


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
    windows: bytes
    classifier: bytes
    initial_parameters: bytes
    sources: tuple[PluginSource, ...]
    choices: tuple[Choice, ...]


class PackedRows(msgspec.Struct, frozen=True):
    features: bytes = b""
    labels: bytes = b""

    def unpack(self) -> tuple[Floats, Ints]:
        labels = np.frombuffer(self.labels, np.int64)
        return np.frombuffer(self.features).reshape(len(labels), -1 if len(labels) else 0), labels


class Poison(msgspec.Struct, frozen=True):
    """An injected fault: in this span, a satellite's updates are multiplied by `scale`."""

    start_ns: int
    end_ns: int
    scale: float


class Provision(msgspec.Struct, frozen=True):
    name: str
    secrets: dict[str, bytes]
    """For each peer, the secret that authenticates their link."""
    pads: dict[str, bytes]
    """For each peer, key that their pool starts with."""
    train: PackedRows = PackedRows()
    held_out: PackedRows = PackedRows()
    poison: tuple[Poison, ...] = ()


class Mission:
    """What every node knows: the settings, the contact plan, the circuit and the chosen plugins."""

    def __init__(self, manifest: Manifest, registry: Registry) -> None:
        self.seed = manifest.seed
        self.start_unix_ns = manifest.start_unix_ns
        self.duration_ns = manifest.duration_ns
        self.frame_bytes = manifest.frame_bytes
        self.settings = manifest.settings
        self.plan = ContactPlan(manifest.satellites, np.frombuffer(manifest.windows, WINDOW))
        self.classifier = Classifier.from_bytes(manifest.classifier)
        self.initial_model = Model(np.frombuffer(manifest.initial_parameters))
        self.hook = registry.hook
        self.notes: list[str] = []
        """What `prepare` methods want the user to know."""
        self.plugins: list[tuple[str, Any]] = [
            (each.kind, msgspec.msgpack.decode(each.options, type=registry.classes[each.kind][each.name]))
            for each in manifest.choices
        ]
        chosen = dict(self.plugins)
        self.mode: TrainingMode = chosen["mode"]
        self.router: Router = chosen["router"]
        self.keys: KeySource = chosen["keys"]
        self.cipher: Cipher = chosen["cipher"]
        self.codec: Codec = Teleporting.wrap(
            chosen["codec"], self.settings.security, self.classifier.parameter_count
        )
        self.aggregator: Aggregator = chosen["aggregator"]
        self.optimizer: Optimizer = chosen["optimizer"]
        self.backend: Backend = chosen["backend"]
        self.services: list[Service] = [plugin for kind, plugin in self.plugins if kind == "service"]
        self._check_eavesdropper()

    @cached_property
    def model_bytes(self) -> int:
        """A generous size for a message that holds one model, for planning."""
        corrections = self.codec.size_bytes if isinstance(self.codec, Teleporting) else 0
        return 4 * self.classifier.parameter_count + 256 + corrections

    def _check_eavesdropper(self) -> None:
        security = self.settings.security
        for a, b in security.eavesdrop_links:
            if a not in self.plan.index or b not in self.plan.index or not self.plan.next_contact(a, b, 0):
                raise InputError(
                    f"security.eavesdrop_links: there is never a link between {a!r} and {b!r}. "
                    f'`flightsw contacts` lists the links; every station is "{GROUND}".'
                )
        quantum_keys = getattr(self.keys, "uses_photons", False) and self.cipher.key_bytes(1)
        if security.eavesdrop_fraction and not (quantum_keys or security.teleport_parameters):
            self.notes.append("The eavesdropper has nothing to intercept: no link of this mission uses QKD.")
