"""Search for a variable's jumps across planes, wedges, quadrics and winding boundaries."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .boundaries import Boundary, as_features, count_terms, fit_boundary, sharpen
from .material import Material
from .ridges import Ridges

_MOST_FOR_QUADRICS = 6  # columns, which have 21 squares and products
_MOST_PAIRS = 80  # squares and products of 12 columns
_WINDING_DEGREES = {2: 5, 3: 3}  # of a boundary in so many columns, which then has about 20 weights
_MANY_ROWS, _CLEAR_DEVIANCE = 2000, 50.0  # from which a boundary is sharpened
_CLIP = 4.0  # standard deviations
_OFF_CENTRE = 0.75  # standard deviations, at which spheres are tried
_DEGREE, _ROWS_A_TERM = 8, 8  # of the smooth terms that are fitted beside a jump


class _Kind(NamedTuple):
    features: NDArray
    guides: NDArray | None = None  # in place of those that the target gives


class BoundarySearch:
    """Each jump is fitted `beside` smooth terms and the jumps that were set aside."""

    def __init__(self, material: Material, target: NDArray, guide: NDArray) -> None:
        assert material.ridges
        self._ridges = ridges = material.ridges
        self.rows = rows = ridges.steering
        self._target, centred = target, target[rows] - target[rows].mean()
        self._guides = [centred, guide[rows]]
        d, n = len(ridges.columns), len(centred)
        slope = ridges.columns[:, rows] @ centred / n
        self._kinds = list(_kinds(ridges, material.polynomials, centred, slope))
        self._along_slope = ridges.curve(slope)

        most_terms = n // _ROWS_A_TERM
        self._aside = [ridges.columns, *material.polynomials[:, : min(_DEGREE, most_terms // d)]]
        if d * (d + 1) // 2 < min(most_terms, _MOST_PAIRS):  # lest a wedge pass for a product
            self._aside.append(_pairs(ridges.columns))
        self.beside = self._basis_on(rows)

    def best(self, room: int) -> Boundary | None:
        """Of the kinds that have no more than `room` terms."""
        if not (kinds := [kind for kind in self._kinds if count_terms(kind.features) <= room]):
            return None
        ridges, rows, beside = self._ridges, self.rows, self.beside
        left = beside.remove(self._target[rows])
        guides = np.array([*self._guides, left, ridges.steer(left) @ ridges.columns[:, rows]])
        found = (
            fit_boundary(features, rows, guides if own is None else own, left, beside)
            for features, own in kinds
        )
        best = max(found, key=lambda boundary: boundary.deviance)
        if beside.nobs < _MANY_ROWS or best.deviance < _CLEAR_DEVIANCE:
            return best
        count = beside.nobs // 2
        near = np.argpartition(np.abs(best.score), count)[:count]
        beside = self._basis_on(near)
        return sharpen(best, near, beside.remove(self._target[near]), beside)

    def set_aside(self, boundary: Boundary) -> None:
        """A curve along the slope would blur the first jump, but it shows up the rest of a stair."""
        self._aside += [boundary.steps(), self._along_slope]
        self.beside = self._basis_on(self.rows)
        self._guides.append(boundary.score[self.rows])

    def _basis_on(self, rows: slice | NDArray) -> Basis:
        terms = np.vstack([group[:, rows] for group in self._aside])
        basis = Basis(None, terms.shape[1])
        basis.extend(basis.novel(terms))
        return basis


def _kinds(
    ridges: Ridges, polynomials: NDArray, target: NDArray, slope: NDArray
) -> Iterator[_Kind]:
    columns, d = ridges.columns.clip(-_CLIP, _CLIP), len(slope)
    yield _Kind(as_features(columns))
    if d > 2:
        side = np.sign(_fold(columns[:, ridges.steering], target, slope) @ columns)
        yield _Kind(as_features(np.vstack([columns, side, side * columns])))
    if d <= _MOST_FOR_QUADRICS:
        quadric = as_features(np.vstack([columns, _pairs(columns)]))
        yield _Kind(quadric)
        yield _Kind(quadric, _spheres(columns[:, ridges.steering]))
    if d in _WINDING_DEGREES:
        yield _Kind(as_features(np.vstack([columns, _products(polynomials, _WINDING_DEGREES[d])])))


def _fold(columns: NDArray, target: NDArray, slope: NDArray) -> NDArray:
    """The direction across the slope in which the target bends most, as at the edge of a wedge."""
    across = np.eye(len(slope)) - np.outer(slope, slope) / (slope @ slope + 1e-300)
    bends = columns * (target - slope @ columns) @ columns.T
    curvatures, directions = np.linalg.eigh(across @ bends @ across)
    return directions[:, np.abs(curvatures).argmax()]


def _spheres(columns: NDArray) -> NDArray:
    """Squared distances from the centre, and from points around it."""
    radius, shifts = np.square(columns).sum(axis=0), 2 * _OFF_CENTRE * columns
    return np.vstack([radius, radius + shifts, radius - shifts])


def _pairs(columns: NDArray) -> NDArray:
    return np.array([a * b for a, b in combinations_with_replacement(columns, 2)])


def _products(polynomials: NDArray, most: int) -> NDArray:
    """Of one polynomial in each column, up to the total degree `most`."""
    d = len(polynomials)
    each = np.insert(polynomials[:, :most], 0, 1, axis=1)
    degrees = product(range(each.shape[1]), repeat=d)
    return np.array([each[range(d), own].prod(axis=0) for own in degrees if 0 < sum(own) <= most])
