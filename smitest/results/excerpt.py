"""A copy of the data as they were tested, from which a result measures and draws on demand."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..designs.plan import Plan
from ..estimators.averaging import Average, Estimation, quick_average, smi_estimation
from ..estimators.links import most_information
from ..estimators.sampling_error import fewest_rows, sampling_margins
from ..estimators.search.space import standard_columns
from ..estimators.strength import Strength, Unblurred, are_small, large_strata, measure_strength
from ..estimators.ties import bins, ranked_within, tied_residuals
from ..inputs.labels import Groups, crossed
from ..inputs.options import Extensions, Settings
from ..inputs.sample import MIN_ROWS, Block, Sample, varying_columns
from ..inputs.seeds import fixed_stream
from ..runtime.caches import lazy
from ..runtime.threads import thread_limit

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 200, 2**21  # of a side
_INTERVAL_POINTS, _INTERVAL_SLICES = 30_000, (8, 100)  # rows times slices, and bounds on slices
_MOST_CLASSES = 12  # that a picture can show
_MANY_SETS = 20  # small strata, from which they serve as the independent units


class Names(NamedTuple):
    """Of the columns that were tested; and of each side, those names' order in the user's table."""

    x: list[str]
    y: list[str]
    as_given: tuple[NDArray, ...] = ()

    def at(self, x: Iterable[int], y: Iterable[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(self.x[j] for j in x), tuple(self.y[j] for j in y)


class Classes(NamedTuple):
    """A side that is one column of a few labels."""

    name: str
    labels: list[str]
    codes: NDArray

    @classmethod
    def of(cls, block: Block, rows: NDArray) -> "Classes | None":
        encoding, *others = block.layout.encodings
        if others or encoding.has_order or len(encoding.levels or ()) > _MOST_CLASSES:
            return None
        labels = list(map(str, encoding.levels or ()))
        return cls(block.layout.variables[0], labels, block.label_codes()[rows])


@dataclass(frozen=True)
class Excerpt:
    """Its sides are in their canonical order, and `order` gives the places of x and of y.

    `means` holds each tied column's mean given the covariates, and NaN for the others.
    """

    order: tuple[int, int]
    sides: tuple[NDArray, NDArray]
    means: tuple[NDArray | None, NDArray | None]
    names: Names
    strata: NDArray | None
    units: NDArray
    settings: Settings
    classes: tuple[Classes | None, ...]

    @classmethod
    def of(
        cls,
        plan: Plan,
        names: Names,
        lag: int | None,
        settings: Settings,
        sample: Sample | None = None,
    ) -> "Excerpt":
        """`lag` is a place among the plan's lags, and the `sample` gives any class labels."""
        order, roles = ((1, 0), "yx") if plan.y_first else ((0, 1), "xy")
        plan = plan.tested(symmetric=True)
        n, width = len(plan.x), max(plan.x.shape[1], plan.y.shape[1])
        partners = np.arange(n) if lag is None else plan.partners[lag]
        in_sets = plan.strata is not None and are_small(plan.strata)
        most = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        rows = _some_rows(np.flatnonzero(partners >= 0), most, plan.strata if in_sets else None)
        x, x_means = _tested(plan, "x", rows)
        y, y_means = _tested(plan, "y", partners[rows])
        strata = None if plan.strata is None else crossed(plan.strata[rows])
        units = crossed(plan.units()[rows])
        if strata is not None and in_sets:
            # Levelling leaves part of a small stratum's mean on both sides, as a regression does not.
            if not plan.adjustment:
                x, y = (_centred(side, Groups(strata)) for side in (x, y))
            if units.max() + 1 == len(rows) and strata.max() >= _MANY_SETS:
                units = strata  # whose rows are no longer independent
        for means in x_means, y_means:  # tied values are measured among rows of like mean
            if means is not None:
                strata = bins(means[:, np.isnan(means[0]).argmin()])
        own = plan.rows[rows], plan.rows[partners[rows]]
        classes = tuple(
            Classes.of(sample[role], places) if sample else None
            for role, places in zip(roles, own, strict=True)
        )
        kept = replace(
            settings, labels={}, given=None, time=None, regressor=None, extensions=Extensions()
        )
        return cls(order, (x, y), (x_means, y_means), names, strata, units, kept, classes)

    def trend(self, x_columns: NDArray, y_columns: NDArray) -> str:
        """A sentence on its direction, for the most correlated pair of these columns."""
        correlations = self.correlations(x_columns, y_columns)
        if not correlations.any():
            return ""
        i, j = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
        (x_name,), (y_name,) = self.names.at([x_columns[i]], [y_columns[j]])
        return f" {y_name} {'rises' if correlations[i, j] > 0 else 'falls'} as {x_name} rises."

    def correlations(self, x_columns: NDArray, y_columns: NDArray) -> NDArray:
        """Of these columns as they were tested; all 0 if one is constant here."""
        x, y = (self._residuals(side) for side in self.order)
        x, y = x[x_columns].T, y[y_columns].T
        if not (x.size and y.size and varying_columns(x).all() and varying_columns(y).all()):
            return np.zeros((len(x_columns), len(y_columns)))
        return standard_columns(x, ranked=False) @ standard_columns(y, ranked=False).T / len(x)

    def _residuals(self, side: int) -> NDArray:
        means = self.means[side]
        return (self.sides[side] if means is None else self.sides[side] - np.nan_to_num(means)).T

    @lazy
    def values(self) -> tuple[NDArray, NDArray]:
        """A tied column's residuals would echo the design, so its ranks within the design serve."""
        rng = fixed_stream("ranks", *self.sides)
        x, y = (
            ranked_within(side, means, self.strata, rng)
            for side, means in zip(self.sides, self.means, strict=True)
        )
        return x, y

    @lazy
    def used(self) -> tuple[NDArray, NDArray]:
        return varying_columns(self.values[0]), varying_columns(self.values[1])

    @lazy
    def _averages(self) -> list[tuple[NDArray, Estimation, Average]]:
        """For each large stratum in which both sides vary: its rows, and the SMI on them."""
        parts, found = large_strata(self.strata, len(self.units)), []
        # Within strata a tied column needs no ranks, whose noise would hide part of its link.
        binned = [means for means in self.means if means is not None]
        apart = len(parts) > 1 and (not binned or binned[-1].shape[1] == 1)
        with thread_limit(self.settings.n_jobs):
            for rows in parts:
                sides = (side[rows] for side in (self.sides if apart else self.values))
                x, y = (side[:, varying_columns(side)] for side in sides)
                if x.size and y.size:
                    estimation = smi_estimation(x, y, self.settings)
                    found.append((rows, estimation, quick_average(estimation)))
        return found

    @lazy
    def _rows_measured(self) -> int:
        return sum(map(len, large_strata(self.strata, len(self.units))))

    @property
    def smi(self) -> float:
        total = sum(len(rows) * average.estimate for rows, _, average in self._averages)
        return total / self._rows_measured

    @lazy
    def smi_margins(self) -> tuple[float, float] | None:
        """How far a 95% interval reaches below and above it; None with too few rows."""
        squares = np.zeros(2)
        count = int(np.clip(_INTERVAL_POINTS // len(self.units), *_INTERVAL_SLICES))
        with thread_limit(self.settings.n_jobs):
            for rows, estimation, average in self._averages:
                if len(rows) < fewest_rows(estimation):
                    return None
                units, error = crossed(self.units[rows]), average.mc_std_error
                margins = sampling_margins(estimation, error, 0.05, 0, False, units, count)
                squares += np.square(np.multiply(margins, len(rows) / self._rows_measured))
        below, above = np.sqrt(squares).tolist()
        return below, above

    @lazy
    def strength(self) -> Strength | None:
        x, y = (side[:, used] for side, used in zip(self.values, self.used, strict=True))
        if not (x.size and y.size) or len(x) < MIN_ROWS:
            return None
        with thread_limit(self.settings.n_jobs):
            return measure_strength(x, y, self.strata, self.units, self._unblurred())

    def _unblurred(self) -> Unblurred | None:
        if all(map(np.array_equal, self.sides, self.values)):
            return None
        sides = zip(self.sides, self.values, self.means, self.used, strict=True)
        x, y = (
            tied_residuals(own, ranked, means, self.strata)[used]
            for own, ranked, means, used in sides
        )
        return Unblurred(x, y, most_information(*self.sides, self.strata))


def _centred(side: NDArray, strata: Groups) -> NDArray:
    """Rounding must not decide which values of different strata tie."""
    left = side - strata.means(side.T).T
    unit = np.abs(left).max(axis=0, initial=1e-300)
    return (left / unit).round(7) * unit


def _some_rows(rows: NDArray, most: int, sets: NDArray | None) -> NDArray:
    """Small strata are kept whole, and a row that is alone in its own is left out."""
    if sets is not None:
        several = rows[np.bincount(sets[rows])[sets[rows]] > 1]
        turns = fixed_stream("excerpt").permutation(sets.max() + 1)[sets[several]]
        return np.sort(several[np.argsort(turns, kind="stable")[:most]]) if len(several) else rows
    if len(rows) <= most:
        return rows
    return np.sort(fixed_stream("excerpt").choice(rows, most, replace=False))


def _tested(plan: Plan, role: str, rows: NDArray) -> tuple[NDArray, NDArray | None]:
    """Copies of a side's values; and given covariates, of the tied columns' fitted means."""
    values = getattr(plan, role)[rows]
    if not plan.adjustment or not (side := plan.adjustment.sides[role]).tied.any():
        return values, None
    values[:, side.tied] = side.values[side.tied][:, rows].T
    return values, np.where(side.tied, (side.values - side.residuals).T[rows], np.nan)
