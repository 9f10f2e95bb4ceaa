"""The models behind the scenarios: simple shapes, hidden links, and study designs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pair = tuple[NDArray, NDArray]
#: From standard normal x and a generator, to x and the signal in y.
Model = Callable[[NDArray, np.random.Generator], Pair]


def _ridge(link: Callable[[NDArray], NDArray]) -> Model:
    return lambda x, rng: (x, link(x.sum(axis=1, keepdims=True) / np.sqrt(x.shape[1])) + 0 * x)


def _in_first_column(shape: Callable[[NDArray, np.random.Generator], Pair]) -> Model:
    def model(x: NDArray, rng: np.random.Generator) -> Pair:
        signal = np.zeros_like(x)
        x[:, 0], signal[:, 0] = shape(x, rng)
        return x, signal

    return model


def _two_features(x: NDArray, rng: np.random.Generator) -> Pair:
    halves = np.array_split(x, min(2, x.shape[1]), axis=1)
    sums = [half.sum(axis=1, keepdims=True) + 0 * half for half in halves]
    return x, np.hstack(sums) / x.shape[1]


def _low_rank(x: NDArray, rng: np.random.Generator) -> Pair:
    shared = rng.standard_normal((len(x), 2))
    loadings = rng.standard_normal((2, 2, x.shape[1]))
    return x + shared @ loadings[0], shared @ loadings[1]


def _curve(turns: float, inner: float) -> Model:
    def shape(x: NDArray, rng: np.random.Generator) -> Pair:
        along = rng.random(len(x))
        radius = 5 * (inner + (1 - inner) * along)
        angle = 2 * np.pi * turns * along
        return radius * np.cos(angle), radius * np.sin(angle)

    return _in_first_column(shape)


def _checkerboard(x: NDArray, rng: np.random.Generator) -> Pair:
    column = rng.integers(4, size=len(x))
    row = (column + 2 * rng.integers(2, size=len(x))) % 4
    return column + rng.random(len(x)), 4 * (row + rng.random(len(x)))


SHAPES: dict[str, tuple[str, Model]] = {
    "one_feature": ("published: every column of y follows the sum of x", _ridge(lambda s: s)),
    "two_features": ("published: each half of y follows that half of x", _two_features),
    "low_rank": ("published: x and y share two hidden factors", _low_rank),
    "coordinates": ("published: y = x + noise", lambda x, rng: (x, x)),
    "quadratic": ("y follows the square of the sum of x", _ridge(lambda s: s**2 / 2)),
    "sine": ("y follows a sine of the sum of x", _ridge(lambda s: np.sin(3 * s))),
    "step": ("y follows the sign of the sum of x", _ridge(np.sign)),
    "one_column": (
        "one column of y follows a cosine of one column of x",
        _in_first_column(lambda x, rng: (x[:, 0], 1.5 * np.cos(2.5 * x[:, 0]))),
    ),
    "interaction": (
        "one column of y is the product of the first and last of x",
        _in_first_column(lambda x, rng: (x[:, 0], x[:, 0] * x[:, -1])),
    ),
    "circle": ("the first columns lie on a circle", _curve(turns=1, inner=1)),
    "spiral": ("the first columns lie on a spiral", _curve(turns=2, inner=0)),
    "checkerboard": ("the first columns fill a checkerboard", _in_first_column(_checkerboard)),
    "heteroscedastic": (
        "the spread of y grows with the first column of x",
        lambda x, rng: (x, np.exp(x[:, :1] / 2) * rng.standard_normal(x.shape)),
    ),
    "independent": ("no dependence", lambda x, rng: (x, 0 * x)),
}


def _hidden(signal: Callable[[NDArray], NDArray]) -> Model:
    """The first column of y follows a function of the columns of x."""
    return _in_first_column(lambda x, rng: (x[:, 0], signal(x.T)))


def _rotated(model: Model) -> Model:
    def rotated(x: NDArray, rng: np.random.Generator) -> Pair:
        x, signal = model(x, rng)
        turns = np.linalg.qr(rng.standard_normal((2, x.shape[1], x.shape[1]))).Q
        return x @ turns[0], signal @ turns[1]

    return rotated


def _ring(x: NDArray, rng: np.random.Generator) -> Pair:
    angle = rng.uniform(0, 2 * np.pi, len(x))
    return 1.3 * np.cos(angle) + 0.3 * x[:, 0], 4 * np.sin(angle)


class Hidden(NamedTuple):
    text: str
    model: Model
    d: int


# fmt: off
HIDDEN = {
    "oblique_wave": Hidden("a fast wave along one direction", _rotated(_hidden(lambda x: 1.5 * np.sin(4 * x[0]))), 4),
    "oblique_ring": Hidden("a ring in one pair of directions", _rotated(_in_first_column(_ring)), 6),
    "rank_one": Hidden("a trend between two directions", _rotated(_hidden(lambda x: 0.6 * x[0])), 30),
    "one_pair": Hidden("a trend in one pair of many columns", _hidden(lambda x: 0.35 * x[0]), 50),
    "parity": Hidden("the sign of a product of three columns", _hidden(lambda x: np.sign(x[:3].prod(axis=0))), 6),
    "fast_wave": Hidden("a wave of very short period", _hidden(lambda x: np.sin(40 * x[0])), 1),
    "radial_wave": Hidden("a wave in the distance from the centre", _hidden(lambda x: np.sin(5 * np.linalg.norm(x, axis=0))), 3),
}
# fmt: on


class Backdrop(NamedTuple):
    """What a design adds to x and to y, and the options that tell a test of it."""

    x: NDArray
    y: NDArray
    options: dict[str, Any]


Setting = Callable[[tuple[int, int], np.random.Generator], Backdrop]


def _covariate(mean: Callable[[NDArray], NDArray]) -> Setting:
    def setting(shape: tuple[int, int], rng: np.random.Generator) -> Backdrop:
        z = rng.standard_normal((shape[0], 2))
        return Backdrop(mean(z), mean(z), {"given": z})

    return setting


def _sites(shape: tuple[int, int], rng: np.random.Generator) -> Backdrop:
    sites = np.arange(shape[0]) % 4
    return Backdrop(sites[:, None], sites[:, None], {"strata": sites})


def _clusters(equal: bool) -> Setting:
    def setting(shape: tuple[int, int], rng: np.random.Generator) -> Backdrop:
        n, d = shape
        labels = np.arange(n) // 5 if equal else np.sort(rng.integers(max(n // 5, 1), size=n))
        x, y = rng.standard_normal((2, labels.max() + 1, d))[:, labels]
        return Backdrop(x, y, {"clusters": labels})

    return setting


def _series(memory: float) -> Setting:
    def setting(shape: tuple[int, int], rng: np.random.Generator) -> Backdrop:
        from scipy.signal import lfilter

        shocks = rng.standard_normal((2, shape[0] + 50, shape[1]))
        x, y = lfilter([0.7], [1, -memory], shocks, axis=1)[:, 50:]
        return Backdrop(x, y, {"time_series": True})

    return setting


#: x and y each get a backdrop, and y follows what x has besides.
DESIGNS: dict[str, tuple[str, Setting]] = {
    "confounded": ("x and y share a linear trend in z", _covariate(lambda z: z[:, :1])),
    "curved_confounder": (
        "x and y share a curve and a product of z",
        _covariate(lambda z: np.cos(2 * z[:, :1]) + z[:, :1] * z[:, 1:]),
    ),
    "stratified": ("four sites differ in both x and y", _sites),
    "clustered": ("clusters of five rows, each with its own levels", _clusters(equal=True)),
    "unequal_clusters": ("the same, with clusters of random size", _clusters(equal=False)),
    "autoregressive": ("x and y are series with a memory", _series(0.8)),
    "random_walks": ("x and y both wander", _series(1.0)),
}


def design_link(x: NDArray) -> NDArray:
    """Part trend and part curve."""
    return 0.3 * x + 0.2 * x**2
