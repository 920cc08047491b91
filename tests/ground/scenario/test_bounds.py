"""Every number has two bounds. tests/soak flies a mission at each; here are a few that once broke one."""

import re

import pytest

from bounds_support import NUMBERS, assert_ends_cleanly
from flightsw import InputError
from flightsw_ground.scenario.loading import load

BY_NAME = {str(number): number for number in NUMBERS}


@pytest.mark.slow
@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("number", NUMBERS, ids=str)
def test_a_number_is_taken_at_its_bound_and_refused_past_it(number, direction):
    last, beyond = number.edge(direction)
    bound_error = rf"{number.option.name} is .*, but must be (greater|less) than"
    with pytest.raises(InputError, match=bound_error):
        load("default", number.settings(beyond))
    try:
        load("default", number.settings(last))
    except InputError as refusal:  # A rule that spans several settings may still refuse it.
        assert not re.search(bound_error, str(refusal))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "direction"),
    [
        ("training.patience_s[orbital]", 1),
        ("routing.max_hops[primary-secondary]", 1),
        ("training.batch_size[adam]", 1),
        ("training.max_staleness[asynchronous]", 1),
        ("quantum.bell_pair_rate_hz", -1),
        ("power.idle_w", 1),
        ("security.key_basis_share[bb84]", 1),
    ],
)
def test_a_mission_at_a_bound_ends_cleanly(tmp_path, name, direction):
    assert_ends_cleanly(tmp_path, BY_NAME[name], direction)
