"""What made a run: the versions of its software, the hashes of its inputs, and copies of the small ones.

A file of data is hashed and never copied, since it may be large, or not the user's to pass on with a run.
Data that was given from Python is copied, since it is nowhere else.
"""

import gzip
import platform
import re
from contextlib import suppress
from dataclasses import fields
from functools import cache
from hashlib import file_digest, sha256
from importlib import metadata
from typing import Any

from flightsw.options import named_code
from flightsw_ground.data.formats.in_memory import GIVEN_DATA
from flightsw_ground.data.sources import STATLOG
from flightsw_ground.results.archive.layout import (
    CIRCUIT_COPY,
    CODE_COPY,
    ORBITS_COPY,
    PLAN_COPY,
    PLUGIN_COPY,
    UPLOAD_COPY,
    InputCopy,
)
from flightsw_ground.scenario.inputs import (
    code_digests,
    content_digest,
    files_under,
    input_paths,
    upload_setting,
)
from flightsw_ground.scenario.loading import Setup
from flightsw_ground.scenario.uploads import CheckedUpload
from flightsw_ground.world.orbits import Sky
from flightsw_ground.world.orbits.catalogue import table_of

_FOR_DEVELOPERS = re.compile(r"""extra *== *["'](test|lint|fuzz|bench|dev|docs)["']""")


def provenance(setup: Setup, sky: Sky) -> dict[str, Any]:
    """The summary's `version` and `made_by`, in which each value is text, or a table of text by name."""
    inputs = input_hashes(setup)
    for group, text in sky.orbit_texts.items():
        if setup.groups[group].constellation.celestrak:
            inputs[f"{table_of(group)}.celestrak"] = sha256(text.encode()).hexdigest()
    made_by = {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "libraries": _libraries(),
        "code": code_digests(setup.registry),
        "plugins": {origin: sha256(text).hexdigest() for origin, text in _plugin_files(setup).items()},
        "inputs": inputs,
    }
    return {"version": metadata.version("flightsw"), "made_by": made_by}


def input_hashes(setup: Setup) -> dict[str, str]:
    """By the key of each setting that names a file or a folder. A file's is what `sha256sum` prints."""
    built_in = {"data.source": STATLOG} if setup.scenario.data.source == "statlog" else {}
    hashes = {}
    for key, path in (built_in | input_paths(setup)).items():
        if path.is_dir() or len(files_under(path)) > 1:
            hashes[key] = content_digest(path)
        elif path.is_file():
            with path.open("rb") as file:
                hashes[key] = file_digest(file, "sha256").hexdigest()
    return hashes


def input_copies(setup: Setup, sky: Sky) -> list[InputCopy]:
    copies = [
        InputCopy(PLUGIN_COPY.format(number), None, text)
        for number, text in enumerate(_plugin_files(setup).values(), 1)
    ]
    for group, text in sky.orbit_texts.items():
        # The whole catalogue, since the seeded sample depends on all of it.
        packed = gzip.compress(text.encode(), 6, mtime=0)
        copies.append(InputCopy(ORBITS_COPY.format(group and f"-{group}"), f"{table_of(group)}.file", packed))
    for key, name in ("model.file", CIRCUIT_COPY), ("links.contact_plan", PLAN_COPY):
        if file := input_paths(setup).get(key):
            copies.append(InputCopy(name.format(file.suffix), key, file.read_bytes()))
    for key, path in input_paths(setup).items():
        if path.match(GIVEN_DATA.format("*")):
            copies.append(InputCopy(path.name, key, path.read_bytes()))
    return copies + [
        InputCopy(CODE_COPY.format(key.removeprefix("model.")), key, file.read_bytes())
        for key, file in input_paths(setup).items()
        if key in code_settings(setup)
    ]


def upload_copy(number: int, upload: CheckedUpload) -> InputCopy:
    """By its place in the scenario."""
    return InputCopy(UPLOAD_COPY.format(number), upload_setting(number), upload.content)


def code_settings(setup: Setup) -> dict[str, str]:
    """The learner's settings that name Python code, by key."""
    learner = setup.plugins["learner"]
    values = {field: getattr(learner, field.name) for field in fields(learner)}
    return {f"model.{field.name}": value for field, value in values.items() if named_code(field, value)}


def _plugin_files(setup: Setup) -> dict[str, bytes]:
    return {each.origin: each.text.encode() for each in setup.registry.sources if each.text is not None}


@cache
def _libraries() -> dict[str, str]:
    """Each distribution that offers plugins, flightsw among them, and those that they require."""
    names = set()
    for owner in {point.dist for point in metadata.entry_points(group="flightsw") if point.dist}:
        required = [line for line in owner.requires or () if not _FOR_DEVELOPERS.search(line)]
        names |= {owner.name, *(re.split(r"[^\w.-]", line)[0] for line in required)}
    versions = {}
    for name in sorted(names):
        with suppress(metadata.PackageNotFoundError):  # an extra that is not installed
            versions[name] = metadata.version(name)
    return versions
