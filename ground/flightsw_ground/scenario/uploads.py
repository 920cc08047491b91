"""Reads an upload and checks it against the mission: before launch, or when a live operator sends it."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, field, replace
from importlib.util import decode_source
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from flightsw import GROUND, InputError, Mission, to_ns
from flightsw.boot_loader import replaced_labels, with_upload
from flightsw.contracts import Plugin
from flightsw.hookspecs import table_of
from flightsw.plugin_source import PluginSource
from flightsw.registry import Registry
from flightsw_ground.scenario.layers import Setting, flatten
from flightsw_ground.scenario.plugin_calls import before_launch
from flightsw_ground.scenario.upload_messages import check_messages
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_ground.scenario.validation import as_table, build, option_fields
from flightsw_ground.suggestions import suggest

UPLOAD_LIMIT_BYTES = 1 << 20
UPLOADS_SERVICE = "service uploads"


@dataclass(frozen=True)
class CheckedUpload:
    """One that is ready to be signed."""

    settings: PluginUpload
    content: bytes
    """The file's bytes, which the run keeps."""
    text: str
    """What goes up."""
    satellites: tuple[str, ...]
    """Whom it is for, by name."""
    labels: Sequence[str] = ()
    """The plugins that it replaces, if it was loaded on the ground."""
    options: dict[str, bytes] = field(default_factory=dict)
    """As an `Image` has them."""
    notes: Sequence[str] = ()


class UploadChecker:
    def __init__(self, mission: Mission, unprepared: Sequence[Plugin]) -> None:
        """`unprepared` are the mission's plugins as the scenario gave them."""
        self._mission = mission
        self._unprepared = unprepared

    def check_scenario(self, uploads: Sequence[PluginUpload]) -> list[CheckedUpload]:
        """In the scenario's order."""
        checked = []
        for number, upload in enumerate(uploads, 1):
            try:
                checked.append(self.check(upload, read_upload(upload.plugin)))
            except InputError as error:
                raise InputError(f"uploads[{number}]: {error}") from error
        check_sequence(in_time_order(checked))
        return checked

    def check(self, upload: PluginUpload, content: bytes) -> CheckedUpload:
        text = text_of(upload.plugin, content)
        checked = CheckedUpload(upload, content, text, self._addressees(upload.satellites))
        self._check_room(checked)
        if to_ns(upload.at_s) >= self._mission.duration_ns:
            checked = replace(checked, notes=[f"The upload {upload.plugin} is due after the mission's end."])
        if not upload.check:
            return checked
        registry = load_upload(upload.plugin, text)
        try:
            return self._fitted(checked, registry)
        except InputError as error:
            raise InputError(f"{upload.plugin} cannot be uploaded. {error}") from error

    def _addressees(self, wanted: Sequence[str]) -> tuple[str, ...]:
        plan = self._mission.plan
        groups = {name: plan.places[name].group for name in plan.satellites}
        known, chosen = dict.fromkeys(filter(None, [*groups, *groups.values()])), set(wanted)
        for name in wanted:
            if name not in known:
                raise InputError(
                    f"This mission has no satellite or group {name!r}. {suggest(name, [*known])}"
                )
        return tuple(name for name, group in groups.items() if not chosen or chosen & {name, group})

    def _check_room(self, upload: CheckedUpload) -> None:
        needed_mib = 2 * len(zlib.compress(upload.text.encode())) / 2**20
        for name in upload.satellites:
            if (store_mib := self._mission.settings_of(name).budgets.store_mib) < needed_mib:
                raise InputError(
                    f"{upload.settings.plugin} needs {needed_mib:.3g} MiB of store, as a message and as an "
                    f"image, and {name} has {store_mib:g}. Shorten it, or raise budgets.store_mib."
                )

    def _fitted(self, upload: CheckedUpload, registry: Registry) -> CheckedUpload:
        """It goes through what the mission's own plugins did before launch, in their company."""
        mission, file = self._mission, upload.settings.plugin
        draft = before_launch(mission.with_plugins, self._unprepared, mission.round_hooks)
        if UPLOADS_SERVICE in registry.origins:
            raise InputError("It would replace the service that takes uploads, and so the way to mend it.")
        notes, options = list(upload.notes), {}
        for old in draft.plugins:
            if new_class := registry.classes[old.plugin_kind].get(old.name):
                notes += (f"In {file}, {note}" for note in _check_options(old, new_class))
        uploaded = before_launch(with_upload, draft, registry, {})
        uploaded.notes, labels = [], replaced_labels(draft, uploaded)
        check_messages(draft, uploaded)
        for flown, plugin in zip(mission.plugins, uploaded.plugins, strict=True):
            prepared = before_launch(plugin.prepare, uploaded) or plugin
            if plugin.plugin_label in labels and (own := _encoded(prepared)) != _encoded(flown):
                options[plugin.plugin_label] = own
        notes.append(
            f"{file} will replace {', '.join(labels)} on board. The ground keeps what it launched with."
        )
        if idle := [label for label in registry.origins if label not in (*labels, *registry.round_hooks)]:
            notes.append(
                f"In {file}, {', '.join(idle)} will not fly, since this mission has none of that name."
            )
        return replace(upload, labels=labels, options=options, notes=notes)


def read_upload(path: "str | PathLike[str]") -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(UPLOAD_LIMIT_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Give the path of a Python file."
        ) from error
    if len(content) > UPLOAD_LIMIT_BYTES:
        raise InputError(f"{path} is over the {UPLOAD_LIMIT_BYTES >> 20} MiB that an upload may have.")
    return content


def text_of(file: str, content: bytes) -> str:
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InputError(f"{file} is not Python text: {error}. Save it as UTF-8.") from error


def load_upload(file: str, text: str) -> Registry:
    try:
        return Registry([PluginSource(file, text, GROUND)])
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. To rehearse that on board, turn the upload's check off."
        ) from error


def in_time_order(uploads: Sequence[CheckedUpload]) -> list[CheckedUpload]:
    return sorted(uploads, key=lambda each: each.settings.at_s)


def check_sequence(uploads: Sequence[CheckedUpload]) -> None:
    """An upload that left out what an earlier one had mended would quietly bring the old bug back."""
    for earlier, later in combinations(uploads, 2):
        undone = [label for label in earlier.labels if label not in later.labels]
        if undone and later.settings.check and not set(earlier.satellites).isdisjoint(later.satellites):
            raise InputError(
                f"The upload {later.settings.plugin} lacks {', '.join(undone)}, which "
                f"{earlier.settings.plugin} brings before it. An upload takes the place of the whole of the "
                "last one, so put them all in the later file."
            )


def _check_options(old: Any, new_class: type[Any]) -> Iterator[str]:
    """Refuses the options that the new class would not take, and yields notes on the rest."""
    prefix = f"{table_of(old)}."
    settings = {
        key: Setting(value, "It keeps the options in flight", Path.cwd(), 0)
        for key, value in flatten(as_table(old), prefix)
    }
    build(new_class, prefix, settings)
    new_defaults = {each.name: each.default for each in option_fields(new_class)}
    for each in option_fields(old):
        key, value = prefix + each.name, getattr(old, each.name)
        if each.name not in new_defaults:
            if each.default is MISSING or value != each.default:
                raise InputError(f"The mission sets {key}, and its {old.plugin_label} has no such option.")
        elif value == each.default and as_table(value) != as_table(new_defaults[each.name]):
            yield f"the new default of {key} has no effect: an upload keeps the options in flight."


def _encoded(plugin: Plugin) -> bytes:
    return before_launch(msgspec.msgpack.encode, plugin)
