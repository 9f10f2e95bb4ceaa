"""Search some rows for the best slice, and measure it on the others.

The search never sees how the held-out rows are paired, so given its result every order of them
that the design allows is still equally likely, and so is every choice of their signs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...conditional.products import Adjustment, Cleaned
from ...designs.plan import Plan
from ...estimators.neighbours import ksg_information
from ...estimators.search.best import Found, best_slice
from ...estimators.search.space import spaces, standard_columns
from ...estimators.slices import sorted_pair
from ...inputs.labels import group_codes
from ...inputs.sample import varying_columns
from ...inputs.scaling import unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.matrices import paired_sums
from ...kernels.shuffling import induce_orders
from ...resampling.schemes import WithinGroups, split_rows
from .boards import Batch, Carrying, Name, Scorer, post
from .views import leading

_FEWEST_HELD, _MOST_CLASSES = 10, 32
_MORE_NEIGHBOURS = 3  # times `n_neighbors`, since a test gains more from a low variance than bias
_PILOT, _PILOT_DOUBT, _KSG_SKEW = 48, 1.15, 0.4  # orders that give KSG's null; its spread is raised
TakeTurns = Callable[[np.random.Generator], NDArray | None]  # as `Plan.turns` does


def has_slices(x: NDArray, y: NDArray) -> bool:
    """One column against another, or against a class label, leaves nothing to search for."""
    if min(x.shape[1], y.shape[1]) > 1:
        return True
    other = y if x.shape[1] == 1 else x
    return other.shape[1] > 1 and group_codes(other).max() >= _MOST_CLASSES


class Search(NamedTuple):
    """A slice, whose spaces hold the `searched` rows and then the `held` ones."""

    found: Found
    searched: NDArray
    held: NDArray
    columns: list[NDArray]  # of each side, those that vary in these rows
    rng: np.random.Generator  # for further choices, which the seed must not move

    @classmethod
    def run(cls, x: NDArray, y: NDArray, take_turns: TakeTurns) -> "Search | None":
        """None if there is nothing to search for, or to confirm on."""
        if not has_slices(x, y):
            return None
        rng = fixed_stream("search", x, y)
        if (turns := take_turns(rng)) is None:
            return None
        searched, held = split_rows(turns, max(x.shape[1], y.shape[1]))
        if len(searched) == 0 or len(held) < _FEWEST_HELD:
            return None
        x, y = (side.take(np.append(searched, held), axis=0) for side in (x, y))
        columns = [np.flatnonzero(varying_columns(side)) for side in (x, y)]
        if not all(map(len, columns)):
            return None
        x, y = (
            side if len(used) == side.shape[1] else side[:, used]
            for side, used in zip((x, y), columns, strict=True)
        )
        found = best_slice(spaces(x, y), np.arange(len(searched)))
        varies = all(np.ptp(values[len(searched) :]) for values in found.values())
        return cls(found, searched, held, columns, rng) if varies else None

    def curves(self) -> NDArray:
        """The fitted curve of each side, on the held-out rows."""
        found = self.found
        both = found.slice.x.shaped(found.x.columns), found.slice.y.shaped(found.y.columns)
        return unit_rows(np.array(both)[:, len(self.searched) :])

    def columns_of(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        """All rows, standardised as the slice expects."""
        ranked, (i, j) = self.found.x.ranked, self.columns
        return standard_columns(x[:, i], ranked), standard_columns(y[:, j], ranked)

    def values_on(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        u, v = self.columns_of(x, y)
        return self.found.slice.x.values(u), self.found.slice.y.values(v)

    def carriers(self) -> tuple[NDArray, NDArray]:
        ends = self.found.slice.x, self.found.slice.y
        x, y = (np.abs(end.directions).sum(axis=0) for end in ends)
        return self.columns[0][leading(x)], self.columns[1][leading(y)]


class SearchViews(Scorer):
    """The KSG information on the slice, and the correlation of the curves that the search fitted."""

    def __init__(self, search: Search, nobs: int, n_neighbors: int) -> None:
        self.names = [("held out", "information"), ("held out", "curves")]
        self.counts = np.ones(2)
        self._search, count = search, len(search.held)
        self._places = np.full(nobs, -1, np.int32)
        self._places[search.held] = np.arange(count)
        self.row_cost = 50 * count / nobs
        u, v = (values[-count:] for values in search.found.values())
        self._slices = sorted_pair(u, v, search.rng)
        self._k = min(_MORE_NEIGHBOURS * n_neighbors, count // 4)
        pilot = self._information(WithinGroups(None, count).draw(search.rng, _PILOT))
        self._mean = pilot.mean()
        self._std = _PILOT_DOUBT * pilot.std() or np.inf
        self._f, self._g = search.curves().astype(float, order="C")
        self._skew = np.mean(self._f**3) * np.mean(self._g**3) / np.sqrt(count)

    def write(self, batch: Batch, board: NDArray) -> None:
        held = np.empty((len(batch.orders), len(self._f)), np.int32)
        induce_orders(self._search.held, self._places, batch.orders, held)
        post(board[0], (self._information(held) - self._mean) / self._std, _KSG_SKEW)
        paired_sums(self._f, self._g, held, sums := np.empty(len(held)))
        post(board[1], sums / np.sqrt(len(self._f) + 1), self._skew)

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        return self._search.carriers()

    def _information(self, orders: NDArray) -> NDArray:
        return ksg_information(self._slices, 1, orders, self._k)[:, 0]


class Curves(NamedTuple):
    """A search's curves as features given covariates, and the columns that carry them."""

    x: Cleaned
    y: Cleaned
    carriers: tuple[NDArray, NDArray]


def held_out_curves(adjustment: Adjustment, plan: Plan) -> Curves | None:
    """Search the residuals. The curves are regressed on all rows, and then 0 on the searched ones."""
    x, y = (adjustment.sides[role].source.T for role in "xy")
    if (search := Search.run(x, y, plan.turns)) is None:
        return None
    unseen, cleaned = np.ones(len(x)), []
    unseen[search.searched] = 0
    ends = search.found.slice.x, search.found.slice.y
    for end, columns in zip(ends, search.columns_of(x, y), strict=True):
        curve = adjustment.clean([end.shaped(columns)[None]])
        cleaned.append(adjustment.on_rows(curve, unseen))
    return Curves(cleaned[0], cleaned[1], search.carriers())
