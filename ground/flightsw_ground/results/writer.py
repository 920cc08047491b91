"""Writes the archive. Each round is one transaction with its events and the summary so far, so the file is
whole after a kill or a full disk at any moment.
"""

import io
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from flightsw import InputError
from flightsw.executive.values import plain
from flightsw_ground.results.archive.checksums import add_checksums, amend, put
from flightsw_ground.results.archive.layout import ARCHIVE, DERIVED, SCHEMA, InputCopy
from flightsw_ground.results.folder import check_free

_encode = msgspec.json.Encoder(enc_hook=plain).encode
_pack = msgspec.msgpack.Encoder(enc_hook=plain).encode
_BUFFERED_EVENTS = 50_000
_MODELS_KEPT_BYTES = 16 << 20
_DIFFERS = "It gives other models or times: a setting, a plugin or the software has changed."


class ArchiveWriter:
    """With `replaces`, the run that is in the folder stays there until this one has repeated those rounds.

    Each of them has the columns that must come out the same: `round`, `updates` and `model_sha256` at least.
    """

    def __init__(
        self, folder: Path, *, overwrite: bool, replaces: Sequence[dict[str, Any]] | None = None
    ) -> None:
        self.folder = folder
        self._events: list[tuple[int, str, str, str]] = []
        self._rounds: list[tuple[int, str, bytes]] = []
        self._amended: list[tuple[int, str]] = []
        self._latest: tuple[int, str] | None = None
        self._models_bytes = 0
        self._logs: dict[str, list[object]] = {}
        self._overwrite = overwrite or replaces is not None
        self._to_repeat = {each["round"]: each for each in replaces or ()}
        self._draft = folder / f".{ARCHIVE}.new"
        self._is_draft = False
        self._database = sqlite3.connect(":memory:")

    def begin(self, arrays: Mapping[str, Any], inputs: Sequence[InputCopy] = (), **documents: Any) -> None:
        """Make the archive in memory and move it into place whole, so that a half-made one never exists."""
        self._database.executescript(SCHEMA)
        add_checksums(self._database)
        put(self._database, "arrays", [(name, _npy(array)) for name, array in arrays.items()])
        self.commit(inputs, **documents)
        Path(f"{self._draft}-journal").unlink(missing_ok=True)
        self._is_draft = True
        self._draft.write_bytes(self._database.serialize())
        self._open(self._draft)
        self.commit()

    def add_event(self, time_ns: int, node: str, name: str, fields: dict[str, Any]) -> None:
        self._events.append((time_ns, node, name, _encode(fields).decode()))
        if len(self._events) >= _BUFFERED_EVENTS:
            self.commit()

    def log(self, name: str, record: object) -> None:
        """Append to a log: records too many and too small for a row each, such as frame headers."""
        records = self._logs.setdefault(name, [])
        records.append(record)
        if len(records) >= _BUFFERED_EVENTS:
            self.commit()

    def add_round(self, row: dict[str, Any], parameters: bytes) -> None:
        """Once the models that are kept fill their room, each new one takes the place of the last."""
        number, text = row["round"], _encode(row).decode()
        if earlier := self._to_repeat.get(number):
            if earlier.items() <= msgspec.json.decode(text).items():
                del self._to_repeat[number]
            # A mode may publish one round several times, with more updates each time.
            elif row["updates"] >= earlier["updates"] and row["model_sha256"] != earlier["model_sha256"]:
                self.check_repeated(_DIFFERS)
        if number > min(self._to_repeat, default=number):
            self.check_repeated(_DIFFERS)
        if self._latest and self._models_bytes > _MODELS_KEPT_BYTES:
            self._rounds.append((*self._latest, b""))
        self._rounds.append((number, text, parameters))
        self._amended = [each for each in self._amended if each[0] != number]
        self._latest = number, text
        self._models_bytes += len(parameters)

    def amend_round(self, row: dict[str, Any]) -> None:
        """Change the row of a round that has been added, and keep its model."""
        number, text = row["round"], _encode(row).decode()
        self._amended.append((number, text))
        if self._latest and self._latest[0] == number:
            self._latest = number, text

    def check_repeated(self, cause: str) -> None:
        if self._to_repeat:
            raise InputError(
                f"The resumed mission does not repeat round {min(self._to_repeat)} of {self.folder}, which "
                f"is left as it was. {cause} Fly it into another folder with --out, or add --overwrite."
            )

    def commit(self, inputs: Sequence[InputCopy] = (), **documents: Any) -> None:
        with self._transaction() as database:
            put(database, "inputs", inputs)
            put(database, "events", self._events)
            put(database, "rounds", self._rounds)
            for number, text in self._amended:
                amend(database, "rounds", number, "json", text)
            chunks = [(name, zlib.compress(_pack(records), 1)) for name, records in self._logs.items()]
            put(database, "logs", chunks)
            put(database, "documents", [(name, _encode(each).decode()) for name, each in documents.items()])
        self._events, self._rounds, self._amended, self._logs = [], [], [], {}
        if self._is_draft and not self._to_repeat:
            self._move_into_place()

    def close(self) -> None:
        self._database.close()
        if self._is_draft:
            self._draft.unlink(missing_ok=True)

    def _move_into_place(self) -> None:
        if not self._overwrite:
            check_free(self.folder)
        for name in (*DERIVED, f"{ARCHIVE}-journal"):
            (self.folder / name).unlink(missing_ok=True)
        self._is_draft = False
        self._open(self._draft.replace(self.folder / ARCHIVE))

    def _open(self, path: Path) -> None:
        earlier, self._database = self._database, sqlite3.connect(path, timeout=60)
        earlier.close()
        # A kill or a full disk cannot harm the file, and waiting for the disk would cost more than a round.
        self._database.execute("PRAGMA synchronous = OFF")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                yield self._database
        except sqlite3.OperationalError as error:
            raise OSError(
                f"{self.folder / ARCHIVE}: {error}. It still holds every round written before."
            ) from error


def _npy(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
