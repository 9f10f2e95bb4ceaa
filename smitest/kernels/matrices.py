"""Inner products of a vector, or a symmetric matrix, with another that is reordered."""

from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine


@routine
def _inner_product(a: NDArray, b: NDArray, order: NDArray) -> float:
    source, result = pointer(order), 0.0
    for i in range(order.size):
        left, right = pointer(a[i]), pointer(b[source[i]])
        p = q = r = s = 0.0
        for j in range(0, i - 3, 4):
            p += left[j] * right[source[j]]
            q += left[j + 1] * right[source[j + 1]]
            r += left[j + 2] * right[source[j + 2]]
            s += left[j + 3] * right[source[j + 3]]
        for j in range(i - i % 4, i):
            p += left[j] * right[source[j]]
        result += 2.0 * (p + q + r + s) + left[i] * right[source[i]]
    return result


@kernel
def inner_products(
    worker: int, workers: int, a: NDArray, b: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Set ``out[k]`` to the sum of ``a[i, j] * b[orders[k, i], orders[k, j]]``."""
    for k in range(worker, len(orders), workers):
        out[k] = _inner_product(a, b, orders[k])


@kernel
def paired_sums(
    worker: int, workers: int, f: NDArray, g: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Set ``out[k]`` to the sum of ``f[i] * g[orders[k, i]]``."""
    for k in range(worker, len(orders), workers):
        left, right, row, result = pointer(f), pointer(g), pointer(orders[k]), 0.0
        for i in range(f.size):
            result += left[i] * right[row[i]]
        out[k] = result
