"""The whole search."""

from typing import NamedTuple

from numpy.typing import NDArray

from .climbing import Slice, Starts, climb
from .space import Space
from .starts import all_starts

_STEPS = 6  # from each start; the winner takes as many again


class Found(NamedTuple):
    """The best slice, and the spaces of all rows in which it lies."""

    slice: Slice
    x: Space
    y: Space

    def values(self) -> tuple[NDArray, NDArray]:
        return self.slice.x.values(self.x.columns), self.slice.y.values(self.y.columns)


def best_slice(spaces: list[tuple[Space, Space]], rows: NDArray, products: bool = True) -> Found:
    """It sees how x and y are paired in `rows` alone. `products` allows products of columns."""
    found = [Found(_search(x.take(rows), y.take(rows), products), x, y) for x, y in spaces]
    return max(found, key=lambda one: one.slice.worth)


def _search(x: Space, y: Space, products: bool) -> Slice:
    runs = []
    for starts, climbs in all_starts(x, y, products):
        runs += [(starts, 0), (starts, _STEPS)] if climbs else [(starts, 0)]
    slices = climb(x, y, runs)
    climbed = (one for one, (_, steps) in zip(slices, runs, strict=True) if steps)
    leader = max(climbed, key=lambda one: one.worth)
    starts = Starts(leader.x.directions, leader.y.directions, leader.waves, 0)
    return max(*slices, *climb(x, y, [(starts, _STEPS)]), key=lambda one: one.worth)
