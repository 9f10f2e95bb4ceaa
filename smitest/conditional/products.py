"""Whiten features of x and of y, and multiply them into terms for the wild bootstrap."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..inputs.scaling import normal_scores, unit_rows
from ..kernels.flipping import unit_products
from ..resampling.flips import Products, Swaps
from .basis import Basis
from .covariances import Independent, restored
from .fit import Fit
from .nuisance import Nuisance
from .process import Spectra
from .sides import Fitted

WITHIN, BETWEEN = "within", "between"
_MOST_UNITS = 1024  # more are flipped in bundles, which bounds a resample's cost at no loss
_MOST_STRATA = 48  # that get a link of their own; more share them
_CELLS = 2**18  # of the products, from which they repay threads
_CHANCE = 0.85  # products whose variance is this share of the expected are taken as they are
_PRIOR_UNITS = 30  # the weight of the pooled variance, beside the units' own terms
_NONE = 1e-9  # of a sum of squares


@dataclass(frozen=True)
class Cleaned:
    """Whitened features, each as two rows: as it is, and with the variance that the fit took."""

    rows: NDArray
    spectra: Spectra | None = None  # under a process
    share: float = 1.0  # of the observations, in which they are not set to 0

    def __len__(self) -> int:
        return len(self.rows)


def crossing(x: range, y: range) -> NDArray:
    """The pairs of each of those features of x with each of those of y."""
    pairs = np.empty((len(x), len(y), 2), np.intp)
    pairs[:, :, 0], pairs[:, :, 1] = np.arange(x.start, x.stop)[:, None], np.arange(y.start, y.stop)
    return pairs.reshape(-1, 2)


class Adjustment:
    """What a statistic needs in order to test under a design.

    `modifiers`, `times` and `indicators` are that with which a link may vary: the covariates, time
    within clusters, and the strata. `parts` are those of clusters' variation in which both sides vary.
    """

    def __init__(self, fit: Fit, nuisance: Nuisance, pilot: NDArray | None = None) -> None:
        """`pilot` is one permutation of whole clusters, where those are swapped."""
        self._fit, self._pilot = fit, pilot
        basis = self._basis = fit.covariance.basis
        self.sides, self.of_model = {"x": fit.x, "y": fit.y}, fit.marginal is not None
        self.units = None if nuisance.units is None else Groups(nuisance.units)
        codes = nuisance.units
        if codes is None:  # a stratum's rows are corrected as if flipped apart, so part them
            codes = np.argsort(basis.absorbed.rows) if basis.absorbed else np.arange(basis.nobs)
        self._bundles = codes % _MOST_UNITS
        self.n_units = int(self._bundles.max()) + 1

        self.modifiers, self.times, self.indicators = fit.covariates, *np.empty((2, 0, basis.nobs))
        if nuisance.visits is not None:
            self.times = unit_rows(normal_scores(nuisance.visits[None]))
        if nuisance.strata is not None and nuisance.strata.any():
            count = min(nuisance.strata.max() + 1, _MOST_STRATA)
            self.indicators = (nuisance.strata % count == np.arange(count)[:, None]) * 1.0
        self.parts: list[str] = []
        if nuisance.clusters is not None and fit.x.used.any() and fit.y.used.any():
            shares = [self._between_shares(side) for side in (fit.x, fit.y)]
            # A variable of the cluster varies within it too, once it is multiplied by time.
            varying = sum(own.min() < 1 - _NONE for own in shares) + len(self.times)
            self.parts += [WITHIN] * bool(varying >= 2)
            self.parts += [BETWEEN] * all(own.max() > _NONE for own in shares)

    def swapped(self) -> "Adjustment":
        other = copy.copy(self)
        other.sides = {"x": self.sides["y"], "y": self.sides["x"]}
        return other

    def separable(self) -> "Adjustment":
        """For a test of one part. Where both sides vary within clusters, one's level times the
        time would carry what lies between clusters into the part within them."""
        other = copy.copy(self)
        other.times = self.times[: int(self.timed_role()[1])]
        return other

    def sign(self, part: str) -> int:
        """Of the trend in that part of the variation; 0 unless each side is a single column."""
        x, y = (self._part(side.winsorised(), part) for side in self.sides.values())
        return int(np.sign(np.vdot(x, y))) if len(x) == len(y) == 1 else 0

    def timed_role(self) -> tuple[str, bool]:
        """The side to multiply by time, which varies less within clusters; and whether it does not
        vary there at all, as the arm of a trial does not."""
        shares = {role: self._between_shares(side).mean() for role, side in self.sides.items()}
        role = max("xy", key=lambda role: round(shares[role], 6))
        return role, bool(shares[role] > 1 - _NONE)

    def cluster_means(self, features: NDArray) -> NDArray:
        """None, unless there are clusters in which both parts of the variation count."""
        return self.units.means(features) if self.units and len(self.parts) > 1 else features[:0]

    def residualise(self, features: NDArray) -> NDArray:
        return _residuals(features, self._basis)

    def less_process(self, residuals: NDArray) -> NDArray:
        return self._fit.process.errors(residuals) if self._fit.process else residuals

    def whitened(self, side: Fitted) -> NDArray:
        """Its residuals as they are tested; or as they were, if whitening leaves nothing."""
        rows = self._cleaned(side.residuals, self._fit.marginal or self._fit.covariance).rows[:, 0]
        return np.where(rows.any(axis=1, keepdims=True), rows, side.residuals)

    def clean(self, parts: Sequence[NDArray], exempt: Sequence[NDArray] = ()) -> Cleaned:
        """From arrays with a row for each feature. The `exempt` ones follow them, and are known to
        need no correction for the process, or for a model's refit."""
        found = self._cleaned(np.concatenate(parts), self._fit.covariance)
        if not exempt:
            return found
        covariance = self._fit.marginal or self._fit.covariance
        others = self._cleaned(np.concatenate(exempt), covariance, has_mean=False)
        spectra = None
        if found.spectra and others.spectra:
            spectra = Spectra(*map(np.concatenate, zip(found.spectra, others.spectra, strict=True)))
        return Cleaned(np.vstack([found.rows, others.rows]), spectra)

    def on_rows(self, features: Cleaned, used: NDArray) -> Cleaned:
        """The features, set to 0 where `used` is."""
        return replace(features, rows=features.rows * used, share=float(used.mean()))

    def products(
        self,
        x: Cleaned,
        y: Cleaned,
        pairs: NDArray,
        partners: NDArray | None = None,
        part: str | None = None,
    ) -> Products:
        """Each row of x meets its own row of y, or that in `partners`, or none if that is -1.

        A `part` keeps only that of the clusters' variation.
        """
        x_rows, y_rows, (i, j) = self._part(x.rows, part), self._part(y.rows, part), pairs.T
        if partners is not None:
            y_rows = y_rows.take(partners, axis=2) * (partners >= 0)
        if self.units and self._pilot is not None:
            return Swaps.of(x_rows[i, 0], y_rows[j, 0], self.units).products(self._pilot)
        terms, totals = np.empty((len(pairs), self.n_units)), np.empty((len(pairs), 2))
        run = unit_products if len(pairs) * len(self._bundles) > _CELLS else unit_products.alone
        run(x_rows, y_rows, pairs, self._bundles, terms, totals)
        observed, squares = totals.T

        # Where rare large values happen not to meet, the products understate their own variance.
        x_fit, y_fit = (self._basis.coordinates(np.square(rows[:, 0])) for rows in (x_rows, y_rows))
        expected = _CHANCE * (x_fit @ y_fit.T)[i, j]
        terms *= np.sqrt(np.maximum(expected / squares.clip(1e-200), 1))[:, None]
        if x.share == 1 and (self.units is None or self.parts == [BETWEEN]):
            terms = self._moderated(terms, self._variances(x_rows)[i] * self._variances(y_rows)[j])
        if self._fit.process and x.spectra and y.spectra:
            observed -= x.share * self._fit.process.biases(x.spectra, y.spectra)[i, j]
        return Products(observed, terms)

    def _cleaned(
        self, features: NDArray, covariance: Independent, has_mean: bool = True
    ) -> Cleaned:
        """Whitening keeps each feature's sum of squares."""
        residuals, spectra = _residuals(features, covariance.basis), None
        if self._fit.process:
            whitened, spectra = self._fit.process.whiten(residuals, has_mean)
        else:
            whitened = covariance.whiten(residuals)
        before, after = (np.vecdot(rows, rows) for rows in (residuals, whitened.residuals))
        factors = np.sqrt(before / np.where(after > 1e-12 * before, after, np.inf))
        rows = np.stack([whitened.residuals, restored(whitened, self.units)], axis=1)
        rows *= factors[:, None, None]
        return Cleaned(rows, spectra and spectra._replace(noise=spectra.noise * factors))

    def _variances(self, rows: NDArray) -> NDArray:
        """Of each feature's value in one unit, where that has a single degree of freedom."""
        if self.units is None:
            return np.vecdot(rows[:, 1], rows[:, 1]) / np.sqrt(self._basis.nobs * self.n_units)
        sums = np.square(self.units.sums(rows[:, 1])) @ (1 / self.units.sizes)
        return sums / np.sqrt(len(self.units) * self.n_units)

    def _moderated(self, terms: NDArray, pooled: NDArray) -> NDArray:
        """A few terms tell little of their own variances, and count a link as noise. So their
        squares are shrunk towards the product of the two features' variances."""
        weight = _PRIOR_UNITS / (_PRIOR_UNITS + self.n_units)
        return np.copysign(np.sqrt((1 - weight) * terms**2 + weight * pooled[:, None]), terms)

    def _between_shares(self, side: Fitted) -> NDArray:
        """Of each column's variation."""
        assert self.units
        of_values, of_residuals = (
            np.square(self.units.means(rows)).sum(axis=1) / np.vecdot(rows, rows)
            for rows in (side.values, side.residuals)
        )
        # Adjusting a variable of the cluster for one that varies within it lends it no variation.
        return np.where(of_values > 1 - _NONE, 1, of_residuals)

    def _part(self, rows: NDArray, part: str | None) -> NDArray:
        if part is None or self.units is None:
            return rows
        means = self.units.means(rows)
        found = means if part == BETWEEN else rows - means
        found[np.vecdot(found, found) < 1e-6 * np.vecdot(rows, rows)] = 0
        return np.ascontiguousarray(found)


def _residuals(features: NDArray, basis: Basis) -> NDArray:
    """0 where only rounding error is left."""
    left = basis.residuals(features)
    left[np.vecdot(left, left) < 1e-12 * np.vecdot(features, features)] = 0
    return left
