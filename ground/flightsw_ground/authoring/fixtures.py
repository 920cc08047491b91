"""The `conformance` fixture. pytest loads this wherever flightsw is installed, so it is kept light."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def conformance() -> Callable[..., None]:
    """Call it as `conformance(kind, name, overrides=None, plugins=())`. A failed check fails the test."""

    def check(*arguments: Any, **keywords: Any) -> None:
        from flightsw_ground.authoring.conformance import check_plugin

        problems = check_plugin(*arguments, **keywords)
        if failed := [f"{title}: {problem}" for title, problem in problems.items() if problem]:
            pytest.fail("\n".join(failed), pytrace=False)

    return check
