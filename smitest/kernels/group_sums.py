"""Cross-products of two sets of features, summed within each group of rows."""

from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine, share_of


@routine
def _add_products(x: NDArray, y: NDArray, rows: NDArray, order: NDArray, out: NDArray) -> None:
    (height, width), sums = out.shape, pointer(out)
    for i in rows:
        left, right = pointer(x[i]), pointer(y[order[i]])
        for a in range(height):
            factor = left[a]
            for b in range(width):
                sums[a * width + b] += factor * right[b]


@kernel
def group_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    rows: NDArray,
    edges: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Add to ``out[b, g]`` the sum of ``outer(x[i], y[orders[b, i]])`` over the rows i of group g.

    Those are ``rows[edges[g] : edges[g + 1]]``.
    """
    groups = len(edges) - 1
    for item in share_of(worker, workers, len(orders) * groups):
        b, g = item // groups, item % groups
        _add_products(x, y, rows[edges[g] : edges[g + 1]], orders[b], out[b, g])
