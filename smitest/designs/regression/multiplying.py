"""Residualise features of x and of y, and multiply them into terms whose signs can be flipped."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.scaling import normal_scores, unit_rows
from ...kernels.group_sums import group_products
from ...resampling.flips import Products
from .fitting import Regression

_MOST_UNITS = 1024  # more are flipped in bundles, which bounds a resample's cost at no loss
_MOST_LEVERAGE = 0.9  # nearer 1, a residual is too small to say anything of its own variance
_MOST_STRATA = 48  # that get a link of their own; more share them
_CHANCE = 0.85  # products whose variance is this share of the expected are taken as they are


@dataclass(frozen=True)
class Cleaned:
    """Residual features, a row an observation. `restored` has the variance that the fit took."""

    values: NDArray
    restored: NDArray
    variances: NDArray  # the coordinates of the squares in the basis

    def __len__(self) -> int:
        return self.values.shape[1]


class Adjustment:
    """What a statistic needs in order to test given covariates."""

    def __init__(self, regression: Regression, units: NDArray | None, smooth: NDArray) -> None:
        basis = self._basis = regression.basis
        self.sides = {"x": regression.x, "y": regression.y}
        self.units = None if units is None else Groups(units)
        own = basis.leverages()
        self._within = self._between = _restoring(own)
        if self.units:
            shared, sizes = basis.mean_leverages(self.units), self.units.sizes
            self._between = _restoring(shared)[units]
            self._within = _restoring((self.units.sums(own) - shared) / (sizes - 1).clip(1))[units]
        elif basis.strata:  # a stratum's rows are corrected as if flipped apart, so part them
            units = np.argsort(basis.strata.rows)
        self._bundles = Groups((np.arange(basis.nobs) if units is None else units) % _MOST_UNITS)
        self.n_units = len(self._bundles)
        #: Functions of the covariates with which a link may vary, and indicators of the strata.
        self.modifiers = unit_rows(normal_scores(smooth.T.copy()))
        self.indicators = np.empty((0, basis.nobs))
        if basis.strata and len(basis.strata) > 1:
            count = min(len(basis.strata), _MOST_STRATA)
            self.indicators = (basis.strata.codes % count == np.arange(count)[:, None]) * 1.0

    def residualise(self, features: NDArray) -> NDArray:
        left = self._basis.remove(features)
        left[np.vecdot(left, left) < 1e-12 * np.vecdot(features, features)] = 0
        return left

    def clean(self, features: NDArray) -> Cleaned:
        """From a row for each feature."""
        left = self.residualise(features)
        restored = left * self._within
        if self.units:
            restored += self.units.means(left) * (self._between - self._within)
        return self._cleaned(left.T.copy(), restored.T.copy())

    def on_rows(self, features: Cleaned, used: NDArray) -> Cleaned:
        """The features, set to 0 where the column `used` is."""
        return self._cleaned(features.values * used, features.restored * used)

    def products(self, x: Cleaned, y: Cleaned, partners: NDArray | None = None) -> Products:
        """Each row of x meets its own row of y, or that in `partners`, or none if that is -1."""
        if partners is not None:
            paired = (partners >= 0)[:, None]
            y = self._cleaned(y.values[partners] * paired, y.restored[partners] * paired)
        terms, bundles = np.zeros((self.n_units, len(x), len(y))), self._bundles
        group_products.alone(x.restored, y.restored, bundles.rows, bundles.edges, terms)
        # Where rare large values happen not to meet, the products understate their own variance.
        seen = np.square(x.values).T @ np.square(y.values)
        expected = _CHANCE * x.variances @ y.variances.T
        inflation = np.sqrt(np.maximum(expected / seen.clip(1e-200), 1))
        return Products(x.values.T @ y.values, np.multiply(terms, inflation, out=terms))

    def _cleaned(self, values: NDArray, restored: NDArray) -> Cleaned:
        return Cleaned(values, restored, self._basis.coordinates(np.square(values).T))


def _restoring(leverages: NDArray) -> NDArray:
    """A product of two residuals has lost the share `leverages` of its variance."""
    return (1 - leverages.clip(0, _MOST_LEVERAGE)) ** -0.25
