"""Working covariances. Each is fitted to one variable at a time, and whitens its residuals.

They decide the test's power. Its level rests on the wild bootstrap, and so survives a wrong one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..kernels.autoregression import prediction_errors
from .basis import Basis

_VARIANCE_RATIOS = np.array([0, 0.03, 0.1, 0.3, 1, 3, 10, 100])  # of the intercept to the noise
_NEW_IN_A_LAG = 0.02  # the share of a lagged term that the basis lacks, from which it is added
_MOST_LEVERAGE = 0.9  # nearer 1, a residual is too small to say anything of its own variance


class Whitened(NamedTuple):
    """Residuals of some variables; and for each set of variables, the basis that was removed."""

    residuals: NDArray
    fits: list[tuple[NDArray | slice, Basis]]


class Independent:
    """Rows that are independent given the design."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    def on(self, basis: Basis) -> "Independent":
        """The same kind of covariance, for another mean."""
        return Independent(basis)

    def whiten(self, values: NDArray) -> Whitened:
        return Whitened(self.basis.residuals(values), [(slice(None), self.basis)])

    def standardised(self, values: NDArray) -> NDArray:
        """Whitened residuals whose projection on any unit vector has a variance of about 1."""
        return _unit_noise(self.whiten(values).residuals, self.basis.df_resid)


class RandomIntercept(Independent):
    """Generalised least squares, by taking a share of each cluster's mean out of its rows."""

    def __init__(self, basis: Basis, clusters: Groups) -> None:
        self.basis, self._clusters = basis, clusters
        self._inflations = 1 + np.outer(_VARIANCE_RATIOS, clusters.sizes)  # of a mean's variance
        self._bases = {0: basis}

    def on(self, basis: Basis) -> "RandomIntercept":
        return RandomIntercept(basis, self._clusters)

    def whiten(self, values: NDArray) -> Whitened:
        residuals, fits = self.basis.residuals(values), []
        ratios = self._most_likely_ratios(residuals)
        for ratio in np.unique(ratios).tolist():
            if ratio not in self._bases:
                empty = replace(self.basis, functions=self.basis.functions[:0])
                self._bases[ratio] = empty.extended(self._demeaned(self.basis.functions, ratio))
            own, basis = np.flatnonzero(ratios == ratio), self._bases[ratio]
            residuals[own] = basis.residuals(self._demeaned(residuals[own], ratio))
            fits.append((own, basis))
        return Whitened(residuals, list(fits))

    def standardised(self, values: NDArray) -> NDArray:
        """A variable of the cluster has no noise within it, which no finite ratio can say."""
        residuals = self.whiten(values).residuals
        between = self._clusters.means(residuals)
        df_between = len(self._clusters) - self.basis.mean_leverages(self._clusters).sum()
        within = _unit_noise(residuals - between, self.basis.df_resid - df_between)
        return within + _unit_noise(between, df_between)

    def _most_likely_ratios(self, residuals: NDArray) -> NDArray:
        between = np.square(self._clusters.sums(residuals)) / self._clusters.sizes
        within = (np.vecdot(residuals, residuals) - between.sum(axis=1)).clip(0)
        squares = within[:, None] + between @ (1 / self._inflations).T + 1e-300
        deviances = self.basis.nobs * np.log(squares) + np.log(self._inflations).sum(axis=1)
        return deviances.argmin(axis=1)

    def _demeaned(self, values: NDArray, ratio: int) -> NDArray:
        shares = 1 - self._inflations[ratio] ** -0.5
        return values - self._clusters.means(values) * shares[self._clusters.codes]


class Autoregression(Independent):
    """Each variable's one-step prediction errors, which are white if the order suffices."""

    def __init__(self, basis: Basis, places: NDArray) -> None:
        self.basis, self._places = basis, places.astype(np.int32)
        typical_length = len(places) // int(np.count_nonzero(places == 0))
        self._most_order = min(int(10 * np.log10(len(places))), max(typical_length // 4, 1))
        # The filter mixes each row with the last, and with it the errors of the fitted terms.
        earlier = np.arange(len(places)) - (places > 0)
        self._filtered = basis.extended(basis.functions[:, earlier], _NEW_IN_A_LAG)

    def on(self, basis: Basis) -> "Autoregression":
        return Autoregression(basis, self._places)

    def whiten(self, values: NDArray) -> Whitened:
        return Whitened(self._errors(values, self._most_order), [(slice(None), self._filtered)])

    def standardised(self, values: NDArray) -> NDArray:
        """At a low order, since a long autoregression would hide a cycle without removing it."""
        return _unit_noise(self._errors(values, min(self._most_order, 2)), self.basis.df_resid)

    def _errors(self, values: NDArray, most_order: int) -> NDArray:
        errors = np.ascontiguousarray(self.basis.residuals(values))
        prediction_errors.alone(self._places, most_order, errors)
        return self._filtered.residuals(errors)


class Predictive(Independent):
    """For series that are conditioned on their past, so that the products need no whitening.

    A persistent predictor's residuals are autocorrelated all the same, and must not pass for cycles.
    """

    def on(self, basis: Basis) -> "Predictive":
        return Predictive(basis)

    def standardised(self, values: NDArray) -> NDArray:
        places = np.arange(self.basis.nobs)
        return Autoregression(self.basis, places).standardised(values)


def restored(whitened: Whitened, units: Groups | None) -> NDArray:
    """The residuals, scaled so that a product of two regains the variance that the fit took.

    That is the share h, the leverage. A unit's mean has a leverage of its own.
    """
    found = np.empty_like(whitened.residuals)
    for own, basis in whitened.fits:
        residuals, leverages = whitened.residuals[own], basis.leverages()
        if units is None:
            found[own] = residuals * _restoring(leverages)
            continue
        of_means = basis.mean_leverages(units)
        of_rest = (units.sums(leverages) - of_means) / (units.sizes - 1).clip(1)
        means = units.means(residuals)
        between, within = (_restoring(part)[units.codes] for part in (of_means, of_rest))
        found[own] = means * between + (residuals - means) * within
    return found


def _restoring(leverages: NDArray) -> NDArray:
    return (1 - leverages.clip(0, _MOST_LEVERAGE)) ** -0.25


def _unit_noise(residuals: NDArray, df: float) -> NDArray:
    """Of variables that had unit scale. What is only rounding error becomes 0."""
    variances = np.vecdot(residuals, residuals) / max(df, 1)
    return residuals / np.sqrt(np.where(variances > 1e-12, variances, np.inf))[:, None]
