"""Distance correlation, HSIC and the RV coefficient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.options import Settings
from ..inputs.scaling import rescale
from ..inputs.seeds import stream
from ..kernels.matrices import inner_products
from ..resampling.statistic import Scores, Statistic
from ..runtime.threads import side_by_side
from .mantel import invariants
from .mantel.moments import GammaLaw, mantel_moments
from .method import Method

MAX_ROWS = 10_000  # two n x n matrices, 1.6 GB
_TWO_THREAD_ROWS = 300  # from which the matrices repay a thread each


@dataclass(frozen=True)
class Centred:
    """A doubly centred matrix, divided by its Frobenius `norm`."""

    matrix: NDArray
    norm: float


class _MatrixMethod(Method):
    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        if nobs > MAX_ROWS:
            raise ValueError(
                f"HSIC and dCor compare every pair of rows, so they are limited to {MAX_ROWS:,} rows; "
                f"there are {nobs:,}. Use smi_test, whose cost is near-linear, or a random subsample."
            )

    def prepare(self, values: NDArray, role: str, other_width: int) -> Centred:
        matrix = self._similarities(rescale(values, self.settings.standardize).values)
        if role == "x" and (basis := self.plan.covariate_basis) is not None:
            matrix -= basis @ (basis.T @ matrix)
            matrix -= matrix @ basis @ basis.T
        means = matrix.mean(axis=1)
        matrix -= means
        matrix -= (means - means.mean())[:, None]
        norm = max(float(np.linalg.norm(matrix)), 1e-300)
        matrix /= norm
        return Centred(matrix, norm)

    def _similarities(self, values: NDArray) -> NDArray:
        raise NotImplementedError


class DcorMethod(_MatrixMethod):
    """Székely, Rizzo and Bakirov's distance correlation, as a V-statistic."""

    title, statistic_name = "Distance correlation test", "dCor"

    def _similarities(self, values: NDArray) -> NDArray:
        from scipy.spatial.distance import pdist, squareform

        distances = pdist(values)
        return squareform(np.negative(distances, out=distances))

    def bind(self, x: Centred, y: Centred) -> Statistic:
        return Alignment(x, y, self.settings.rng, power=0.5)


class HsicMethod(_MatrixMethod):
    """trace(KHLH) / n², with kernels exp(-d² / 2s²) and s the median non-zero distance."""

    title, statistic_name = "HSIC test", "HSIC"

    def _similarities(self, values: NDArray) -> NDArray:
        from scipy.spatial.distance import pdist, squareform

        squares = pdist(values, "sqeuclidean")
        squares *= -0.5 / _median_root(squares[squares > 0]) ** 2
        kernel = squareform(np.exp(squares, out=squares))
        np.fill_diagonal(kernel, 1.0)
        return kernel

    def bind(self, x: Centred, y: Centred) -> Statistic:
        return Alignment(x, y, self.settings.rng, scale=x.norm * y.norm / len(x.matrix) ** 2)


class LinearMethod(_MatrixMethod):
    """Escoufier's RV coefficient, which for two columns is Pearson's r²."""

    title, statistic_name = "Linear test", "RV coefficient"

    def _similarities(self, values: NDArray) -> NDArray:
        values = values / np.abs(values).max()
        return values @ values.T

    def bind(self, x: Centred, y: Centred) -> Statistic:
        return Alignment(x, y, self.settings.rng)


class Alignment(Statistic):
    """The cosine between two centred matrices, reported as ``scale * cosine ** power``."""

    def __init__(
        self, x: Centred, y: Centred, seed: int, scale: float = 1.0, power: float = 1.0
    ) -> None:
        self._x, self._y, self._seed = x.matrix, y.matrix, seed
        self._scale, self._power, self.nobs = scale, power, len(x.matrix)
        self.cost = self.nobs**2 / 4 + 200

    def evaluate(self, orders: NDArray) -> Scores:
        out = np.empty(len(orders))
        inner_products(self._x, self._y, orders, out)
        return Scores(out)

    def law(self) -> GammaLaw:
        sides = (
            (self._x, stream(self._seed, "moments x")),
            (self._y, stream(self._seed, "moments y")),
        )
        a, b = side_by_side(invariants.of_matrix, sides, worthwhile=self.nobs >= _TWO_THREAD_ROWS)
        return GammaLaw(mantel_moments(a, b, self.nobs), self.nobs)

    def report(self, values: NDArray) -> NDArray:
        return self._scale * values.clip(0, 1) ** self._power


def _median_root(squares: NDArray) -> float:
    """The median of the square roots. Reorders its argument."""
    middle = len(squares) // 2
    squares.partition(middle)
    below = squares[middle] if len(squares) % 2 else squares[:middle].max()
    return float(np.sqrt(below) + np.sqrt(squares[middle])) / 2
