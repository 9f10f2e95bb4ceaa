"""Granger's question: x's past against y, given y's own past, as a test given covariates."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ..inputs.options import Settings
from ..inputs.sample import Block, Sample
from ..inputs.scaling import normal_scores, rescale, unit_rows
from ..inputs.tables import Layout
from . import adjustment
from .covariates import MIN_ROWS, split_covariates
from .memory import autocorrelations
from .occasions import rows_later
from .plan import Nuisance, Plan
from .regression.basis import Basis
from .series import time_blocks, time_order

_ROWS_A_TERM = 5
_MOST_LAGS = 24  # that the data can choose
_OVERWHELMING = 0.005  # the most that choosing lags by x's own evidence adds to the level
_NEAR_A_WALK = 0.9  # autocorrelation


def with_pasts(sample: Sample, lags: int | None) -> tuple[Sample, Nuisance, str]:
    """The sample with x's past in place of x, what to condition on, and the design in words."""
    order, steps = time_order(sample, None)
    if len(np.unique(steps)) < len(steps):
        raise ValueError("Some rows share a time. granger_test takes one series a side.")
    sample = sample.take(order)
    x, y = sample["x"].values, sample["y"].values
    z = np.empty((len(x), 0))
    if "z" in sample.blocks and not sample["z"].constant:
        z = np.hstack(split_covariates(sample["z"], np.zeros(0))[1:])
    own, reach = _choose_orders(x, y, steps) if x.size and y.size else (1, 1)
    lags = lags or max(own, reach)
    own = max(own, lags)
    # Toda and Yamamoto's extra lag: given it, a random walk's recent past is as if stationary.
    extra = bool(x.size and autocorrelations(x, None, 1)[0] > _NEAR_A_WALK)
    rows, earlier = _with_history(steps, max(own, lags + extra))
    width = own * (y.shape[1] + z.shape[1]) + extra * x.shape[1]
    if len(rows) < (needed := max(MIN_ROWS, _ROWS_A_TERM * width)):
        raise ValueError(
            f"With {own} lag(s), {needed} rows are needed whose past is complete; there are "
            f"{len(rows)}."
        )
    known = [
        *(np.hstack([y, z])[e] for e in earlier[:own]),
        *(x[e] for e in earlier[lags:][:extra]),
    ]
    names = tuple(f"{name} (lag {h + 1})" for h in range(lags) for name in sample["x"].names)
    past = Block.of(np.hstack([x[e] for e in earlier[:lags]]), Layout.of_numbers("x", names))
    sample, steps = sample.take(rows), steps[rows]
    sample = replace(sample, blocks=sample.blocks | {"x": past if names else sample["x"]})
    # Splines in time would let x's future into its residuals, so time enters only linearly.
    nuisance = Nuisance(tuple(known), (steps,), blocks=partial(time_blocks, steps, None))
    return sample, nuisance, f"time series; {lags} lag(s) of x, given {own} of y"


def resolve(
    nuisance: Nuisance, design: str, origin: NDArray, plan: Plan, sample: Sample, settings: Settings
) -> Plan:
    """`origin` gives the rows in order of time."""
    plan = plan.take(np.argsort(sample.origin)[np.argsort(np.argsort(origin))])
    given = " and z's" * ("z" in sample.blocks)
    hypothesis = f"x's past tells nothing of y, beyond y's own past{given}, a trend and seasons"
    plan = replace(plan, design=design, hypothesis=hypothesis, nuisance=nuisance)
    return adjustment.resolve(plan, sample, settings)


def _with_history(steps: NDArray, depth: int) -> tuple[NDArray, NDArray]:
    """The rows whose last `depth` steps were all seen, and the rows at each of those."""
    earlier = np.array([rows_later(steps, None, -lag) for lag in range(1, depth + 1)])
    rows = np.flatnonzero((earlier >= 0).all(axis=0))
    return rows, earlier[:, rows]


def _choose_orders(x: NDArray, y: NDArray, steps: NDArray) -> tuple[int, int]:
    """The longer of the sides' own orders; and the furthest lag of x that plainly tells of y."""
    most = min(
        round(2 * len(y) ** (1 / 3)),
        len(y) // (2 * _ROWS_A_TERM * max(x.shape[1], y.shape[1])),
        _MOST_LAGS,
    )
    while most > 1 and 2 * len(_with_history(steps, most)[0]) < len(y):
        most -= 1
    if most <= 1:
        return 1, 1
    rows, earlier = _with_history(steps, most)
    x, y = (unit_rows(rescale(side, standardize=True).values.T) for side in (x, y))
    x_order, _ = _own_order(x, steps[rows], rows, earlier)
    y_order, basis = _own_order(y, steps[rows], rows, earlier)
    scores = basis.remove(normal_scores(basis.remove(y[:, rows])))
    reach = 1
    for lag, before in enumerate(earlier, 1):
        basis.extend(news := basis.novel(x[:, before]))
        features = np.vstack([news, unit_rows(np.abs(news))])
        variances = np.square(features) @ np.square(scores).T + 1e-300
        pvalues = chdtrc(1, np.square(features @ scores.T) / variances)
        if pvalues.min(initial=1) * pvalues.size * most < _OVERWHELMING and pvalues.size:
            reach = lag
    return max(x_order, y_order), reach


def _own_order(side: NDArray, steps: NDArray, rows: NDArray, earlier: NDArray) -> tuple[int, Basis]:
    """By Hannan and Quinn's criterion; and a basis of the trend and of all of the side's past."""
    basis, costs, n = Basis(None, len(rows)), [], len(rows)
    basis.extend(basis.novel(steps[None] * 1.0))
    for lag, before in enumerate(earlier, 1):
        basis.extend(basis.novel(side[:, before]))
        fit = n * np.log(np.square(basis.remove(side[:, rows])).sum(axis=1) + 1e-9).sum()
        costs.append(fit + 2 * np.log(np.log(n)) * lag * len(side) ** 2)
    return int(np.argmin(costs)) + 1, basis
