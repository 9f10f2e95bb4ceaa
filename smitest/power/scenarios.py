"""A catalogue of ways for x and y to depend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_between, check_choice, check_count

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
    return x, np.hstack([half.sum(axis=1, keepdims=True) + 0 * half for half in halves]) / x.shape[
        1
    ]


def _low_rank(x: NDArray, rng: np.random.Generator) -> Pair:
    shared, loadings = rng.standard_normal((len(x), 2)), rng.standard_normal((2, 2, x.shape[1]))
    return x + shared @ loadings[0], shared @ loadings[1]


def _curve(turns: float, inner: float) -> Model:
    def shape(x: NDArray, rng: np.random.Generator) -> Pair:
        along = rng.random(len(x))
        radius, angle = 5 * (inner + (1 - inner) * along), 2 * np.pi * turns * along
        return radius * np.cos(angle), radius * np.sin(angle)

    return _in_first_column(shape)


def _checkerboard(x: NDArray, rng: np.random.Generator) -> Pair:
    column = rng.integers(4, size=len(x))
    row = (column + 2 * rng.integers(2, size=len(x))) % 4
    return column + rng.random(len(x)), 4 * (row + rng.random(len(x)))


_MODELS: dict[str, tuple[str, Model]] = {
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

#: Each scenario's name and description.
SCENARIOS = MappingProxyType({name: text for name, (text, _) in _MODELS.items()})


@dataclass(frozen=True)
class Scenario:
    """A named model. Call it as ``draw(nobs, rng)``; keywords override its parameters."""

    name: str
    d: int
    noise: float
    effect: float

    def __post_init__(self) -> None:
        check_choice("The scenario", self.name, SCENARIOS)
        object.__setattr__(self, "d", check_count("d", self.d))
        check_between("effect", self.effect, -np.inf, np.inf)
        if self.noise != 0:
            check_between("noise", self.noise, high=np.inf)

    def __call__(self, nobs: int, rng: np.random.Generator | int | None, **changes: float) -> Pair:
        if changes:
            return replace(self, **changes)(nobs, rng)  # type: ignore[arg-type]
        rng, shape = np.random.default_rng(rng), (check_count("nobs", nobs), self.d)
        x, signal = _MODELS[self.name][1](rng.standard_normal(shape), rng)
        return x, self.effect * signal + self.noise * rng.standard_normal(shape)


def scenario(name: str, *, d: int = 1, noise: float = 1.0, effect: float = 1.0) -> Scenario:
    """One of `SCENARIOS`: x has d columns, and y is ``effect * signal + noise * normal``.

    Examples
    --------
    >>> from smitest import power
    >>> x, y = power.scenario("sine", d=3, noise=0.5)(100, rng=0)
    >>> y.shape
    (100, 3)
    """
    return Scenario(name, d, noise, effect)
