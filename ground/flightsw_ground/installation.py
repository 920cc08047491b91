"""Tells the user of the onboard install, which lacks the ground's libraries, when the full one is needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class FullInstallNeeded(ImportError):
    pass


@contextmanager
def needing_full_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not (missing := _missing_requirements()):
            raise
        raise FullInstallNeeded(
            f"This needs the full install of flightsw, and {len(missing)} of its libraries are missing, such "
            f"as {missing[0]}. Run `pip install .` in its source. The onboard install has only "
            "`flightsw onboard`."
        ) from error


def _missing_requirements() -> list[str]:
    from importlib import metadata  # late, so that the command line starts fast

    required = [line for line in metadata.requires("flightsw") or () if "extra ==" not in line]
    names = (re.split(r"[^\w.-]", line)[0] for line in required)
    return [name for name in names if not any(metadata.distributions(name=name))]
