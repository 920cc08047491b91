"""Everything that is worked out before launch. Any mistake in the user's input shows here."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import msgspec
import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from flightsw import InputError, Mission, to_ns
from flightsw.contracts import Plugin
from flightsw.executive.software import Provision
from flightsw.executive.values import encode_value
from flightsw.hookspecs import ALL_KINDS
from flightsw.learning import Learner, ModelDesign, Problem
from flightsw.learning.nodes import pack_rows
from flightsw.mission import Choice, Manifest
from flightsw.plan import GROUND, WINDOW
from flightsw.settings import FlightSettings
from flightsw_ground.data import Dataset, Preprocessing
from flightsw_ground.scenario.data import share_data
from flightsw_ground.scenario.loading import Setup
from flightsw_ground.scenario.model_size import check_model_size
from flightsw_ground.scenario.plugin_calls import before_launch
from flightsw_ground.scenario.schema import Scenario
from flightsw_ground.scenario.sky import plan_sky
from flightsw_ground.scenario.uploads import UPLOADS_SERVICE, CheckedUpload, UploadChecker
from flightsw_ground.world.faults import InjectedFault, strikes
from flightsw_ground.world.orbits import Sky
from flightsw_ground.world.weather import Weather, make_weather

UNFLOWN_QKD = "QKD between satellites has not flown"
_SECRET_BYTES = 32


@dataclass(frozen=True)
class Flight:
    """A mission that is ready to launch."""

    setup: Setup
    sky: Sky
    weather: Weather
    dataset: Dataset
    manifest: Manifest
    mission: Mission
    faults: list[InjectedFault]
    notes: list[str]
    """What the user should know of how the input was taken."""
    uploads: list[CheckedUpload]
    upload_checker: UploadChecker
    signing_key: Ed25519PrivateKey | None
    """For uploads, in a mission that may have any."""

    def scenario_of(self, satellite: str) -> Scenario:
        """With the hardware of that satellite's group."""
        return self.setup.groups[self.mission.plan.places[satellite].group]


def prepare_flight(setup: Setup, *, fitted: Preprocessing | None = None) -> Flight:
    """`fitted` is an earlier run's preprocessing, to use in place of a new fit."""
    scenario, learner, notes = setup.scenario, setup.plugins["learner"], []
    seed, duration_s = scenario.seed, scenario.duration_s
    sky = plan_sky(setup)
    weather = make_weather(scenario.weather, sky.stations, sky.start, duration_s, seed)
    notes += [*setup.notes, *sky.notes, *weather.notes]
    if setup.registry.objects and scenario.runtime.isolation != "inline":
        notes.append("A plugin given as an object cannot travel to a process, so the mission ran inline.")
        scenario = replace(scenario, runtime=replace(scenario.runtime, isolation="inline"))
    setup = replace(setup, scenario=replace(scenario, start=sky.start, stations=sky.stations))
    faults = list(strikes(scenario.faults, sky.names, [each.name for each in sky.stations], duration_s, seed))
    dataset, problem = share_data(setup, sky, before_launch(learner.inputs, setup.plugins), fitted)
    manifest = _manifest(setup, sky, before_launch(_design, learner, problem), faults)
    samples = {name: len(shard.train) for name, shard in dataset.shards.items()}
    manifest = msgspec.structs.replace(manifest, samples=samples)
    draft = before_launch(Mission, manifest, setup.registry)
    _check_eavesdropper(draft)
    _note_unflown_qkd(draft)
    check_model_size(draft)
    prepared = [before_launch(plugin.prepare, draft) or plugin for plugin in draft.plugins]
    manifest = msgspec.structs.replace(manifest, choices=_choices(prepared))
    notes += dataset.notes + draft.notes + _idle_files(setup) + list(setup.registry.failures)
    key = Ed25519PrivateKey.from_private_bytes(os.urandom(_SECRET_BYTES)) if _takes_uploads(setup) else None
    if key:
        manifest = msgspec.structs.replace(manifest, upload_key=key.public_key().public_bytes_raw())
    mission = Mission(manifest, setup.registry)
    checker = UploadChecker(mission, draft.plugins)
    uploads = checker.check_scenario(scenario.uploads)
    notes += [note for each in uploads for note in each.notes]
    addressees = tuple(dict.fromkeys(name for each in uploads for name in each.satellites))
    manifest = msgspec.structs.replace(manifest, awaiting_uploads=addressees)
    return Flight(setup, sky, weather, dataset, manifest, mission, faults, notes, uploads, checker, key)


def provision(flight: Flight) -> list[Provision]:
    """Each node's shard and secrets, by node index. The secrets come from the operating system."""
    names, windows = flight.mission.plan.names, flight.sky.windows
    dtype = flight.mission.design.dtype
    provisions = [Provision(names[0], {}, {})]
    for name in flight.sky.names:
        shard = flight.dataset.shards[name]
        provisions.append(Provision(name, {}, {}, pack_rows(shard.train, shard.held_out, dtype)))
    for a, b in set(windows[["a", "b"]].tolist()):
        pad_bytes = flight.mission.keys_between(names[a], names[b]).preloaded_bytes or 0
        provisions[a].secrets[names[b]] = provisions[b].secrets[names[a]] = os.urandom(_SECRET_BYTES)
        provisions[a].pads[names[b]] = provisions[b].pads[names[a]] = os.urandom(pad_bytes)
    for plugin in flight.mission.plugins:
        for name, files in before_launch(plugin.provision, flight.mission).items():
            provisions[flight.mission.plan.index[name]].files.update(files)
    return provisions


def _manifest(setup: Setup, sky: Sky, design: ModelDesign, faults: list[InjectedFault]) -> Manifest:
    scenario = setup.scenario
    plugins = [plugin for plugin in setup.chosen if ALL_KINDS[plugin.plugin_kind].flies]
    poisonings = tuple(
        (each.satellite, *each.span_ns, each.scale) for each in faults if each.kind == "poison"
    )
    for plugin in setup.optional:
        if poisonings and plugin.plugin_label == "step poison":
            plugins.append(replace(plugin, enabled=True, strikes=poisonings))
        elif plugin.plugin_label == UPLOADS_SERVICE and _takes_uploads(setup):
            plugins.append(replace(plugin, enabled=True))
        elif plugin.enabled:
            plugins.append(plugin)
    return Manifest(
        seed=scenario.seed,
        start_unix_ns=round(sky.start.timestamp() * 1e6) * 1000,
        duration_ns=to_ns(scenario.duration_s),
        frame_bytes=scenario.links.frame_bytes,
        settings=_that_fly(scenario),
        satellites=tuple(sky.names),
        places=sky.places,
        group_settings={name: _that_fly(group) for name, group in setup.groups.items()},
        windows=sky.windows[list(WINDOW.names or ())].astype(WINDOW).tobytes(),
        orbits=sky.elements,
        design=encode_value(design),
        sources=setup.registry.sources,
        choices=_choices(plugins),
    )


def _takes_uploads(setup: Setup) -> bool:
    is_live = any(each.plugin_label == "service telemetry" and each.live_speed for each in setup.optional)
    return is_live or bool(setup.scenario.uploads)


def _that_fly(scenario: Scenario) -> FlightSettings:
    return FlightSettings(**{each.name: getattr(scenario, each.name) for each in fields(FlightSettings)})


def _design(learner: Learner, problem: Problem) -> ModelDesign:
    """Checked here, so that a mistake in it is never taken for the mode's."""
    if not isinstance(design := learner.design(problem), ModelDesign):
        raise InputError(f"The learner {learner.name!r} must return a ModelDesign from design.")
    architecture = learner.architecture(design)
    for name, wanted, words in (("layout", Mapping, "a dict of shapes"), ("flops_per_row", Real, "a number")):
        if not isinstance(getattr(architecture, name, None), wanted):
            raise InputError(f"The learner {learner.name!r} must give its Architecture a {name}: {words}.")
    if not all(isinstance(each, bytes) for each in design.files.values()):
        raise InputError(f"The learner {learner.name!r} must give each of its design's files as bytes.")
    if (shape := np.shape(design.initial_parameters)) != (architecture.parameter_count,):
        raise InputError(
            f"The learner {learner.name!r} gave initial parameters of shape {shape}, and a layout of "
            f"{architecture.parameter_count}. Give one flat array of that size."
        )
    return design


def _check_eavesdropper(mission: Mission) -> None:
    security, plan = mission.settings.security, mission.plan
    for a, b in security.eavesdrop_links:
        if a not in plan.index or b not in plan.index or not plan.next_contact(a, b, 0):
            raise InputError(
                f"security.eavesdrop_links: there is never a link between {a!r} and {b!r}. "
                f'`flightsw contacts` lists the links; every station is "{GROUND}".'
            )
    quantum_keys = (mission.keys.uses_photons or mission.isl_keys.uses_photons) and mission.cipher.key_bytes(
        1
    )
    if security.eavesdrop_fraction and not (quantum_keys or security.teleport_parameters):
        mission.notes.append("The eavesdropper has nothing to intercept: no link of this mission uses QKD.")


def _note_unflown_qkd(mission: Mission) -> None:
    if mission.isl_keys.uses_photons and mission.cipher.key_bytes(1) and mission.plan.windows["a"].any():
        mission.notes.append(
            f"{UNFLOWN_QKD}, and keys any crosslink that this mission uses. "
            "The scenario jinan-1 has only hardware that has."
        )


def _idle_files(setup: Setup) -> list[str]:
    """Notes of plugin files that did not fly, so that nobody takes a built-in's result for their own."""
    registry = setup.registry
    plugins = [*setup.chosen, *(each for each in setup.optional if each.enabled)]
    active = {
        registry.origins[label] for label in (*registry.round_hooks, *(each.plugin_label for each in plugins))
    }
    idle = [each.origin for each in registry.sources if each.text is not None and each.origin not in active]
    return [f"Nothing of {origin} flew, since the scenario picks none of its plugins." for origin in idle]


def _choices(plugins: list[Plugin]) -> tuple[Choice, ...]:
    return tuple(Choice(plugin.plugin_kind, plugin.name, _options(plugin)) for plugin in plugins)


def _options(plugin: Any) -> bytes:
    try:
        options = msgspec.msgpack.encode(plugin)
        msgspec.msgpack.decode(options, type=type(plugin))
    except (TypeError, msgspec.ValidationError) as error:
        raise InputError(
            f"The options of the {plugin.plugin_kind} {plugin.name!r} cannot be sent on board: {error}. "
            "Each must be a number, text or a tuple of them, and match its annotation."
        ) from error
    return options
