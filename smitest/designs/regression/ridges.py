"""Curves along oblique directions, by Friedman and Stuetzle's projection pursuit."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import unit_rows
from ...kernels.splines import CUBICS, SLOPES, spline_gains, spline_values
from .basis import Basis

_REACH = 3.5  # standard deviations that a curve spans
_INTERVALS = 8
_LEAST_VARIANCE = 1e-3  # of a combination of the columns that is not mere rounding
_MOST_FOR_DIAGONALS = 8  # columns, which have 56
_TWISTS, _TWIST = 16, 1.8  # the number of climbs, and the frequency of the sine that they fit
_STEPS = 4  # of Gauss and Newton's method
_MOST_ROWS = 5000  # that steer the direction


def cubic_splines(places: NDArray, intervals: int, slopes: bool = False) -> NDArray:
    """The B-splines on equal intervals of [0, 1], or their derivatives."""
    out = np.zeros((intervals + 3, len(places)))
    spline_values.alone(np.ascontiguousarray(places), intervals * SLOPES if slopes else CUBICS, out)
    return out


class Ridges:
    SCREENED_RANK = _INTERVALS

    def __init__(self, columns: NDArray) -> None:
        columns, d = columns.clip(-2 * _REACH, 2 * _REACH), len(columns)
        variances, vectors = np.linalg.eigh(columns @ columns.T / columns.shape[1])
        spreads = np.sqrt(variances.clip(_LEAST_VARIANCE))
        self._columns = (vectors / spreads).T @ columns  # whitened, as are all directions
        pairs = combinations(np.eye(d), 2) if d <= _MOST_FOR_DIAGONALS else ()
        diagonals = [a + sign * b for a, b in pairs for sign in (1, -1)]
        self._starts = np.vstack([np.ones(d), vectors.T[-2:], *diagonals]) @ vectors * spreads
        self._start_places = self._places(self._starts)

    def screen(self, targets: NDArray) -> tuple[NDArray, NDArray]:
        """Directions, and what a curve along each explains of each target."""
        # Li's principal Hessian directions find a ridge that has no linear part.
        columns = self._columns
        curvatures, vectors = np.linalg.eigh([columns * row @ columns.T for row in targets])
        fresh = vectors[np.arange(len(targets)), :, np.abs(curvatures).argmax(axis=1)]
        fresh = np.vstack([fresh, self._twists(targets)])
        places = np.vstack([self._start_places, self._places(fresh)])
        splines = np.column_stack([np.arange(len(places)), np.full(len(places), _INTERVALS)])
        gains = np.zeros((len(places), len(targets)))
        spline_gains(places, splines, targets.T.copy(), gains, np.empty(len(places)))
        return np.vstack([self._starts, fresh]), gains.T

    def curve(self, direction: NDArray) -> NDArray:
        return cubic_splines(self._places(direction[None])[0], _INTERVALS)

    def terms(self, direction: NDArray, target: NDArray, basis: Basis) -> NDArray:
        """Splines along the refined direction, and the terms that would turn it further."""
        rows = slice(None, None, -(-len(target) // _MOST_ROWS))
        whole = rows.step == 1
        for step in range(_STEPS + 1):
            places = self._places(direction[None])[0]
            part = slice(None) if step == _STEPS else rows
            splines = cubic_splines(places[part], _INTERVALS)
            weights = _solve(basis.remove(splines) if whole else splines, target[part])
            slopes = weights @ cubic_splines(places[part], _INTERVALS, slopes=True)
            terms = np.vstack([splines, slopes * self._columns[:, part]])
            if step < _STEPS:
                turn = _solve(basis.remove(terms) if whole else terms, target[part])[len(splines) :]
                direction = direction / (direction @ self._columns).std() + 2 * _REACH * turn
        return terms

    def _twists(self, targets: NDArray) -> NDArray:
        """Directions along which an S-shaped curve explains the most, climbed from the starts."""
        rows = slice(None, None, -(-targets.shape[1] // _MOST_ROWS))
        columns, targets = (part[:, rows].astype(np.float32) for part in (self._columns, targets))
        found = self._starts[:: -(-len(self._starts) // _TWISTS)].astype(np.float32)
        for _ in range(2 * _STEPS):
            found /= np.linalg.norm(found, axis=1, keepdims=True)
            phases = _TWIST * found @ columns
            sums = np.sin(phases) @ targets.T
            slopes = _TWIST * (np.cos(phases) * (sums @ targets)) @ columns.T
            slopes -= found * np.vecdot(found, slopes)[:, None]
            sizes = np.maximum(4 * np.vecdot(sums, sums), 2 * np.linalg.norm(slopes, axis=1))
            found += slopes / (sizes[:, None] + 1e-20)
        return found

    def _places(self, directions: NDArray) -> NDArray:
        return (0.5 + unit_rows(directions @ self._columns) / (2 * _REACH)).clip(0, 1)


def _solve(terms: NDArray, target: NDArray) -> NDArray:
    gram = terms @ terms.T
    gram.flat[:: len(gram) + 1] += 1e-3 * gram.diagonal() + 1e-6 * gram.trace() + 1e-300
    return np.linalg.solve(gram, terms @ target)
