"""Tests of two columns with missing cells: on their complete rows, they too can share a null."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..inputs.sample import MIN_ROWS
from .candidates import Candidates, Pairs

_CELLS = 2**21  # of a side, that are copied at once
_TESTS = 2**16  # whose rows are counted at once


def complete_parts(pairs: Pairs, tests: NDArray) -> Iterator[tuple[NDArray, Pairs]]:
    """Some at a time, places in `tests` of those that have gaps and as many complete rows as one
    another; and those tests anew, numbered from 0, on those rows alone."""
    counts = _complete_rows(pairs, tests)
    n = pairs.x.columns.shape[1]
    gapped = np.flatnonzero((counts >= MIN_ROWS) & (counts < n))
    gapped = gapped[np.argsort(counts[gapped], kind="stable")]
    for alike in np.split(gapped, np.flatnonzero(np.diff(counts[gapped])) + 1):
        for first in range(0, len(alike), step := max(_CELLS // n, 1)):
            places = alike[first : first + step]
            yield places, _without_gaps(pairs, tests[places])


def _complete_rows(pairs: Pairs, tests: NDArray) -> NDArray:
    """Their number for each test; 0 unless it is of two single columns."""
    counts = np.zeros(len(tests), np.int32)
    for first in range(0, len(tests), _TESTS):
        places = pairs.places[tests[first : first + _TESTS]]
        i, j = pairs.x.single[places[:, 0]], pairs.y.single[places[:, 1]]
        single = np.flatnonzero((i >= 0) & (j >= 0))
        both = pairs.x.present[i[single]] & pairs.y.present[j[single]]
        counts[first + single] = np.bitwise_count(both).sum(axis=1)
    return counts


def _without_gaps(pairs: Pairs, tests: NDArray) -> Pairs:
    x, y = pairs.single_columns(tests)
    complete = ~(np.isnan(x) | np.isnan(y))
    places = np.arange(len(tests), dtype=np.int32)
    x_side, y_side = (Candidates.each(side[complete].reshape(len(tests), -1)) for side in (x, y))
    return Pairs(x_side, y_side, np.column_stack([places, places]))
