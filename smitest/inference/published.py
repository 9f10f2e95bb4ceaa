"""The published test statistic: the KSG estimate of SMI itself."""

import copy
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..estimators.neighbours import ksg_information
from ..estimators.slices import Slicer, SortedSlices
from ..inputs.scaling import Scaled, rescale
from ..inputs.seeds import stream
from .statistic import Settings, Statistic

DEFAULT_SLICES = 1000
_KEPT_BYTES = 2**29


class KsgMethod:
    title, statistic_name = "SMI test (KSG)", "SMI, nats"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def prepare(self, values: NDArray, role: str, other_width: int) -> Scaled:
        return rescale(values, self._settings.standardize)

    def bind(self, x: Scaled, y: Scaled) -> Statistic:
        return MeanKsg(Slicer([x, y], self._settings.slice_dim), self._settings)


class MeanKsg(Statistic):
    """Slices are sorted once and kept; past half a gigabyte, once for each batch of orders."""

    def __init__(self, slicer: Slicer, settings: Settings) -> None:
        self._slicer, self._settings, self.nobs = slicer, settings, slicer.nobs
        self._count = slicer.useful_slices(settings.n_slices or DEFAULT_SLICES)
        points = self._count * self.nobs * slicer.slice_dim
        self._kept = list(map(copy.deepcopy, self._sort())) if 24 * points <= _KEPT_BYTES else None
        self.cost = points * (60 if slicer.slice_dim == 1 else 400)

    def _sort(self) -> Iterator[SortedSlices]:
        for draw in self._slicer.draws(stream(self._settings.seed, "slices"), self._count):
            yield from self._slicer.sort(draw)

    def evaluate(self, orders: NDArray) -> NDArray:
        n_x, k = self._slicer.slice_dim, self._settings.n_neighbors
        values = [ksg_information(slices, n_x, orders, k) for slices in self._kept or self._sort()]
        return np.hstack(values).mean(axis=1, keepdims=True)
