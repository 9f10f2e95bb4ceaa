"""Jumps that both sides make where a score of several covariates passes a threshold.

Smooth terms leave a ripple along such a boundary, on both sides. One side's noise alone steers the
search and the other confirms it, so a needless jump costs degrees of freedom, but no bias.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .boundaries import Boundary, as_features, count_terms, fit_boundary, sharpen
from .material import Material
from .ridges import Ridges
from .selection import Selector

_SHARED_GAIN = 10.0  # of smooth terms, in noise variances, from which a jump is sought
_MOST_TRIES, _MOST_MISSES = 8, 2
_LEAST_DEVIANCE = 4.0
_CONFIRMED = 2.5  # standard errors
_MOST_FOR_QUADRICS = 6  # columns, which have 21 squares and products
_WINDING_DEGREES = {2: 5, 3: 3}  # of a boundary in so many columns, which then has about 20 weights
_MANY_ROWS, _WORTH_SHARPENING = 2000, 50.0
_CLIP = 4.0  # standard deviations
_OFF_CENTRE = 0.75  # standard deviations, at which spheres are tried
_DEGREE, _ROWS_A_TERM = 8, 8  # of the additive curves that are fitted beside a jump


def take_cliffs(selector: Selector, material: Material, x: NDArray, y: NDArray) -> None:
    """Extend the basis by the jumps that x and y share. Their rows are in units of their noise.

    Such a jump shows first as smooth terms of several columns, which both sides take.
    """
    basis, smooth = selector.basis, np.vstack(selector.non_additive)
    left, shared_gains, right = np.linalg.svd((x @ smooth.T) @ (y @ smooth.T).T)
    if shared_gains[0] < _SHARED_GAIN:
        return
    pair = np.array([left[:, 0] @ x, right[0] @ y])
    pair = pair[np.argsort(-np.linalg.norm(pair @ smooth.T, axis=1))]  # the clearer one leads
    if basis.strata:
        pair -= basis.strata.means(pair)
    # What single columns and other nuisances explain would hide a jump.
    kept = np.vstack([Basis(None, basis.nobs).novel(material.columns), smooth])
    target, other = basis.remove(pair) + pair @ kept.T @ kept

    search, misses = _Search(material, target, guide=pair[0]), 0
    for _ in range(_MOST_TRIES):
        if not (boundary := search.best(selector.room())):
            return
        needed = _z_score(*basis.remove(np.array([boundary.steps()[1], other])), basis.free)
        confirmed = max(needed, search.sharpness(boundary, other)) > _CONFIRMED
        if confirmed and boundary.deviance > _LEAST_DEVIANCE:
            basis.extend(basis.novel(boundary.terms()))
        elif (misses := misses + 1) == _MOST_MISSES:
            return
        search.set_aside(boundary)


class _Search:
    """For the jumps of one target, beside smooth terms and the jumps that were set aside."""

    def __init__(self, material: Material, target: NDArray, guide: NDArray) -> None:
        assert material.ridges
        ridges, rows = material.ridges, material.ridges.steering
        self._ridges, self._target = ridges, target[rows] - target[rows].mean()
        self._guides = [self._target, guide[rows]]
        columns = ridges.columns[:, rows]
        d, n = columns.shape
        slope = columns @ self._target / n
        self._kinds = list(_kinds(ridges, material.polynomials, self._target, slope))
        self._along_slope = ridges.curve(slope)
        curves = material.polynomials[:, : min(_DEGREE, n // _ROWS_A_TERM // d)]
        self._everywhere = target
        self._aside = [ridges.columns, *curves]
        if d <= _MOST_FOR_QUADRICS and 3 * d * d < n:
            self._aside.append(_pairs(ridges.columns))
        self._beside = self._basis_on(rows)

    def best(self, room: int) -> Boundary | None:
        """Of the kinds that have no more than `room` terms."""
        if not (kinds := [kind for kind in self._kinds if count_terms(kind[0]) <= room]):
            return None
        ridges, rows, beside = self._ridges, self._ridges.steering, self._beside
        left = beside.remove(self._target)
        guides = np.array([*self._guides, left, ridges.steer(left) @ ridges.columns[:, rows]])
        found = (
            fit_boundary(features, rows, guides if own is None else own, left, beside)
            for features, own in kinds
        )
        best = max(found, key=lambda boundary: boundary.deviance)
        if beside.nobs < _MANY_ROWS or best.deviance < _WORTH_SHARPENING:
            return best
        near = np.argpartition(np.abs(best.score), beside.nobs // 2)[: beside.nobs // 2]
        beside = self._basis_on(near)
        return sharpen(best, near, beside.remove(self._everywhere[near]), beside)

    def sharpness(self, boundary: Boundary, values: NDArray) -> float:
        """By how many standard errors a jump fits those values better than a gentle sigmoid."""
        rows, beside = self._ridges.steering, self._beside
        score = boundary.score[rows] / (boundary.score.std() + 1e-300)
        gentle = beside.novel(np.tanh(np.outer([1.5, 3], score)))
        pair = beside.remove(np.array([boundary.steps()[1], values])[:, rows])
        return _z_score(*(pair - pair @ gentle.T @ gentle), beside.free)

    def set_aside(self, boundary: Boundary) -> None:
        """A curve along the slope would blur the first jump, but it shows up the rest of a stair."""
        rows = self._ridges.steering
        self._aside += [boundary.steps(), self._along_slope]
        self._beside = self._basis_on(rows)
        self._guides.append(boundary.score[rows])

    def _basis_on(self, rows: slice | NDArray) -> Basis:
        terms = np.vstack([group[:, rows] for group in self._aside])
        basis = Basis(None, terms.shape[1])
        basis.extend(basis.novel(terms))
        return basis


def _kinds(
    ridges: Ridges, polynomials: NDArray, target: NDArray, slope: NDArray
) -> Iterator[tuple[NDArray, NDArray | None]]:
    """The features of each kind of boundary, and any guides of its own."""
    columns, d = ridges.columns.clip(-_CLIP, _CLIP), len(slope)
    yield as_features(columns), None
    if d > 2:
        side = np.sign(_fold(columns[:, ridges.steering], target, slope) @ columns)
        yield as_features(np.vstack([columns, side, side * columns])), None
    if d <= _MOST_FOR_QUADRICS:
        quadric = as_features(np.vstack([columns, _pairs(columns)]))
        yield quadric, None
        yield quadric, _spheres(columns[:, ridges.steering])
    if d in _WINDING_DEGREES:
        yield as_features(np.vstack([columns, _products(polynomials, _WINDING_DEGREES[d])])), None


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


def _z_score(a: NDArray, b: NDArray, free: int) -> float:
    return float(abs(a @ b) / np.sqrt((a @ a) * (b @ b) / free + 1e-300))
