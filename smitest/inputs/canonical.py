"""Put a sample's columns, blocks and rows in an order that the data alone decide.

Random slices, splits and resamples are all matched to rows and columns by position. After this
step they no longer depend on how the user's table was sorted, or on its units.

Columns and blocks are ordered by their own side's values, which no permutation changes. Rows are
sorted, and then shuffled with a seed taken from their pairing. So a row's position tells nothing of
its values, as if the rows had arrived at random, and a permutation test stays exact.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from ..kernels.shuffling import shuffle_groups
from ..kernels.signatures import table_signatures
from .ranking import min_ranks
from .sample import Sample

_DIGITS = 10  # of a signature; the rest depend on the order in which it was summed
_DESIGN_BLOCKS = "z", "time"


def canonical(sample: Sample) -> Sample:
    """The same data. Columns that their own side cannot tell apart stay as they were given."""
    orders, keys = {}, {}
    for name, block in sample.blocks.items():
        columns = signatures(block.values)[1]
        orders[name] = order = columns.argsort(kind="stable")
        keys[name] = name in _DESIGN_BLOCKS, -len(order), columns[order[:2]].tolist()
    orders = {name: orders[name] for name in sorted(keys, key=keys.__getitem__)}
    return sample.reordered(_row_order(sample, orders), orders)


def signatures(values: NDArray) -> tuple[NDArray, NDArray]:
    """A number for each row and for each column."""
    n, d = values.shape
    found = np.zeros(n + d)
    if d:
        table_signatures.alone(np.require(values, float, ["C", "W"]), found[:n], found[n:])
    found = found.round(_DIGITS)
    return found[:n], found[n:]


def _row_order(sample: Sample, orders: dict[str, NDArray]) -> NDArray:
    tables = [(sample[name].values, order) for name, order in orders.items() if len(order)]
    if "time" in sample.roster:
        tables.append((sample.roster["time"][sample.origin, None], np.zeros(1, int)))
    if not tables:
        return np.arange(sample.nobs)
    leading = np.array([values[:, order[0]] for values, order in tables])
    rows = leading[0].argsort()
    if not (leading[0, rows[1:]] > leading[0, rows[:-1]]).all():
        ranks = min_ranks(*(values.take(order, axis=1) for values, order in tables))
        labels = [_by_content(codes, ranks) for codes in sample.labels.values()]
        rows = (min_ranks(ranks[:, None], *labels) if labels else ranks).argsort()
    leading = leading.take(rows, axis=1)
    seed = np.array([zlib.crc32((leading[:, 1:] > leading[:, :-1]).tobytes())], np.uint64)
    shuffled, places = np.empty((1, sample.nobs), np.int32), np.arange(sample.nobs, dtype=np.int32)
    shuffle_groups.alone(places, np.zeros(sample.nobs, np.int32), seed, shuffled)
    return rows[shuffled[0]]


def _by_content(codes: NDArray, ranks: NDArray) -> NDArray:
    """Tell groups apart by the rows that they hold, whatever they are called; then by their codes."""
    weights = np.random.default_rng(0).integers(2**24, size=len(ranks))
    return np.column_stack([np.bincount(codes, weights[ranks])[codes], codes])
