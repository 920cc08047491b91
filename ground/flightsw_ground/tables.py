"""Tables as people save them, and as spreadsheets open them safely.

Reading has two steps. The layout (separator, header, decimal mark) is worked out from the first rows, and
each row is kept as one string with its line number. Cells are cut out only when a column is asked for, by
numpy's C parser, so a big table never becomes millions of Python strings.
"""

from __future__ import annotations

import csv
import gzip
import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from flightsw.errors import InputError
from flightsw.units import Floats, Ints

MAX_TEXT_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})

_NO_NUMBER = MISSING | {"-", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "None", "none", "<NA>"}
_SAMPLE_ROWS = 100
_CELL_BREAK = "\x1f"  # ASCII's unit separator
_BLANK = re.compile(r"[\s-]*|```\w*")  # or a rule or a fence. Python counts the unit separator as a space.
_TOTALS = ("total", "totals", "grandtotal", "sum")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TIDY_DIGITS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_NUMBER = r"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'\s]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
_WITH_POINT = re.compile(_NUMBER.format(mark=".", group=","))
_WITH_COMMA = re.compile(_NUMBER.format(mark=",", group="."))


def fold(name: str) -> str:
    """A name without its letter case, accents, spaces and punctuation: `Lat (deg)` is `lat_deg`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name).casefold()) or name


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if names[most:] else "")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    cell = cell if cell.isascii() else cell.translate(_TIDY_DIGITS)
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


@dataclass(frozen=True)
class Table:
    """The rows under a header. A column is given by its position, or by its name in any spelling."""

    source: str
    columns: tuple[str, ...]
    records: Sequence[str]
    lines: Sequence[int]
    decimal_marks: frozenset[str] = frozenset(".")
    notes: tuple[str, ...] = ()

    @classmethod
    def from_rows(cls, source: str, columns: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
        records = [_record(map(str, row)) for row in rows]
        return cls(source, tuple(_tidy(str(name)) for name in columns), records, range(1, len(records) + 1))

    def __len__(self) -> int:
        return len(self.records)

    def where(self, row: int) -> str:
        """The start of a message about one row."""
        return f"{self.source}, line {self.lines[row]}"

    def take(self, rows: Ints | Sequence[int]) -> Table:
        picked = np.asarray(rows).tolist()
        return replace(self, records=[self.records[i] for i in picked], lines=[self.lines[i] for i in picked])

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that is a column."""
        for name in names:
            if name in self.columns:
                found = [i for i, column in enumerate(self.columns) if column == name]
            else:
                found = [i for i, column in enumerate(self.columns) if fold(column) == fold(name)]
            if len(found) > 1:
                raise InputError(f"{self.source}: {len(found)} columns are called {name!r}. Rename one.")
            if found:
                return found[0]
        return None

    def position(self, column: int | str) -> int:
        found = self.find(column) if isinstance(column, str) else column
        if found is None:
            raise InputError(f"{self.source} has no column {column!r}. It has {listed(self.columns, 40)}.")
        return found

    def text(self, column: int | str) -> list[str]:
        """One column's cells, without the spaces round them."""
        return self.texts([self.position(column)])[0]

    def texts(self, positions: Sequence[int]) -> list[list[str]]:
        columns = _cut(self.records, positions, object).T.tolist()
        tidied = {cell: _tidy(cell) for cell in set(chain.from_iterable(columns))}
        return [[tidied[cell] for cell in column] for column in columns]

    def numbers(self, column: int | str) -> Floats:
        """One column's numbers, with NaN for an empty cell. Any other text is refused."""
        return self.matrix([self.position(column)])[:, 0]

    def matrix(self, positions: Sequence[int]) -> Floats:
        values = np.empty((len(self), len(positions)))
        step = 1 + 8192 // len(self.columns)  # An odd cell slows only its own block.
        for start in range(0, len(self), step):
            records = self.records[start : start + step]
            if "," in self.decimal_marks:  # A point may group thousands here, so it must not pass as plain.
                records = [record.replace(".", "!").replace(",", ".") for record in records]
            try:
                values[start : start + step] = _cut(records, positions, float)
            except ValueError:
                values[start : start + step] = self._careful_block(start, start + step, positions)
        for row, column in np.argwhere(np.isinf(values))[:1]:
            raise self._refusal(row, positions[column], "is infinite. Correct it or leave the cell empty")
        return values

    def _careful_block(self, start: int, stop: int, positions: Sequence[int]) -> Floats:
        cells = _cut(self.records[start:stop], positions, object)
        values = dict.fromkeys(cells.ravel().tolist(), math.nan)
        for cell in values:
            try:
                values[cell] = self._number(cell.strip())
            except ValueError as problem:
                row, column = np.argwhere(cells == cell)[0]
                raise self._refusal(start + row, positions[column], str(problem)) from None
        return np.fromiter(map(values.__getitem__, cells.ravel().tolist()), float).reshape(cells.shape)

    def _number(self, cell: str) -> float:
        if cell in _NO_NUMBER:
            return math.nan
        cell = cell if cell.isascii() else cell.translate(_TIDY_DIGITS)
        readings = {
            mark: float(re.sub(rf"[{group}'\s]", "", cell).replace(mark, "."))
            for mark, group, pattern in ((".", ",", _WITH_POINT), (",", ".", _WITH_COMMA))
            if pattern.fullmatch(cell)
        }
        if not readings:
            raise ValueError("is not a number. Correct it or leave the cell empty")
        if len(set(readings.values())) == 1:
            return readings.popitem()[1]
        marks = self.decimal_marks or frozenset(".").intersection(cell)
        if len(marks) == 1:
            return readings[min(marks)]
        raise ValueError(
            f"could be {readings['.']:g} or {readings[',']:g}. "
            "Save the table with one decimal mark and no thousands separators"
        )

    def _refusal(self, row: int, position: int, problem: str) -> InputError:
        cell = self.take([row]).text(position)[0]
        return InputError(f"{self.where(row)}, column {self.columns[position]!r}: {cell[:60]!r} {problem}.")


def read_text(path: Path | str) -> str:
    """A UTF-8 file's text, with `\\n` for every kind of line end. A `.gz` file is unpacked."""
    try:
        with (gzip.open if str(path).endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as file:
            oversized = Path(path).stat().st_size > MAX_TEXT_BYTES
            pieces = iter(lambda: file.read(2**20), "")  # A packed file's size says nothing of its text's.
            text = "".join(islice(pieces, 0 if oversized else 1 + (MAX_TEXT_BYTES >> 20)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}. Check the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).')
    if oversized or len(text) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB. Use a part of it.")
    return text


def read_table(path: Path | str) -> Table:
    return parse_table(read_text(path), str(path))


def parse_table(text: str, source: str) -> Table:
    """The table in `text`, whose lines end in `\\n`. Messages call it `source`."""
    if text.count("\n") > MAX_ROWS + _SAMPLE_ROWS:
        raise InputError(f"{source} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")
    separator = _separator(text)
    lines, records = _rows(text, separator, source)
    if not records:
        raise InputError(f"{source} is empty. It needs a header and a row under it.")
    sample = [_cells(record) for record in records[:_SAMPLE_ROWS]]
    usual_width = _commonest(map(len, sample))
    top = next(i for i, cells in enumerate(sample) if len(cells) >= usual_width)
    header = sample[top]
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} is over the limit of {MAX_COLUMNS:,} columns. Leave some out.")
    notes = [f"{source}: what stands above line {lines[top]} is a title, and is skipped."] if top else []
    if _is_data(header, records[top + 1 :]):
        notes.append(f"{source} has no header, so its columns are called 'column 1' and so on.")
        header = [f"column {i + 1}" for i in range(len(header))]
    else:
        top += 1
    columns = tuple(name or f"Unnamed: {i}" for i, name in enumerate(header))  # as pandas calls it
    lines, records = lines[top:], records[top:]
    for row in [row for row, record in enumerate(records) if record.count(_CELL_BREAK) != len(columns) - 1]:
        records[row] = _fitted(records[row], len(columns), source, lines[row])
    marks = _decimal_marks(chain.from_iterable(sample[top:]), separator)
    return _without_totals(Table(source, columns, records, lines, marks, tuple(notes)))


def write_csv(target: Path | str | TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with (
        Path(target).open("w", encoding="utf-8", newline="")
        if isinstance(target, Path | str)
        else nullcontext(target)
    ) as file:
        csv.writer(file, lineterminator="\n").writerows(map(_inert, row) for row in chain([columns], rows))


def make_room(path: Path, columns: Sequence[str]) -> None:
    """Get ready to write a table that starts with `columns`. It may replace only one of its kind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        header = ",".join(columns).encode()
        with path.open("rb") as file:
            if file.read(len(header)) not in (header, b""):
                raise InputError(
                    f"--out would overwrite {path}, which holds something else. Choose another file."
                )


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) and not is_number(cell):
        return f"'{cell}"
    return cell


def _tidy(cell: str) -> str:
    cell = unicodedata.normalize("NFC", " ".join(cell.split()))
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def _record(cells: Iterable[str]) -> str:
    return _CELL_BREAK.join(cells).replace("\n", " ").replace("\r", " ")


def _cells(record: str) -> list[str]:
    """A row's cells, up to the last that is filled."""
    return [_tidy(cell) for cell in record.rstrip().split(_CELL_BREAK)]


def _cut(records: Sequence[str], positions: Sequence[int], dtype: type) -> NDArray[Any]:
    if not records or not positions:
        return np.empty((len(records), len(positions)), dtype)
    return np.loadtxt(records, dtype, comments=None, delimiter=_CELL_BREAK, usecols=positions, ndmin=2)


def _commonest(widths: Iterable[int]) -> int:
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _separator(text: str) -> str:
    """The separator that yields the most numbers, and then the most rows of one width."""
    sample = [line[0][:400] for line in islice(re.finditer(r"(?m)^[^\S\n]*\S.*", text), 30)]

    def merit(separator: str) -> tuple[bool, int, int]:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in sample]
        width = _commonest(map(len, rows))
        numbers = sum(is_number(cell.strip()) for row in rows for cell in row)
        return width > 1, numbers, sum(len(row) == width for row in rows)

    merits = {separator: merit(separator) for separator in "\t;|,"}
    best = max(merits, key=merits.__getitem__)
    if merits[best][0]:
        return best
    return " " if merit(" ")[1] > merits[best][1] else ","


def _rows(text: str, separator: str, source: str) -> tuple[list[int], list[str]]:
    """The first line's number, and the record, of each row that is not blank."""
    # R and others quote cells that need no quotes. If that is all of them, no line needs a parser.
    needless = rf'"(?<![^{separator}\n]")[^"{separator}\n]*"(?![^{separator}\n])'
    if separator != " " and ('"' not in text or '"' not in re.sub(needless, "", text)):
        records = text.replace('"', "").replace(separator, _CELL_BREAK).split("\n")
    else:
        records = _parsed_lines(text.split("\n"), separator, source)
    numbers = [number for number, blank in enumerate(map(_BLANK.fullmatch, records), 1) if not blank]
    return numbers, [records[number - 1] for number in numbers]


def _parsed_lines(lines: list[str], separator: str, source: str) -> list[str]:
    """A record for each line. It is empty where the line carries on a quoted cell."""
    records, numbered = [""] * len(lines), enumerate(lines)
    for index, line in numbered:
        if '"' in line or separator == " ":
            following = (later for _, later in numbered)
            records[index] = _quoted_record(line, following, separator, f"{source}, line {index + 1}")
        else:
            records[index] = line.replace(separator, _CELL_BREAK)
    return records


def _quoted_record(line: str, following: Iterator[str], separator: str, where: str) -> str:
    lines = chain([line.strip(" ")], ("\n" + later for later in following))
    # A cell that runs over lines must end properly, or a stray quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=line.count('"') % 2 == 1)
    try:
        return _record(next(reader))
    except csv.Error:
        raise InputError(f'{where}: a quote (") is not closed. Close it or remove it.') from None


def _is_data(first: list[str], rest: list[str]) -> bool:
    """Whether the first row is data: it has numbers, and has no words or words that come again below."""
    words = [cell for cell in first if cell not in MISSING and not is_number(cell)]
    numbers = [cell for cell in first if is_number(cell)]
    if not numbers or (len(numbers) > 2 and numbers == [str(i) for i in range(len(numbers))]):
        return False
    return not words or any(word in record.split(_CELL_BREAK) for word in words[:8] for record in rest)


def _fitted(record: str, width: int, source: str, line: int) -> str:
    spare = width - 1 - record.count(_CELL_BREAK)
    if spare < 0 and (filled := record.rstrip().count(_CELL_BREAK) + 1) > width:
        raise InputError(
            f"{source}, line {line} has {filled} cells, but the header has {width}. "
            "Put quotes round a cell that holds the separator, or name every column."
        )
    return record + _CELL_BREAK * spare


def _without_totals(table: Table) -> Table:
    """A last row called `Total` is a spreadsheet's if its numbers are their columns' sums."""
    last = len(table) - 1
    cells = _cells(table.records[last]) if last > 0 else []
    word = next((cell for cell in cells if cell and not is_number(cell)), "")
    if fold(word) not in _TOTALS or table.text(cells.index(word)).count(word) > 1:
        return table
    with suppress(InputError):
        numbers = table.matrix([position for position, cell in enumerate(cells) if is_number(cell)])
        if np.allclose(numbers[-1], np.nansum(numbers[:-1], axis=0), rtol=1e-3):
            note = f"{table.where(last)} holds totals, and is skipped."
            return replace(table.take(range(last)), notes=(*table.notes, note))
    raise InputError(
        f"{table.where(last)}: the last row is called {word!r}, but does not hold the sums of the rows "
        "above. Remove it or, if it is data, move it up."
    )


def _decimal_marks(cells: Iterable[str], separator: str) -> frozenset[str]:
    """The marks that some cell proves to be decimal. With no proof, the separator's usual one."""
    marked = [cell for cell in set(cells) if "." in cell or "," in cell]
    readable = {(bool(_WITH_POINT.fullmatch(cell)), bool(_WITH_COMMA.fullmatch(cell))) for cell in marked}
    proved = frozenset(
        mark for mark, only in ((".", (True, False)), (",", (False, True))) if only in readable
    )
    usual = {";": ",", ",": "."}.get(separator)
    if usual and not proved and any(usual in cell and is_number(cell) for cell in marked):
        return frozenset(usual)
    return proved
