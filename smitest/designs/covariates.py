"""Reduce conditioning on a continuous z to a test within small strata.

Three steps each remove most of the confounding, and what is left is the product of their errors.
First x and y are replaced by residuals from one flexible regression on z, which keeps conditional
independence. The residuals' spread and shape may still vary with z, so the statistic also regresses
its nonlinear features of x on z. Last, rows are permuted only among near neighbours in z.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.columns import with_indicators
from ..inputs.labels import group_codes, group_members
from ..inputs.options import Settings
from ..inputs.sample import Sample, varying_columns
from ..inputs.scaling import mid_ranks, rescale, unit_rows
from ..inputs.seeds import stream
from .plan import Plan
from .smoothing import fit_basis, orthonormal
from .strata import stratify

MIN_ROWS = 30
_TARGETS, _MEANS = 16, 2


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (block := sample.blocks.get("z")) is None:
        return plan
    if "clusters" in sample.labels or settings.time_series:
        raise ValueError(
            "Conditioning on z needs independent rows. With clusters or a time series, pass a "
            "discrete z as strata=."
        )
    where = "given z" if plan.strata is None else "given z and the stratum"
    strata = [] if plan.strata is None else [plan.strata]
    codes = group_codes(np.column_stack([*strata, block.values]))
    if 2 * (codes.max() + 1) <= len(
        codes
    ):  # permuting within equal values leaves half the rows free
        return stratify(plan, codes, "values of z", where)
    if plan.constant:
        return plan
    encodings = [e for e, kept in zip(block.layout.encodings, block.varying, strict=True) if kept]
    z = with_indicators(block.values, encodings, "z")
    z = np.column_stack([*strata, z[:, varying_columns(z)]])
    return _condition(plan, z, where, stream(settings.rng, "conditioning"))


def _condition(plan: Plan, z: NDArray, where: str, rng: np.random.Generator) -> Plan:
    x, y, strata, n = plan.x, plan.y, plan.strata, len(z)
    if n < max(MIN_ROWS, 4 * z.shape[1]):
        raise ValueError(
            f"Conditioning on a continuous z of {z.shape[1]} column(s) needs at least "
            f"{max(MIN_ROWS, 4 * z.shape[1])} rows; there are {n}."
        )
    scaled = [rescale(side, standardize=False) for side in (x, y)]
    spreads = np.concatenate([side.spreads for side in scaled]).clip(1e-100)
    both = (np.hstack([side.values for side in scaled]) / spreads).clip(-30, 30)
    linear = rescale(z, standardize=True).values.clip(-30, 30)
    places = unit_rows(unit_rows(linear.T.clip(-4, 4)) + np.sqrt(12) * mid_ranks(z.T.copy())).T
    shown = [
        side[:, rng.permutation(side.shape[1])[:_TARGETS]] for side in np.hsplit(both, [x.shape[1]])
    ]
    basis = fit_basis(places, linear, np.hstack(shown), rng)
    residuals, rows = _uncorrelated_residuals(basis, both)
    residuals[:, np.abs(residuals).max(axis=0) < 1e-6] = 0  # a function of z says nothing more
    # A discrete or bounded variable's whole law follows from its mean, so those matter most.
    means = np.hstack([(basis @ (basis.T @ side[:, :_MEANS]))[rows] for side in shown])
    powers = np.hstack([basis[rows], means**2, means**3, np.abs(means - means.mean(axis=0))])
    positions = np.hstack([places[rows], 2 * unit_rows(means.T.copy()).T])
    cells = _neighbourhoods(positions, None if strata is None else strata[rows])
    x_part, y_part = np.hsplit(residuals * spreads, [x.shape[1]])
    note = (
        "z is continuous, so the test is approximate. It uses residuals from a smooth regression on "
        f"all of z, which has {n - len(rows):,} degrees of freedom."
    )
    plan = stratify(replace(plan, x=x_part, y=y_part), cells, "neighbourhoods of z", where)
    basis, scope = orthonormal(powers), ", of the residuals"
    return replace(plan, exact=False, covariate_basis=basis, notes=(note,), scope=scope)


def _uncorrelated_residuals(basis: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """Theil's BLUS residuals, and the rows that they stand for.

    Ordinary residuals have fewer degrees of freedom than rows, which a permutation test would read
    as dependence. These give up one row for each basis function, those of the highest leverage,
    and are the uncorrelated residuals of equal variance that are closest to the others' errors.
    """
    from scipy.linalg import qr

    spent = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    rows = np.setdiff1d(np.arange(len(basis)), spent)
    ordinary = values - basis @ (basis.T @ values)
    left, singular, right = np.linalg.svd(basis[spent])
    correction = (right.T / (1 + singular)) @ left.T @ ordinary[spent]
    return ordinary[rows] - basis[rows] @ correction, rows


def _neighbourhoods(places: NDArray, strata: NDArray | None) -> NDArray:
    """Cells of four to seven rows, by halving along the coordinate that varies the most."""
    cells, waiting, count = np.empty(len(places), np.intp), group_members(strata, len(places)), 0
    while waiting:
        rows = waiting.pop()
        if len(rows) < 8:
            cells[rows], count = count, count + (len(rows) > 0)
            continue
        points = places[rows]
        order = rows[np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")]
        middle = len(rows) // 8 * 4
        waiting += [order[:middle], order[middle:]]
    return cells
