"""Curves along oblique directions, by Friedman and Stuetzle's projection pursuit."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import unit_rows
from ...kernels.rows import padded
from ...kernels.sines import climb_twists
from .basis import Basis
from .spline_terms import cubic_splines, explained

REACH = 3.5  # standard deviations that a curve spans
_INTERVALS = 8
_LEAST_VARIANCE = 1e-3  # of a combination of the columns that is not mere rounding
_MOST_FOR_DIAGONALS = 8  # columns, which have 56
_TWISTS = 16  # climbs of a sine
_HARMLESS_COLUMNS = 12  # among so few, a direction that is fitted to noise seldom looks real
_STEPS = 4  # of Gauss and Newton's method
_MOST_ROWS = 5000  # that steer the direction


class Ridges:
    SCREENED_RANK = _INTERVALS

    def __init__(self, columns: NDArray) -> None:
        columns, d = columns.clip(-2 * REACH, 2 * REACH), len(columns)
        variances, vectors = np.linalg.eigh(columns @ columns.T / columns.shape[1])
        spreads = np.sqrt(variances.clip(_LEAST_VARIANCE))
        self.columns = (vectors / spreads).T @ columns  # whitened, as are all directions
        pairs = combinations(np.eye(d), 2) if d <= _MOST_FOR_DIAGONALS else ()
        diagonals = [a + sign * b for a, b in pairs for sign in (1, -1)]
        self._starts = np.vstack([np.ones(d), vectors.T[-2:], *diagonals]) @ vectors * spreads
        self._start_places = places_along(self._starts, self.columns)
        self.steering = slice(None, None, -(-columns.shape[1] // _MOST_ROWS))
        self._padded = padded(self.columns[:, self.steering])

    def screen(self, targets: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Directions, what a curve along each explains of each target, and its -log p by chance.

        For a direction that was fitted to the targets, chance gives about the number of columns.
        """
        # Li's principal Hessian directions find a ridge that has no linear part.
        columns = self.columns
        curvatures, vectors = np.linalg.eigh([columns * row @ columns.T for row in targets])
        fresh = vectors[np.arange(len(targets)), :, np.abs(curvatures).argmax(axis=1)]
        fresh = np.vstack([fresh, self._twists(targets)])
        places = np.vstack([self._start_places, places_along(fresh, self.columns)])
        gains, _ = explained(places, np.full(len(places), _INTERVALS), 1, targets)
        chance = np.zeros(len(places))
        chance[len(self._starts) :] = max(len(columns) - _HARMLESS_COLUMNS, 0)
        return np.vstack([self._starts, fresh]), gains[:, 0].T, chance

    def steer(self, target: NDArray) -> NDArray:
        """The best direction for one target, which is given on the steering rows."""
        everywhere = np.zeros((1, self.columns.shape[1]))
        everywhere[0, self.steering] = target
        directions, gains, _ = self.screen(everywhere)
        return directions[gains.argmax()]

    def curve(self, direction: NDArray) -> NDArray:
        return cubic_splines(places_along(direction[None], self.columns)[0], _INTERVALS)

    def terms(self, direction: NDArray, target: NDArray, basis: Basis) -> NDArray:
        """Splines along the refined direction, and the terms that would turn it further."""
        rows, whole = self.steering, self.steering.step == 1
        outside = basis.remove if whole else np.asarray  # of many rows, the basis takes little
        target = basis.remove(target[None])[0, rows]
        columns = self.columns[:, rows]
        chance = target @ target / (basis.free if whole else len(target))  # the gain of one term
        for step in range(_STEPS + 1):
            places = places_along(direction[None], self.columns)[0]
            splines = outside(cubic_splines(places[rows], _INTERVALS))
            curve, _ = ridge_fit(splines, target)
            if step == _STEPS:
                break
            both = np.vstack([splines, outside(turning(curve, places[rows], columns))])
            weights, gain = ridge_fit(both, target)
            if gain < len(both) * chance:  # there is nothing here to climb
                break
            turn = 2 * REACH * weights[len(splines) :]
            direction = direction / (direction @ self.columns).std() + turn
        return np.vstack([cubic_splines(places, _INTERVALS), turning(curve, places, self.columns)])

    def _twists(self, targets: NDArray) -> NDArray:
        """Directions along which an S-shaped curve explains the most, climbed from the starts."""
        found = self._starts[:: -(-len(self._starts) // _TWISTS)].copy()
        climb_twists.alone(self._padded, padded(targets[:, self.steering]), 2 * _STEPS, found)
        return found


def places_along(directions: NDArray, columns: NDArray) -> NDArray:
    return (0.5 + unit_rows(directions @ columns) / (2 * REACH)).clip(0, 1)


def turning(curve: NDArray, places: NDArray, columns: NDArray) -> NDArray:
    """How a spline with these weights would change as its direction turned towards each column."""
    return curve @ cubic_splines(places, len(curve) - 3, slopes=True) * columns


def ridge_fit(terms: NDArray, target: NDArray, ridge: float = 1e-3) -> tuple[NDArray, float]:
    """The weights of a slight ridge regression, and its gain."""
    gram, sums = terms @ terms.T, terms @ target
    diagonal = gram.ravel()[:: len(gram) + 1]
    diagonal += ridge * diagonal + (1e-6 * diagonal.sum() + 1e-300)
    weights = np.linalg.solve(gram, sums)
    return weights, weights @ sums
