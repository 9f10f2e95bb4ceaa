"""The best slice, and the information on it without the optimism of the search.

A slice fitted to some rows flatters itself on those, and falls short on the others by about the
same factor. So the estimate is the geometric mean of the two.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.labels import Groups, group_members
from ..inputs.scaling import normal_scores, unit_rows
from ..inputs.seeds import fixed_stream
from .neighbours import identity_order, ksg_information
from .search.best import Found, best_slice
from .search.space import Space, spaces
from .slices import sorted_pair

_FOLDS, _MOST_SEARCHED = 5, 3000  # and the rows that a search sees
_LARGE_STRATUM = 30  # rows, from which it may have a link of its own
_CLEAR = 2.0  # standard errors by which the k-NN estimate must exceed the Gaussian one
_KSG_VARIANCE = 1.5  # times 1 / (rows times neighbours), under independence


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
    n, rng, both = len(x), fixed_stream("strength", x, y), spaces(x, y)
    folds = rng.permutation(units.max() + 1)[units] % _FOLDS
    whole = _find(both, rng.permutation(n))
    values = whole.values()
    fitted, variance = _information(*values, strata, rng)
    held_out, unseen = fitted, np.array(values)
    if x.shape[1] + y.shape[1] > 2:
        for fold in np.unique(folds):
            others = _find([(whole.x, whole.y)], rng.permutation(np.flatnonzero(folds != fold)))
            pair = _aligned(np.array(others.values()), np.array(values))
            unseen[:, folds == fold] = pair[:, folds == fold]
        held_out, variance = _information(unseen[0], unseen[1], strata, rng)
        # A trend that reverses on the held-out rows is no trend.
        reversed_trend = np.vdot(*unseen) * np.vdot(*values) < 0 and variance == 0
        held_out *= not reversed_trend
    strengths = np.sqrt(-np.expm1(-2 * np.array([fitted, held_out]))).clip(max=1 - 1e-9)
    # dz / dI = 1 / strength, and the Gaussian part alone gives z a variance of 1 / (n - 3).
    error = np.sqrt(
        (1 / (n - 3) + variance / (strengths[0] ** 2 + 1e-9)) * _design_effect(values, units)
    )
    weights = [end.directions[0] for end in (whole.slice.x, whole.slice.y)]
    signs = [np.sign(w[np.abs(w).argmax()]) for w in weights]
    x_weights, y_weights = (s * w / np.linalg.norm(w) for s, w in zip(signs, weights, strict=True))
    values = signs[0] * values[0], signs[1] * values[1]
    return Strength(
        float(strengths[0]),
        float(strengths[1]),
        float(error),
        (x_weights, y_weights),
        values,
        whole.x.ranked,
    )


def large_strata(strata: NDArray | None, n: int) -> list[NDArray]:
    """The rows of each, if they hold nearly all the rows; else all rows as one."""
    members = [rows for rows in group_members(strata, n) if len(rows) >= _LARGE_STRATUM]
    return members if sum(map(len, members)) >= 0.8 * n else [np.arange(n)]


def _find(both: list[tuple[Space, Space]], rows: NDArray) -> Found:
    return best_slice(both, rows[:_MOST_SEARCHED], products=False)


def _aligned(pair: NDArray, reference: NDArray) -> NDArray:
    return pair * np.where(np.vecdot(pair, reference) < 0, -1, 1)[:, None]


def _information(
    u: NDArray, v: NDArray, strata: NDArray | None, rng: np.random.Generator
) -> tuple[float, float]:
    """In nats, with the variance that any k-NN estimate adds.

    A k-NN estimate is too noisy for a weak link, so the Gaussian part of the ranks stands in for it
    unless it is clearly larger. Large strata are measured apart if that is clearly larger too.
    """
    n, k = len(u), int(np.clip(np.sqrt(len(u)) / 3, 1, 15))
    scores = unit_rows(normal_scores(np.array([u, v]) + 1e-6 * rng.random((2, n))))
    gaussian = -0.5 * np.log1p(-min(np.mean(scores[0] * scores[1]) ** 2, 1 - 1e-12))
    best, variance = (float(gaussian), 0.0), _KSG_VARIANCE / (n * k)
    for parts in [np.arange(n)], large_strata(strata, n):
        slices = [sorted_pair(scores[0, rows], scores[1, rows], rng) for rows in parts]
        each = [ksg_information(s, 1, identity_order(s.nobs), min(k, s.nobs // 5)) for s in slices]
        value = float(np.average(np.ravel(each), weights=list(map(len, parts))))
        if value > best[0] + _CLEAR * np.sqrt(variance):
            best = value, variance
    return best


def _design_effect(values: tuple[NDArray, NDArray], units: NDArray) -> float:
    products = unit_rows((values[0] * values[1]).astype(float)[None])[0]
    return max(float(np.square(Groups(units).sums(products)).sum()) / len(units), 1)
