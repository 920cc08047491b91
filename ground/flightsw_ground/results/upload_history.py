"""Follows which version each satellite runs: to name the file in a fault, and to tell which were mended.

A fault is mended on a satellite that ends the mission on a later version, has trained under it or confirmed
it, and either has the plugin at fault replaced by it, or had been stopped by that fault.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from flightsw import SECOND_NS, Event
from flightsw.boot_loader import upload_label
from flightsw.executive.events import SafeMode
from flightsw.executive.images import ImageBooted, ImageConfirmed, ImageInstalled, ImageRolledBack
from flightsw.learning.events import UpdateTrained
from flightsw_ground.results.faults import Culprit
from flightsw_ground.scenario.uploads import CheckedUpload


@dataclass
class _PastFault:
    version: int
    label: str
    has_stopped_it: bool = False


@dataclass
class _SatelliteSoftware:
    installed: int = 0
    running: int = 0
    """It lags `installed` until the reset that follows."""
    good: int = 0
    trained_under: set[int] = field(default_factory=set)
    rolled_back: set[int] = field(default_factory=set)
    ever_installed: set[int] = field(default_factory=set)
    faults: dict[Culprit, _PastFault] = field(default_factory=dict)

    def skipped(self, version: int) -> bool:
        """Whether a later one got there first."""
        return version not in self.ever_installed and max(self.ever_installed, default=0) > version


class UploadHistory:
    def __init__(self, scheduled: Sequence[CheckedUpload]) -> None:
        self._unsent = list(scheduled)
        self._sent: dict[int, dict[str, Any]] = {}
        self._addressees: dict[int, tuple[str, ...]] = {}
        self._labels: dict[int, list[str]] = {}
        self._software: defaultdict[str, _SatelliteSoftware] = defaultdict(_SatelliteSoftware)

    def __bool__(self) -> bool:
        return bool(self._sent or self._unsent)

    def note_sent(self, upload: CheckedUpload, version: int, now_ns: int, size_bytes: int) -> None:
        self._unsent = [each for each in self._unsent if each is not upload]
        sent = {"version": version, "sent_s": now_ns / SECOND_NS, "bytes": size_bytes}
        self._sent[version] = _described(upload) | sent
        self._addressees[version] = upload.satellites
        if upload.labels:
            self._labels[version] = list(upload.labels)

    def hear(self, node: str, event: Event) -> None:
        own = self._software[node]
        match event:
            case ImageInstalled():
                own.installed = event.version
                own.ever_installed.add(event.version)
            case ImageBooted():
                own.running, self._labels[event.version] = event.version, event.plugins
            case ImageConfirmed():
                own.good = event.version
            case ImageRolledBack():
                own.installed = own.running = own.good = event.to_version
                own.rolled_back.add(event.version)
            case UpdateTrained():
                own.trained_under.add(own.running)
        if isinstance(event, SafeMode | ImageRolledBack) and own.faults:
            next(reversed(own.faults.values())).has_stopped_it = True

    def file_of(self, node: str, label: str) -> str | None:
        """The upload that a plugin on a node came from, if any. One that never booted answers for all."""
        version = self.version_of(node)
        is_its_own = label in self._labels.get(version, [label]) or label == upload_label(version)
        return f"{self._sent[version]['file']} (upload {version})" if version and is_its_own else None

    def note_fault(self, node: str, culprit: Culprit, label: str) -> None:
        faults = self._software[node].faults
        # The latest goes last.
        faults.pop(culprit, None)
        faults[culprit] = _PastFault(self.version_of(node), label.partition(",")[0])

    def with_mended(self, faults: Mapping[Culprit, dict[str, Any]]) -> list[dict[str, Any]]:
        """The summary's `faults`. With uploads, each says on which of its nodes it was mended."""
        if not self:
            return list(faults.values())
        return [
            fault | {"mended_on": [node for node in fault["nodes"] if self._is_mended(node, culprit)]}
            for culprit, fault in faults.items()
        ]

    def _is_mended(self, node: str, culprit: Culprit) -> bool:
        own = self._software[node]
        fault = own.faults[culprit]
        proven = {own.good} | ({own.installed} & own.trained_under)
        return any(
            version > fault.version and (fault.has_stopped_it or fault.label in self._labels[version])
            for version in proven
        )

    def version_of(self, node: str) -> int:
        """The one that it runs, or is about to boot."""
        return self._software[node].installed

    def rows(self) -> list[dict[str, Any]]:
        """The summary's `uploads`. The counts are of satellites."""
        fleet = list(self._software.values())
        sent = [
            row
            | {
                "plugins": self._labels.get(version, []),
                "installed": sum(version in each.ever_installed for each in fleet),
                "overtaken": sum(self._software[name].skipped(version) for name in self._addressees[version]),
                "rolled_back": sum(version in each.rolled_back for each in fleet),
                "running": sum(each.installed == version for each in fleet),
                "on_trial": sum(each.installed == version != each.good for each in fleet),
            }
            for version, row in self._sent.items()
        ]
        return sent + [_described(each) | {"version": None} for each in self._unsent]


def _described(upload: CheckedUpload) -> dict[str, Any]:
    digest = sha256(upload.content).hexdigest()
    return {"file": upload.settings.plugin, "sha256": digest, "satellites": len(upload.satellites)}
