"""Cross-products of two sets of features, summed within each group of rows."""

from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine, share_of


@routine
def _add_products(x: NDArray, y: NDArray, rows: NDArray, out: NDArray) -> None:
    (height, width), sums = out.shape, pointer(out)
    for i in rows:
        left, right = pointer(x[i]), pointer(y[i])
        if width == 1:  # as is usual; an inner loop would cost more than its work
            for a in range(height):
                sums[a] += left[a] * right[0]
        else:
            for a in range(height):
                factor = left[a]
                for b in range(width):
                    sums[a * width + b] += factor * right[b]


@kernel
def group_products(
    worker: int, workers: int, x: NDArray, y: NDArray, rows: NDArray, edges: NDArray, out: NDArray
) -> None:
    """Add to ``out[g]`` the sum of ``outer(x[i], y[i])`` over ``rows[edges[g] : edges[g + 1]]``."""
    for g in share_of(worker, workers, len(out)):
        _add_products(x, y, rows[edges[g] : edges[g + 1]], out[g])
