"""The best slice, and the information on it without the optimism of the search.

A slice fitted to some rows flatters itself on those, and falls short on the others by about the
same factor. So the estimate is the geometric mean of the two.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.labels import Groups, group_members
from ..inputs.scaling import normal_scores, unit_rows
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


class Unblurred(NamedTuple):
    """A design breaks a column's ties by chance, and that noise hides part of a trend.

    So each side has a row for each column: its scores less their mean under the design, or NaN if it
    was left as it is. `most` is the information that the two sides' ties allow.
    """

    x: NDArray
    y: NDArray
    most: float

    def on(self, found: Found) -> NDArray:
        """The slice's values."""
        ends = (found.slice.x, found.x.columns, self.x), (found.slice.y, found.y.columns, self.y)
        return np.array([end.values(np.where(np.isnan(own), old, own)) for end, old, own in ends])

    def trend(self, pair: NDArray) -> float:
        untied = [np.isnan(side).all() for side in (self.x, self.y)]
        f, g = unit_rows(np.where(np.c_[untied], normal_scores(pair), pair))
        return min(float(links.gaussian_information(f @ g / len(f))), self.most)


def measure_strength(
    x: NDArray, y: NDArray, strata: NDArray | None, units: NDArray, unblurred: Unblurred | None
) -> Strength:
    """`units` labels the rows that are not independent of one another."""
    if x.shape[1] == y.shape[1] == 1:
        pair, trend = np.array([x[:, 0], y[:, 0]]), None
        if unblurred:
            own = np.vstack([unblurred.x, unblurred.y])
            trend = unblurred.trend(np.where(np.isnan(own), pair, own))
        nats, variance = _information(pair, strata, trend)
        u, v = (standard_columns(side, ranked=False)[0] for side in (x, y))
        return _sized((nats, nats), variance, (np.ones(1), np.ones(1)), (u, v), units, ranked=False)

    def both_ways(found: Found) -> NDArray:
        """The slice's two values as they were tested, and then unblurred."""
        tested = found.values()
        return np.array([tested, unblurred.on(found) if unblurred else tested])

    rng = fixed_stream("strength", x, y)
    folds = rng.permutation(units.max() + 1)[units] % _FOLDS
    whole = _find(spaces(x, y), rng.permutation(len(x)))
    seen = both_ways(whole)
    unseen = seen.copy()
    for fold in np.unique(folds):
        others = _find([(whole.x, whole.y)], rng.permutation(np.flatnonzero(folds != fold)))
        unseen[..., folds == fold] = _aligned(both_ways(others), seen)[..., folds == fold]
    (fitted, _), (held_out, variance) = (
        _information(pair, strata, unblurred.trend(sharp) if unblurred else None)
        for pair, sharp in (seen, unseen)
    )
    # A trend that reverses on the held-out rows is no trend.
    held_out *= not (np.vdot(*unseen[1]) * np.vdot(*seen[1]) < 0 and variance == 0)
    weights = whole.slice.x.directions[0], whole.slice.y.directions[0]
    return _sized((fitted, held_out), variance, weights, whole.values(), units, whole.x.ranked)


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


def are_small(strata: NDArray) -> bool:
    """Whether a fifth of the rows or more lie in strata too small to measure apart."""
    sizes = np.bincount(strata)
    return bool(sizes[sizes >= _LARGE_STRATUM].sum() < 0.8 * len(strata))


def large_strata(strata: NDArray | None, n: int) -> list[NDArray]:
    """The rows of each, if they hold nearly all the rows; else all rows as one."""
    if strata is None or are_small(strata):
        return [np.arange(n)]
    return [rows for rows in group_members(strata, n) if len(rows) >= _LARGE_STRATUM]


def _find(both: list[tuple[Space, Space]], rows: NDArray) -> Found:
    return best_slice(both, rows[:_MOST_SEARCHED], products=False)


def _aligned(pair: NDArray, reference: NDArray) -> NDArray:
    return pair * np.where(np.vecdot(pair, reference) < 0, -1, 1)[..., None]


def _information(pair: NDArray, strata: NDArray | None, trend: float | None) -> tuple[float, float]:
    """In nats, with the variance that any k-NN estimate adds.

    An unblurred `trend` stands unless the pair shows clearly more. Large strata are measured apart if
    that gives clearly more again.
    """
    u, v = pair
    n, parts = len(u), large_strata(strata, len(u))
    (nats,), (by_knn,), _ = links.information(links.rank_order(u, v), u[None], v[None])
    chance = links.CLEAR * np.sqrt(links.knn_variance(n)) if by_knn else links.CLEAR**2 / (2 * n)
    if trend is not None and nats < trend + chance:
        nats, by_knn = trend, False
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
