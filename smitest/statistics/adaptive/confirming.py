"""Search some rows for the best slice, and measure it on the others.

The search never sees how the held-out rows are paired, so given its result every order of them
that the design allows is still equally likely.
"""

import numpy as np
from numpy.typing import NDArray

from ...estimators.neighbours import ksg_information
from ...estimators.search.best import best_slice
from ...estimators.search.space import spaces
from ...estimators.slices import sorted_pair
from ...inputs.sample import varying_columns
from ...inputs.scaling import unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.shuffling import induce_orders
from ...resampling.schemes import WithinGroups
from ...resampling.tails import surprise
from ..mantel.moments import Moments
from .scoring import Surprises
from .views import leading

_SEARCH_SHARE, _MOST_SEARCHED, _MOST_HELD = 2 / 3, 2000, 1000  # of the rows
_MOST_CELLS = 2**22  # of either side, in those rows
_MORE_NEIGHBOURS = 3  # times `n_neighbors`, since a test gains more from a low variance than bias
_PILOT, _PILOT_DOUBT, _KSG_SKEW = 48, 1.15, 0.4  # orders that give KSG's null; its spread is raised


class SearchViews:
    """The KSG information on the slice, and the correlation of the curves that the search fitted."""

    def __init__(self, x: NDArray, y: NDArray, units: NDArray, n_neighbors: int) -> None:
        rng = fixed_stream("search", x, y)
        searched, self._held = _split(units, max(x.shape[1], y.shape[1]), rng)
        rows, count = np.append(searched, self._held), len(self._held)
        self._columns = [np.flatnonzero(varying_columns(side[rows])) for side in (x, y)]
        self._places = np.full(len(x), -1, np.int32)
        self._places[self._held] = np.arange(count)
        self.row_cost, self._found = 100 * count / len(x), None
        if min(len(searched), count, *map(len, self._columns)) < 1 or count < 10:
            return
        x, y = (side[np.ix_(rows, used)] for side, used in zip((x, y), self._columns, strict=True))
        found = best_slice(spaces(x, y), np.arange(len(searched)))
        u, v = (values[-count:] for values in found.values())
        if not (np.ptp(u) and np.ptp(v)):
            return
        self._found, self._slices = found.slice, sorted_pair(u, v, rng)
        self._k = min(_MORE_NEIGHBOURS * n_neighbors, count // 4)
        pilot = self._information(WithinGroups(None, count).draw(rng, _PILOT))
        self._ksg = Moments(pilot.mean(), _PILOT_DOUBT * pilot.std(), np.array(_KSG_SKEW))
        curves = found.slice.x.shaped(found.x), found.slice.y.shaped(found.y)
        self._f, self._g = unit_rows(np.array(curves)[:, -count:])
        skew = np.mean(self._f**3) * np.mean(self._g**3) / np.sqrt(count)
        self._curves = Moments(np.zeros(()), np.sqrt(count + 1), skew)

    def scores(self, orders: NDArray) -> Surprises:
        if self._found is None:
            return {}
        held = np.empty((len(orders), len(self._held)), np.int32)
        induce_orders(self._held, self._places, orders, held)
        correlations = np.vecdot(self._g.take(held), self._f).astype(float)
        return {
            ("held out", "information"): surprise(self._information(held), *self._ksg),
            ("held out", "curves"): surprise(correlations, *self._curves),
        }

    def carriers(self) -> tuple[NDArray, NDArray]:
        assert self._found
        x, y = (np.abs(end.directions).sum(axis=0) for end in (self._found.x, self._found.y))
        return self._columns[0][leading(x)], self._columns[1][leading(y)]

    def _information(self, orders: NDArray) -> NDArray:
        return ksg_information(self._slices, 1, orders, self._k)[:, 0]


def _split(units: NDArray, width: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """The rows to search and those to hold out. No unit is divided."""
    sizes = np.bincount(units)
    order = rng.permutation(len(sizes))
    ends = np.empty_like(sizes)
    ends[order] = np.cumsum(sizes[order])
    total = min(len(units), _MOST_SEARCHED + _MOST_HELD, max(_MOST_CELLS // width, 150))
    searched = ends[units] <= _SEARCH_SHARE * total
    return np.flatnonzero(searched), np.flatnonzero(~searched & (ends[units] <= total))
