"""Multinomial logistic regression, the classical yardstick in every report.

It minimises scikit-learn's default objective, the summed cross-entropy plus half the squared weights, with
NLopt's L-BFGS: importing scikit-learn or scipy's optimisers takes longer than a small mission. The search
runs in coordinates that whiten the features, which leaves the minimum where it is and shortens the way. The
features are never copied whole, and on a great many of them the search stops early.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from flightsw import Floats, Ints
from flightsw_ground.blas import one_blas_thread

_FEWEST_EVALUATIONS, _MOST_EVALUATIONS = 30, 500
_VALUES_READ = 1.5e9  # over all evaluations, within the bounds above
_BLOCK_VALUES = 2**20
_THREADS = 4
_WHITENING_VALUES = 2**22
_WHITENED = 1024


def fit_logistic(features: Floats, labels: Ints, class_count: int) -> tuple[Floats, Floats]:
    """Weights (a column a class) and biases."""
    import nlopt

    count, width = features.shape
    # Two classes usually share one vector of weights. Splitting it between them would halve its penalty.
    penalty = np.append(np.full(width, 2.0 if class_count == 2 else 1.0), 0.0)
    step = max(_BLOCK_VALUES // max(width, class_count), 64)
    feature_blocks, label_blocks = (np.split(each, range(step, count, step)) for each in (features, labels))
    best, least = np.zeros((class_count, width + 1)), np.inf

    def objective(point: Floats, gradient: Floats) -> float:
        nonlocal best, least
        weights = whiten(point.reshape(best.shape))
        pull = weights * penalty
        loss = np.vdot(weights, pull) / 2
        of_block = partial(_loss_and_gradient, weights[:, :-1].astype(features.dtype), weights[:, -1:])
        # Summed in order, so that the number of threads changes nothing.
        for block_loss, of_slopes, of_biases in threads.map(of_block, feature_blocks, label_blocks):
            loss += block_loss
            pull[:, :-1] += of_slopes
            pull[:, -1] += of_biases
        gradient[:] = whiten(pull).ravel() / count
        if loss < least:
            best, least = weights, loss
        return float(loss / count)

    with one_blas_thread(), ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as threads:
        whiten = _whitening(features, 10 * penalty[0] / count)
        search = nlopt.opt(nlopt.LD_LBFGS, best.size)
        search.set_min_objective(objective)
        search.set_vector_storage(30)
        search.set_ftol_abs(1e-6)
        search.set_maxeval(int(np.clip(_VALUES_READ / features.size, _FEWEST_EVALUATIONS, _MOST_EVALUATIONS)))
        # A line search that runs out of precision raises, and the best point so far is then the answer.
        with suppress(nlopt.RoundoffLimited, nlopt.runtime_error):
            search.optimize(best.ravel())
    return best[:, :-1].T, best[:, -1]


def _loss_and_gradient(
    slopes: Floats, biases: Floats, features: Floats, labels: Ints
) -> tuple[float, Floats, Floats]:
    """The summed cross-entropy of some rows, and its gradients for the slopes and for the biases."""
    right = labels, np.arange(len(labels))
    scores = slopes @ features.T + biases
    scores -= scores.max(0)
    loss = -scores[right].sum()
    totals = np.exp(scores, out=scores).sum(0)
    loss += np.log(totals).sum()
    scores /= totals
    scores[right] -= 1
    # A chance that float32 cannot hold at full precision would slow the product many times.
    return loss, scores.round(15).astype(features.dtype, copy=False) @ features, scores.sum(1)


def _whitening(features: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """The product with the inverse square root of the features' second moments, taken from a sample.

    Of many features only the leading directions are whitened, and the rest are scaled as the last of those.
    """
    sample = features[:: 1 + features.size // _WHITENING_VALUES]
    sample = np.column_stack([sample, np.ones(len(sample))])
    if sample.shape[1] <= _WHITENED:
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    else:
        _, lengths, rows = np.linalg.svd(sample := sample[:: 1 + len(sample) // 256], full_matrices=False)
        variances, axes = lengths**2 / len(sample), rows.T
    scales = (np.maximum(variances, 0) + ridge) ** -0.5
    return lambda weights: (weights @ axes * (scales - scales.max())) @ axes.T + scales.max() * weights
