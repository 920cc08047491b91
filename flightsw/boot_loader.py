"""Boots a node: with the software that it was launched with, or with the image that its store holds.

Nodes may share a process and its `Mission`, so one that has an image is given a `Mission` of its own.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from flightsw.contracts import Plugin
from flightsw.errors import InputError
from flightsw.executive.core import Core, DeviceCall
from flightsw.executive.executive import Executive
from flightsw.executive.flash import LocalFlash
from flightsw.executive.images import VERSIONS, Image, ImageBooted, image_to_boot
from flightsw.executive.meter import Meter
from flightsw.executive.software import Provision
from flightsw.mission import Mission
from flightsw.plugin_source import PluginSource
from flightsw.registry import Registry


def boot(
    mission: Mission,
    provision: Provision,
    records: Mapping[str, bytes],
    device: DeviceCall,
    meter: Meter,
    flash: LocalFlash | None,
) -> Executive:
    core = Core(mission, provision, records, device, meter, flash)
    if VERSIONS in records and (image := image_to_boot(core)):
        with meter.call(upload_label(image.version), "load"):
            uploaded = with_upload(mission, _load(image, provision.name), image.options)
        # A core is built round its software. The new one goes on with what choosing the image changed.
        chooser, core = core, Core(uploaded, provision, {}, device, meter)
        core.store, core.events, core.events_since_boot = (
            chooser.store,
            chooser.events,
            chooser.events_since_boot,
        )
        core.emit(ImageBooted(image.version, replaced_labels(mission, uploaded)))
    return Executive(core)


def upload_label(version: int) -> str:
    """Stands for its file in a traceback, and for a plugin in a fault as it loads."""
    return f"upload {version}"


def with_upload(mission: Mission, upload: Registry, options: Mapping[str, bytes]) -> Mission:
    """A mission with a file's plugins in place of those of the same kind and name, or `InputError`.

    Each keeps the options of the one that it replaces, unless `options` has others for its label.
    """
    plugins = [_successor(plugin, upload, options) for plugin in mission.plugins]
    uploaded = mission.with_plugins(plugins, _round_hooks(mission, upload))
    if not replaced_labels(mission, uploaded):
        offered = ", ".join(upload.origins) or "none"
        raise InputError(
            f"It offers no plugin that this mission flies; it has {offered}. An upload replaces those of the "
            f"same kind and name, such as {mission.mode.plugin_label}."
        )
    if list(uploaded.architecture.layout.items()) != list(mission.architecture.layout.items()):
        raise InputError(
            f"Its learner lays the model out as {dict(uploaded.architecture.layout)}, and the one in flight "
            f"as {dict(mission.architecture.layout)}. A model's shape cannot change in flight."
        )
    return uploaded


def replaced_labels(mission: Mission, uploaded: Mission) -> list[str]:
    pairs = zip(mission.plugins, uploaded.plugins, strict=True)
    hooks = [
        label for label, hook in uploaded.round_hooks.items() if hook is not mission.round_hooks.get(label)
    ]
    return [new.plugin_label for old, new in pairs if new is not old] + hooks


def _load(image: Image, node: str) -> Registry:
    try:
        return Registry([PluginSource(upload_label(image.version), image.text, node)])
    except InputError as error:
        # The file's own error tells the cause, such as a want of memory.
        raise error.__cause__ or error from None


def _successor(plugin: Any, upload: Registry, options: Mapping[str, bytes]) -> Any:
    if (new_class := upload.classes[plugin.plugin_kind].get(plugin.name)) is None:
        return plugin
    label = plugin.plugin_label
    if type(plugin).figures is not Plugin.figures:
        raise InputError(
            f"The ground works out the figures of {label} from the version that was launched, and they "
            "would no longer be true."
        )
    try:
        return msgspec.msgpack.decode(options.get(label) or msgspec.msgpack.encode(plugin), type=new_class)
    except msgspec.ValidationError as error:
        raise InputError(f"The options that {label} flies with do not fit the new one: {error}.") from None


def _round_hooks(mission: Mission, upload: Registry) -> dict[str, Callable[..., object]]:
    """A hook has no name. It replaces the one from the same file as its plugins, or else the only one."""
    if not (upload.round_hooks and mission.round_hooks):
        return mission.round_hooks | upload.round_hooks
    files = {mission.origins.get(label) for label in upload.origins}
    labels = [
        label for label in mission.round_hooks if mission.origins[label] in files
    ] or mission.round_hooks
    if len(labels) > 1:
        raise InputError(
            f"Its onboard_round_started could take the place of any of these: {', '.join(labels)}. "
            "Launch the mission with one."
        )
    return mission.round_hooks | dict(zip(labels, upload.round_hooks.values(), strict=True))
