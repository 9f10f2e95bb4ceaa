"""Distance correlation, HSIC and the RV coefficient."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..conditional.products import Adjustment
from ..inputs.labels import Groups
from ..inputs.options import Settings
from ..inputs.ranking import margin_key
from ..inputs.scaling import rescale
from ..inputs.seeds import fixed_stream
from ..kernels.matrices import inner_products
from ..resampling.statistic import Scores, Statistic
from ..runtime.threads import side_by_side
from .lines import Line, LineAlignment
from .mantel import invariants
from .mantel.moments import GammaLaw, mantel_moments
from .method import Method, Multiply
from .spectra import VARYING, Spectrum, SquaredSums, kernel_features

MAX_ROWS = 10_000  # two n x n matrices, 1.6 GB
_BAND = 256  # rows of a matrix that are centred at once
_TWO_THREAD_ROWS = 300  # from which the matrices repay a thread each


@dataclass(frozen=True)
class Centred:
    """A doubly centred matrix, divided by its Frobenius `norm`."""

    matrix: NDArray
    norm: float


class _MatrixMethod(Method):
    """A statistic of two kernels, each a function of the squared distances between rows."""

    symmetric = True
    _power = 1.0  # of the cosine between the two matrices, in the statistic that is reported
    _diagonal = 0.0  # the kernel at a distance of 0
    _finds_varying_links = True

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        if nobs > MAX_ROWS and settings.given is None:
            _refuse_rows(nobs)

    @classmethod
    def kinships(cls, ordered: NDArray) -> list[Hashable]:
        return list(map(margin_key, ordered))

    def prepare(self, values: NDArray, role: str, other_width: int) -> Any:
        if len(values) > MAX_ROWS:
            _refuse_rows(len(values))
        matrix = self._matrix(rescale(values, self.settings.standardize).values)
        if self.plan.strata is None:
            means = matrix.mean(axis=1)
            matrix -= means
            matrix -= (means - means.mean())[:, None]
        else:
            _centre_within(matrix, Groups(self.plan.strata), self._finds_varying_links)
        norm = max(float(np.linalg.norm(matrix)), 1e-300)
        matrix /= norm
        return Centred(matrix, norm)

    def bind(self, x: Centred, y: Centred) -> Statistic:
        return Alignment(x, y, self._scale(x.norm * y.norm), self._power)

    def features(self, adjustment: Adjustment, role: str) -> Spectrum:
        side = adjustment.sides[role]
        values = side.source.T * (side.scales / side.scales.max())
        features = kernel_features(rescale(values, self.settings.standardize).values, self._kernel)
        return Spectrum.of(features, adjustment, role == "x" and self._finds_varying_links)

    def flip(self, x: Spectrum, y: Spectrum, multiply: Multiply) -> Statistic:
        return SquaredSums(x, y, multiply, self._scale(x.norm * y.norm), self._power)

    def _matrix(self, values: NDArray) -> NDArray:
        from scipy.spatial.distance import pdist, squareform

        matrix = squareform(self._kernel(pdist(values, "sqeuclidean")))
        np.fill_diagonal(matrix, self._diagonal)
        return matrix

    def _kernel(self, squares: NDArray) -> NDArray:
        """It may overwrite its argument."""
        raise NotImplementedError

    def _scale(self, norms: float) -> float:
        return 1.0


class DcorMethod(_MatrixMethod):
    """Székely, Rizzo and Bakirov's distance correlation, as a V-statistic."""

    title, statistic_name, _power = "Distance correlation test", "dCor", 0.5

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        """Two single columns have no limit."""

    def prepare(self, values: NDArray, role: str, other_width: int) -> Centred | Line:
        if values.shape[1] == other_width == 1 and self.plan.strata is None and not self.plan.refit:
            return Line.of(rescale(values, standardize=True).values[:, 0])
        return super().prepare(values, role, other_width)

    def bind(self, x: Any, y: Any) -> Statistic:
        return LineAlignment(x, y) if isinstance(x, Line) else super().bind(x, y)

    def _kernel(self, squares: NDArray) -> NDArray:
        return np.negative(np.sqrt(squares, out=squares), out=squares)


class HsicMethod(_MatrixMethod):
    """trace(KHLH) / n², with kernels exp(-d² / 2s²) and s the median non-zero distance."""

    title, statistic_name, _diagonal = "HSIC test", "HSIC", 1.0

    def _kernel(self, squares: NDArray) -> NDArray:
        squares *= -0.5 / _median_root(squares[squares > 0]) ** 2
        return np.exp(squares, out=squares)

    def _scale(self, norms: float) -> float:
        return norms / len(self.plan.x) ** 2


class LinearMethod(_MatrixMethod):
    """Escoufier's RV coefficient, which for two columns is Pearson's r²."""

    title, statistic_name, _finds_varying_links = "Linear test", "RV coefficient", False

    def _kernel(self, squares: NDArray) -> NDArray:
        return np.divide(squares, -squares.max(), out=squares)


class Alignment(Statistic):
    """The cosine between two centred matrices, reported as ``scale * cosine ** power``."""

    def __init__(self, x: Centred, y: Centred, scale: float, power: float) -> None:
        self._x, self._y = x.matrix, y.matrix
        self._scale = scale
        self._power = power
        self.nobs = len(x.matrix)
        self.cost = self.nobs**2 / 4 + 200

    def evaluate(self, orders: NDArray) -> Scores:
        out = np.empty(len(orders))
        inner_products(self._x, self._y, orders, out)
        return Scores(out)

    def law(self) -> GammaLaw:
        sides = (self._x, fixed_stream("moments x")), (self._y, fixed_stream("moments y"))
        a, b = side_by_side(invariants.of_matrix, sides, worthwhile=self.nobs >= _TWO_THREAD_ROWS)
        return GammaLaw(mantel_moments(a, b, self.nobs), self.nobs)

    def report(self, values: NDArray) -> NDArray:
        return self._scale * values.clip(0, 1) ** self._power


def _refuse_rows(nobs: int) -> None:
    raise ValueError(
        f"HSIC and dCor compare every pair of rows, so they are limited to {MAX_ROWS:,} rows, but "
        f"for dCor of two single columns; there are {nobs:,}. Use smi_test, whose cost is "
        "near-linear, or a random subsample."
    )


def _centre_within(matrix: NDArray, strata: Groups, stress: bool) -> None:
    """Remove all differences between strata, and if `stress`, weigh pairs within one up."""
    for view in matrix, matrix.T:
        for first in range(0, len(view), _BAND):
            view[first : first + _BAND] -= strata.means(view[first : first + _BAND])
    if stress:
        weight = np.sqrt(1 + VARYING * np.sqrt(len(strata)))
        np.multiply(matrix, weight, out=matrix, where=strata.codes[:, None] == strata.codes)


def _median_root(squares: NDArray) -> float:
    """The median of the square roots. Reorders its argument."""
    middle = len(squares) // 2
    squares.partition(middle)
    below = squares[middle] if len(squares) % 2 else squares[:middle].max()
    return float(np.sqrt(below) + np.sqrt(squares[middle])) / 2
