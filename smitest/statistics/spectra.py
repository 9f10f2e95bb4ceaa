"""A kernel statistic given covariates: the squared cross-products of its kernels' features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..conditional.products import Adjustment, Cleaned, crossing
from ..resampling.flips import Flipped
from ..resampling.statistic import Scores
from .method import Multiply

#: The terms for a link that varies between groups have this share of the others' null spread.
VARYING = 0.5
_LANDMARKS, _MOST_FEATURES, _LEADING = 200, 48, 4
_SLIGHT = 1e-3  # of the largest eigenvalue


def kernel_features(points: NDArray, kernel: Callable[[NDArray], NDArray]) -> NDArray:
    """Rows whose inner products approach the centred kernel of squared distances, by Nyström."""
    from scipy.spatial.distance import cdist

    order = np.lexsort(points.T[:2])
    marks = order[np.linspace(0, len(points) - 1, min(len(points), _LANDMARKS)).astype(int)]
    # Evenly spaced ranks could miss a rare value, such as a binary column's ones.
    marks = np.union1d(marks, points[:, :_LANDMARKS].argmax(axis=0))
    cross = kernel(cdist(points, points[marks], "sqeuclidean"))
    cross -= cross[marks].mean(axis=0)
    cross -= cross.mean(axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(cross[marks])
    top = np.flatnonzero(eigenvalues > _SLIGHT * eigenvalues[-1])[::-1][:_MOST_FEATURES]
    return (vectors[:, top] / np.sqrt(eigenvalues[top])).T @ cross.T


@dataclass(frozen=True)
class Spectrum:
    """`count` features; then, for x, the leading ones times each function of the covariates."""

    features: Cleaned
    count: int
    norm: float

    @classmethod
    def of(cls, features: NDArray, adjustment: Adjustment, varying: bool) -> "Spectrum":
        left = adjustment.residualise(features)
        modifiers, strata = (
            np.vstack([adjustment.modifiers, adjustment.times]),
            adjustment.indicators,
        )
        weights = np.sqrt(VARYING) * np.vstack(
            [modifiers / max(len(modifiers), 1) ** 0.25, strata * len(strata) ** 0.25]
        )
        modified = [weight * left[:_LEADING] for weight in weights] if varying else []
        norm = max(float(np.linalg.norm(left @ left.T)), 1e-150)
        return cls(adjustment.clean([left, *modified]), len(left), norm)


class SquaredSums(Flipped):
    """The sum of squares over the two sides' norms, reported as ``scale * value ** power``."""

    def __init__(
        self, x: Spectrum, y: Spectrum, multiply: Multiply, scale: float = 1.0, power: float = 1.0
    ) -> None:
        common = crossing(range(x.count), range(y.count))
        varying = crossing(range(x.count, len(x.features)), range(min(y.count, _LEADING)))
        super().__init__(multiply(x.features, y.features, np.vstack([common, varying])))
        self._norm = x.norm * y.norm
        self._scale = scale
        self._power = power

    def least_to_reach(self, observed: NDArray | float) -> NDArray:
        return np.multiply(observed, 1 - self.rounding / 10)

    def _score(self, squares: NDArray, unit: float) -> Scores:
        return Scores(squares.sum(axis=0, dtype=float) * unit / self._norm)

    def report(self, values: NDArray) -> NDArray:
        return self._scale * values**self._power
