"""The best slice, and the information on it without the optimism of the search.

A slice fitted to some rows flatters itself on those, and falls short on the others by about the
same factor. So the estimate is the geometric mean of the two.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.labels import Groups, group_members
from ..inputs.scaling import unit_rows
from ..inputs.seeds import fixed_stream
from . import links
from .search.best import Found, best_slice
from .search.space import Space, spaces, standard_columns

_FOLDS, _MOST_SEARCHED = 5, 3000  # and the rows that a search sees
_LARGE_STRATUM = 30  # rows, from which it may have a link of its own


@dataclass(frozen=True)
class Strength:
    """Correlations sqrt(1 - exp(-2 I)), and the slice: its weights and each row's two values."""

    fitted: float
    held_out: float
    error: float  # on the scale of Fisher's z
    weights: tuple[NDArray, NDArray]
    values: tuple[NDArray, NDArray]
    ranked: bool  # whether the weights apply to normal scores

    @property
    def estimate(self) -> float:
        return float(np.sqrt(self.fitted * min(self.held_out, self.fitted)))

    def interval(self, alpha: float) -> tuple[float, float]:
        margin = ndtri(1 - alpha / 2) * self.error
        low, high = np.arctanh([min(self.held_out, self.fitted), self.fitted])
        # Each fold's slice is fitted to the others' noise, which can double the variance near 0.
        low -= margin * (np.sqrt(2) if self.held_out != self.fitted else 1)
        return float(np.tanh(max(low, 0))), float(np.tanh(high + margin))


def measure_strength(x: NDArray, y: NDArray, strata: NDArray | None, units: NDArray) -> Strength:
    """`units` labels the rows that are not independent of one another."""
    if x.shape[1] == y.shape[1] == 1:
        u, v = (standard_columns(side, ranked=False)[0] for side in (x, y))
        nats, variance = _information(x[:, 0], y[:, 0], strata)
        return _sized((nats, nats), variance, (np.ones(1), np.ones(1)), (u, v), units, ranked=False)
    rng = fixed_stream("strength", x, y)
    folds = rng.permutation(units.max() + 1)[units] % _FOLDS
    whole = _find(spaces(x, y), rng.permutation(len(x)))
    values = whole.values()
    unseen = np.array(values)
    for fold in np.unique(folds):
        others = _find([(whole.x, whole.y)], rng.permutation(np.flatnonzero(folds != fold)))
        pair = _aligned(np.array(others.values()), np.array(values))
        unseen[:, folds == fold] = pair[:, folds == fold]
    fitted = _information(*values, strata)[0]
    held_out, variance = _information(unseen[0], unseen[1], strata)
    # A trend that reverses on the held-out rows is no trend.
    held_out *= not (np.vdot(*unseen) * np.vdot(*values) < 0 and variance == 0)
    weights = whole.slice.x.directions[0], whole.slice.y.directions[0]
    return _sized((fitted, held_out), variance, weights, values, units, whole.x.ranked)


def _sized(
    nats: tuple[float, float],
    variance: float,
    weights: tuple[NDArray, NDArray],
    values: tuple[NDArray, NDArray],
    units: NDArray,
    ranked: bool,
) -> Strength:
    """From the information on the fitted rows and on the held-out ones."""
    n, strengths = len(units), links.as_strength(np.array(nats))
    # dz / dI = 1 / strength, and the Gaussian part alone gives z a variance of 1 / (n - 3).
    error = np.sqrt(
        (1 / (n - 3) + variance / (strengths[0] ** 2 + 1e-9)) * _design_effect(values, units)
    )
    signs = [np.sign(w[np.abs(w).argmax()]) for w in weights]
    x_weights, y_weights = (s * w / np.linalg.norm(w) for s, w in zip(signs, weights, strict=True))
    values = signs[0] * values[0], signs[1] * values[1]
    return Strength(
        float(strengths[0]),
        float(strengths[1]),
        float(error),
        (x_weights, y_weights),
        values,
        ranked,
    )


def large_strata(strata: NDArray | None, n: int) -> list[NDArray]:
    """The rows of each, if they hold nearly all the rows; else all rows as one."""
    members = [rows for rows in group_members(strata, n) if len(rows) >= _LARGE_STRATUM]
    return members if sum(map(len, members)) >= 0.8 * n else [np.arange(n)]


def _find(both: list[tuple[Space, Space]], rows: NDArray) -> Found:
    return best_slice(both, rows[:_MOST_SEARCHED], products=False)


def _aligned(pair: NDArray, reference: NDArray) -> NDArray:
    return pair * np.where(np.vecdot(pair, reference) < 0, -1, 1)[:, None]


def _information(u: NDArray, v: NDArray, strata: NDArray | None) -> tuple[float, float]:
    """In nats, with the variance that any k-NN estimate adds.

    Large strata are measured apart if that gives clearly more.
    """
    n, parts = len(u), large_strata(strata, len(u))
    (nats,), (by_knn,), _ = links.information(links.rank_order(u, v))
    variance, k = links.knn_variance(n), links.neighbour_count(n)
    if len(parts) > 1:
        each = [
            links.knn_information(links.rank_order(u[r], v[r]), min(k, len(r) // 5)) for r in parts
        ]
        apart = np.average(np.ravel(each), weights=list(map(len, parts)))
        if apart > nats + links.CLEAR * np.sqrt(variance):
            return float(apart), variance
    return float(nats), variance * bool(by_knn)


def _design_effect(values: tuple[NDArray, NDArray], units: NDArray) -> float:
    products = unit_rows((values[0] * values[1]).astype(float)[None])[0]
    return max(float(np.square(Groups(units).sums(products)).sum()) / len(units), 1)
