"""k-nearest-neighbour entropy and mutual information on sorted projections."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, count_less, load, pointer, splat
from .launch import inline, kernel, routine, share_of
from .nearest import FAR, Many, scratch_size
from .radii import PAD, deal_into_strips, find_radii, strip_size


@routine
def _index_margin(values: NDArray, padded: NDArray, table: NDArray) -> tuple[float, float]:
    """Lay an even grid over the bulk of a sorted margin; ``table[c]`` counts points before cell c.

    Returns the grid's origin and its cells per unit.
    """
    n, top = values.size, table.size - 2.0
    source, copy, before = pointer(values), pointer(padded), pointer(table)
    origin = source[n >> 7]
    scale = top / max(source[n - 1 - (n >> 7)] - origin, 1e-100)
    for c in range(table.size):
        before[c] = 0
    for i in range(n):
        copy[i] = source[i]
        before[_cell(source[i], origin, scale, top) + 1] = i + 1
    for i in range(n, n + LANES):
        copy[i] = FAR
    running = before[0]
    for c in range(table.size):
        running = max(running, before[c])
        before[c] = running
    return origin, scale


@inline
def _cell(value: float, origin: float, scale: float, top: float) -> int:
    place = (value - origin) * scale
    place = place if place > 0.0 else 0.0
    return np.int32(place if place < top else top)  # type: ignore[return-value]


@inline
def _count_below(values: Any, start: int, n: int, centre: float, offset: float) -> int:
    """The number of sorted values v with ``v - centre < offset``, known to be `start` or more."""
    passed = count_less(load(values, start) - splat(centre), splat(offset))
    if passed < LANES:
        return start + passed
    step = np.intp(LANES)  # a crowded cell: gallop, then bisect
    while start + 2 * step <= n and values[start + 2 * step - 1] - centre < offset:
        step *= 2
    while step:
        start += step * (values[min(start + step - 1, n)] - centre < offset)
        step >>= 1
    return start


@routine
def _sum_digamma_counts(
    margin: NDArray,
    table: NDArray,
    grid: tuple[float, float],
    centres: NDArray,
    radii: NDArray,
    scratch: NDArray,
    digamma: NDArray,
) -> float:
    """Sum psi(count) over some points, counting those strictly within the radius, self included."""
    n = margin.size - LANES
    count = centres.size
    origin, scale = grid
    top = table.size - 2.0
    values, before, psi, cells = pointer(margin), pointer(table), pointer(digamma), pointer(scratch)
    centre, radius, result = pointer(centres), pointer(radii), 0.0
    for i in range(count):
        shifted = centre[i] - 1e-15 * (abs(centre[i]) + radius[i])  # rounding only undershoots
        cells[i] = _cell(shifted - radius[i], origin, scale, top)
        cells[count + i] = _cell(shifted + radius[i], origin, scale, top)
    for i in range(count):
        # v - c <= -r is v - c < the next float above -r
        above = np.int64(np.float64(radius[i]).view(np.int64) - 1).view(np.float64)
        low = _count_below(values, np.intp(before[cells[i]]), n, centre[i], -above)
        high = _count_below(values, np.intp(before[cells[count + i]]), n, centre[i], radius[i])
        result += psi[high - low if radius[i] > 0.0 else 1]
    return result


@routine
def _gather(values: NDArray, places: NDArray, out: NDArray) -> None:
    for i in range(places.size):
        pointer(out)[i] = pointer(values)[pointer(places)[i]]


@routine
def _sum_log_radii(n: int, size: int, radii: NDArray) -> float:
    radius, result = pointer(radii), 0.0
    for s in range((n + size - 1) // size):
        begin = s * (size + 2 * PAD) + PAD
        for i in range(begin, begin + min(size, n - s * size)):
            result += math.log(2.0 * radius[i])
    return result


@routine
def _pair_ranks(x_ranks: NDArray, y_ranks: NDArray, order: NDArray, partners: NDArray) -> None:
    x, y, row, partner = pointer(x_ranks), pointer(y_ranks), pointer(order), pointer(partners)
    for i in range(order.size):
        partner[y[row[i]]] = x[i]


@kernel
def plane_estimates(
    worker: int,
    workers: int,
    xs: NDArray,
    x_ranks: NDArray,
    ys: NDArray,
    y_ranks: NDArray,
    orders: NDArray,
    k: int,
    many: Many,
    digamma: NDArray,
    entropy: bool,
    out: NDArray,
) -> None:
    """Set ``out[b, s]`` from slice s, with row i of x paired to row ``orders[b, i]`` of y.

    It is the Kozachenko-Leonenko joint entropy if `entropy`, and otherwise the KSG mutual
    information. ``digamma[c]`` is psi(c), up to c = n.
    """
    (m, n), batch = xs.shape, len(orders)
    size = strip_size(n, k)
    fill = np.empty((n + size - 1) // size, np.int32)
    strips = np.empty((3, fill.size * (size + 2 * PAD)))
    nearest = np.empty(scratch_size(k))
    partners = np.empty(n, np.int32)
    scratch = np.empty(2 * size, np.int32)
    margins = np.empty((2, n + LANES))
    tables = np.empty((2, n // 2 + 3), np.int32)
    by_y = np.empty(size)
    indexed, x_grid, y_grid = -1, (0.0, 0.0), (0.0, 0.0)
    for item in share_of(worker, workers, m * batch):
        s, b = item // batch, item % batch
        _pair_ranks(x_ranks[s], y_ranks[s], orders[b], partners)
        deal_into_strips(xs[s], ys[s], partners, size, fill, strips)
        find_radii(xs[s], size, k, many, nearest, strips)
        if entropy:
            out[b, s] = digamma[n] - digamma[k] + 2.0 * _sum_log_radii(n, size, strips[2]) / n
            continue
        if s != indexed:
            x_grid = _index_margin(xs[s], margins[0], tables[0])
            y_grid = _index_margin(ys[s], margins[1], tables[1])
            indexed = s
        counts = 0.0
        for strip in range(fill.size):  # each margin is visited in its own order, for the cache
            begin, first = strip * (size + 2 * PAD) + PAD, strip * size
            centres, radii = strips[0][begin : fill[strip]], strips[2][begin:]
            counts += _sum_digamma_counts(
                margins[0], tables[0], x_grid, centres, radii, scratch, digamma
            )
            _gather(strips[2], partners[first : first + size], by_y)
            centres = ys[s][first : first + size]
            counts += _sum_digamma_counts(
                margins[1], tables[1], y_grid, centres, by_y, scratch, digamma
            )
        out[b, s] = digamma[k] + digamma[n] - counts / n


@routine
def _mean_log_spacing(values: NDArray, k: int) -> float:
    n, x, result = values.size, pointer(values), 0.0
    for i in range(n):
        radius = FAR
        for start in range(max(i - k, 0), min(i, n - 1 - k) + 1):  # runs of k + 1 that hold i
            radius = min(radius, max(x[i] - x[start], x[start + k] - x[i]))
        result += math.log(2.0 * radius)
    return result / n


@kernel
def line_entropies(
    worker: int, workers: int, values: NDArray, k: int, digamma: NDArray, out: NDArray
) -> None:
    """Set ``out[s]`` to the Kozachenko-Leonenko entropy of the sorted ``values[s]``."""
    for s in share_of(worker, workers, len(values)):
        out[s] = digamma[values.shape[1]] - digamma[k] + _mean_log_spacing(values[s], k)
