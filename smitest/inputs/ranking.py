"""Sort and rank rows, and break their ties by chance."""

import hashlib
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..kernels.shuffling import break_ties

_ONE_PAIR = np.zeros((1, 2), np.int32)


def min_ranks(*tables: NDArray) -> NDArray:
    """For each row of the tables side by side, the number of rows that sort before it."""
    rows, fresh = _sorted_rows(tables)
    return _shared_ranks(rows[None], fresh[None])[0]


def sort_columns(columns: NDArray) -> tuple[NDArray, NDArray]:
    """From a row for each column: its sorted values, and its `min_ranks`."""
    ordered = np.sort(columns)
    return ordered, _shared_ranks(np.argsort(columns), ordered[:, 1:] != ordered[:, :-1])


def untie(
    x_ranks: NDArray, y_ranks: NDArray, pairs: NDArray = _ONE_PAIR
) -> tuple[NDArray, NDArray]:
    """For each pair of `min_ranks`: the rows in order of x, and each row's place in that of y.

    The chance that breaks ties is keyed to the pair's table, so it is new for each data set and for
    each side, and does not depend on the order of the rows.
    """
    x_rows, y_places = np.empty((2, len(pairs), x_ranks.shape[1]), np.int32)
    run = break_ties if len(pairs) > 1 else break_ties.alone
    run(x_ranks, y_ranks, pairs, x_rows, y_places)
    return x_rows, y_places


def inverted(orders: NDArray) -> NDArray:
    """Of each order along the last axis: from sorted rows, their ranks."""
    n = orders.shape[-1]
    ranks = np.empty(orders.shape, np.int32)
    starts = np.arange(0, orders.size, n).reshape(*orders.shape[:-1], 1)
    ranks.ravel()[orders + starts] = np.arange(n, dtype=np.int32)
    return ranks


def margin_key(ordered: NDArray) -> bytes:
    """The same for sorted columns with the same values."""
    return hashlib.sha256(ordered.tobytes()).digest()


def _sorted_rows(tables: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """The order, and whether each row differs from the last. A few columns mostly settle both."""
    width, count = sum(table.shape[1] for table in tables), 1
    while True:
        keys = np.array(list(islice((column for table in tables for column in table.T), count)))
        rows = np.argsort(keys[0]) if count == 1 else np.lexsort(keys[::-1])
        keys = keys.take(rows, axis=1)
        fresh = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
        if count >= width or fresh.all():
            return rows, fresh
        count *= 6


def _shared_ranks(rows: NDArray, fresh: NDArray) -> NDArray:
    places = np.zeros(rows.shape, np.int32)
    places[:, 1:] = fresh * np.arange(1, rows.shape[1], dtype=np.int32)
    ranks = np.empty_like(places)
    starts = np.arange(0, rows.size, rows.shape[1])[:, None]
    ranks.ravel()[rows + starts] = np.maximum.accumulate(places, axis=1)
    return ranks
