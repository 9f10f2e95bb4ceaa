"""Linear links that a sum of squared correlations would drown: one pair of columns, or one slice."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.products import WIDTH, cross_products
from ...resampling.tails import surprise
from ..mantel import invariants
from ..mantel.moments import Moments, mantel_moments
from .features import pack
from .scoring import BestPair, Surprises

_MOST_COMPONENTS, _ROWS_A_COMPONENT, _LEAST_VARIANCE = 64, 6, 0.05
_MOST_LEVERAGE = 30.0  # times the rows, less twice the components: more breaks the law below
_TRACY_WIDOM = -1.2065, 1.268, 0.2935  # its mean, spread and skewness
_SQUARINGS = 4  # of a matrix, after which its trace is as good as its largest eigenvalue


def _products(x: NDArray, y: NDArray, count: int, orders: NDArray) -> NDArray:
    out = np.empty((len(orders), count + -count % 4, y.shape[1]), np.float32)
    cross_products(x, y, orders, out)
    return out[:, :count]


class PairViews:
    """The largest correlation of two columns, whose outliers are left as they are."""

    def __init__(self, x: NDArray, y: NDArray, widths: tuple[int, int]) -> None:
        self._x, self._y, self._widths = x, y, widths
        a, b = (invariants.of_columns(side[:, :d]) for side, d in zip((x, y), widths, strict=True))
        self._best = BestPair(mantel_moments(a[None, :, None], b, len(x)))
        self.row_cost = widths[0] * y.shape[1] / 40

    def scores(self, orders: NDArray) -> Surprises:
        return {("best", "unclipped"): self._best.scores(self._squares(orders))[:, 0]}

    def pair_progress(self, order: NDArray) -> NDArray:
        return self._best.progress(self._squares(order))[0, 0]

    def _squares(self, orders: NDArray) -> NDArray:
        products = _products(self._x, self._y, self._widths[0], orders)
        return np.square(products[:, None, :, : self._widths[1]])


class CanonicalViews:
    """The largest canonical correlation, by Johnstone's (2008) approximation to its law."""

    def __init__(self, x: NDArray, y: NDArray) -> None:
        """From each side's principal components."""
        n, sides = len(x), [_orthonormal(side) for side in (x, y)]
        self._widths = p, q = len(sides[0]), len(sides[1])
        self._x, self._y = (pack([side], WIDTH, None) for side in sides) if p and q else (x, y)
        self.row_cost = p * q / 20
        if min(p, q) > 1:
            gamma, phi = (2 * np.arcsin(np.sqrt((k - 0.5) / (n - 2))) for k in sorted((p, q)))
            centre = 2 * np.log(np.tan((phi + gamma) / 2))
            scale = np.cbrt(
                16 / (n - 2) ** 2 / np.sin(phi + gamma) ** 2 / np.sin(phi) / np.sin(gamma)
            )
            mean, std, skew = _TRACY_WIDOM
            self._moments = Moments(centre + scale * mean, scale * std, np.array(skew))

    def scores(self, orders: NDArray) -> Surprises:
        p, q = self._widths
        if min(p, q) < 2:
            return {}
        products = _products(self._x, self._y, p, orders)[:, :, :q]
        products = products if p <= q else products.mT
        powers = squares = products @ products.mT
        for _ in range(_SQUARINGS):
            powers = powers / (np.trace(powers, axis1=1, axis2=2)[:, None, None] + 1e-30)
            powers = powers @ powers
        # The Rayleigh quotient of the high power
        largest = np.einsum("bij,bij->b", powers, squares) / (np.einsum("bii->b", powers) + 1e-30)
        largest = largest.astype(float).clip(1e-9, 1 - 1e-6)
        return {("best", "canonical"): surprise(np.log(largest / (1 - largest)), *self._moments)}


def _orthonormal(components: NDArray) -> NDArray:
    """The leading components as rows of unit norm; none, if a few rows dominate them."""
    n = len(components)
    rows = components[:, : min(_MOST_COMPONENTS, n // _ROWS_A_COMPONENT)].T.astype(float)
    sizes, vectors = np.linalg.eigh(rows @ rows.T)
    kept = sizes > _LEAST_VARIANCE * sizes.mean()
    rows = (vectors[:, kept] / np.sqrt(sizes[kept])).T @ rows
    leverage = np.square(rows).sum(axis=0).max() * n - 2 * len(rows)
    return rows if leverage < _MOST_LEVERAGE + n / 20 else rows[:0]
