"""What a mission's satellites need of memory, and how much more CPU time their model and rows are due."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flightsw import InputError
from flightsw.executive.software import Provision
from flightsw.host.limits import ENFORCED, MIB
from flightsw.host.needs import Needs
from flightsw.mission import Manifest
from flightsw.plan import GROUND
from flightsw.settings import Budgets
from flightsw_ground.engine.machine import POOLED, free_memory_bytes

MODEL_COPIES = 10
"""The most that a primary was measured to hold at once, with the default optimiser and codec."""
# A rehearsal holds two of those: the parameters and their gradient.
_REHEARSED_COPIES = 2
# The library code that a satellite touches as it boots and first trains.
_BOOT_ROOM_MIB = 13
# Larger interpreters need more: all that the fork server has touched, but for what only importing needs.
_IMPORT_ONLY_MIB = 9
# What a satellite's process has that it shares with no other, besides its rows and its models.
_PRIVATE_MIB = 9
_RESTING_COPIES = 2

HOST_FLOPS = 5e7
"""A job may take the host a second for each of these, beyond a hook's budget."""
# A hook may pack, seal or merge a model for every satellite, and a few more.
_HOST_BYTES_PER_S = 4e7
_SPARE_MODELS = 10
# A framework takes its time over a step, however few operations are in it.
_HOST_STEP_S = 0.005


def provision_sizes(provisions: Iterable[Provision]) -> dict[str, int]:
    """The bytes of each one's rows and keys, by its name."""
    return {each.name: sum(map(len, [*each.files.values(), *each.pads.values()])) for each in provisions}


def budgets_by_node(manifest: Manifest) -> dict[str, Budgets]:
    places = zip(manifest.satellites, manifest.places, strict=True)
    budgets = {name: manifest.group_settings[place.group].budgets for name, place in places}
    return budgets | {GROUND: manifest.settings.budgets}


class CpuAllowance(NamedTuple):
    """Host CPU time beyond the budgets, for work that flightsw does and no plugin declares."""

    needs: Needs
    satellite_count: int

    @property
    def step_s(self) -> float:
        model_bytes = max(self.needs.model_bytes, self.needs.message_bytes)
        return model_bytes * (self.satellite_count + _SPARE_MODELS) / _HOST_BYTES_PER_S

    def job_s(self, flops: float) -> float:
        """A training ends by scoring its rows, which takes no mission time."""
        rehearsal = self.needs.rehearsal
        steps = flops / max(rehearsal.step_flops, 1) if rehearsal else 0
        return self.step_s + self.needs.scoring_flops / HOST_FLOPS + steps * _HOST_STEP_S


def check_memory(manifest: Manifest, needs: Needs, sizes: Mapping[str, int]) -> None:
    """Refuse budgets in which any of the satellites in `sizes` could not train, with those that would do."""
    budgets, common = budgets_by_node(manifest), manifest.settings.budgets.memory_mib
    groups = {name: place.group for name, place in zip(manifest.satellites, manifest.places, strict=True)}
    base_mib, models_mib = _base_mib(needs), MODEL_COPIES * needs.model_bytes / MIB
    needed = {name: math.ceil(base_mib + models_mib + size / MIB) for name, size in sizes.items()}
    # In rising order, so that each key keeps the satellite that needs most.
    short = {
        f"{'' if budget == common else f'groups.{groups[name]}.'}budgets.memory_mib": name
        for name in sorted(sizes, key=sizes.__getitem__)
        if (budget := budgets[name].memory_mib) < needed[name]
    }
    if not short or not ENFORCED:
        return
    key, name = next(iter(short.items()))
    remedy = " ".join(f"--set {key}={_with_margin(needed[name])}" for key, name in short.items())
    # One more than was measured, since that differs a little from launch to launch.
    raise InputError(
        f"{key} is {budgets[name].memory_mib}, but {name} needs {needed[name] + 1} MiB: {base_mib:,.0f} for "
        f"Python, its libraries and their working space, {sizes[name] / MIB:,.1f} for its rows and keys, and "
        f"{models_mib:,.1f} for {MODEL_COPIES} copies of the model. Try {remedy}"
    )


def check_machine(needs: Needs, sizes: Sequence[int]) -> None:
    """Refuse processes that could not all be held at once. `sizes` has the rows and keys of each."""
    working_bytes = needs.rehearsal.private_bytes if needs.rehearsal else 0
    each_bytes = _PRIVATE_MIB * MIB + max(working_bytes, _RESTING_COPIES * needs.model_bytes)
    needed_bytes = sum(sizes) + len(sizes) * each_bytes
    if needed_bytes > (free_bytes := free_memory_bytes()):
        raise InputError(
            f"{len(sizes):,} satellite processes need about {needed_bytes / MIB:,.0f} MiB, "
            f"and this machine has {max(free_bytes, 0) / MIB:,.0f} MiB free. Try {POOLED}"
        )


def _base_mib(needs: Needs) -> float:
    if needs.rehearsal:
        peak_bytes = needs.rehearsal.peak_bytes - _REHEARSED_COPIES * needs.model_bytes
        return max(peak_bytes, needs.idle_bytes) / MIB + _BOOT_ROOM_MIB
    return max(needs.idle_bytes / MIB + _BOOT_ROOM_MIB, needs.loaded_bytes / MIB - _IMPORT_ONLY_MIB)


def _with_margin(needed_mib: int) -> int:
    return needed_mib + max(8, needed_mib // 4)
