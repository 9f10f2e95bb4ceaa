"""Resampling by signs: products of residual features, summed in units whose signs are flipped.

If x and y are independent given the covariates, a residual feature of one times a residual feature
of the other has mean 0, whatever its spread. So a sum of such products can be judged against the
same sum with random signs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .statistic import Scores, Statistic

_IN_CACHE = 128  # resamples whose signs are spelt out at once
_SIGNS_OF_A_BYTE = 1 - 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(
    np.float32
)


class Signs:
    """A sign for each unit: a row, a cluster or a block of time. They are drawn as bits."""

    def __init__(self, n_units: int) -> None:
        self._n_units = n_units

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        words = rng.integers(2**64, size=(size, -(-self._n_units // 64)), dtype=np.uint64)
        return words.astype("<u8").view(np.uint8)


def as_signs(bits: NDArray, n_units: int) -> NDArray:
    return _SIGNS_OF_A_BYTE.take(bits, axis=0).reshape(len(bits), -1)[:, :n_units]


class Products(NamedTuple):
    """For each feature of x and each of y: their product's sum, and each unit's term to flip."""

    observed: NDArray
    terms: NDArray

    def studentised(self) -> "Products":
        norms = np.sqrt(np.einsum("uij,uij->ij", self.terms, self.terms))
        norms[norms < 1e-9] = np.inf
        return Products(self.observed / norms, self.terms / norms)


class Flipped(Statistic):
    """A function of the squared sums of several sets of products."""

    rounding = 1e-4  # the sums are in float32

    def __init__(self, products: Sequence[Products]) -> None:
        self.nobs = len(products[0].terms)
        self._observed = np.concatenate([p.observed.ravel() for p in products])
        terms = np.hstack([p.terms.reshape(self.nobs, -1) for p in products])
        # In this unit, float32 can hold them.
        self._unit = np.sqrt(np.vdot(terms, terms) / terms.size) + 1e-150
        self._terms = np.divide(
            terms, self._unit, out=np.empty(terms.shape, np.float32), casting="same_kind"
        )
        self.cost = (self.nobs / 50 + 5) * len(self._observed) + 1000
        self.cells = self.nobs + len(self._observed)

    def observe(self) -> Scores:
        return self._score(np.square(self._observed)[:, None], 1.0)

    def evaluate(self, resamples: NDArray) -> Scores:
        sums = np.empty((len(self._observed), len(resamples)), np.float32)
        step = max(_IN_CACHE, len(sums))
        for first in range(0, len(resamples), step):
            signs = as_signs(resamples[first : first + step], self.nobs)
            np.matmul(self._terms.T, signs.T, out=sums[:, first : first + step])
        return self._score(np.square(sums, out=sums), self._unit**2)

    def _score(self, squares: NDArray, unit: float) -> Scores:
        """From a row for each product, and a column for each resample, in multiples of `unit`."""
        raise NotImplementedError
