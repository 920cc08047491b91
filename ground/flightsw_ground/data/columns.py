"""A table's columns as numbers, by rules that are learnt from the training rows and always reported.

A column in which most filled cells are numbers is numeric, and any other text in it is refused. A text
column with a few values that repeat becomes one 0/1 feature a value. Other text, such as names and dates,
is left out, and so is a column that numbers the rows.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flightsw.errors import InputError
from flightsw.units import Floats, Ints
from flightsw_ground.tables import MISSING, Table, fold, is_number

MAX_CATEGORIES = 64
_SAMPLE_ROWS = 40
_ROW_NUMBER_NAME = re.compile(r"|id|idx|index|no|nr|row|rowid|rownames|column1|unnamed0")


def value_key(cell: str) -> str:
    """What makes two cells one value: `Forest` is `forest` and `1.0` is `1`, but the letter `A` is not `a`."""
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", cell.casefold()) if len(cell) > 1 else cell


@dataclass(frozen=True)
class Columns:
    """The columns that are features, each with its values if it is text, or with none if it is numeric."""

    names: Sequence[str]
    categories: Sequence[Sequence[str]]

    @classmethod
    def fit(cls, table: Table, training: Ints, positions: Sequence[int], notes: list[str]) -> Columns:
        sample = table.take(training[:: 1 + len(training) // _SAMPLE_ROWS]).texts(positions)
        doubtful = [p for p, cells in zip(positions, sample, strict=True) if not _mostly_numbers(cells)]
        texts = dict(zip(doubtful, table.take(training).texts(doubtful), strict=True)) if doubtful else {}
        kept: dict[int, list[str]] = {}
        for position in positions:
            name = table.columns[position]
            if position in texts and not _mostly_numbers(texts[position]):
                if values := _categories(name, texts[position], notes):
                    kept[position] = values
            elif _numbers_the_rows(table, position):
                notes.append(f"Column {name!r} numbers the rows, so it is left out.")
            else:
                kept[position] = []
        if not kept:
            raise InputError(f"{table.source} has no column to learn from. {' '.join(notes)}".strip())
        names = [table.columns[position] for position in kept]
        if len(set(table.columns)) < len(table.columns):
            table.find(*(name for name in names if table.columns.count(name) > 1))
        return cls(names, list(kept.values()))

    @property
    def feature_names(self) -> list[str]:
        """The column behind each feature."""
        texts = [name for name, values in zip(self.names, self.categories, strict=True) for _ in values]
        return self._numeric() + texts

    def __call__(self, table: Table, notes: list[str]) -> Floats:
        """The numeric columns and then the 0/1 features, with NaN for an empty numeric cell."""
        exact = {name: position for position, name in enumerate(table.columns)}
        positions = {name: table.position(exact.get(name, name)) for name in self.names}
        numeric = self._numeric()
        numbers = table.matrix([positions[name] for name in numeric])
        if len(empty := np.argwhere(np.isnan(numbers))):
            notes.append(
                f"Empty cells take their column's training median: {len(empty):,} in all, the first at "
                f"{table.where(empty[0, 0])}, column {numeric[empty[0, 1]]!r}."
            )
        text = {name: values for name, values in zip(self.names, self.categories, strict=True) if values}
        cells = table.texts([positions[name] for name in text])
        flags = [_flags(table, *column, notes) for column in zip(text, text.values(), cells, strict=True)]
        return np.hstack([numbers, *flags]) if flags else numbers

    def _numeric(self) -> list[str]:
        return [name for name, values in zip(self.names, self.categories, strict=True) if not values]


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    numbers = set(filter(is_number, set(filled)))
    return 2 * sum(cell in numbers for cell in filled) > len(filled)


def _categories(name: str, cells: Sequence[str], notes: list[str]) -> list[str]:
    values = sorted({value_key(cell) for cell in set(cells) - MISSING})
    if not values:
        notes.append(f"Column {name!r} is empty, so it is left out.")
    elif len(values) > min(MAX_CATEGORIES, len(cells) // 2):
        notes.append(
            f"Column {name!r} is text with many values, such as {values[0][:40]!r}, so it is left out."
        )
        return []
    else:
        notes.append(f"Column {name!r} is text, so each of its {len(values)} values becomes a 0/1 feature.")
    return values


def _numbers_the_rows(table: Table, position: int) -> bool:
    """Row numbers give the label away wherever a table is sorted by class."""
    if not _ROW_NUMBER_NAME.fullmatch(fold(table.columns[position]).strip("#")):
        return False
    values = table.numbers(position)
    return bool(np.all(values == np.round(values))) and len(np.unique(values)) == len(values)


def _flags(table: Table, name: str, values: Sequence[str], cells: Sequence[str], notes: list[str]) -> Floats:
    known = {value: code for code, value in enumerate(values)}
    code_of = {cell: known.get(value_key(cell), -1) for cell in set(cells)}
    codes = np.array([code_of[cell] for cell in cells], int)
    if len(unknown := np.flatnonzero(codes < 0)):
        notes.append(
            f"Cells of column {name!r} that are empty or new since training are 0 in all its features: "
            f"{len(unknown):,} in all, the first at {table.where(unknown[0])}."
        )
    return np.equal.outer(codes, np.arange(len(values))).astype(float)
