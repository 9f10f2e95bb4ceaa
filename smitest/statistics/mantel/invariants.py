"""The invariants that `moments` needs, for a centred matrix held in any of several forms."""

import numpy as np
from numpy.typing import NDArray

from ...inputs.seeds import fixed_order
from ...kernels.cumulants import column_invariants

SKETCH_ROWS = 100  # gives the moments to about a tenth, which only weights the views
_EXACT_CUBE_ROWS = 400  # past which a matrix product outlasts the other sums
_PROBES = 24  # give the trace to about 1%


def of_matrix(a: NDArray, rng: np.random.Generator) -> NDArray:
    """Of a matrix in full. Past 400 rows trace(A³) is estimated, to about 1%, in O(n²)."""
    d, squares = a.diagonal(), np.einsum("ij,ij->i", a, a)
    cubes = sum(np.vdot(rows * rows, rows) for rows in np.array_split(a, 1 + a.size // 2**15))
    cube = np.vdot(a @ a, a) if len(a) <= _EXACT_CUBE_ROWS else _trace_of_cube(a, rng)
    return _collect(d, np.ones(()), squares.sum(), cubes, d @ squares, d @ a @ d, cube)


def of_features(rows: NDArray) -> NDArray:
    """Of F'F, for centred rows F. Only the sum of cubes, which matters least, is from a sketch."""
    if len(rows) == 1:
        return of_columns(rows)[0]
    gram = (rows @ rows.T).astype(float)
    d = np.einsum("ij,ij->j", rows, rows)
    parts = (slice(first, first + 2**14) for first in range(0, len(d), 2**14))
    da2 = sum(np.vdot((rows[:, p] * d[p]) @ rows[:, p].T, gram) for p in parts)
    pulled = (rows @ d).astype(float)
    some, weights = _sketch_rows(d)
    sketch = rows[:, some].T @ rows[:, some]
    sketch.flat[:: len(sketch) + 1] = 0
    d = d.astype(float)
    cubes = weights @ (sketch * sketch * sketch) @ weights
    squares = d * d
    third = squares @ d, cubes + squares @ d, da2, pulled @ pulled, np.vdot(gram @ gram, gram)
    return np.array([gram.trace(), d @ d, np.vdot(gram, gram), *third])


def of_columns(rows: NDArray) -> NDArray:
    """Of f f', for each centred row f."""
    out = np.empty((len(rows), 8))
    column_invariants.alone(np.ascontiguousarray(rows, np.float32), out)
    return out


def of_cells(a: NDArray, sizes: NDArray) -> NDArray:
    """Of matrices whose row and column c stand for ``sizes[..., c]`` identical ones."""
    d = np.einsum("...ii->...i", a)
    weighted = a * sizes[..., None, :]
    squares = np.sum(weighted * a, axis=-1)
    pulled = np.sum(weighted * d[..., None, :], axis=-1)
    a2, cubes, da2, dad, cube = (
        np.sum(sizes * rows, axis=-1)
        for rows in (
            squares,
            np.sum(weighted * a * a, axis=-1),
            d * squares,
            d * pulled,
            np.sum(weighted @ a * weighted, axis=-1),
        )
    )
    return _collect(d, sizes, a2, cubes, da2, dad, cube)


def _sketch_rows(diagonal: NDArray) -> tuple[NDArray | slice, NDArray]:
    """A sample of rows that favours large ones, and the number of rows that each stands for."""
    n = len(diagonal)
    if n <= SKETCH_ROWS:
        return slice(None), np.ones(n, np.float32)
    sizes = diagonal + (diagonal.sum() / n + 1e-30)
    # Priority sampling, which is unbiased for sums. Its chance follows a row's size, not its place.
    priorities = sizes * n
    priorities[np.argsort(sizes)] /= 1 + fixed_order(n)
    top = np.argpartition(priorities, n - SKETCH_ROWS - 1)[-SKETCH_ROWS - 1 :]
    return top[1:], np.maximum(1, priorities[top[0]] / sizes[top[1:]], dtype=np.float32)


def _collect(d: NDArray, sizes: NDArray, *sums: NDArray | np.floating | float) -> NDArray:
    a2, a3, da2, dad, cube = sums
    d = d.astype(float)
    t, d2, d3 = ((sizes * terms).sum(axis=-1) for terms in (d, d * d, d * d * d))
    return np.array([t, d2, a2, d3, a3, da2, dad, cube], float).T


def _trace_of_cube(a: NDArray, rng: np.random.Generator) -> float:
    """Exact on the leading subspace, and by random probes on the rest (Hutch++)."""
    basis = np.linalg.qr(a @ rng.standard_normal((len(a), _PROBES))).Q
    probes = rng.standard_normal((len(a), _PROBES)) / np.sqrt(_PROBES)
    images = a @ np.hstack([basis, probes - basis @ (basis.T @ probes)])
    return float(np.vdot(images, a @ images))
