"""Reads a run's archive, finished or not. Tables come as lists of dicts, which `pandas.DataFrame` takes."""

import io
import sqlite3
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from flightsw import GROUND, SECOND_NS, InputError
from flightsw.quantum import CIRCUIT_EVALUATIONS
from flightsw_ground.results.archive.checksums import has_checksums, is_whole
from flightsw_ground.results.archive.layout import ARCHIVE, FORMAT_VERSION, InputCopy, as_parameters
from flightsw_ground.results.archive.model import TrainedModel
from flightsw_ground.results.archive.npz import ADVICE, read_npz
from flightsw_ground.scenario.groups import by_key


class Run:
    """The record of one mission."""

    def __init__(
        self, folder: "str | PathLike[str]", *, plugins: Iterable[object] = (), trust_code: bool = False
    ) -> None:
        """`plugins` and `trust_code` are for its model, as in `load_model`."""
        self._trust_code = trust_code
        self._plugins = list(plugins)
        self.folder = Path(folder).absolute()
        self.archive = self.folder / ARCHIVE
        self._whole_tables: set[str] = set()
        if not self.archive.is_file():
            raise InputError(
                f"{folder} holds no run: it has no {ARCHIVE}. Give a folder that `flightsw run` made."
            )
        with self._connected() as database:
            [(version,)] = database.execute("PRAGMA user_version")
            self._has_checksums = has_checksums(database)
        if not version:
            raise InputError(f"{self.archive} is not a flightsw archive. Give another folder.")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.archive} has format {version}, and this flightsw reads {FORMAT_VERSION}. "
                "Upgrade flightsw."
            )

    def __repr__(self) -> str:
        summary = self.summary
        rounds, accuracy = summary["rounds_completed"], summary["test_accuracy"]
        return f"<Run {self.folder}: {rounds} rounds, accuracy {accuracy:.3f}>"

    @cached_property
    def summary(self) -> dict[str, Any]:
        with self.reading():
            return dict(self.document("summary"))

    @property
    def is_finished(self) -> bool:
        """Whether the mission ran to its end, well or badly, and was not interrupted."""
        return "verdict" in self.summary

    @cached_property
    def scenario(self) -> dict[str, Any]:
        """Every setting, as nested tables."""
        with self.reading():
            return tomllib.loads(self.document("scenario"))

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The summary's single values: one row of a table of runs."""
        return {key: value for key, value in self.summary.items() if not isinstance(value, list | dict)}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every setting, by its dotted key."""
        return by_key(self.scenario)

    @cached_property
    def model(self) -> TrainedModel:
        """The model that was published last."""
        with self.reading():
            return TrainedModel(self.model_arrays(), self._plugins, trust_code=self._trust_code)

    @cached_property
    def rounds(self) -> list[dict[str, Any]]:
        with self.reading():
            return [msgspec.json.decode(row) for (row,) in self._select("json", "rounds", "ORDER BY number")]

    @cached_property
    def curve(self) -> list[dict[str, Any]]:
        """The rows of `rounds.csv`: the initial model as round 0, if the run scored it, and then `rounds`."""
        if initial := self.document("initial_round"):
            return [initial, *self.rounds]
        # Such a run noted no landings in its rows, but its events have them.
        with self.reading():
            publishers = {each["round_number"]: each["node"] for each in self.events("model_published")}
            landed_s = {each["round_number"]: each["time_s"] for each in self.events("model_landed")}
            return [
                row | {"on_board": False, "landed_s": row["end_s"]}
                if publishers.get(row["round"], GROUND) == GROUND
                else row | {"on_board": True, "landed_s": landed_s.get(row["round"])}
                for row in self.rounds
            ]

    @cached_property
    def satellites(self) -> list[dict[str, Any]]:
        """What each satellite did and used. Empty if the run was cut short."""
        return list(self.document("satellites"))

    @cached_property
    def stations(self) -> list[dict[str, Any]]:
        """What each station did. Empty if the run was cut short, or was flown by the first release."""
        return list(self.document("stations") or ())

    @cached_property
    def work_metric(self) -> str:
        """The figure that counts its learner's work, such as `circuit_evaluations` or `forward_passes`."""
        return str(self.document("work_metric") or CIRCUIT_EVALUATIONS.name)

    @cached_property
    def event_counts(self) -> dict[str, int]:
        return dict(self._select("name, count(*)", "events", "GROUP BY name"))

    @cached_property
    def inputs(self) -> list[InputCopy]:
        """The orbits, circuit and plugin files, as they were flown. A run with no `made_by` kept none."""
        rows = self._select("*", "inputs", "ORDER BY rowid") if "made_by" in self.summary else []
        return [InputCopy(*row) for row in rows]

    def events(self, *names: str, limit: int | None = None, node: str | None = None) -> list[dict[str, Any]]:
        """The events with these names, or all, in order: `time_s`, `node`, `event` and their own fields."""
        named = f"name IN ({', '.join('?' * len(names))})" if names else "1"
        most = -1 if limit is None else limit
        rows = self._select(
            "*",
            "events",
            f"WHERE {named} AND node = coalesce(?, node) ORDER BY rowid LIMIT ?",
            *names,
            node,
            most,
        )
        with self.reading():
            return [
                {**msgspec.json.decode(fields), "time_s": time_ns / SECOND_NS, "node": node, "event": name}
                for time_ns, node, name, fields in rows
            ]

    def log(self, name: str, record_type: Any = Any) -> Iterator[Any]:
        """The records of a log in order, read a chunk at a time, and as a type if one is given."""
        for (rowid,) in self._select("rowid", "logs", "WHERE name = ? ORDER BY rowid", name):
            with self.reading():
                [(chunk,)] = self._select("chunk", "logs", "WHERE rowid = ?", rowid)
                records = msgspec.msgpack.decode(zlib.decompress(chunk), type=list[record_type])
            yield from records

    def document(self, name: str) -> Any:
        """One of the archive's JSON documents; None if it has none of that name."""
        found = self._select("json", "documents", "WHERE name = ?", name)
        with self.reading():
            return msgspec.json.decode(found[0][0]) if found else None

    def array(self, name: str) -> NDArray[Any]:
        return self.arrays(name)[""]

    def arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The archive's arrays whose names start with a prefix, by the rest of their names."""
        rows = self._select("name, npy", "arrays", "WHERE instr(name, ?) = 1", prefix)
        with self.reading():
            return {
                name.removeprefix(prefix): np.load(io.BytesIO(npy), allow_pickle=False) for name, npy in rows
            }

    def round_parameters(self) -> list[bytes]:
        """The model of each of `rounds`, in its own precision; empty where it was not kept."""
        return [each for (each,) in self._select("parameters", "rounds", "ORDER BY number")]

    def model_arrays(self) -> dict[str, NDArray[Any]]:
        """What `model.npz` holds: the parameters last published, with the learner and the preprocessing."""
        last = self._select("parameters", "rounds", "WHERE length(parameters) ORDER BY rowid DESC LIMIT 1")
        with self.reading():
            arrays = self.arrays("model/")
            if last:
                arrays["parameters"] = as_parameters(last[0][0], len(arrays["parameters"]))
            if not self._has_checksums:
                self._check_model(arrays)
        return arrays

    def check(self) -> None:
        """Raise `InputError` if the archive is damaged."""
        for table in ("documents", "rounds", "events", "logs"):
            self._select("1", table, "LIMIT 0")
        _ = self.inputs, self.model

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Wraps any use of the archive. If it has no checksums, an unexpected error is taken for damage."""
        try:
            yield
        except (InputError, OSError):
            raise
        except Exception as error:
            if self._has_checksums:
                raise
            raise self._damaged(f"reading it gave {error!r:.200}") from error

    def _check_model(self, arrays: dict[str, NDArray[Any]]) -> None:
        """With no checksums, check the parameters by the summary's hash, and the rest by `model.npz`."""
        digest = sha256(arrays["parameters"].tobytes()).hexdigest()
        if self.is_finished and digest != self.summary["model_sha256"]:
            raise self._damaged("its model does not match its summary's hash")
        try:
            saved = read_npz(self.folder / "model.npz")
        except InputError:
            return
        for name in (saved.keys() & arrays.keys()) - {"parameters"}:
            ours, theirs = arrays[name], saved[name]
            if (ours.dtype, ours.shape, ours.tobytes()) != (theirs.dtype, theirs.shape, theirs.tobytes()):
                raise self._damaged(f"its model's {name} is not that in model.npz")

    def _select(self, columns: str, table: str, rest: str, *values: object) -> list[Any]:
        """A table is checked whole when it is first read."""
        with self._connected() as database:
            if table not in self._whole_tables and not is_whole(database, table):
                raise self._damaged(f"its {table} are not as they were written")
            self._whole_tables.add(table)
            return database.execute(f"SELECT {columns} FROM {table} {rest}", values).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.archive, timeout=60)) as database:
                yield database
        except (sqlite3.DatabaseError, ValueError, MemoryError) as error:
            raise InputError(f"{self.archive} cannot be read: {error}.") from error

    def _damaged(self, sign: str) -> InputError:
        return InputError(f"{self.archive} is damaged: {sign}. Restore it from a copy, or fly the run again.")


def as_run(run: "Run | str | PathLike[str]") -> Run:
    return run if isinstance(run, Run) else Run(run)


def load_model(
    path: "str | PathLike[str]", *, plugins: Iterable[object] = (), trust_code: bool = False
) -> TrainedModel:
    """The model in a `model.npz`, or the latest in a run's folder. `plugins` may supply its learner.

    A model with a PyTorch network of its own holds or names Python code, and is refused without `trust_code`.
    """
    if Path(path).is_dir():
        model = Run(path, plugins=plugins, trust_code=trust_code).model
    else:
        try:
            model = TrainedModel(read_npz(Path(path)), list(plugins), trust_code=trust_code)
        except (KeyError, ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is not a flightsw model. {ADVICE}") from error
    _ = model.architecture  # A model that cannot predict is refused now.
    return model
