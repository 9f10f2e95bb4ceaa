"""The published test statistic: the KSG estimate of SMI itself."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.products import Adjustment
from ..estimators.neighbours import ksg_information
from ..estimators.slices import Slicer, SortedSlices, draw_frames
from ..inputs.options import Settings
from ..inputs.ranking import inverted, min_ranks
from ..inputs.sample import check_slicing
from ..inputs.scaling import Scaled, cosines, mid_ranks, rescale, unit_rows
from ..inputs.seeds import fixed_stream
from ..resampling.statistic import Adapter, Scores, Statistic
from .method import Method, Multiply
from .spectra import Spectrum, SquaredSums

DEFAULT_SLICES = 1000  # as published
_ADJUSTED_SLICES, _WAVES = 10, 6  # a side's, all crossed, where covariates are regressed out
_KEPT_BYTES, _POINT_BYTES = 2**29, 24  # an eighth of the memory limit
_PLANE_COST, _SPACE_COST = 60, 400  # nanoseconds for one coordinate of one row


class KsgMethod(Method):
    title, statistic_name = "SMI test (KSG)", "SMI, nats"
    symmetric = True

    def prepare(self, values: NDArray, role: str, other_width: int) -> Scaled:
        check_slicing({role: values}, self.settings.slice_dim, self.settings.n_neighbors)
        return rescale(values, self.settings.standardize)

    def bind(self, x: Scaled, y: Scaled) -> Statistic:
        ranks = [min_ranks(side.values) for side in (x, y)]
        if all(np.bincount(own).max() == 1 for own in ranks):
            return MeanKsg([x, y], self.settings)
        sides = [
            replace(s, values=s.values[np.argsort(own)])
            for s, own in zip((x, y), ranks, strict=True)
        ]
        return OfTable(MeanKsg(sides, self.settings), *ranks)

    def features(self, adjustment: Adjustment, role: str) -> Spectrum:
        """Counts of neighbours cannot be regressed on covariates, but their leading term can."""
        self.statistic_name = "quadratic term of SMI"
        source = unit_rows(adjustment.sides[role].source)
        count = 1 if len(source) == 1 else _ADJUSTED_SLICES
        directions = draw_frames(fixed_stream(f"slices {role}"), count, 1, len(source))[:, 0]
        waves = cosines(mid_ranks(directions @ source), _WAVES) / np.arange(1, _WAVES + 1)[:, None]
        return Spectrum.of(waves.swapaxes(0, 1).reshape(-1, len(source.T)), adjustment, role == "x")

    def flip(self, x: Spectrum, y: Spectrum, multiply: Multiply) -> Statistic:
        return SquaredSums(x, y, multiply)

    def smi(self, statistic: float) -> float:
        return statistic if self.plan.free else np.nan


class OfTable(Adapter):
    """A statistic of sorted sides, in which all orders that give one table of counts score alike.

    Ties are broken by noise that is fixed to rows. Without this, the statistic would depend on
    which of some tied rows met which, and the test would not be exact on discrete data.
    """

    def __init__(self, inner: Statistic, x_ranks: NDArray, y_ranks: NDArray) -> None:
        super().__init__(inner)
        self._x_ranks, self._y_ranks = x_ranks.astype(np.int64), y_ranks

    def evaluate(self, orders: NDArray) -> Scores:
        cells = np.sort(self._x_ranks * self.nobs + self._y_ranks[orders])
        return self._inner.evaluate(inverted(np.argsort(cells % self.nobs, kind="stable")))


class MeanKsg(Statistic):
    """Slices are sorted once and kept; past half a gigabyte, once for each batch of orders."""

    def __init__(self, sides: list[Scaled], settings: Settings) -> None:
        slicer = Slicer(sides, settings.slice_dim, settings.n_neighbors, even=True)
        self._slicer, self._settings, self.nobs = slicer, settings, slicer.nobs
        self._count = slicer.useful_slices(settings.n_slices or DEFAULT_SLICES)
        points = self._count * self.nobs * slicer.slice_dim
        self._kept = (
            list(map(copy.deepcopy, self._sort())) if _POINT_BYTES * points <= _KEPT_BYTES else None
        )
        self.cost = points * slicer.effort * (_PLANE_COST if slicer.slice_dim == 1 else _SPACE_COST)

    def _sort(self) -> Iterator[SortedSlices]:
        for draw in self._slicer.draws(fixed_stream("slices"), self._count):
            yield from self._slicer.sort(draw)

    def evaluate(self, orders: NDArray) -> Scores:
        n_x, k = self._slicer.slice_dim, self._settings.n_neighbors
        values = [ksg_information(slices, n_x, orders, k) for slices in self._kept or self._sort()]
        return Scores(np.hstack(values).mean(axis=1))
