"""Reduce conditioning on a continuous z to a test within small strata.

Three steps each remove most of the confounding, and what is left is the product of their errors.
First x and y are replaced by residuals from one flexible regression on z, which keeps conditional
independence. The residuals' spread and shape may still vary with z, so the statistic also regresses
its nonlinear features of x on z. Last, rows are permuted only among near neighbours in z.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import rescale
from .features import mid_ranks, unit_rows
from .schemes import group_members
from .smoothing import fit_basis, orthonormal

MIN_ROWS = 30
_TARGETS, _MEANS = 16, 2


@dataclass(frozen=True)
class Conditioned:
    """Residuals and neighbourhoods of the `rows` that the regression has not used up."""

    x: NDArray
    y: NDArray
    cells: NDArray
    rows: NDArray
    basis: NDArray  # orthonormal functions of z, to remove from features


def is_discrete(codes: NDArray) -> bool:
    """Whether permuting within equal values of z leaves at least half of the rows free."""
    return bool(2 * (codes.max() + 1) <= len(codes))


def condition(
    x: NDArray, y: NDArray, z: NDArray, strata: NDArray | None, rng: np.random.Generator
) -> Conditioned:
    n = len(z)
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
    return Conditioned(x_part, y_part, cells, rows, orthonormal(powers))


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
