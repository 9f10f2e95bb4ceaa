"""Sort columns, and break their ties by chance."""

import hashlib
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Sorted(NamedTuple):
    """A row for each column: its `values` in order, and the `rows` that they came from."""

    values: NDArray
    rows: NDArray


def sort_columns(columns: NDArray, role: str) -> Sorted:
    """The chance is keyed to the role and to the column's own ranks, so no two columns share it."""
    columns = np.ascontiguousarray(columns)
    values, rows = np.sort(columns), np.argsort(columns)
    fresh = values[:, 1:] != values[:, :-1]
    if len(tied := np.flatnonzero(~fresh.all(axis=1))):
        levels = np.zeros((len(tied), columns.shape[1]), np.uint64)
        np.cumsum(fresh[tied], axis=1, out=levels[:, 1:])
        members = rows[tied].astype(np.uint32)
        keys = np.vecdot(levels.astype(np.uint32), _scrambled(members + np.uint32(1)))
        noise = _scrambled(
            members + _scrambled(keys + np.uint32(zlib.crc32(role.encode())))[:, None]
        )
        rows[tied] = np.take_along_axis(
            members, np.argsort(levels << np.uint64(32) | noise), axis=1
        )
    return Sorted(values, rows.astype(np.int32))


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


def _scrambled(words: NDArray) -> NDArray:
    """MurmurHash3's finaliser, which gives no two words the same value."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        words = (words ^ (words >> np.uint32(shift))) * np.uint32(factor)
    return words ^ (words >> np.uint32(16))
