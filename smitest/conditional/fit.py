"""Regress both sides on what the design has declared."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_memory
from ..inputs.dates import even_steps
from ..inputs.labels import Groups, crossed
from ..inputs.sample import varying_columns
from ..inputs.scaling import Scaled, normal_scores, rescale, unit_rows
from . import learned
from .additive import Selection
from .basis import Basis, at_most, indicators
from .covariances import Autoregression, Independent, Predictive, RandomIntercept
from .nuisance import Nuisance
from .process import Process
from .scales import choose_scales
from .sharing import shared_process
from .sides import Fitted

MIN_DF = 8  # residual degrees of freedom, whose signs can reach p = 0.01
_MOST_DENSE_LEVELS = 100  # of the largest factor, past which it is absorbed
_MOST_TARGETS, _MOST_INDICES = 128, 2  # of a side: that choose the terms; whose means are indices


@dataclass(frozen=True)
class Fit:
    x: Fitted
    y: Fitted
    covariance: Independent
    covariates: NDArray  # their normal scores
    process: Process | None = None
    marginal: Independent | None = None  # of a model's residuals, the covariance with no tangents


def fit(x: NDArray, y: NDArray, nuisance: Nuisance) -> Fit:
    """x and y have a row for each observation, and no constant column."""
    scaled = [rescale(side, standardize=True) for side in (x, y)]
    if nuisance.tangents is not None:
        return _of_residuals(scaled, nuisance, nuisance.tangents)
    given = _standardised(nuisance.covariates, len(x))
    covariates = np.vstack([given, _learned(scaled, given, nuisance)])
    trend = _standardised((nuisance.trend,), len(x))
    declared = _declared(nuisance, np.vstack([covariates, trend]))
    selection = _selection(nuisance, covariates, trend, declared.basis)

    def pilot_residuals(rows: NDArray) -> NDArray:
        return selection.extend(declared, at_most(rows, _MOST_TARGETS)).whiten(rows).residuals

    values = [choose_scales(side.values.T, pilot_residuals) for side in scaled]
    indices = _fitted_means(values, declared.basis)
    of_means = selection.extend(declared, _targets(values), indices)
    sides = [Fitted.of(v, s.log_units, of_means.basis) for v, s in zip(values, scaled, strict=True)]
    modifiers = unit_rows(normal_scores(given))
    if not all(side.used.any() for side in sides):
        return Fit(sides[0], sides[1], of_means, modifiers)

    means = _fitted_means(values, of_means.basis)
    covariance = selection.extend(of_means, _targets([side.spreads() for side in sides]), means)
    process = None
    if nuisance.units is None and len(covariates):
        bases = of_means.basis, covariance.basis
        process = shared_process(sides, covariates, nuisance.strata, indices, *bases)
    if process:
        sides = [replace(s, errors=process.errors(s.residuals).round(9)) for s in sides]
    return Fit(sides[0], sides[1], covariance, modifiers, process)


def seasons(series: NDArray, steps: NDArray) -> NDArray:
    """The cycles that any of these standardised series has, as functions."""
    nuisance = Nuisance(linear=(steps,), steps=steps, places=np.arange(len(steps)))
    none = series[:0]
    declared = _declared(nuisance, none)
    found = _selection(nuisance, none, none, declared.basis).extend(declared, series)
    return found.basis.functions[len(declared.basis.functions) :]


def _of_residuals(scaled: list[Scaled], nuisance: Nuisance, tangents: NDArray) -> Fit:
    """Regressors against a model's residuals. The model has chosen the scales and the terms."""
    none = np.empty((0, len(tangents)))
    marginal = _declared(nuisance, none)
    slopes = tangents.T / (np.abs(tangents).max(axis=0)[:, None] + 1e-300)
    covariance = _declared(nuisance, slopes, intercept=False)
    x, y = (Fitted.of(unit_rows(s.values.T.copy()), s.log_units, marginal.basis) for s in scaled)
    return Fit(x, y, covariance, none, marginal=marginal)


def _declared(nuisance: Nuisance, smooth: NDArray, intercept: bool = True) -> Independent:
    """The working covariance, on the terms that always enter."""
    n = smooth.shape[1]
    factors, absorbed = sorted(map(crossed, nuisance.factors), key=np.max), None
    if factors and factors[-1].max() >= _MOST_DENSE_LEVELS:
        absorbed = Groups(factors.pop())
    linear = _standardised(nuisance.linear, n)
    count = len(smooth) + len(linear) + sum(codes.max() + 1 for codes in factors)
    remedy = "Use fewer rows, or coarser labels."
    check_memory(40 * n * count, "The regression on the design", remedy)
    terms = np.vstack([np.ones((int(intercept), n)), smooth, linear, *map(indicators, factors)])
    basis = Basis(terms[:0], absorbed).extended(terms)
    if basis.df_resid < MIN_DF and not nuisance.swapped:
        raise ValueError(
            f"The design has {n - basis.df_resid:,} terms, so it needs at least "
            f"{n - basis.df_resid + MIN_DF:,} rows; there are {n:,}."
        )
    if nuisance.clusters is not None:
        return RandomIntercept(basis, Groups(nuisance.clusters))
    if nuisance.places is not None:
        return Autoregression(basis, nuisance.places)
    return Independent(basis) if nuisance.units is None else Predictive(basis)


def _selection(nuisance: Nuisance, covariates: NDArray, trend: NDArray, basis: Basis) -> Selection:
    """Cycles are sought in time, and in any covariate that runs in even steps, as a date does."""
    found = [nuisance.steps, *map(even_steps, nuisance.covariates)]
    clocks = [steps for steps in found if steps is not None and steps.max() < 20 * len(steps)]
    # The process needs independent rows, so for others its leading terms are candidates.
    with_surface = nuisance.units is not None
    factors = list(map(crossed, nuisance.factors if len(trend) else ()))
    return Selection(covariates, trend, clocks, nuisance.strata, factors, with_surface, basis)


def _learned(scaled: list[Scaled], covariates: NDArray, nuisance: Nuisance) -> NDArray:
    if nuisance.regressor is None or not len(covariates):
        return covariates[:0]
    n = covariates.shape[1]
    units = np.arange(n) if nuisance.units is None else nuisance.units
    scores = (unit_rows(normal_scores(side.values.T)) for side in scaled)
    targets = np.vstack([at_most(rows, _MOST_INDICES) for rows in scores])
    targets -= targets.min() - 1  # some regressors take only positive ones
    labels = (indicators(f) for f in map(crossed, nuisance.factors) if f.max() < _MOST_DENSE_LEVELS)
    known = np.vstack([covariates, *labels])
    return _standardised(tuple(learned.predictions(nuisance.regressor, known, targets, units)), n)


def _targets(sides: list[NDArray]) -> NDArray:
    return np.vstack([at_most(side, _MOST_TARGETS) for side in sides])


def _fitted_means(sides: list[NDArray], basis: Basis) -> NDArray:
    means = np.vstack([at_most(side - basis.residuals(side), _MOST_INDICES) for side in sides])
    means = unit_rows(means).round(7)  # lest rounding break their ties
    return means[means.any(axis=1)]


def _standardised(columns: tuple[NDArray | None, ...], n: int) -> NDArray:
    table = np.column_stack([np.empty((n, 0)), *(c for c in columns if c is not None)])
    table = table[:, varying_columns(table)]
    return unit_rows(rescale(table, standardize=True).values.T.clip(-1e30, 1e30))
