"""A Gaussian process for what the additive terms leave on both sides.

Along an eigenvector of its kernel, with eigenvalue λ, two features have the covariance c + g(λ).
The nugget c is the link, and g is the mean that they share, which vanishes with λ. The weighted mean
of their products estimates c best, but a shared mean biases it. Their intercept on g is unbiased, or
errs the other way. So a link must show in both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import unit_rows
from .basis import Basis
from .covariances import Whitened
from .kernel import distances, of_residuals, random_blocks, spread_of

_CELL_ROWS = 640  # whose kernel is decomposed at once
_METRIC_ROWS, _ROUNDS, _RIDGE = 1000, 3, 0.1  # of the kernel regressions that fit the metric
_JITTER = 1e-3  # which parts repeated covariates' eigenvectors from those of the basis
_SMOOTHNESS = np.array([1, 1.3, 1.6, 2, 2.5], np.float32)  # powers of the eigenvalues
_SIGNALS = np.logspace(-2, 2.5, 16)  # the process's variance over that of the noise
_INHERITED = 0.35  # of the trend's bias, by any other pair of features
_LEVELLING = 4.0  # mean eigenvalues, past which the roughest g is flat, as the terms have taken it


class Spectra(NamedTuple):
    """For each feature and eigenvector: its score and its variance, in units of its `noise`."""

    scores: NDArray
    variances: NDArray
    noise: NDArray
    has_mean: NDArray  # for each feature, whether the process may be in it


class Process:
    """Its metric is fitted to the `targets`. Many rows are cut into cells of neighbours."""

    def __init__(self, points: NDArray, targets: NDArray, basis: Basis) -> None:
        self._basis, points = basis, _in_fitted_metric(points, targets)
        self._cells: list[tuple[NDArray, NDArray]] = []
        spread, eigenvalues = spread_of(points), []
        for rows in _cells(points, np.arange(len(points))):
            own, vectors = _decompose(np.exp(-distances(points[rows], spread)), basis.on_rows(rows))
            eigenvalues.append(own)
            self._cells.append((rows, vectors))
        self._eigenvalues = np.concatenate(eigenvalues)
        self._eigenvalues /= self._eigenvalues.mean() + 1e-30
        shapes = self._eigenvalues ** _SMOOTHNESS[:, None]
        shapes /= shapes.mean(axis=1, keepdims=True) + 1e-30
        with_signal = (1 + signal * shapes for signal in _SIGNALS)
        self._laws = np.vstack([np.ones_like(shapes[0]), *with_signal], dtype=np.float32)
        x, y = (self.whiten(basis.residuals(target[None]))[1] for target in targets)
        weighted_mean, intercept = (score.item() for score in self._z_scores(x, y))
        self._bias_of_trend = float(np.clip(weighted_mean - intercept, 0, max(weighted_mean, 0)))

    def errors(self, values: NDArray) -> NDArray:
        """Whitened residuals."""
        return self.whiten(self._basis.residuals(values))[0].residuals

    def whiten(self, residuals: NDArray, has_mean: bool = True) -> tuple[Whitened, Spectra]:
        """Each feature's variances are those of the greatest restricted likelihood."""
        single = residuals.astype(np.float32)
        scores = np.hstack([single[:, rows] @ vectors for rows, vectors in self._cells])
        squares = np.square(scores) @ (1 / self._laws).T / scores.shape[1] + 1e-30
        best = (np.log(squares) + np.log(self._laws).mean(axis=1)).argmin(axis=1)
        variances, noise = self._laws[best], np.sqrt(squares[np.arange(len(best)), best])
        white, first = scores / np.sqrt(variances), 0
        whitened = np.empty_like(residuals)
        for rows, vectors in self._cells:
            whitened[:, rows] = white[:, first : first + vectors.shape[1]] @ vectors.T
            first += vectors.shape[1]
        spectra = Spectra(
            scores / noise[:, None], variances, noise.astype(float), np.full(len(noise), has_mean)
        )
        return Whitened(whitened, [(slice(None), self._basis)]), spectra

    def biases(self, x: Spectra, y: Spectra) -> NDArray:
        """For each pair of features, the part of their whitened products' sum that is no link."""
        weighted_mean, intercept = self._z_scores(x, y)
        signs = np.sign(weighted_mean)
        intercept = np.where(np.outer(x.has_mean, y.has_mean), signs * intercept, np.inf)
        inherited = signs * weighted_mean - _INHERITED * self._bias_of_trend
        in_both = signs * np.minimum(inherited, intercept).clip(0)
        white = (x.scores / np.sqrt(x.variances)) @ (y.scores / np.sqrt(y.variances)).T
        return (white - in_both * np.sqrt(len(self._eigenvalues))) * np.outer(x.noise, y.noise)

    def _z_scores(self, x: Spectra, y: Spectra) -> tuple[NDArray, NDArray]:
        """For each pair, of c where there is no g, and where both of its shapes have unknown sizes."""
        scores, information = self._score_tests(x, y)
        nuisance = information[..., 1:, 1:] * (1 + 1e-4 * np.eye(2)) + 1e-6 * np.eye(2)
        slopes = np.linalg.solve(nuisance, information[..., 1:, :1])[..., 0]
        efficient = scores[..., 0] - np.vecdot(slopes, scores[..., 1:])
        left = information[..., 0, 0] - np.vecdot(slopes, information[..., 0, 1:])
        return scores[..., 0] / np.sqrt(information[..., 0, 0]), efficient / np.sqrt(
            left.clip(1e-9)
        )

    def _score_tests(self, x: Spectra, y: Spectra) -> tuple[NDArray, NDArray]:
        """For each pair, the scores and the information of three shapes of covariance: a constant,
        the roughest g, and the geometric mean of the two signals. Each is a product of two factors."""
        one = np.ones_like(self._eigenvalues)
        roughest = self._eigenvalues / (1 + self._eigenvalues / _LEVELLING)
        a = one, roughest, np.sqrt(x.variances - 1)
        b = one, one, np.sqrt(y.variances - 1)
        scores = np.empty((len(x.scores), len(y.scores), 3))
        information = np.empty((*scores.shape, 3))
        for j in range(3):
            x_weights, y_weights = a[j] / x.variances, b[j] / y.variances
            scores[..., j] = (x_weights * x.scores) @ (y_weights * y.scores).T
            for k in range(j + 1):
                information[..., j, k] = (x_weights * a[k]) @ (y_weights * b[k]).T
                information[..., k, j] = information[..., j, k]
        return scores, information


def _cells(points: NDArray, rows: NDArray) -> list[NDArray]:
    """The leaves of a k-d tree."""
    if len(rows) <= _CELL_ROWS:
        return [rows]
    widest = points[rows].var(axis=0).argmax()
    halves = np.array_split(rows[np.argsort(points[rows, widest].round(5), kind="stable")], 2)
    return [cell for half in halves for cell in _cells(points, half)]


def _decompose(kernel: NDArray, functions: NDArray) -> tuple[NDArray, NDArray]:
    """Of the kernel of the residuals, without the directions that the basis has taken."""
    from scipy.linalg import eigh

    kernel[np.diag_indices(len(kernel))] += _JITTER
    values, vectors = eigh(of_residuals(kernel, functions), driver="evd", check_finite=False)
    kept = np.square(functions @ vectors).sum(axis=0) < 0.5
    return (values[kept] - _JITTER).clip(0), np.ascontiguousarray(vectors[:, kept])


def _in_fitted_metric(points: NDArray, targets: NDArray) -> NDArray:
    """Stretch the directions along which the targets change, as a recursive feature machine does:
    the metric is the mean outer product of the gradients of a kernel regression."""
    root, targets = np.eye(points.shape[1]), unit_rows(targets.copy()).T.astype(np.float32)
    for _ in range(_ROUNDS * (points.shape[1] > 1)):
        products = np.zeros((targets.shape[1], *root.shape))
        for rows in random_blocks(len(points), _METRIC_ROWS):
            gradients = _gradients(points[rows] @ root, targets[rows]) @ root.T
            products += gradients.mT @ gradients
        values, vectors = np.linalg.eigh(sum(p / (np.trace(p) + 1e-30) for p in products))
        root = vectors * np.sqrt(values.clip(0))
    return points @ root


def _gradients(points: NDArray, targets: NDArray) -> NDArray:
    """Of each target's Matérn 3/2 regression, at each point, up to a factor."""
    from scipy.linalg import cho_factor, cho_solve

    apart = 3 * distances(points)
    slopes = np.exp(-apart)  # of the kernel, over the distance
    kernel = (1 + apart) * slopes
    kernel[np.diag_indices(len(points))] += _RIDGE
    duals = cho_solve(cho_factor(kernel.T, overwrite_a=True, check_finite=False), targets)
    single = points.astype(np.float32)
    return np.array(
        [slopes @ (a[:, None] * single) - (slopes @ a)[:, None] * points for a in duals.T]
    )
