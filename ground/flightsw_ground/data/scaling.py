"""From raw numbers to a circuit's inputs: fill, tame, standardise, reduce and scale.

A circuit turns a feature into an angle, so one wild value wraps round and a long tail squeezes every other
row into a point. A heavy-tailed feature is therefore replaced by the normal score of its rank, and every
feature is held to the range seen in training. What follows is one affine map. No step sees a label.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from flightsw.units import Floats, Ints

Scaling: TypeAlias = Literal["standard", "minmax"]

_LEVELS = (np.arange(128) + 0.5) / 128
_SCORES = np.array([NormalDist().inv_cdf(level) for level in _LEVELS])
_HEAVY_KURTOSIS = 12.0  # A normal distribution has 3, and an exponential 9.
_FARTHEST_DEVIATIONS = 6.0
_WIDEST_DENSE_PCA = 1024
_blas_lock = threading.RLock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Sums come out the same whatever the number of cores. The limit is the whole process's, hence the lock."""
    with _blas_lock, threadpool_limits(1, "blas"):
        yield


@dataclass(frozen=True)
class Scaler:
    fill: Floats
    """What stands in for an empty cell."""
    heavy: Ints
    """The heavy-tailed features, and below, the quantiles of each."""
    quantiles: Floats
    low: Floats
    high: Floats
    centre: Floats
    weights: Floats
    offset: Floats

    @classmethod
    def fit(cls, raw: Floats, feature_count: int, scaling: Scaling, *, rotate: bool) -> Scaler:
        """With `rotate`, the outputs are principal components even where every feature would fit."""
        fill = _medians(raw)
        values = np.where(np.isnan(raw), fill, raw)
        heavy = _heavy_tailed(values)
        quantiles = np.quantile(values[:, heavy], _LEVELS, axis=0, method="inverted_cdf").T
        _rank(values, heavy, quantiles)
        centre, reach = values.mean(0), _FARTHEST_DEVIATIONS * values.std(0)
        low, high = np.maximum(values.min(0), centre - reach), np.minimum(values.max(0), centre + reach)
        np.clip(values, low, high, out=values)
        values -= centre
        with one_blas_thread():
            weights = _directions(values, np.flatnonzero(high > low), feature_count, rotate)
            reduced = values @ weights
        if scaling == "standard":
            origin, unit = reduced.mean(0), reduced.std(0)
        else:
            origin, unit = reduced.min(0), np.ptp(reduced, axis=0)
        return cls(fill, heavy, quantiles, low, high, centre, weights / unit, -origin / unit)

    def __call__(self, raw: Floats) -> Floats:
        values = np.where(np.isnan(raw), self.fill, raw)
        _rank(values, self.heavy, self.quantiles)
        np.clip(values, self.low, self.high, out=values)
        values -= self.centre
        with one_blas_thread():
            return values @ self.weights + self.offset


def _medians(raw: Floats) -> Floats:
    ordered = np.sort(raw, axis=0)  # NaN sorts last.
    middle = (np.count_nonzero(ordered == ordered, axis=0) - 1) // 2
    return np.nan_to_num(ordered[middle, np.arange(raw.shape[1])])


def _heavy_tailed(values: Floats) -> Ints:
    low, high = values.min(0), values.max(0)
    squares = (values - values.mean(0)) / np.where(high > low, high - low, 1)
    squares *= squares
    heavy = np.einsum("ij,ij->j", squares, squares) / len(values) > _HEAVY_KURTOSIS * squares.mean(0) ** 2
    # A feature that is nearly always one value has no ranks to speak of.
    return np.array([i for i in np.flatnonzero(heavy) if np.ptp(np.quantile(values[:, i], [0.1, 0.9]))], int)


def _rank(values: Floats, heavy: Ints, quantiles: Floats) -> None:
    for feature, knots in zip(heavy, quantiles, strict=True):
        distinct, tie = np.unique(knots, return_inverse=True)
        scores = np.bincount(tie, _SCORES) / np.bincount(tie)
        values[:, feature] = np.interp(values[:, feature], distinct, scores)


def _directions(centred: Floats, varying: Ints, most: int, rotate: bool) -> Floats:
    """The varying features themselves or, if they are too many, their leading principal components."""
    axes = np.eye(min(len(varying), most))
    spread = centred.std(0)[varying]
    if len(varying) > (0 if rotate else most):
        axes = _principal_axes(centred[:, varying] / spread, most)
    weights = np.zeros((centred.shape[1], axes.shape[1]))
    weights[varying] = axes / spread[:, None]
    return weights


def _principal_axes(values: Floats, count: int) -> Floats:
    if values.shape[1] <= _WIDEST_DENSE_PCA:
        variances, axes = np.linalg.eigh(values.T @ values)
    elif len(values) <= _WIDEST_DENSE_PCA:
        variances, row_axes = np.linalg.eigh(values @ values.T)
        variances, axes = variances[-count:], values.T @ row_axes[:, -count:]
    else:
        from scipy.sparse.linalg import svds

        _, singular, rows = svds(values, min(count, min(values.shape) - 1), v0=np.ones(min(values.shape)))
        variances, axes = singular**2, rows.T
    leading = np.argsort(-variances, kind="stable")[:count]
    axes = axes[:, leading[variances[leading] > 1e-10 * variances.max()]]
    signed: Floats = axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(axes.shape[1])])
    return signed
