"""Figures that are derived from timings, such as a cost per round, are printed after the tables."""

import pytest

_LINES = pytest.StashKey[list]()


@pytest.fixture
def compare(request):
    """Record two figures that were measured side by side, with their ratio."""

    def record(title, unit, **figures):
        (first, a), (second, b) = figures.items()
        line = f"{title}: {first} {a:,.3f} {unit}, {second} {b:,.3f} {unit}; ratio {b / a:,.2f}"
        request.config.stash.setdefault(_LINES, []).append(line)

    return record


def pytest_terminal_summary(terminalreporter, config):
    if lines := config.stash.get(_LINES, []):
        terminalreporter.section("derived figures")
        for line in lines:
            terminalreporter.write_line(line)
