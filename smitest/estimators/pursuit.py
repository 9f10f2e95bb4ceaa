"""Search for the linear features of two blocks that share the most information.

A k-NN estimate has no gradient, so the search climbs a smooth stand-in: the Gaussian information
between random Fourier features of the two projections (a kernel generalised variance). It starts
from canonical correlations and from second-order moments, and a k-NN estimate picks the winner.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import rescale
from .neighbours import identity_order, ksg_information
from .slices import Slicer

Weights = tuple[NDArray, NDArray]
_SEARCH_ROWS = 4000  # this and the next three bound the search's time
_RANDOM_STARTS = 4
_COLUMN_STARTS = 3
_SECOND_ORDER_WIDTH = 40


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
    width = u.shape[1]
    slicer = Slicer([rescale(u, standardize=True), rescale(v, standardize=True)], width)
    (slices,) = slicer.sort(slicer.along([np.eye(width)[None]] * 2, rng))
    return float(ksg_information(slices, width, identity_order(len(u)), n_neighbors)[0, 0])


def search(x: NDArray, y: NDArray, width: int, rng: np.random.Generator) -> Weights:
    """Weights for standardised x and y, each with `width` columns."""
    sides = Whitened.of(x, width), Whitened.of(y, width)
    linear = _canonical(sides[0].values, sides[1].values, width)
    rows = rng.permutation(len(x))[:_SEARCH_ROWS]
    a, b = (side.values[rows] for side in sides)
    surrogate, k = _Surrogate(width, rng), max(3, round(np.sqrt(len(rows)) / 3))

    def score(weights: Weights, part: NDArray) -> float:
        return information(a[part] @ weights[0], b[part] @ weights[1], min(k, len(part) // 3), rng)

    # Canonical correlation is efficient if the link is linear, so the search must beat it clearly,
    # on rows that neither was fitted to.
    check, fit = np.split(np.arange(len(rows)), [len(rows) // 4])
    starts = _starts(a[fit], b[fit], width, rng)
    climbed = [surrogate.climb(a[fit], b[fit], start, steps=40) for start in starts]
    best = max(climbed, key=lambda weights: score(weights, check))
    gain = score(best, check) - score(starts[0], check)
    if gain > 1.2 / np.sqrt(len(check)) * np.sqrt(width * 3 / k):
        linear = surrogate.climb(a, b, best, steps=200)
    return sides[0].basis @ linear[0], sides[1].basis @ linear[1]


def _canonical(a: NDArray, b: NDArray, width: int) -> Weights:
    left, _, right = np.linalg.svd(a.T @ b, full_matrices=False)
    return left[:, :width], right[:width].T


def _starts(a: NDArray, b: NDArray, width: int, rng: np.random.Generator) -> list[Weights]:
    """Canonical correlation first. The others choose one pair of directions, or all at random."""
    linear = _canonical(a, b, width)
    leads = [_curved(a, b), _curved(b, a)[::-1], *_column_pairs(a, b)]
    starts = [linear]
    for lead in leads:
        x, y = (
            np.linalg.qr(np.column_stack(pair)).Q[:, :width]
            for pair in zip(lead, linear, strict=True)
        )
        starts.append((x, y))
    for _ in range(_RANDOM_STARTS):
        x, y = (np.linalg.qr(rng.standard_normal((side.shape[1], width))).Q for side in (a, b))
        starts.append((x, y))
    return starts


def _curved(a: NDArray, b: NDArray) -> Weights:
    """Directions for which the square of a's projection predicts b's, by alternating steps."""
    tame = a.clip(-4, 4)
    few = tame[:, :_SECOND_ORDER_WIDTH]
    gram = sum((moment := (few * column[:, None]).T @ b).T @ moment for column in few.T)
    phi = np.linalg.eigh(gram)[1][:, -1]
    for _ in range(10):
        eigenvalues, vectors = np.linalg.eigh((tame.T * (b @ phi)) @ tame)
        theta = vectors[:, np.abs(eigenvalues).argmax()]
        pull = (tame @ theta) ** 2 @ b
        phi = pull / norm if (norm := np.linalg.norm(pull)) > 0 else phi
    return theta, phi


def _column_pairs(a: NDArray, b: NDArray) -> list[Weights]:
    """The pairs of columns whose ranks' first few cosines are the most correlated."""
    waves = [
        np.cos(
            np.pi
            * np.arange(1, 7)[:, None, None]
            * (side.argsort(0).argsort(0).T + 0.5)
            / len(side)
        )
        for side in (a, b)
    ]
    strengths = np.zeros((a.shape[1], b.shape[1]))
    for i, j in np.ndindex(6, 6):
        if min(i, j) < 3:  # one side may oscillate, but not both
            strengths += (waves[0][i] @ waves[1][j].T) ** 2
    best = np.unravel_index(np.argsort(-strengths, axis=None)[:_COLUMN_STARTS], strengths.shape)
    return [(np.eye(a.shape[1])[i], np.eye(b.shape[1])[j]) for i, j in zip(*best, strict=True)]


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
