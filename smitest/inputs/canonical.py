"""Put a sample's columns, blocks and rows in an order that the data alone decide.

Random slices, splits and resamples are all matched to rows and columns by position. After this
step they no longer depend on how the user's table was sorted, or on its units.

Columns and blocks are ordered by their own side's values, which no permutation changes. Rows are
sorted, and then shuffled with a seed taken from their pairing. So a row's position tells nothing of
its values, as if the rows had arrived at random, and a permutation test stays exact.
"""

import zlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..kernels.signatures import table_signatures
from .ranking import lexical_order, min_ranks
from .sample import Block, Sample

_DIGITS = 10  # of a signature; the rest depend on the order in which it was summed
_DESIGN_BLOCKS = "z", "time"


def canonical(sample: Sample) -> Sample:
    """The same data. Columns that their own side cannot tell apart stay as they were given."""
    blocks, keys = {}, {}
    for name, block in sample.blocks.items():
        blocks[name], keys[name] = sorted_columns(block)
    names = sorted(blocks, key=lambda name: (name in _DESIGN_BLOCKS, keys[name]))
    sample = replace(sample, blocks={name: blocks[name] for name in names})
    return sample.reordered(_row_order(sample))


def sorted_columns(block: Block) -> tuple[Block, tuple[float, ...]]:
    """The block with its columns in order, and a key by which to order it among others."""
    if block.constant:
        return block, (0,)
    _, columns = signatures(block.values)
    order = np.argsort(columns, kind="stable")
    if len(order) > 1:
        block = Block(block.values.take(order, axis=1), block.layout, block.columns[order])
    return block, (-len(order), *columns[order[:2]])


def signatures(values: NDArray) -> tuple[NDArray, NDArray]:
    """A number for each row and for each column."""
    values = np.require(values, float, ["C", "W"])
    ends = np.array([values.min(axis=0), values.max(axis=0)])
    rows, columns = np.empty(len(values)), np.empty(values.shape[1])
    table_signatures.alone(values, ends, rows, columns)
    return rows.round(_DIGITS), columns.round(_DIGITS)


def _row_order(sample: Sample) -> NDArray:
    tables = [block.values for block in sample.blocks.values() if not block.constant]
    if "time" in sample.roster:
        tables.append(sample.roster["time"][sample.origin, None])
    if not tables:
        return np.arange(sample.nobs)
    rows, distinct = lexical_order(tables)
    if sample.labels and not distinct:
        ranks = min_ranks(*tables)
        labels = [_by_content(codes, ranks) for codes in sample.labels.values()]
        rows, _ = lexical_order([ranks[:, None], *labels])
    leading = np.array([table[rows, 0] for table in tables])
    pairing = (leading[:, 1:] > leading[:, :-1]).tobytes()
    return rows[np.random.default_rng(zlib.crc32(pairing)).permutation(sample.nobs)]


def _by_content(codes: NDArray, ranks: NDArray) -> NDArray:
    """Tell groups apart by the rows that they hold, whatever they are called; then by their codes."""
    weights = np.random.default_rng(0).integers(2**24, size=len(ranks))
    return np.column_stack([np.bincount(codes, weights[ranks])[codes], codes])
