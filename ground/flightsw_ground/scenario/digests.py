"""Digests of files, and of the source of an installed package."""

from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path

from flightsw.plugin_source import PluginSource

_SOURCE_SUFFIXES = (".py", ".c", ".h")


def package_of(installed: PluginSource) -> str:
    return installed.origin.replace(":", ".").partition(".")[0]


def package_digest(package: str) -> str:
    spec = find_spec(package)
    assert spec is not None, "it has been imported"
    roots = map(Path, spec.submodule_search_locations or [str(spec.origin)])
    files = {name: file for root in roots for name, file in visible_files(root).items()}
    return files_digest({name: file for name, file in files.items() if file.suffix in _SOURCE_SUFFIXES})


def visible_files(path: Path) -> dict[str, Path]:
    """A file, or the files in a folder, by their names from its parent down."""
    if not path.is_dir():
        return {path.name: path}
    return {
        f"{path.name}/{name}": file
        for child in sorted(path.iterdir())
        if not child.name.startswith((".", "__pycache__"))
        for name, file in visible_files(child).items()
    }


def files_digest(files: dict[str, Path]) -> str:
    whole = sha256()
    for name, path in files.items():
        with path.open("rb", buffering=0) as file:
            whole.update(name.encode(errors="surrogateescape") + b"\0" + file_digest(file, "sha256").digest())
    return whole.hexdigest()
