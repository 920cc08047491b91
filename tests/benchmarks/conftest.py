"""After the tables come the figures, each beside its target. A miss is printed, and fails no test."""

import math

import pytest

_LINES = pytest.StashKey[list]()


@pytest.fixture
def record(request):
    """Record figures that were measured side by side.

    `at_least` or `at_most` is the target: for a lone figure, or for the second of two divided by the first.
    """

    def add(title, unit, *, at_least=-math.inf, at_most=math.inf, **figures):
        first, *others = figures.values()
        line = f"{title}: " + ", ".join(f"{name} {value:,.3f} {unit}" for name, value in figures.items())
        judged, outcome = first, ""
        if len(others) == 1:
            judged = others[0] / first
            line += f"; ratio {judged:,.2f}"
        for words, bound in (("at least", at_least), ("at most", at_most)):
            if math.isfinite(bound):
                outcome = "met" if at_least <= judged <= at_most else "MISSED"
                line += f"; target {words} {bound:,.4g}"
        request.config.stash.setdefault(_LINES, []).append(f"{outcome:7}{line}")

    return add


def pytest_terminal_summary(terminalreporter, config):
    if lines := config.stash.get(_LINES, []):
        terminalreporter.section("figures and targets")
        for line in lines:
            terminalreporter.write_line(line)
