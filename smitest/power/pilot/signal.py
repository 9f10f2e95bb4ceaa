"""What a pilot shows of the dependence, apart from its noise.

The ratio of the joint density to that under independence is expanded as 1 + sum of c f(x) g(y).
Terms come in groups of orthonormal features, whose squared coefficients sum to a chi-square. A group
is kept only if it stands out, and is then shrunk by the noise that its size implies.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, ndtri

from ...estimators.bases import column_features, components
from ...inputs.checks import check_memory
from ...inputs.labels import Groups
from ...inputs.sample import varying_columns
from ...statistics.adaptive.confirming import Search

_KEEP = 0.1  # the chance that some group beyond the trend is kept for nothing
_TREND_SHARE = 0.6  # of the level at which the pilot is judged to show anything
_MOST_GROUPS, _MOST_FEATURES, _MOST_ORDERS = 24, 2000, 16
_SEARCH_ROWS, _SEARCH_LEVEL = 100, 0.01
_MODEL_ERROR = 0.12  # in the log of a sample size, for what the terms leave out
#: Groups of one pair of columns: the orders of x's features and of y's, and a share of `_KEEP`.
_SHAPES = (
    (slice(0, 1), slice(0, 1), 0.2),
    (slice(1, 2), slice(0, 1), 0.15),
    (slice(0, 1), slice(1, 2), 0.15),
    (slice(1, 2), slice(1, 2), 0.1),
    *((slice(0, top), slice(0, 1), 0.03) for top in (4, 8, 16)),
    *((slice(0, 1), slice(0, top), 0.03) for top in (4, 8, 16)),
    *((slice(0, top), slice(0, top), 0.02) for top in (4, 8, 16)),
)
_LOW_ORDERS, _CLEAR = (slice(0, 4), slice(0, 4), 1.0), 0.01
_BLOCK_SHARE = 0.04  # for each group that spans all columns, or all strata


class Doubt(NamedTuple):
    """The relative error of the signal's size, the p-value for there being any, and the pilot's rows."""

    error: float
    pvalue: float
    rows: int

    def log_margins(self, alpha: float) -> tuple[float, float]:
        """Below and above a sample size, which goes as one over the signal squared."""
        z = ndtri(1 - alpha / 2)
        below, above = 2 * math.log1p(z * self.error), math.inf
        if z * self.error < 1 and self.pvalue <= alpha:
            above = -2 * math.log1p(-z * self.error)
        return math.hypot(below, z * _MODEL_ERROR), math.hypot(above, z * _MODEL_ERROR)


class _Group(NamedTuple):
    """Every feature in f times every one in g. `chance` allows for the number looked at."""

    chance: float
    f: NDArray
    g: NDArray
    searched: int = 0  # degrees of freedom that went into choosing the features


@dataclass
class Signal:
    """Term t is ``coefficients[t] * f[t] * g[t]``. Features have mean 0 in every stratum."""

    f: NDArray
    g: NDArray
    coefficients: NDArray
    free: float  # the number of independent rows that the pilot is worth
    pvalue: float = 1.0

    def moments(self, f: NDArray, g: NDArray) -> NDArray:
        """The mean that it gives to each feature in f times each in g."""
        n = f.shape[1]
        return (f @ self.f.T / n * self.coefficients) @ (self.g @ g.T / n)

    def unexplained(self, f: NDArray, g: NDArray) -> NDArray:
        return f @ g.T / f.shape[1] - self.moments(f, g)

    def squares(self, f: NDArray, g: NDArray) -> NDArray:
        """Chi-squares of what is unexplained. Rare values that meet count for less."""
        variances = np.square(f) @ np.square(g).T / f.shape[1]
        return self.free * self.unexplained(f, g) ** 2 / np.maximum(variances, 1)

    def add(self, group: _Group, noise: float) -> None:
        """`noise` is the part of the group's chi-square that is put down to chance."""
        found = self.unexplained(group.f, group.g)
        kept = max(1 - max(noise, 0) / (self.free * np.vdot(found, found) + 1e-300), 0)
        i, j = np.indices(found.shape).reshape(2, -1)
        self.f, self.g = np.vstack([self.f, group.f[i]]), np.vstack([self.g, group.g[j]])
        self.coefficients = np.append(self.coefficients, math.sqrt(kept) * found.ravel())

    def doubt(self, units: NDArray) -> Doubt:
        """From each row's influence on the terms' correlations, summed within its unit."""
        c, f, g, n = self.coefficients, self.f, self.g, len(units)
        if not c.any():
            return Doubt(1e3, 1.0, n)
        influence = c @ (f * g - c[:, None] * (f * f + g * g) / 2)
        sums = Groups(units).sums(influence - influence.mean())
        variance = sums @ sums / n**2 * len(sums) / max(len(sums) - 3, 1)
        return Doubt(math.sqrt(variance) / (c @ c), self.pvalue, n)


def find_signal(x: NDArray, y: NDArray, strata: NDArray, units: NDArray | None = None) -> Signal:
    """`units` labels rows that are not independent."""
    n, groups = len(x), Groups(strata)
    signal = Signal(np.empty((0, n)), np.empty((0, n)), np.empty(0), max(n - len(groups), 1))
    x, y = (side[:, varying_columns(side)] for side in (x, y))
    if not (x.size and y.size):
        return signal
    most = max(2, min(_MOST_ORDERS, n // 6))
    orders = [int(np.clip(_MOST_FEATURES // side.shape[1], 2, most)) for side in (x, y)]
    check_memory(
        40 * x.shape[1] * y.shape[1] * math.prod(orders), "This pilot", "Use fewer columns."
    )
    f, g = column_features(x, orders[0], groups), column_features(y, orders[1], groups)
    blocks = [[components(side[:, order]) for order in (0, 1)] for side in (f, g)]
    trend = _Group(0.0, blocks[0][0], blocks[1][0])
    if not (len(trend.f) and len(trend.g)):
        return signal
    if units is not None:
        products = trend.f[0] * trend.g[0]
        sums = Groups(units).sums(products - products.mean())
        signal.free /= max(sums @ sums / n, 1)

    signal.pvalue = _judged(signal, trend.f, trend.g, _TREND_SHARE).chance
    lone = len(trend.f) * len(trend.g) == 1
    if lone:
        signal.add(trend, noise=0)
    fixed = list(_fixed_groups(x, y, blocks, groups, most))
    for _ in range(_MOST_GROUPS):
        candidates = [
            *_best_pairs(signal, f, g, _SHAPES),
            *(_judged(signal, a, b, _BLOCK_SHARE, searched) for a, b, searched in fixed),
        ]
        best = min(candidates, key=lambda group: group.chance)
        signal.pvalue = min(signal.pvalue, best.chance / (1 - _TREND_SHARE))
        if best.chance > _KEEP:
            break
        signal.add(best, noise=len(best.f) * len(best.g) + best.searched)
    if not lone:  # after single pairs, so that one strong pair is not spread over all
        signal.add(trend, noise=len(trend.f) * len(trend.g) - 1)
    if signal.pvalue < _CLEAR:  # then the rest of the shape is more likely there than not
        rest = next(_best_pairs(signal, f, g, [_LOW_ORDERS]))
        signal.add(rest, noise=len(rest.f) * len(rest.g) + 4 * math.log(len(f) * len(g)))
    return signal


def _judged(signal: Signal, f: NDArray, g: NDArray, share: float, searched: int = 0) -> _Group:
    chance = chdtrc(len(f) * len(g) + searched, signal.squares(f, g).sum())
    return _Group(chance / share, f, g, searched)


def _best_pairs(
    signal: Signal, f: NDArray, g: NDArray, shapes: Iterable[tuple[slice, slice, float]]
) -> Iterator[_Group]:
    """For each shape, the pair of columns that shows it most. Features are (columns, orders, rows)."""
    flat = [side.reshape(-1, side.shape[2]) for side in (f, g)]
    squares = signal.squares(*flat).reshape(*f.shape[:2], *g.shape[:2])
    f_used, g_used = np.abs(f).sum(axis=2) > 0, np.abs(g).sum(axis=2) > 0
    for a, b, share in shapes:
        terms = np.outer(f_used[:, a].sum(axis=1), g_used[:, b].sum(axis=1))
        chances = chdtrc(terms.clip(1), squares[:, a, :, b].sum(axis=(1, 3)))
        i, j = np.unravel_index(chances.argmin(), chances.shape)
        chance = chances[i, j] * chances.size / share
        yield _Group(chance, f[i, a][f_used[i, a]], g[j, b][g_used[j, b]])


def _fixed_groups(
    x: NDArray, y: NDArray, blocks: list[list[NDArray]], strata: Groups, orders: int
) -> Iterator[tuple[NDArray, NDArray, int]]:
    """Curves and spreads over all columns, a trend in each stratum, and a searched slice."""
    (x_trend, x_size), (y_trend, y_size) = blocks
    for f, g in (x_size, y_trend), (x_trend, y_size), (x_size, y_size):
        if len(f) * len(g) > 1:
            yield f, g, 0
    if 1 < len(strata) <= len(x) / 8:
        yield (
            components(x_trend[0] * (strata.codes == np.arange(len(strata))[:, None])),
            y_trend[:1],
            0,
        )
    search = len(x) >= _SEARCH_ROWS and Search.run(x, y, lambda rng: rng.permutation(len(x)))
    if search and ndtr(-np.vdot(*search.curves()) / len(search.held) ** 0.5) < _SEARCH_LEVEL:
        u, v = (
            column_features(side[:, None], orders, strata)[0] for side in search.values_on(x, y)
        )
        for a, b, _ in _SHAPES[1:]:
            f, g = (rows[rows.any(axis=1)] for rows in (u[a], v[b]))
            if len(f) and len(g):
                yield f, g, x.shape[1] + y.shape[1] - 2
