"""What all parts of one node share: who it is, the time, the store, and what this step has to report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from math import inf
from typing import Any

import msgspec

from flightsw.contracts import Plugin
from flightsw.declarations import FLIGHTSW, Event, Metric, is_flightsws, name_of
from flightsw.executive.flash import STORE_DEVICE, LocalFlash
from flightsw.executive.meter import Call, Meter
from flightsw.executive.software import Provision, Software
from flightsw.executive.spacecraft import UNLIMITED
from flightsw.executive.store import Store
from flightsw.executive.values import encode, plain
from flightsw.link.context import LinkSetup
from flightsw.plan import GROUND

DeviceCall = Callable[[str, bytes], bytes]
SAFE_MODE = "safe"
"""While the store has this key, a node boots with only the plugins that run in safe mode."""


class Emitted(msgspec.Struct, array_like=True):
    """An event as it leaves the node."""

    owner: str
    name: str
    encoded: msgspec.Raw
    """Its fields, as MessagePack. The ground reads one of flightsw's own straight into its type."""

    @classmethod
    def of(cls, event: Event, emitter: str = FLIGHTSW) -> "Emitted":
        event_type = type(event)
        if is_flightsws(event_type):
            return cls(FLIGHTSW, name_of(event_type.__name__), msgspec.Raw(encode(event)))
        return cls.of_fields(emitter, name_of(event_type.__name__), as_fields(event))

    @classmethod
    def of_fields(cls, emitter: str, name: str, fields: dict[str, Any]) -> "Emitted":
        return cls(emitter, name, msgspec.Raw(encode(fields)))

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.msgpack.decode(self.encoded)
        return fields


def as_fields(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(event, enc_hook=plain, str_keys=True, builtin_types=(bytes,))
    return fields


class Core:
    def __init__(
        self,
        software: Software,
        provision: Provision,
        records: Mapping[str, bytes],
        device: DeviceCall,
        meter: Meter,
        flash: LocalFlash | None = None,
    ) -> None:
        self.settings = settings = software.settings_of(provision.name)
        self.software = software
        self.name = provision.name
        self.index = software.plan.index[provision.name]
        self.files = provision.files
        self.links = LinkSetup(
            software.plan,
            settings,
            software.frame_bytes,
            software.cipher,
            provision.secrets,
            provision.pads,
            software.model_bytes,
        )
        limit_bytes = inf if self.name == GROUND else settings.budgets.store_mib * 2**20
        self.store = Store(records, limit_bytes, lambda request: device(STORE_DEVICE, request), flash)
        self.device = device
        self.meter = meter
        self.now_ns = 0
        self.spacecraft = UNLIMITED
        self.events: list[Emitted] = []
        self.counts: defaultdict[tuple[str, str], float] = defaultdict(float)
        """By owner and name."""
        self.events_since_boot: Counter[type[Event]] = Counter()
        self.wants_reset = False

    def emit(self, event: Event, emitter: str = FLIGHTSW) -> None:
        self.events.append(Emitted.of(event, emitter))
        self.events_since_boot[type(event)] += 1

    def count(self, metric: Metric, amount: float = 1) -> None:
        self.counts[FLIGHTSW, metric.name] += amount

    def calling(self, plugin: Plugin, hook: str) -> Call:
        return self.meter.call(plugin.plugin_label, hook)
