"""The tables of a scenario. `FlightSettings` has those that fly, and chosen plugins add their options."""

from dataclasses import MISSING, dataclass
from datetime import datetime
from typing import Any, Literal, cast

from flightsw import filled_in, option
from flightsw.settings import FlightSettings
from flightsw_ground.data import DataSettings
from flightsw_ground.scenario.migration import SCENARIO_FORMAT
from flightsw_ground.scenario.upload_settings import PluginUpload
from flightsw_ground.world.faults import InjectedFault
from flightsw_ground.world.orbits import DEFAULT_STATIONS, ConstellationSettings, LinkSettings, Station
from flightsw_ground.world.orbits.settings import MAX_DURATION_S
from flightsw_ground.world.photons import QuantumSettings
from flightsw_ground.world.spacecraft import Power, Thermal
from flightsw_ground.world.weather import WeatherSettings

_PRESET = "A kind of satellite, for its processor, power, heat and radios: `3u`, `6u` or `smallsat`."


@dataclass(frozen=True, kw_only=True)
class Group(ConstellationSettings):
    """It takes any key of `compute`, `budgets`, `power`, `thermal`, `links` and `quantum` too, as its own."""

    name: str = option(
        cast(str, MISSING), "What `groups.NAME.key` calls it. A shell's satellites are named after it."
    )
    preset: str | None = option(None, _PRESET)
    hardware: tuple[tuple[str, Any], ...] = filled_in(())
    """The whole of each table in which it has a key of its own."""
    own_keys: tuple[str, ...] = filled_in(())


@dataclass(frozen=True)
class ModelSettings:
    """The model that is trained."""

    learner: str = option("circuit", "The kind of model.")
    circuit: str = option("reupload", "A circuit's name, or the path of a QPY or OpenQASM 3 file.")


@dataclass(frozen=True)
class Runtime:
    """How the emulator runs. Nothing here changes a result."""

    isolation: Literal["process", "pooled", "inline"] = option(
        "process",
        "Each satellite in a process of its own, under its budgets; only a sample so, and the rest in a "
        "worker for each core; or all in this process, with no budgets enforced.",
    )
    capture: Literal["headers", "packets", "off"] = option(
        "headers", "What the archive keeps of each packet on the air, for `flightsw export RUN pcap`."
    )
    seats: tuple[str, ...] = option((), "Satellites that are left for `flightsw onboard` to fly.")
    seat_port: int = option(10035, "The TCP port that they join by.", ge=0, le=65535)
    seat_wait_s: float = option(
        600.0, "How long the mission waits for a seat to be taken, or for it to answer.", ge=1e-3, le=1e6
    )


@dataclass(frozen=True)
class Scenario(FlightSettings):
    format: int = option(
        SCENARIO_FORMAT,
        "The version of this file's format. An earlier one keeps its own defaults.",
        ge=1,
        le=SCENARIO_FORMAT,
    )
    seed: int = option(1, "Fixes everything but secrets.", ge=0, le=2**63 - 1)
    start: datetime | None = option(
        None, "In UTC. Left out: an orbit file's median epoch, or 2025-04-24T10:06:29Z for a Walker shell."
    )
    duration_s: float = option(
        21600.0, "The mission ends after this long, or at `training.rounds`.", ge=1e-3, le=MAX_DURATION_S
    )
    preset: str | None = option(None, _PRESET)
    constellation: ConstellationSettings = option(ConstellationSettings(), "")
    groups: tuple[Group, ...] = option((), "Satellites of several kinds, in place of `[constellation]`.")
    stations: tuple[Station, ...] = option(
        DEFAULT_STATIONS, "The gateways, or the path of a table or GeoJSON of them."
    )
    links: LinkSettings = option(LinkSettings(), "")
    quantum: QuantumSettings = option(QuantumSettings(), "")
    weather: WeatherSettings = option(WeatherSettings(), "")
    data: DataSettings = option(DataSettings(), "")
    model: ModelSettings = option(ModelSettings(), "")
    power: Power = option(Power(), "")
    thermal: Thermal = option(Thermal(), "")
    faults: tuple[InjectedFault, ...] = option((), "Faults to inject.")
    uploads: tuple[PluginUpload, ...] = option(
        (), "Plugin files that the ground signs and sends up in flight."
    )
    runtime: Runtime = option(Runtime(), "")
