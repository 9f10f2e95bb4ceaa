"""Products of features, summed within units; and the sums of those under many choices of signs."""

import numpy as np
from numpy.typing import NDArray

from .abreast import QUAD, scratch, zeros
from .lanes import WIDE, load_wide, multiply_add, pointer, store
from .launch import clear, kernel, routine, share_of
from .windows import add_row, load_row

WORD = 32  # units whose signs come in one word
_ROWS = 4096  # that stay in cache
_NIBBLES, _CHOICES = WORD // 4, 16


@routine
def _add_products(
    x: NDArray, y: NDArray, units: NDArray, start: int, terms: NDArray, totals: NDArray
) -> None:
    a, b, a_restored, b_restored = pointer(x[0]), pointer(y[0]), pointer(x[1]), pointer(y[1])
    unit = pointer(units)
    term = pointer(terms)
    total = 0.0
    squares = 0.0
    for i in range(start, min(start + _ROWS, units.size)):
        product = a[i] * b[i]
        total, squares = total + product, squares + product * product
        term[unit[i]] += a_restored[i] * b_restored[i]
    totals[0] += total
    totals[1] += squares


@kernel
def unit_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    pairs: NDArray,
    units: NDArray,
    terms: NDArray,
    totals: NDArray,
) -> None:
    """Each feature has two rows, and ``pairs[p]`` names one of x's and one of y's.

    Set ``totals[p]`` to the sum of their first rows' products, and of the squares of those; and
    ``terms[p]`` to each unit's sum of their second rows' products.
    """
    own = share_of(worker, workers, len(pairs))
    for p in own:
        clear(terms[p])
        clear(totals[p])
    for start in range(0, units.size, _ROWS):
        for p in own:
            _add_products(x[pairs[p, 0]], y[pairs[p, 1]], units, start, terms[p], totals[p])


@routine
def _tabulate(terms: NDArray, table: NDArray) -> None:
    """For every four units, their sum under each choice of signs. Bit j negates the j-th."""
    term, entry = pointer(terms), pointer(table)
    for nibble in range(_NIBBLES):
        for lane in range(0, QUAD, WIDE):
            first = nibble * _CHOICES * QUAD + lane
            store(entry, first, zeros())
            for bit in range(4):
                value = load_wide(term, (4 * nibble + bit) * QUAD + lane)
                for at in range(first, first + (QUAD << bit), QUAD):
                    others = load_wide(entry, at)
                    store(entry, at, others + value)
                    store(entry, at + (QUAD << bit), others - value)


@routine
def _add_signed(table: NDArray, signs: NDArray, word: int, sums: NDArray) -> None:
    entry, out = pointer(table), pointer(sums)
    for b in range(len(signs)):
        bits, total = np.intp(signs[b, word]), load_row(out, b * QUAD)
        for nibble in range(_NIBBLES):
            choice = bits >> 4 * nibble & _CHOICES - 1
            total = add_row(total, entry, (nibble * _CHOICES + choice) * QUAD)
        for j in range(4):
            store(out, b * QUAD + j * WIDE, total[j])


@kernel
def flipped_squares(
    worker: int, workers: int, terms: NDArray, signs: NDArray, out: NDArray
) -> None:
    """Set ``out[p, b]`` to the square of product p's sum under ``signs[b]``, a bit for each unit.

    `terms` is shaped (blocks, words, WORD, QUAD), for QUAD products in a block. With the tables,
    four units cost one addition.
    """
    own = share_of(worker, workers, len(signs))
    first, count = own.start, own.stop - own.start
    table = scratch(_NIBBLES * _CHOICES * QUAD, np.float32)
    sums = scratch(count * QUAD, np.float32)
    for block in range(len(terms)):
        clear(sums)
        for word in range(terms.shape[1]):
            _tabulate(terms[block, word], table)
            _add_signed(table, signs[first : first + count], word, sums)
        for j in range(min(QUAD, len(out) - block * QUAD)):
            row, total = pointer(out[block * QUAD + j]), pointer(sums)
            for b in range(count):
                row[first + b] = total[b * QUAD + j] * total[b * QUAD + j]


@routine
def _swapped_sums(
    x: NDArray, y: NDArray, rows: NDArray, edges: NDArray, order: NDArray, sums: NDArray
) -> None:
    """Set the two rows of `sums` to the sum of the clusters' terms, and of their squares."""
    a, b, row, edge, partner = pointer(x), pointer(y), pointer(rows), pointer(edges), pointer(order)
    width = x.shape[1]
    for first in range(0, width, WIDE):
        total, squares = zeros(), zeros()
        for g in range(edges.size - 1):
            term = zeros()
            for i in range(edge[g], edge[g + 1]):
                own = load_wide(a, row[i] * width + first)
                term = multiply_add(own, load_wide(b, partner[row[i]] * width + first), term)
            total, squares = total + term, multiply_add(term, term, squares)
        store(pointer(sums), first, total)
        store(pointer(sums), width + first, squares)


@kernel
def swapped_squares(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    rows: NDArray,
    edges: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[p, b]`` to the square of the sum of ``x[:, p] * y[orders[b], p]``, over the sum of
    the squares of its clusters' sums. Cluster g has ``rows[edges[g] : edges[g + 1]]``.

    x and y are padded to a multiple of WIDE columns.
    """
    sums = np.empty((2, x.shape[1]), np.float32)
    for b in share_of(worker, workers, len(orders)):
        _swapped_sums(x, y, rows, edges, orders[b], sums)
        for p in range(len(out)):
            out[p, b] = sums[0, p] * sums[0, p] / (sums[1, p] + 1e-10)
