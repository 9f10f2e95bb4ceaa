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


class Signs:
    """A sign for each unit: a row, a cluster or a block of time."""

    def __init__(self, n_units: int) -> None:
        self._n_units = n_units

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        words = rng.integers(2**64, size=(size, -(-self._n_units // 64)), dtype=np.uint64)
        bits = np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=self._n_units)
        return 1 - 2 * bits.view(np.int8)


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
        self._unit = np.sqrt(np.vdot(terms, terms) / terms.size) + 1e-300
        self._terms = np.divide(
            terms, self._unit, out=np.empty(terms.shape, np.float32), casting="same_kind"
        )
        self.cost = (self.nobs / 50 + 5) * len(self._observed) + 1000
        self.cells = self.nobs + len(self._observed)

    def observe(self) -> Scores:
        return self._score(np.square(self._observed)[None])

    def evaluate(self, resamples: NDArray) -> Scores:
        return self._score(np.square(resamples.astype(np.float32) @ self._terms * self._unit))

    def _score(self, squares: NDArray) -> Scores:
        raise NotImplementedError
