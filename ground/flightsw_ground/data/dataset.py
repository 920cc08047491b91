"""From a source to every satellite's shard.

Rows are split before anything is fitted: test rows first, then validation rows, then the partition shares out
the rest and each satellite holds some out. Only what is left trains the circuit, the scaling and the PCA.
Each step draws from its own stream, so the split and the shards never depend on the circuit or the protocol.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flightsw.errors import InputError
from flightsw.partition import Partition, TrainingRows
from flightsw.streams import stream
from flightsw.units import Floats, Ints
from flightsw_ground.data.columns import Columns, value_key
from flightsw_ground.data.preprocessing import Pictures, Preprocessing
from flightsw_ground.data.scaling import Scaler, Scaling
from flightsw_ground.data.settings import DataSettings
from flightsw_ground.data.sources import Source, number_classes, open_sources
from flightsw_ground.data.splits import set_aside
from flightsw_ground.tables import MISSING, listed


@dataclass(frozen=True)
class Rows:
    features: Floats
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Shard:
    """One satellite's rows. Either part may be empty."""

    train: Rows
    held_out: Rows


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Rows
    """All the shards' training rows together."""
    validation: Rows
    test: Rows
    shards: dict[str, Shard]
    notes: list[str]
    """What was done to the data that its owner should know."""
    preprocessing: Preprocessing

    @property
    def feature_count(self) -> int:
        return int(self.train.features.shape[1])


def prepare(
    settings: DataSettings,
    partition: Partition,
    satellites: Sequence[str],
    feature_count: int,
    scaling: Scaling,
    seed: int,
) -> Dataset:
    """Load, split, share out and scale the data, with at most `feature_count` features."""
    notes: list[str] = []
    sources = open_sources(settings, notes)
    source, names = sources[0], sorted(satellites)
    classes, labels = number_classes(sources, notes)
    for name in settings.ignore:
        source.column(name)
    groups = _groups(source, settings.group)
    pool, validation, test = _split(settings, source, labels, groups, seed)
    offered = TrainingRows(labels[pool], len(classes), lambda name: _cells(source, name, pool))
    shards = {
        name: set_aside(
            rows, labels, groups, settings.held_out_fraction, stream(seed, "held out", name), at_least=0
        )
        for name, rows in zip(names, _share(partition, offered, pool, names, seed), strict=True)
    }
    train = np.sort(np.concatenate([kept for kept, _ in shards.values()]))
    preprocessing, features = _features(sources, train, labels[train], feature_count, scaling, notes)
    if unseen := [
        classes[label] for label in np.flatnonzero(np.bincount(labels[train], None, len(classes)) == 0)
    ]:
        notes.append(f"Classes with no training row cannot be learnt: {listed(unseen)}.")
    if idle := sum(not len(kept) for kept, _ in shards.values()):
        notes.append(f"Satellites with no rows to train on: {idle:,} of {len(names):,}.")

    def rows(picked: Ints) -> Rows:
        return Rows(features[picked], labels[picked])

    by_name = {name: Shard(*map(rows, shards[name])) for name in satellites}
    return Dataset(classes, rows(train), rows(validation), rows(test), by_name, notes, preprocessing)


def _cells(source: Source, column: str, rows: Ints) -> list[str]:
    cells = source.column(column)
    return [cells[row] for row in rows.tolist()]


def _groups(source: Source, column: str | None) -> Ints:
    """Each row's group, as the number of its first row. A row with no group is a group of its own."""
    if column is None:
        return np.arange(len(source.labels))
    first: dict[str, int] = {}
    cells = enumerate(source.column(column))
    return np.array(
        [row if cell in MISSING else first.setdefault(value_key(cell), row) for row, cell in cells]
    )


def _split(
    settings: DataSettings, source: Source, labels: Ints, groups: Ints, seed: int
) -> tuple[Ints, Ints, Ints]:
    rest, test = np.split(np.arange(len(labels)), [len(source.labels)])
    if settings.test_source is None:
        rest, test = set_aside(rest, labels, groups, settings.test_fraction, stream(seed, "test"), at_least=1)
    pool, validation = set_aside(
        rest, labels, groups, settings.validation_fraction, stream(seed, "validation"), at_least=1
    )
    if not len(validation):
        unit = "rows" if settings.group is None else f"groups in column {settings.group!r}"
        raise InputError(f"{source.name}: too few {unit} for training, validation and testing. Add more.")
    return pool, validation, test


def _share(
    partition: Partition, offered: TrainingRows, pool: Ints, names: list[str], seed: int
) -> list[Ints]:
    owners = np.asarray(partition.assign(offered, names, stream(seed, "partition")))
    if (
        owners.shape != pool.shape
        or owners.dtype.kind not in "iu"
        or owners.min() < 0
        or owners.max() >= len(names)
    ):
        raise ValueError(f"Partition {partition.name!r} must give each row a satellite's position.")
    order = np.argsort(owners, kind="stable")
    return np.split(pool[order], np.searchsorted(owners[order], np.arange(1, len(names))))


def _features(
    sources: Sequence[Source],
    train: Ints,
    labels: Ints,
    feature_count: int,
    scaling: Scaling,
    notes: list[str],
) -> tuple[Preprocessing, Floats]:
    inputs = sources[0].fit(train, labels, feature_count)
    raws = [source.raw(inputs) for source in sources]
    scaler = Scaler.fit(raws[0][train], feature_count, scaling, rotate=isinstance(inputs, Pictures))
    if not scaler.weights.size:
        raise InputError(f"{sources[0].name}: every training row has the same features. Add one that varies.")
    if isinstance(inputs, Columns) and len(scaler.heavy):
        names = inputs.feature_names
        notes.append(
            f"Columns with heavy tails are scaled by rank: {listed([names[i] for i in scaler.heavy])}."
        )
    return Preprocessing(inputs, scaler), np.concatenate([scaler(raw) for raw in raws])
