"""Fit both sides on one basis: first their means, then their residuals' shapes and spreads."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.sample import varying_columns
from ...inputs.scaling import normal_scores, rescale, unit_rows
from ...inputs.seeds import fixed_stream
from ..occasions import even_steps
from .basis import Basis
from .cliffs import take_cliffs
from .cycles import cycle_terms
from .joint import joint_curves
from .leftover import Leftover, Shape, find_leftover
from .material import Material
from .selection import Selector
from .terms import Dictionary
from .texture import rough_functions

_MOST_TARGETS = 16  # columns a side that choose the terms; of more, so many mixtures do
_CLEAREST = 2  # mixtures that join them, where there are more columns
_MOST_ROUNDS = 20  # of screening, in each stage
_WILD = 6.0  # median absolute residuals, or four standard deviations of a normal law
_ROBUST_STEPS = 8
_TIED_SHARE = 0.15  # of the rows at one value, from which residuals would only echo the fit
_NOTHING_LEFT = 1e-4  # of a column's spread
_INDICES = 2  # fitted means a side that serve as covariates themselves
_ALIKE = 0.7  # the correlation of the sides' fitted means
_CURVED_ALIKE = 0.5  # and of their curved parts
_MANY_COLUMNS = 5  # from which rough functions cannot make up for a curve's wrong direction
_SLIGHT = 3.0  # the F ratio below which a fitted mean is mostly noise


@dataclass(frozen=True)
class Fitted:
    """One side, a row a column. A `tied` one is replaced by its normal scores."""

    raw: NDArray
    residuals: NDArray
    tied: NDArray
    scales: NDArray  # which give the columns back their units

    @property
    def source(self) -> NDArray:
        """What to take nonlinear features of."""
        return np.where(self.tied[:, None], self.raw, self.residuals)

    def scores(self) -> NDArray:
        return normal_scores(self.source)


class _Side:
    def __init__(self, values: NDArray) -> None:
        scaled = rescale(values, standardize=True)
        self.raw = np.ascontiguousarray(scaled.values.T)
        self.scales = np.exp(scaled.log_units.clip(-600, 600))
        ordered = np.sort(self.raw, axis=1)
        run = max(int(_TIED_SHARE * len(values)), 1)
        self.tied = (ordered[:, run:] == ordered[:, :-run]).any(axis=1)
        self.raw[self.tied] = unit_rows(normal_scores(self.raw[self.tied]))
        self._typical = _median_sizes(self.raw).clip(0.1)

    def refit(self, basis: Basis) -> None:
        """By Huber's method, so that a wild value does not leak into the other rows' residuals."""
        residuals = basis.remove(self.raw)
        for _ in range(_ROBUST_STEPS):
            limits = _WILD * _median_sizes(residuals)[:, None]
            limits[self.tied] = np.inf
            self.pulled_in = residuals.clip(-limits, limits)
            shift = self.pulled_in - basis.remove(self.pulled_in)
            if (np.abs(shift).mean(axis=1, keepdims=True) <= 1e-3 * limits).all():
                break
            residuals -= shift
        spent = residuals.std(axis=1) < _NOTHING_LEFT * self._typical
        residuals[spent] = self.pulled_in[spent] = 0
        self.residuals = residuals
        self.means = self.raw - residuals
        self.left = ~spent

    def f_ratios(self, basis: Basis) -> NDArray:
        explained = self.means.var(axis=1) / max(basis.nobs - basis.free - 1, 1)
        return explained / (self.pulled_in.var(axis=1) / basis.free + 1e-300)

    def targets(self, basis: Basis) -> NDArray:
        """The residuals that choose the terms. What many columns share shows best in a mixture."""
        if self.left.sum() <= _CLEAREST:
            return _few(self.pulled_in)
        values, residuals = self.in_noise_units(basis)
        mixtures = basis.clearest_mixtures(values, _CLEAREST) @ residuals
        return np.vstack([_few(self.pulled_in), mixtures])

    def in_noise_units(self, basis: Basis) -> tuple[NDArray, NDArray]:
        """The columns that are left, with their wild values pulled in; and their residuals."""
        residuals = self.pulled_in[self.left]
        spreads = np.sqrt(np.vecdot(residuals, residuals) / basis.free + 1e-300)[:, None]
        return (self.means[self.left] + residuals) / spreads, residuals / spreads

    def clearest(self, basis: Basis) -> NDArray:
        """The mixtures of the columns that follow the covariates most, in units of their noise."""
        values, _ = self.in_noise_units(basis)
        return basis.clearest_mixtures(values, _MOST_TARGETS) @ values

    def without(self, functions: NDArray) -> NDArray:
        """A few standardised residuals, as they would be had the basis lacked those functions."""
        return unit_rows(_few(self.pulled_in + self.means @ functions.T @ functions))

    def fitted(self) -> Fitted:
        return Fitted(*(a[self.left] for a in (self.raw, self.residuals, self.tied, self.scales)))

    def sizes(self, basis: Basis) -> NDArray:
        """Those of a few residuals' normal scores, in units of their noise."""
        sizes = _few(np.abs(self.fitted().scores()))
        return sizes / basis.remove(sizes).std(axis=1, keepdims=True).clip(1e-6)

    def shapes(self) -> NDArray:
        """The main features that the tests multiply."""
        fitted = self.fitted()
        scores = fitted.scores()
        bends = np.abs(normal_scores(fitted.raw[~fitted.tied]))
        return np.vstack([_few(scores), _few(np.abs(scores)), _few(bends)])


@dataclass(frozen=True)
class Regression:
    basis: Basis
    x: Fitted
    y: Fitted
    kept: tuple[NDArray, NDArray]  # flags on the columns that are no function of the covariates
    leftover: Leftover | None = None


def regress(
    x: NDArray,
    y: NDArray,
    smooth: NDArray,
    linear: NDArray,
    strata: NDArray | None,
    clusters: Groups | None = None,
    serial: bool = False,
) -> Regression:
    """On any smooth function of the columns `smooth`, on `linear`, and on the strata.

    `clusters` and `serial` say how the errors are correlated, lest that be taken for a signal.
    """
    basis, sides = Basis(strata, len(x)), [_Side(x), _Side(y)]
    columns = _standard(smooth)
    basis.extend(basis.novel(np.vstack([columns, _standard(linear)])))
    selector = Selector(basis, clusters, serial)
    for side in sides:
        side.refit(basis)
    free = basis.free
    for column in [*smooth.T, *linear.T]:
        if (steps := even_steps(column)) is not None:
            cycles = cycle_terms(steps, *(_few(side.pulled_in) for side in sides), shared=False)
            if 0 < 3 * len(cycles) < basis.free:
                basis.extend(basis.novel(cycles))
    _refit(sides, basis, free)
    leftover = None
    if len(columns):
        material = Material(columns)
        dictionary = _fit_means(selector, material, sides)
        if all(side.left.any() for side in sides):
            if selector.starved:
                raise _too_fine(basis.nobs)
            _fit_shapes(selector, material, dictionary, sides)
            leftover = _leftover(selector, material, sides, serial)
    if leftover and leftover.hides_the_answer():
        raise _too_fine(basis.nobs)
    kept = sides[0].left, sides[1].left
    return Regression(basis, sides[0].fitted(), sides[1].fitted(), kept, leftover)


def _refit(sides: list[_Side], basis: Basis, free: int) -> None:
    """If the basis has grown since it had `free` degrees of freedom."""
    if basis.free < free:
        for side in sides:
            side.refit(basis)


def _too_fine(nobs: int) -> ValueError:
    return ValueError(
        f"x and y both follow the covariates in finer detail than {nobs:,} rows can trace, so no "
        "valid p-value can be given. Add the terms that you know of to given=, such as a season or "
        "an index, or use more rows."
    )


def _fit_shapes(
    selector: Selector, material: Material, dictionary: Dictionary, sides: list[_Side]
) -> None:
    basis, earlier = selector.basis, len(selector.non_additive)
    # A row that the fit can follow has small residuals on both sides.
    basis.extend(basis.novel(np.sqrt(1 - basis.leverages().clip(max=1))[None]))
    dictionary.flattery.clear()
    shapes = [side.shapes() for side in sides]
    for _ in range(_MOST_ROUNDS):
        if not selector.grow(dictionary, *shapes):
            break
    if material.ridges and (taken := selector.non_additive[earlier:]):
        take_cliffs(selector, material, taken, *(side.sizes(basis) for side in sides))


def _leftover(
    selector: Selector, material: Material, sides: list[_Side], serial: bool
) -> Leftover | None:
    if not material.ridges:
        return None
    basis = selector.basis
    units = selector.clusters.codes if selector.clusters else None
    if serial and units is None:  # rows that are near in time
        units = np.arange(basis.nobs) // isqrt(basis.nobs)
    shapes = (Shape(side.in_noise_units(basis)[0], side.fitted().scores()) for side in sides)
    return find_leftover(shapes, basis, selector.interactions, material.ridges.columns, units)


def _fit_means(selector: Selector, material: Material, sides: list[_Side]) -> Dictionary:
    """The fitted means so far join the covariates, since a link function or a spread follows them."""
    basis, columns = selector.basis, material.columns
    dictionary = Dictionary(material)
    for _ in range(_MOST_ROUNDS):
        dictionary.use_indices(_indices(columns, sides, basis))
        free = basis.free
        again = selector.grow(dictionary, *(side.targets(basis) for side in sides))
        _refit(sides, basis, free)
        if not again:
            break
    if len(columns) > 1 and all(side.left.any() for side in sides):
        if selector.non_additive:
            free, taken = basis.free, selector.non_additive
            take_cliffs(selector, material, taken, *(side.clearest(basis) for side in sides))
            _refit(sides, basis, free)
        _fit_texture(selector, material, sides)
    return dictionary


def _fit_texture(selector: Selector, material: Material, sides: list[_Side]) -> None:
    """Where the sides follow the covariates alike, what the terms have missed is shared too."""
    basis, columns = selector.basis, material.columns
    means = [side.means - (basis.strata.means(side.means) if basis.strata else 0) for side in sides]
    x, y = (unit_rows(_few(rows)) for rows in means)
    likeness = np.abs(x @ y.T) / basis.nobs
    curved_alike = selector.shared and _curved_likeness(x, y, columns) > _CURVED_ALIKE
    # Two means that are mostly noise can be alike by chance, and clusters make noise look real.
    real = all(side.f_ratios(basis).max() > _SLIGHT for side in sides) and not selector.clusters
    if not (curved_alike or (real and likeness.max() > _ALIKE)):
        return
    i, j = np.unravel_index(likeness.argmax(), likeness.shape)
    curves = [taken.functions for taken in selector.interactions if taken.oblique]
    if material.ridges and curves and len(columns) >= _MANY_COLUMNS:
        oblique = np.vstack(curves)
        targets = [sides[0].without(oblique)[i], sides[1].without(oblique)[j]]
        clearest = max(targets, key=lambda target: np.linalg.norm(oblique @ target))
        terms, indices = joint_curves(material.ridges, clearest, selector.room())
        basis.extend(basis.novel(terms))
        columns = np.vstack([columns, indices])
    if (room := selector.room()) > 0:
        functions = rough_functions(columns, np.array([x[i], y[j]]), basis, room)
        selector.take_generously(
            functions, _few(sides[0].pulled_in)[i], _few(sides[1].pulled_in)[j]
        )
    for side in sides:
        side.refit(basis)


def _curved_likeness(x: NDArray, y: NDArray, columns: NDArray) -> float:
    linear = Basis(None, columns.shape[1]).novel(columns)
    x, y = (unit_rows(rows - rows @ linear.T @ linear) for rows in (x, y))
    return float(np.abs(x @ y.T).max() / columns.shape[1])


def _indices(columns: NDArray, sides: list[_Side], basis: Basis) -> NDArray:
    """Combinations of the covariates on which a mean or a spread may depend."""
    found = [np.empty((0, basis.nobs))]
    if len(columns) > 2:
        found.append(np.linalg.norm(columns.clip(-4, 4), axis=0)[None])
    if len(columns) > 1 or basis.strata:
        for side in sides:
            ratios = side.f_ratios(basis)
            best = np.argsort(-ratios)[:_INDICES]
            found.append(side.means[best[ratios[best] > _SLIGHT]])
    indices = unit_rows(np.vstack(found))
    return indices[indices.any(axis=1)]


def _median_sizes(rows: NDArray) -> NDArray:
    """`np.median` takes several times as long on a few hundred values."""
    sizes, n = np.sort(np.abs(rows)), rows.shape[1]
    return (sizes[:, (n - 1) // 2] + sizes[:, n // 2]) / 2


def _standard(columns: NDArray) -> NDArray:
    if not columns.size:
        return columns.T
    columns = columns[:, varying_columns(columns)]
    return unit_rows(rescale(columns, standardize=True).values.T.copy())


def _few(rows: NDArray) -> NDArray:
    if len(rows) <= _MOST_TARGETS:
        return rows
    weights = fixed_stream("targets").standard_normal((_MOST_TARGETS, len(rows)))
    return weights @ unit_rows(rows.copy())
