"""Products of features along the edges of nearest-neighbour graphs."""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store
from .launch import kernel, routine


@routine
def _along_edges(edges: NDArray, features: NDArray, order: NDArray, out: NDArray) -> None:
    end, row, feature = pointer(edges), pointer(order), pointer(features)
    result = splat(np.float32(0.0))
    for e in range(0, edges.size, 2):
        first, second = np.intp(row[end[e]]), np.intp(row[end[e + 1]])
        result = multiply_add(load(feature, first * LANES), load(feature, second * LANES), result)
    store(pointer(out), 0, result)


@kernel
def edge_products(
    worker: int,
    workers: int,
    edges: NDArray,
    bounds: NDArray,
    features: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[b, g]`` to the sum of ``f[i] * f[j]`` over graph g's edges, f being reordered by b.

    Its edges are ``edges[bounds[g] : bounds[g + 1]]``. There are LANES features, as float32.
    """
    for b in range(worker, len(orders), workers):
        for g in range(len(bounds) - 1):
            _along_edges(edges[bounds[g] : bounds[g + 1]], features, orders[b], out[b, g])
