"""Every numeric option of the scenario and the built-in plugins, and a small mission in which it matters."""

import json
import math
from dataclasses import MISSING, dataclass

import numpy as np

from flightsw import QpuError
from flightsw_ground import InputError, MissionFailed
from flightsw_ground.authoring.reference.outline import Option, ScenarioSection, outline
from flightsw_ground.scenario.plugins import find_plugins
from flightsw_plugins.telemetry import service
from support import fly

MISSION = {
    "constellation.walker": "53:12/1/0",
    "model.circuit": "zz-real-amplitudes",
    "training.rounds": 2,
    "training.steps": 2,
    "duration_s": 900,
}
_RADIO = {"frequency_ghz": 2.2, "power_dbw": 3, "gain_dbi": 6, "g_over_t_db_k": 20}
_ONE_SATELLITE = {"constellation.walker": "53:1/1/0", "links.always_connected": True, "training.rounds": 1}
_ENFORCED = _ONE_SATELLITE | {"runtime.isolation": "process"}
_ON_A_QPU = _ONE_SATELLITE | {"training.steps": 1, "training.batch_size": 2, "qpu.evaluation_rows": 2}
_TELEPORTING = {"security.teleport_parameters": 2}
# What options that start like this need, to have an effect or to be quick at their largest.
_NEEDS = {
    "duration_s": {"constellation.walker": "53:1/1/0"},
    "training.rounds": {"duration_s": 15},
    "training.steps": {"compute.flops": 1e5},
    "model.": _ONE_SATELLITE | {"training.steps": 1, "training.batch_size": 2},
    "budgets.": _ENFORCED,
    "qpu.": _ON_A_QPU | {"training.backend": "aer"},
    "qpu.steps": {"compute.flops": 1e3},
    "quantum.bell_pair": _TELEPORTING,
    "security.teleport": _TELEPORTING,
}
_PLUGIN_NEEDS = {
    "ring": {"training.mode": "orbital"},
    "mlp": {"model.circuit": "reupload"},
    "aer": _ON_A_QPU,
    "fake": _ON_A_QPU | {"training.device": "manila"},
    "qiskit-ml": _ONE_SATELLITE | {"training.optimizer": "cobyla", "data.test_fraction": 0.8},
}
_FAULT_KINDS = {"scale": "poison", "bits": "bit-flip", "duration_s": "link-outage"}


@dataclass(frozen=True)
class Number:
    section: ScenarioSection
    option: Option
    schema: dict
    """Of the number itself."""
    lengths: tuple[int, ...]
    """Of the lists that it is in, from the innermost out."""

    @property
    def key(self):
        return ".".join((*self.section.path, self.option.name))

    def __str__(self):
        return f"{self.key}[{self.section.plugin[1]}]" if self.section.plugin else self.key

    def edge(self, direction):
        """The last value that is allowed going down (-1) or up (1), and the first that is not."""
        inclusive, exclusive = (
            ("minimum", "exclusiveMinimum") if direction < 0 else ("maximum", "exclusiveMaximum")
        )
        assert inclusive in self.schema or exclusive in self.schema, f"{self} has no {inclusive}"
        if inclusive in self.schema:
            return self.schema[inclusive], self._step(self.schema[inclusive], direction)
        return self._step(self.schema[exclusive], -direction), self.schema[exclusive]

    def _step(self, value, direction):
        if self.schema["type"] == "integer":
            return int(value) + direction
        return math.nextafter(value, direction * math.inf)

    def settings(self, value):
        """Overrides that give the option this value, and make it matter."""
        section, name, settings = self.section, self.option.name, {}
        if section.plugin:
            picker, plugin = section.plugin
            settings |= {f"{section.table}.{picker}": plugin} | _PLUGIN_NEEDS.get(plugin, {})
        for start, needs in _NEEDS.items():
            settings |= needs if self.key.startswith(start) else {}
        if section.path == ("groups",):
            shell = {"name": "shell", "walker": "53:12/1/0", name: value}
            return {"constellation.walker": None, "groups": [shell]}
        if section.path == ("faults",):
            when = {} if name == "rate_per_h" else {"at_s": 0.5}
            return {"faults": [{"kind": _FAULT_KINDS.get(name, "reset"), **when, name: value}]}
        if section.path == ("uploads",):
            return {"uploads": [{"plugin": service.__file__, name: value}]}
        if section.path == ("telemetry", "commands"):
            row = {"command": "set-parameter", "parameter": "housekeeping_s", "value": 60}
            return {"telemetry.commands": [row | {name: value}]}
        if any(each.name == "frequency_ghz" and each.default is MISSING for each in section.options):
            settings |= {".".join((*section.path, key)): figure for key, figure in _RADIO.items()}
        for length in self.lengths:
            value = [value] * length
        return settings | {self.key: value}


def _numbers(schema, lengths=()):
    if schema.get("type") in ("integer", "number"):
        yield schema, lengths
    for form in schema.get("anyOf", ()):
        yield from _numbers(form, lengths)
    if item := schema.get("items") or schema.get("prefixItems", [None])[0]:
        yield from _numbers(item, (schema.get("maxItems", 1), *lengths))


NUMBERS = [
    Number(section, option, *found)
    for section in outline(find_plugins())
    for option in section.options
    for found in _numbers(option.schema)
]


def _write_table(path):
    """Few rows, so that the widest circuits and the most shots take seconds."""
    labels = np.arange(60) % 2
    rows = np.column_stack([np.random.default_rng(0).normal(labels[:, None], size=(60, 16)), labels])
    np.savetxt(path, rows, "%g", ",", header=",".join([*"abcdefghijklmnop", "label"]), comments="")
    return path


def assert_ends_cleanly(folder, number, direction):
    """It flies, is refused, or fails for a reason that it names. Only a budget may fault a satellite."""
    table = {"data.source": _write_table(folder / "table.csv")}
    try:
        summary = fly(folder, MISSION | table | number.settings(number.edge(direction)[0])).summary
    except InputError as refusal:
        assert "has no effect" not in str(refusal) and "is not a setting" not in str(refusal)
        return
    except QpuError:
        assert number.key == "qpu.timeout_s"
        return
    except MissionFailed as failure:
        summary = failure.run.summary
    faults = [
        fault for fault in summary["faults"] if fault["cause"] == "exception" or number.key[:8] != "budgets."
    ]
    assert not faults, faults[0]["traceback"]
    json.dumps(summary, allow_nan=False)
