"""Where to start: scanned slices, pairs of columns, leading moments, and products of columns."""

from collections.abc import Iterator
from math import log

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from ...inputs.scaling import unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.lanes import LANES
from ...kernels.scanning import CELLS, REACH, STEPS, scan_slices
from ...runtime.caches import memoised
from ...runtime.threads import side_by_side
from .climbing import Starts, soft_signs, waves
from .space import Space, distinct

WAVY, PLAIN, BENT = 14, 2, 3  # cosines on a side
# These bound the time.
_SCAN_WORK, _PAIR_WORK, _MOST_PAIR_WORK = 4e7, 1e9, 1e10  # multiplications
_MOST_RANDOM, _MOST_TARGETS, _MOST_FOR_TRIPLES = 1500, 24, 12
_MOST_FOR_RANDOM, _MOST_FOR_DIAGONALS, _MOST_FOR_SQUARES = 12, 32, 40
_PAIR_CELLS = 2**20  # products of waves that are held at once
_TWO_THREAD_WORK = 200_000  # rows times pairs of columns
_KEPT = 2  # scanned directions, by each of two measures
_CELL_OF = (CELLS * ndtr(REACH * np.linspace(-1, 1, 2 * STEPS + 1)[1::2])).astype(np.uint8)


def all_starts(x: Space, y: Space, products: bool) -> Iterator[tuple[Starts, bool]]:
    """Each with whether it can climb."""
    pairs = list(_column_pairs(x, y))
    yield from ((starts, False) for starts in pairs)
    wide = x.columns.size * len(y) >= _TWO_THREAD_WORK
    of_x, of_y = side_by_side(_one_sided, [(x, y, products), (y, x, products)], wide)
    yield from of_x
    yield from ((_swapped(starts), climbs) for starts, climbs in of_y)
    leads = [_linear(x, y), _squared(x, y), _squared(y, x)[::-1]]
    leads += [(a, b) for a in x.odd for b in y.odd]
    leads += [(starts.x[0], starts.y[0]) for starts in pairs if max(starts.waves) <= BENT]
    theta, phi = map(np.array, zip(*leads, strict=True))
    yield Starts(theta, phi, (BENT, BENT), 2 * (len(x.white) + len(y.white))), True


def _one_sided(x: Space, y: Space, products: bool) -> list[tuple[Starts, bool]]:
    """Those in which several columns of x predict y."""
    if len(x) == 1:
        return []
    return [
        (_scanned(x, y), True),
        *((starts, False) for starts in (_products(x, y) if products else ())),
    ]


def _swapped(starts: Starts) -> Starts:
    return Starts(starts.y, starts.x, starts.waves[::-1], starts.cost)


def _axes(d: int, columns: ArrayLike) -> NDArray:
    return (np.arange(d) == np.asarray(columns)[..., None]).astype(np.float32)


def _targets(space: Space) -> tuple[NDArray, NDArray]:
    """The columns, or of too many the leading components; and their directions."""
    if len(space) <= _MOST_TARGETS:
        return space.columns, np.eye(len(space))
    return space.white[:_MOST_TARGETS], space.basis[:_MOST_TARGETS]


@memoised
def _directions(d: int, rank: int) -> tuple[NDArray, NDArray]:
    """The axes and the diagonals of pairs of columns; and random directions among the components."""
    axes = np.eye(d if d <= _MOST_FOR_DIAGONALS else 0, d, dtype=np.float32)
    i, j = np.triu_indices(len(axes), 1)
    count = min(_MOST_RANDOM, 10 * 6 ** (rank - 1)) if rank <= _MOST_FOR_RANDOM else 0
    random = fixed_stream("scan").standard_normal((count, rank), np.float32)
    return np.vstack([axes, axes[i] + axes[j], axes[i] - axes[j]]), random


def _scanned(x: Space, y: Space) -> Starts:
    """The directions of x along which neighbours best predict y's columns, or their sizes."""
    targets, partners = _targets(y)
    rows = unit_rows(np.vstack([targets, np.abs(targets)]))
    n = targets.shape[1]
    features = np.zeros((n, len(rows) + -len(rows) % LANES), np.float32)
    features[:, : len(rows)] = rows.T
    fixed, random = _directions(len(x), len(x.white))
    directions = np.vstack([x.odd, x.basis[:_MOST_FOR_RANDOM], fixed, random @ x.basis])
    directions = directions[: max(int(_SCAN_WORK / features.size), len(fixed) + _MOST_TARGETS)]
    centred = x.columns - x.columns.mean(axis=1, keepdims=True)
    if len(x) < len(directions):  # then it is cheaper to scale the directions than the slices
        variances = np.vecdot(directions @ (centred @ centred.T), directions)
    else:
        variances = np.square(directions @ centred).sum(axis=1)
    slices = directions / (np.sqrt(variances.clip(1e-6)[:, None] / n)) @ centred
    explained = np.empty((len(slices), features.shape[1]), np.float32)
    scan_slices(slices, _CELL_OF, features, explained)

    chosen = []
    by_feature = explained.T.copy()
    for measure in by_feature.max(axis=0), by_feature[: len(targets)].sum(axis=0):
        best = np.argsort(-measure)[: 10 * _KEPT]
        chosen.append(best[distinct(directions[best])][:_KEPT])
    phi = partners[explained[chosen[0]].argmax(axis=1) % len(targets)]
    mixes = np.linalg.svd(
        waves(slices[chosen[1]], WAVY).swapaxes(0, 1) @ y.white.T, full_matrices=False
    )[2][:, 0]
    theta = directions[np.concatenate(chosen)]
    cost = 2 * log(len(directions)) + 2 * len(y.white)
    return Starts(theta, np.vstack([phi, mixes @ y.basis]), (WAVY, PLAIN), cost)


def _column_pairs(x: Space, y: Space) -> Iterator[Starts]:
    """For each fineness, the best of all pairs of columns. Very many are seen more coarsely."""
    if x.columns.size * len(y) > _MOST_PAIR_WORK:
        return
    count = int(np.clip(np.sqrt(_PAIR_WORK / x.columns.size / len(y)), 1, WAVY))
    n = x.columns.shape[1]
    fineness = ((1, 1), (BENT, BENT), (WAVY, PLAIN), (PLAIN, WAVY), (WAVY, WAVY))
    levels = list(dict.fromkeys((min(k, count), min(m, count)) for k, m in sorted(fineness)))
    b = unit_rows(waves(y.columns, count).reshape(-1, n))
    # Each level sums the squared products of the first k waves of x with the first m of y.
    orders = np.arange(count)
    firsts = np.array([np.outer(orders < k, orders < m).ravel() for k, m in levels], np.float32)
    band = max(1, _PAIR_CELLS // (len(b) * count))

    def best_in_band(first: int) -> list[tuple[float, int, int]]:
        a = unit_rows(waves(x.columns[first : first + band], count).swapaxes(0, 1).reshape(-1, n))
        products = (a @ b.T).reshape(-1, count * count, len(y))
        sums = (firsts @ np.square(products, out=products)).swapaxes(0, 1)
        places = (divmod(int(level.argmax()), len(y)) for level in sums)
        return [(level[i, j], first + i, j) for level, (i, j) in zip(sums, places, strict=True)]

    bands = side_by_side(
        best_in_band, [(first,) for first in range(0, len(x), band)], worthwhile=True
    )
    for level, found in zip(levels, zip(*bands, strict=True), strict=True):
        _, i, j = max(found)
        yield Starts(_axes(len(x), [i]), _axes(len(y), [j]), level, 2 * log(len(x) * len(y)))


def _products(x: Space, y: Space) -> Iterator[Starts]:
    """The product of two columns of x, and of three, that best predicts a column of y."""
    (targets, partners), d = _targets(y), len(x)
    if targets.size * d * d > _PAIR_WORK:
        return
    signs = unit_rows(soft_signs(x.columns))
    i, j = np.triu_indices(d if 2 < d <= _MOST_FOR_TRIPLES else 0, 1)
    for factors, owners in (signs, np.arange(d)[:, None]), (signs[i] * signs[j], np.c_[i, j]):
        if len(factors):
            weights = 1 / (np.square(factors) @ np.square(signs).T + 1)
            weights *= owners[:, -1:] < np.arange(d)  # each product once, and no squares
            centred = targets - targets.mean(axis=1, keepdims=True)
            gains = factors @ (signs * centred[:, None]).mT
            gains = np.multiply(np.square(gains, out=gains), weights, out=gains)
            target, row, last = np.unravel_index(gains.argmax(), gains.shape)
            theta = _axes(d, [[*owners[row], last]])
            yield Starts(theta, partners[[target]], (1, 1), 2 * log(gains.size))


def _linear(x: Space, y: Space) -> tuple[NDArray, NDArray]:
    left, _, right = np.linalg.svd(x.white @ y.white.T, full_matrices=False)
    return left[:, 0] @ x.basis, right[0] @ y.basis


def _squared(x: Space, y: Space) -> tuple[NDArray, NDArray]:
    """The direction of x whose square best predicts a direction of y, by alternating steps."""
    a, b = x.white[:_MOST_FOR_SQUARES], y.white[:_MOST_FOR_SQUARES]
    moments = a * (b - b.mean(axis=1, keepdims=True))[:, None] @ a.T
    flat = moments.reshape(len(b), -1)
    phi = np.linalg.eigh(flat @ flat.T)[1][:, -1]
    for _ in range(3):
        values, vectors = np.linalg.eigh((phi @ flat).reshape(len(a), -1))
        theta = vectors[:, np.abs(values).argmax()]
        pull = moments @ theta @ theta
        phi = pull / (np.linalg.norm(pull) + 1e-20)
    return theta @ x.basis[: len(a)], phi @ y.basis[: len(b)]
