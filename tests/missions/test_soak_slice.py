import pytest

from flightsw_ground.scenario.plugins import find_plugins
from random_missions import CHOICES, ROUTERS, check_invariants


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(ROUTERS) * len(CHOICES["cipher"])))
def test_each_mode_and_cipher_keeps_the_invariants_under_random_faults(tmp_path, seed):
    # A prime, so that the other hosts meet different modes and ciphers.
    check_invariants(tmp_path, seed, on_every_host=seed % 7 == 0)


def test_the_missions_draw_from_every_built_in_plugin():
    drawn = CHOICES | {"mode": ROUTERS, "router": [name for names in ROUTERS.values() for name in names]}
    offered = find_plugins().classes
    assert {kind: set(names) for kind, names in drawn.items()} == {kind: set(offered[kind]) for kind in drawn}
