"""Search for the linear features of two blocks that share the most information.

A k-NN estimate has no gradient, so the search climbs a smooth stand-in: the Gaussian information
between random Fourier features of the two projections (a kernel generalised variance). It starts
from canonical correlations and from the tests' search for the best slice. A k-NN estimate picks
the winner.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.seeds import fixed_stream
from .neighbours import identity_order, ksg_information
from .search.best import best_slice
from .search.space import Space
from .slices import sorted_pair

Weights = tuple[NDArray, NDArray]
_SEARCH_ROWS = 4000  # this and the next bound the search's time
_RANDOM_STARTS, _FOLDS = 3, 5
_CLIP = 10.0  # a wild cell must not steer the search


@dataclass(frozen=True)
class Whitened:
    """Uncorrelated unit-variance `values`, equal to the centred data times `basis`."""

    values: NDArray
    basis: NDArray

    @classmethod
    def of(cls, data: NDArray, least: int) -> "Whitened":
        """Keeps a leading component for every five rows: more would only fit noise."""
        _, singular, vectors = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
        count = min(max(len(data) // 5, least), int(np.sum(singular > 1e-7 * singular[0])))
        if count < least:
            raise ValueError(f"slice_dim={least} exceeds the rank of the data, which is {count}.")
        basis = vectors[:count].T / singular[:count] * np.sqrt(len(data))
        if count == data.shape[1]:
            basis = basis @ vectors  # the whitening that stays closest to the columns
        return cls((data - data.mean(axis=0)) @ basis, basis)


def information(u: NDArray, v: NDArray, n_neighbors: int, rng: np.random.Generator) -> float:
    """The KSG estimate between two sets of features."""
    if min(np.ptp(u, axis=0).min(), np.ptp(v, axis=0).min()) == 0:
        return 0.0
    slices = sorted_pair(u, v, rng)
    return float(ksg_information(slices, u.shape[1], identity_order(len(u)), n_neighbors)[0, 0])


def cross_fit(x: NDArray, y: NDArray, width: int) -> tuple[Weights, tuple[NDArray, NDArray]]:
    """The weights from all rows; and each row's features by weights that were fitted without it."""
    rng = fixed_stream("pursuit")
    tame = [side.clip(-_CLIP, _CLIP) for side in (x, y)]
    weights = search(tame[0], tame[1], width, rng)
    folds = rng.permutation(len(x)) % _FOLDS
    held_out = np.empty((len(x), width)), np.empty((len(x), width))
    for inside in folds == np.arange(_FOLDS)[:, None]:
        others = search(tame[0][~inside], tame[1][~inside], width, rng)
        for side, clipped, whole, own, out in zip(
            (x, y), tame, weights, others, held_out, strict=True
        ):
            centred = clipped - clipped.mean(axis=0)
            own = own / (centred @ own).std(axis=0)
            # Each fold's features are turned to match those from all rows.
            left, _, right = np.linalg.svd((centred @ own).T @ (centred @ whole))
            out[inside] = (side[inside] - clipped.mean(axis=0)) @ own @ left @ right
    return weights, held_out


def held_out_error(value: float, n: int, n_neighbors: int, width: int) -> float:
    """That of a Gaussian law's information, and KSG's own; doubled in variance, as folds share rows."""
    variance = -np.expm1(-2 * max(value, 0) / width) + 1.5 / n_neighbors
    return float(np.sqrt(2 * width * variance / n))


def search(x: NDArray, y: NDArray, width: int, rng: np.random.Generator) -> Weights:
    """Weights for standardised x and y, each with `width` columns."""
    sides = Whitened.of(x, width), Whitened.of(y, width)
    linear = _canonical(sides[0].values, sides[1].values, width)
    rows = rng.permutation(len(x))[:_SEARCH_ROWS]
    a, b = (side.values[rows] for side in sides)
    surrogate = _Surrogate(width, rng)
    k = max(3, round(np.sqrt(len(rows)) / 3))

    def score(weights: Weights, part: NDArray) -> float:
        return information(a[part] @ weights[0], b[part] @ weights[1], min(k, len(part) // 3), rng)

    # Canonical correlation is efficient if the link is linear, so the search must beat it clearly,
    # on rows that neither was fitted to.
    check, fit = np.split(np.arange(len(rows)), [len(rows) // 4])
    starts = _starts(a[fit], b[fit], width, rng)
    climbed = [surrogate.climb(a[fit], b[fit], start, steps=40) for start in starts]
    best = max([*climbed, starts[1]], key=lambda weights: score(weights, check))
    gain = score(best, check) - score(starts[0], check)
    if gain > 1.2 / np.sqrt(len(check)) * np.sqrt(width * 3 / k):
        every = np.arange(len(rows))
        refined = [best, surrogate.climb(a, b, best, steps=200)]
        linear = max(refined, key=lambda weights: score(weights, every))
    return sides[0].basis @ linear[0], sides[1].basis @ linear[1]


def _canonical(a: NDArray, b: NDArray, width: int) -> Weights:
    left, _, right = np.linalg.svd(a.T @ b, full_matrices=False)
    return left[:, :width], right[:width].T


def _starts(a: NDArray, b: NDArray, width: int, rng: np.random.Generator) -> list[Weights]:
    """Canonical correlation first. The next holds the best single slice, and the rest are random."""
    linear = _canonical(a, b, width)
    pairs = zip(_lead(a, b), linear, strict=True)
    x, y = (np.linalg.qr(np.column_stack(pair)).Q[:, :width] for pair in pairs)
    starts = [linear, (x, y)]
    for _ in range(_RANDOM_STARTS):
        x, y = (np.linalg.qr(rng.standard_normal((side.shape[1], width))).Q for side in (a, b))
        starts.append((x, y))
    return starts


def _lead(a: NDArray, b: NDArray) -> Weights:
    found = best_slice([(Space.of(a.T), Space.of(b.T))], np.arange(len(a)), products=False).slice
    return found.x.directions[0], found.y.directions[0]


class _Surrogate:
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        count = 4 if width == 1 else 6 * width
        directions = rng.standard_normal((width, count))
        lengths = np.linspace(0.7, 2.8 if width == 1 else 2.0, count)
        self._frequencies = directions / np.linalg.norm(directions, axis=0) * lengths

    def climb(self, a: NDArray, b: NDArray, start: Weights, steps: int) -> Weights:
        from scipy.optimize import minimize

        shapes, split = (start[0].shape, start[1].shape), start[0].size

        def unpack(flat: NDArray) -> Weights:
            return flat[:split].reshape(shapes[0]), flat[split:].reshape(shapes[1])

        flat = np.concatenate([start[0].ravel(), start[1].ravel()])
        found = minimize(
            lambda point: self._loss(a, b, unpack(point)),
            flat,
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": steps, "maxiter": steps, "ftol": 1e-6},
        )
        x, y = (np.linalg.qr(weights).Q for weights in unpack(found.x))
        return x, y

    def _loss(self, a: NDArray, b: NDArray, weights: Weights) -> tuple[float, NDArray]:
        """Minus the information, plus a penalty that keeps the weights orthonormal; and its slope."""
        n, width = len(a), weights[0].shape[1]
        projections = a @ weights[0], b @ weights[1]
        phases = [(projection @ self._frequencies).astype(np.float32) for projection in projections]
        waves = [(np.sin(phase), np.cos(phase)) for phase in phases]
        features = np.hstack([projections[0], *waves[0], projections[1], *waves[1]])
        features -= features.mean(axis=0)
        half = features.shape[1] // 2
        joint = features.T @ features / n + (0.003 + 5 / n) * np.eye(2 * half)
        apart = joint.copy()
        apart[:half, half:] = apart[half:, :half] = 0
        loss = 0.5 * (np.linalg.slogdet(joint)[1] - np.linalg.slogdet(apart)[1])
        pulls = np.hsplit(features @ (np.linalg.inv(joint) - np.linalg.inv(apart)) / n, 2)
        slopes = []
        for data, own, (sines, cosines), pull in zip((a, b), weights, waves, pulls, strict=True):
            on_sines, on_cosines = np.hsplit(pull[:, width:], 2)
            pull = pull[:, :width] + (on_sines * cosines - on_cosines * sines) @ self._frequencies.T
            excess = own.T @ own - np.eye(width)
            loss += 0.25 * np.sum(excess**2)
            slopes.append((data.T @ pull + own @ excess).ravel())
        return float(loss), np.concatenate(slopes)
