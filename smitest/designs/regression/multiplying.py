"""Residualise features of x and of y, and multiply them into terms whose signs can be flipped."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.scaling import normal_scores, unit_rows
from ...kernels.flipping import unit_products
from ...resampling.flips import Products
from .fitting import Regression

_MOST_UNITS = 1024  # more are flipped in bundles, which bounds a resample's cost at no loss
_MOST_LEVERAGE = 0.9  # nearer 1, a residual is too small to say anything of its own variance
_MOST_STRATA = 48  # that get a link of their own; more share them
_CELLS, _FEWEST_AT_ONCE = 2**18, 16  # of the features that are cleaned together
_CHANCE = 0.85  # products whose variance is this share of the expected are taken as they are


@dataclass(frozen=True)
class Cleaned:
    """Residual features, each as two rows: as it is, and with the variance that the fit took."""

    rows: NDArray
    variances: NDArray  # the coordinates of the squared values in the basis
    loadings: NDArray  # on the residuals in which a shared mean may be left, on each side

    def __len__(self) -> int:
        return len(self.rows)


def crossing(x: range, y: range) -> NDArray:
    """The pairs of each of those features of x with each of those of y."""
    pairs = np.empty((len(x), len(y), 2), np.intp)
    pairs[:, :, 0], pairs[:, :, 1] = np.arange(x.start, x.stop)[:, None], np.arange(y.start, y.stop)
    return pairs.reshape(-1, 2)


class Adjustment:
    """What a statistic needs in order to test given covariates."""

    def __init__(self, regression: Regression, units: NDArray | None, smooth: NDArray) -> None:
        basis = self._basis = regression.basis
        self.sides = {"x": regression.x, "y": regression.y}
        self._leftover = regression.leftover
        self.units = None if units is None else Groups(units)
        own = basis.leverages()
        self._within = self._between = _restoring(own)
        if self.units:
            shared = basis.mean_leverages(self.units)
            sizes = self.units.sizes
            self._between = _restoring(shared)[units]
            self._within = _restoring((self.units.sums(own) - shared) / (sizes - 1).clip(1))[units]
        elif basis.strata:  # a stratum's rows are corrected as if flipped apart, so part them
            units = np.argsort(basis.strata.rows)
        self._bundles = (np.arange(basis.nobs) if units is None else units) % _MOST_UNITS
        self.n_units = int(self._bundles.max()) + 1
        #: Functions of the covariates with which a link may vary, and indicators of the strata.
        self.modifiers = unit_rows(normal_scores(smooth.T.copy()))
        self.indicators = np.empty((0, basis.nobs))
        if basis.strata and len(basis.strata) > 1:
            count = min(len(basis.strata), _MOST_STRATA)
            self.indicators = (basis.strata.codes % count == np.arange(count)[:, None]) * 1.0

    def swapped(self) -> "Adjustment":
        other = copy.copy(self)
        other.sides = {"x": self.sides["y"], "y": self.sides["x"]}
        if left := self._leftover:
            other._leftover = left._replace(x=left.y, y=left.x)
        return other

    def residualise(self, features: NDArray) -> NDArray:
        left = self._basis.remove(features)
        left[np.vecdot(left, left) < 1e-12 * np.vecdot(features, features)] = 0
        return left

    def clean(self, parts: Sequence[NDArray]) -> Cleaned:
        """From arrays with a row for each feature."""
        rows = np.empty((sum(map(len, parts)), 2, self._basis.nobs))
        np.concatenate(parts, out=rows[:, 0])
        for part in self._in_parts(rows):
            values, restored = part.swapaxes(0, 1)
            values[:] = self.residualise(values)
            np.multiply(values, self._within, out=restored)
            if self.units:
                restored += self.units.means(values) * (self._between - self._within)
        return self._cleaned(rows)

    def on_rows(self, features: Cleaned, used: NDArray) -> Cleaned:
        """The features, set to 0 where `used` is."""
        kept = self._cleaned(features.rows * used)
        return replace(kept, loadings=kept.loadings / np.sqrt(used.mean()))

    def products(
        self, x: Cleaned, y: Cleaned, pairs: NDArray, partners: NDArray | None = None
    ) -> Products:
        """Each row of x meets its own row of y, or that in `partners`, or none if that is -1."""
        loadings = x.loadings[0], y.loadings[1]
        if partners is not None:
            y = self._cleaned(y.rows.take(partners, axis=2) * (partners >= 0))
        terms = np.empty((len(pairs), self.n_units))
        totals = np.empty((len(pairs), 2))
        run = unit_products if len(pairs) * len(self._bundles) > _CELLS else unit_products.alone
        run(x.rows, y.rows, pairs, self._bundles, terms, totals)
        # Where rare large values happen not to meet, the products understate their own variance.
        (observed, seen), (i, j) = totals.T, pairs.T
        expected = _CHANCE * (x.variances @ y.variances.T)[i, j]
        terms *= np.sqrt(np.maximum(expected / seen.clip(1e-200), 1))[:, None]
        if self._leftover:
            observed -= (loadings[0] * self._leftover.excused(partners) @ loadings[1].T)[i, j]
        return Products(observed, terms)

    def _cleaned(self, rows: NDArray) -> Cleaned:
        squares = (np.square(part[:, 0]) for part in self._in_parts(rows))
        variances = np.vstack(list(map(self._basis.coordinates, squares)))
        ends = (self._leftover.x, self._leftover.y) if self._leftover else [rows[:0, 0]] * 2
        return Cleaned(rows, variances, np.array([rows[:, 0] @ end.T for end in ends]))

    def _in_parts(self, rows: NDArray) -> Iterator[NDArray]:
        """So that the copies that NumPy makes stay small."""
        step = max(_CELLS // self._basis.nobs, _FEWEST_AT_ONCE)
        return (rows[first : first + step] for first in range(0, len(rows), step))


def _restoring(leverages: NDArray) -> NDArray:
    """A product of two residuals has lost the share `leverages` of its variance."""
    return (1 - leverages.clip(0, _MOST_LEVERAGE)) ** -0.25
