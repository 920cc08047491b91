"""What a run depends on besides its settings: the files that they name, and the code that flies it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from flightsw import InputError
from flightsw.hookspecs import table_of
from flightsw.options import named_file
from flightsw.registry import Registry
from flightsw_ground.data.formats.arrays import idx_files
from flightsw_ground.scenario.digests import files_digest, package_digest, package_of, visible_files
from flightsw_ground.scenario.loading import Setup


def input_paths(setup: Setup) -> dict[str, Path]:
    """The path in each setting that names a file or a folder, by key. Plugins' options are included."""
    tables: list[tuple[str, Any]] = [("", setup.scenario)]
    tables += [(f"{table_of(plugin)}.", plugin) for plugin in (*setup.chosen, *setup.optional)]
    paths = dict(found for prefix, table in tables for found in _paths(table, prefix))
    for group in setup.scenario.groups:
        prefix = f"groups.{group.name}."
        own = [found for name, table in group.hardware for found in _paths(table, f"{name}.")]
        paths |= dict(_paths(group, prefix)) | {
            prefix + key: path for key, path in own if key in group.own_keys
        }
    uploads = enumerate(setup.scenario.uploads, 1)
    return paths | {upload_setting(number): Path(each.plugin) for number, each in uploads}


def upload_setting(number: int) -> str:
    return f"uploads.{number}.plugin"


def _paths(table: Any, prefix: str) -> Iterator[tuple[str, Path]]:
    for field in fields(table):
        value = getattr(table, field.name)
        if is_dataclass(value):
            yield from _paths(value, f"{prefix}{field.name}.")
        elif file := named_file(field, value):
            yield prefix + field.name, Path(file)


def files_under(path: Path) -> dict[str, Path]:
    """A file, or the files in a folder, by their names from its parent down. An IDX file brings its set."""
    if not path.is_dir() and (whole_set := idx_files(path)):
        return {each.name: each for each in whole_set.values()}
    return visible_files(path)


def content_digest(path: Path) -> str:
    try:
        return files_digest(files_under(path))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None


def code_digests(registry: Registry) -> dict[str, str]:
    """A digest of each package's source, since an editable install can change and keep its version."""
    installed = {package_of(source) for source in registry.sources if source.text is None}
    return {name: package_digest(name) for name in sorted({"flightsw", "flightsw_ground", *installed})}
