"""Granger's question: x's past against y, given y's own past, as a test given covariates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ..conditional.basis import Basis, indicators
from ..conditional.fit import seasons
from ..conditional.nuisance import Nuisance
from ..inputs.options import Settings
from ..inputs.sample import Block, Sample
from ..inputs.scaling import rescale, unit_rows
from ..inputs.tables import Layout
from . import adjustment
from .covariates import split_covariates
from .occasions import calendar, is_tested
from .plan import Plan
from .series import rows_later, time_blocks, time_order

_MIN_ROWS, _ROWS_A_TERM = 30, 5
_MOST_LAGS = 24  # that the data can choose
_OVERWHELMING = 0.005  # about the most that choosing lags by x's own evidence adds to the level
_MOST_BIAS = 0.25  # standard errors, which raise a level of 0.05 to 0.057


class Pasts(NamedTuple):
    """The design of Granger's test. Its arrays are in order of time, as the rows `origin` are."""

    origin: NDArray
    steps: NDArray
    cycles: NDArray
    known: NDArray  # the past that is conditioned on
    words: str

    def resolve(self, plan: Plan, sample: Sample, settings: Settings) -> Plan:
        plan = plan.take(np.argsort(sample.origin)[np.argsort(np.argsort(self.origin))])
        periods, harmonics = list[NDArray](), list[NDArray]()
        if sample.dated:
            periods, harmonics = calendar(sample.roster["time"][self.origin])
            periods = [period for period in periods if not is_tested(plan, period)]
        nuisance = Nuisance(
            factors=tuple(periods),
            # A curve of time would let x's future into its residuals.
            linear=(self.steps, *self.cycles, *harmonics),
            covariates=tuple(self.known.T),
            regressor=settings.regressor,
            units=time_blocks(self.steps),
        )
        given = " and z's" * ("z" in sample.blocks)
        hypothesis = f"x's past tells nothing of y, beyond y's own past{given}, a trend and seasons"
        plan = replace(plan, design=self.words, hypothesis=hypothesis, nuisance=nuisance)
        return adjustment.resolve(plan, sample, settings)


def with_pasts(sample: Sample, lags: int | None) -> tuple[Sample, Pasts]:
    """The sample with x's past in place of x, and its design."""
    order, steps = time_order(sample, None)
    if len(np.unique(steps)) < len(steps):
        raise ValueError("Some rows share a time. granger_test takes one series a side.")
    sample = sample.take(order)
    x, y = sample["x"].values, sample["y"].values
    z = np.empty((len(x), 0))
    if "z" in sample.blocks:
        columns, factors = split_covariates(sample["z"])
        z = np.column_stack([z, *columns, *(indicators(factor).T for factor in factors)])
    own, reach, extra, cycles = 1, 1, False, np.empty((0, len(x)))
    if x.size and y.size and len(x) >= _MIN_ROWS:
        sides = [unit_rows(rescale(side, standardize=True).values.T) for side in (x, y)]
        cycles = seasons(np.vstack(sides), steps)
        own, reach, extra = _choose_orders(sides[0], sides[1], steps, cycles)
    lags = lags or max(own, reach)
    own = max(own, lags)
    rows, earlier = _with_history(steps, max(own, lags + extra))
    width = own * (y.shape[1] + z.shape[1]) + extra * x.shape[1]
    if len(rows) < (needed := max(_MIN_ROWS, _ROWS_A_TERM * width)):
        raise ValueError(
            f"With {own} lag(s), {needed} rows are needed whose past is complete; there are "
            f"{len(rows)}."
        )
    known = [
        *(np.hstack([y, z])[e] for e in earlier[:own]),
        *(x[e] for e in earlier[lags:][:extra]),
    ]
    names = tuple(f"{name} (lag {h + 1})" for h in range(lags) for name in sample["x"].names)
    tested = [x[e] for e in earlier[:lags]]
    if extra:
        tested = [_news(now, x[e]) for now, e in zip(tested, earlier[1:], strict=False)]
    past = Block.of(np.hstack(tested), Layout.of_numbers("x", names))
    present = replace(sample["y"], values=_news(y[rows], y[earlier[0]]))
    sample = sample.take(rows)
    blocks = {"x": past if names else sample["x"], "y": present}
    sample = replace(sample, blocks=sample.blocks | blocks, n_copies=0)
    words = f"time series; {lags} lag(s) of x, given {own} of y"
    return sample, Pasts(
        sample.origin, steps[rows] - steps[rows[0]], cycles[:, rows], np.hstack(known), words
    )


def _news(now: NDArray, before: NDArray) -> NDArray:
    """Each column's changes, if those vary less than it does. Given the past that asks the same
    question, and no feature of a change wanders as that of a level does."""
    unit = np.abs(now).max(axis=0, initial=1e-300)
    changes = now / unit - before / unit
    persistent = changes.std(axis=0) < (now / unit).std(axis=0)
    step = np.abs(changes).max(axis=0, initial=1e-300)
    changes = (changes / step).round(9) * step  # lest rounding break their ties
    return np.where(persistent, changes * unit, now)


def _with_history(steps: NDArray, depth: int) -> tuple[NDArray, NDArray]:
    """The rows whose last `depth` steps were all seen, and the rows at each of those."""
    earlier = np.array([rows_later(steps, None, -lag) for lag in range(1, depth + 1)])
    rows = np.flatnonzero((earlier >= 0).all(axis=0))
    return rows, earlier[:, rows]


def _choose_orders(
    x: NDArray, y: NDArray, steps: NDArray, cycles: NDArray
) -> tuple[int, int, bool]:
    """The longer of the sides' own orders; the furthest lag of x that plainly tells of y; and
    whether to condition on one more lag of x."""
    width, n = max(len(x), len(y)), len(steps)
    most = max(min(round(2 * n ** (1 / 3)), n // (2 * _ROWS_A_TERM * width), _MOST_LAGS), 1)
    while most > 1 and 2 * len(_with_history(steps, most)[0]) < n:
        most -= 1
    rows, earlier = _with_history(steps, most)
    if len(rows) < _MIN_ROWS // 2:
        return 1, 1, False
    trend = Basis(np.empty((0, len(rows)))).extended(
        np.vstack([np.ones(n), steps, cycles])[:, rows]
    )
    x_order, x_past = _own_order(x, trend, rows, earlier)
    y_order, y_past = _own_order(y, trend, rows, earlier)
    shocks = x_past.residuals(x[:, rows]), y_past.residuals(y[:, rows])
    levels = trend.residuals(x[:, rows]), trend.residuals(y[:, rows])
    extra = _bias_of_persistence(levels, shocks) > _MOST_BIAS
    return max(x_order, y_order), _reach(x, shocks[1], y_past, earlier), extra


def _own_order(side: NDArray, basis: Basis, rows: NDArray, earlier: NDArray) -> tuple[int, Basis]:
    """By Hannan and Quinn's criterion; and the basis with all of the side's past."""
    costs, n = [], len(rows)
    for lag, before in enumerate(earlier, 1):
        basis = basis.extended(side[:, before])
        fit = n * np.log(np.square(basis.residuals(side[:, rows])).sum(axis=1) + 1e-9).sum()
        costs.append(fit + 2 * np.log(np.log(n)) * lag * len(side) ** 2)
    return int(np.argmin(costs)) + 1, basis


def _reach(x: NDArray, y_shocks: NDArray, basis: Basis, earlier: NDArray) -> int:
    """The last lag whose news is significant among all lags, and with a sandwich variance too."""
    scores, reach = (
        unit_rows(basis.residuals(y_shocks.clip(-4 * y_shocks.std(), 4 * y_shocks.std()))),
        1,
    )
    for lag, before in enumerate(earlier, 1):
        news = unit_rows(basis.residuals(x[:, before]))
        basis = basis.extended(news)
        features = np.vstack([news, unit_rows(np.abs(news))])
        squares = np.square(features @ scores.T)
        plain = chdtrc(1, squares / basis.df_resid) * squares.size * len(earlier)
        robust = chdtrc(1, squares / (np.square(features) @ np.square(scores).T + 1e-300))
        if np.maximum(plain, robust).min() < _OVERWHELMING:
            reach = lag
    return reach


def _bias_of_persistence(levels: tuple[NDArray, NDArray], shocks: tuple[NDArray, NDArray]) -> float:
    """In standard errors. A persistent series's autoregression is biased, which makes x seem to
    predict y: by x's bias if their shocks go together (Stambaugh), and by y's if their levels do,
    as those of two walks do by chance. One more lag of x, as Toda and Yamamoto add, removes both."""
    n = levels[0].shape[1]
    x_new, y_new = (  # 1 - ρ²
        (np.vecdot(new, new) / (np.vecdot(level, level) + 1e-9)).clip(1e-9, 1)
        for level, new in zip(levels, shocks, strict=True)
    )
    x_bias, y_bias = ((2 + 4 * np.sqrt(1 - new)) / np.sqrt(n * new) for new in (x_new, y_new))
    of_shocks = np.abs(unit_rows(shocks[0].copy()) @ unit_rows(shocks[1].copy()).T) / n
    both = np.sqrt(np.outer(1 - x_new, 1 - y_new))
    of_levels = np.sqrt((1 + both) / (n * (1 - both)))
    return float(np.maximum(of_shocks * x_bias[:, None], of_levels * y_bias).max())
