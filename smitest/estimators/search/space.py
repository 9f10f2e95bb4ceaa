"""One side's columns, as the search sees them. Arrays have a row a variable."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import normal_scores, rescale, unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.rows import padded
from ...kernels.sines import ODD, find_odd
from ...runtime.threads import TWO_THREAD_CELLS, side_by_side

_CLIP = 4.0  # robust standard deviations
_MOST_COMPONENTS, _ROWS_A_COMPONENT = 60, 4  # in which a direction may be oblique
_RIDGE = 0.02  # of a column's variance, added before whitening
_NEAR_NORMAL = 0.95  # the correlation of a column with its normal scores
_ODD_STARTS, _ODD_STEPS, _ODD_KEPT = 8, 9, 2


@dataclass(frozen=True)
class Space:
    """Standardised `columns`, and `white`, which is ``basis @ columns``."""

    columns: NDArray
    basis: NDArray
    white: NDArray
    odd: NDArray  # the directions along which this side alone is least like a normal law
    ranked: bool  # whether the columns are normal scores

    @classmethod
    def of(cls, columns: NDArray, ranked: bool = False) -> "Space":
        (d, n), columns = columns.shape, columns.astype(np.float32)
        wide = d > n
        sizes, vectors = np.linalg.eigh(columns.T @ columns if wide else columns @ columns.T)
        count = min(_MOST_COMPONENTS, max(n // _ROWS_A_COMPONENT, 1), d)
        sizes = sizes[::-1][:count].clip(1e-6 * n)
        vectors = vectors[:, ::-1][:, :count]
        vectors = columns @ vectors / np.sqrt(sizes) if wide else vectors
        basis = (vectors / np.sqrt(sizes / n + _RIDGE)).T
        white = basis @ columns
        return cls(columns, basis, white, _odd_directions(white) @ basis, ranked)

    def take(self, rows: NDArray) -> "Space":
        columns, white = (unit.take(rows, axis=1) for unit in (self.columns, self.white))
        return replace(self, columns=columns, white=white)

    def __len__(self) -> int:
        return len(self.columns)


def spaces(x: NDArray, y: NDArray) -> list[tuple[Space, Space]]:
    """The values with outliers pulled in; and if a column is far from normal, normal scores too."""
    large = min(x.size, y.size) >= TWO_THREAD_CELLS
    columns = side_by_side(
        standard_columns, [(side, r) for r in (False, True) for side in (x, y)], large
    )
    likeness = min(np.vecdot(columns[i], columns[i + 2]).min() for i in (0, 1)) / len(x)
    wanted = [(side, i >= 2) for i, side in enumerate(columns) if i < 2 or likeness <= _NEAR_NORMAL]
    found = side_by_side(Space.of, wanted, large)
    return list(zip(found[::2], found[1::2], strict=True))


def standard_columns(values: NDArray, ranked: bool) -> NDArray:
    if ranked:
        return unit_rows(normal_scores(np.ascontiguousarray(values.T)))
    rows = np.ascontiguousarray(rescale(values, standardize=True).values.T)
    return unit_rows(rows.clip(-_CLIP, _CLIP))


def _odd_directions(white: NDArray) -> NDArray:
    """A ring or a mixture shows in its margins."""
    found = _odd_starts(len(white)).copy()
    means = np.empty(_ODD_STARTS)
    find_odd.alone(padded(white), white.shape[1], _ODD_STEPS * (len(white) > 1), found, means)
    ranked = found[np.argsort(-np.abs(means - np.exp(-(ODD**2) / 2)))].astype(np.float32)
    return ranked[distinct(ranked)][:_ODD_KEPT]


@cache
def _odd_starts(rank: int) -> NDArray:
    return fixed_stream("odd").standard_normal((_ODD_STARTS, rank), np.float32).astype(float)


def distinct(directions: NDArray) -> NDArray:
    """Flag those that are not nearly parallel to an earlier one."""
    units = directions / (np.sqrt(np.vecdot(directions, directions))[:, None] + 1e-20)
    first_alike = (np.abs(units @ units.T) > 0.9).argmax(axis=1)
    return (first_alike == np.arange(len(units))) | ~units.any(axis=1)
