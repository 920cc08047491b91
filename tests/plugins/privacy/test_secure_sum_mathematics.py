from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from flightsw_plugins.privacy.secure_sum import shamir
from flightsw_plugins.privacy.secure_sum.roster import MaskGraph, Terms, to_bitmap
from flightsw_plugins.privacy.secure_sum.vectors import Quantiser, add_mask

PRIME = shamir.PRIME


def test_shares_are_a_polynomial_s_values_and_any_threshold_of_them_give_the_secret():
    coefficients, holders, threshold = [12345, 65520, 7, 40000], 7, 4
    shares = np.array(
        [sum(c * x**i for i, c in enumerate(coefficients)) % PRIME for x in range(1, holders + 1)]
    )
    pads = np.array([*shares[: threshold - 1], 11, 65000, 0, 333])
    encrypted = shamir.split(np.array(coefficients[0]), pads, threshold)
    assert ((encrypted + pads[threshold - 1 :]) % PRIME).tolist() == shares[threshold - 1 :].tolist()
    for some in combinations(reversed(range(holders)), threshold):
        assert shamir.recover(encrypted, some, pads[list(some)]) == coefficients[0]


def test_one_holder_too_few_leaves_every_secret_possible():
    pads = shamir.derive(b"pads", (5, 1))
    encrypted = np.repeat(shamir.split(np.array([42]), pads, 3), PRIME, axis=1)
    guessed = np.stack([np.full(PRIME, pads[0, 0]), np.full(PRIME, pads[4, 0]), np.arange(PRIME)])
    assert len(set(shamir.recover(encrypted, [0, 4, 2], guessed).tolist())) == PRIME


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_thousand_updates_at_the_edge_of_the_range_do_not_wrap(bits, sign):
    quantiser, rng = Quantiser(bits, 3.0), np.random.default_rng(bits)
    shares, change = rng.dirichlet(np.full(1000, 0.1)), np.array([3.0, 0.0, 1.234]) * sign
    total = np.sum(
        [quantiser.quantise(change, np.zeros(3), each, rng) for each in shares], 0, quantiser.dtype
    )
    np.testing.assert_allclose(quantiser.mean(total, 1000, 1), change, 1e-14, 1000 * quantiser.step)


@pytest.mark.parametrize("value", [3.0001, -3.0001, np.nan, np.inf])
def test_a_change_out_of_range_is_refused_and_never_clipped(value):
    trained = np.append(np.zeros(70_000), value)
    assert Quantiser(32, 3.0).quantise(trained, np.zeros_like(trained), 1, np.random.default_rng(0)) is None


def test_changes_far_below_a_step_survive_on_average():
    quantiser = Quantiser(16, 1.0)
    change = np.full(100_000, -0.01 * quantiser.step)
    vector = quantiser.quantise(change, np.zeros_like(change), 1, np.random.default_rng(0))
    assert quantiser.mean(vector, 1, 1).mean() == pytest.approx(change[0], rel=0.1)


def test_a_mask_never_repeats_and_one_that_is_left_in_is_noticed():
    quantiser, zeros = Quantiser(64, 1.0), np.zeros(200_000)
    vector = quantiser.quantise(zeros, zeros, 1, np.random.default_rng(0))
    add_mask(vector, b"seed", 1)
    assert len(np.unique(vector)) == len(vector)
    assert quantiser.mean(vector, 1, 1) is None
    add_mask(vector, b"seed", -1)
    assert not quantiser.mean(vector, 1, 1).any()


@pytest.mark.parametrize("count", [1, 2, 3, 9, 50, 300])
def test_the_exposed_are_those_in_small_components_of_the_graph(count):
    rng = np.random.default_rng(count)
    members = rng.choice(np.arange(1, 1000), count, replace=False).tolist()
    ring, edges = MaskGraph(1, Terms(count, 0, to_bitmap(members), ())), np.zeros((1000, 1000), bool)
    for member in members:
        edges[member, ring.neighbours(member)] = True
    assert (edges == edges.T).all()
    assert set(edges[members].sum(axis=1)) == {min(count - 1, 2 * np.ceil(np.log2(count)))}
    for share in np.repeat([0, 0.1, 0.2, 0.3, 0.7, 1], 5):
        alive = [member for member in members if rng.random() < share]
        _, labels = connected_components(edges[np.ix_(alive, alive)])
        small = {member for member, label in zip(alive, labels, strict=True) if (labels == label).sum() < 3}
        assert ring.exposed(alive, 3) == small
