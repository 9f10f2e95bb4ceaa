"""Terms with jumps or kinks, around which smooth terms would leave ripples."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...kernels.jumps import sharpest_jump

_WINDOWS = 8, 32, 128, 512  # rows on each side of a jump
_MOST_FOR_PAIRS = 8  # columns, which have 56 sums and differences
_ALTERNATIONS = 4


class Edges:
    def __init__(self, columns: NDArray) -> None:
        self._columns = columns
        self._orders = np.argsort(columns, axis=1, kind="stable")
        #: Whether a cut can follow each place in a column's order.
        self.cuts = np.diff(np.take_along_axis(columns, self._orders, axis=1)) > 0
        self.widths = [width for width in _WINDOWS if 4 * width <= columns.shape[1]]

    def sharpest_jump(self, column: int, targets: NDArray) -> tuple[int, NDArray]:
        """Its place, and the squared contrasts between the rows just before it and just after."""
        gains = np.empty(len(targets) + 1)
        widths = np.array(self.widths, int)
        sharpest_jump.alone(targets, self._orders[column], self.cuts[column], widths, gains)
        return int(gains[-1]), gains[:-1]

    def step(self, column: int, place: int) -> NDArray:
        values = self._columns[column]
        return (values > values[self._orders[column, place]])[None].astype(float)

    def corner(self, first: int, second: int, targets: NDArray) -> NDArray:
        """A step in each of two columns, and their product. Each cut is the best given the other."""
        n = targets.shape[1]
        steps = [self._columns[first] > 0, self._columns[second] > 0]
        for turn in range(_ALTERNATIONS):
            column, other = (first, second)[turn % 2], steps[1 - turn % 2]
            order, gains = self._orders[column], np.zeros(n - 1)
            for half in other[order], ~other[order]:
                sums = np.cumsum(targets[:, order] * half, axis=1)
                counts = np.cumsum(half)
                shares = counts[:-1] / max(counts[-1], 1)
                gains += np.square(sums[:, :-1] - shares * sums[:, -1:]).sum(axis=0) / (
                    counts[:-1] * (1 - shares) + 1
                )
            steps[turn % 2] = self.step(column, (gains * self.cuts[column]).argmax())[0] > 0
        return np.array([*steps, steps[0] & steps[1]], float)


def kinks(columns: NDArray) -> NDArray:
    """The largest and least of the columns, their sizes, and those of sums and differences."""
    sizes = np.abs(columns)
    pairs = combinations(columns, 2) if len(columns) <= _MOST_FOR_PAIRS else ()
    gaps = [np.abs(a + sign * b) for a, b in pairs for sign in (1, -1)]
    extremes = columns.max(axis=0), columns.min(axis=0), sizes.max(axis=0), sizes.sum(axis=0)
    return np.vstack([*extremes, sizes, *gaps])
