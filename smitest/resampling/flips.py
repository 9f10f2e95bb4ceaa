"""Resampling by signs: products of residual features, summed in units whose signs are flipped.

If x and y are independent given the covariates, a residual feature of one times a residual feature
of the other has mean 0, whatever its spread. So a sum of such products can be judged against the
same sum with random signs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..kernels.abreast import QUAD
from ..kernels.flipping import WORD, flipped_squares, swapped_squares
from ..kernels.lanes import WIDE
from .statistic import Scores, Statistic


class Signs:
    """A sign for each unit: a row, a cluster or a block of time. They are drawn as bits."""

    def __init__(self, n_units: int) -> None:
        self._n_units = n_units

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        words = rng.integers(2**64, size=(size, -(-self._n_units // 64)), dtype=np.uint64)
        return words.astype("<u8").view("<u4").astype(np.uint32, copy=False)


class Products(NamedTuple):
    """For each pair of a feature of x and one of y: their product's sum, and each unit's term."""

    observed: NDArray
    terms: NDArray
    swaps: "Swaps | None" = None  # if the units are permuted; the terms then only set the scale

    def joined(self, other: "Products") -> "Products":
        observed = np.append(self.observed, other.observed)
        swaps = self.swaps and other.swaps and self.swaps.joined(other.swaps)
        return Products(observed, np.vstack([self.terms, other.terms]), swaps)

    def studentised(self, wanted: NDArray | bool = True) -> "Products":
        """Scale the `wanted` pairs to unit variance. It overwrites the terms."""
        norms = np.sqrt(np.vecdot(self.terms, self.terms))
        norms[norms < 1e-9] = np.inf
        norms = np.where(wanted, norms, 1)
        return Products(
            self.observed / norms, np.divide(self.terms, norms[:, None], self.terms), self.swaps
        )


class Swaps(NamedTuple):
    """The factors of each product, a column each, for permutations of whole clusters.

    Each permutation's sum is studentised by its own clusters' terms. So the test is exact where the
    clusters and their rows are exchangeable, and stays close to its level where they are not.
    """

    x: NDArray
    y: NDArray
    n_products: int  # the columns that follow them are padding
    clusters: Groups

    @classmethod
    def of(cls, x: NDArray, y: NDArray, clusters: Groups) -> "Swaps":
        """From a row for each factor."""
        factors = np.zeros((2, x.shape[1], len(x) + -len(x) % WIDE), np.float32)
        factors[0, :, : len(x)], factors[1, :, : len(x)] = x.T, y.T
        return cls(factors[0], factors[1], len(x), clusters)

    def joined(self, other: "Swaps") -> "Swaps":
        x, y = (
            np.hstack([getattr(s, role)[:, : s.n_products] for s in (self, other)]) for role in "xy"
        )
        return Swaps.of(x.T, y.T, self.clusters)

    def products(self, pilot: NDArray) -> Products:
        """With the terms of a `pilot` permutation, which has one law whichever was observed."""
        terms = self.clusters.sums((self.x * self.y[pilot]).T[: self.n_products])
        squares = self.squared_scores(np.arange(len(pilot), dtype=np.int32)[None])[:, 0]
        return Products(np.sqrt(squares * np.vecdot(terms, terms)), terms, self)

    def squared_scores(self, orders: NDArray) -> NDArray:
        squares = np.empty((self.n_products, len(orders)), np.float32)
        swapped_squares(self.x, self.y, self.clusters.rows, self.clusters.edges, orders, squares)
        return squares


class Flipped(Statistic):
    """A function of the squared sums of some products."""

    rounding = 1e-4  # the sums are in float32

    def __init__(self, products: Products) -> None:
        self._observed, terms, self._swaps = products
        count, self.nobs = terms.shape
        self.cells = count
        if self._swaps:
            self._variances = np.vecdot(terms, terms)[:, None]
            self.nobs, self.cost = len(self._swaps.x), self._swaps.x.size / 15 + 500
            return
        # In this unit, float32 can hold them.
        self._unit = np.sqrt(np.vdot(terms, terms) / terms.size) + 1e-150
        blocks = np.zeros((-(-count // QUAD), self.nobs + -self.nobs % WORD, QUAD), np.float32)
        for block, first in zip(blocks, range(0, count, QUAD), strict=True):
            own = terms[first : first + QUAD].T
            block[: self.nobs, : own.shape[1]] = own / self._unit
        self._terms = blocks.reshape(len(blocks), -1, WORD, QUAD)
        self.cost = (self.nobs / 300 + 2) * QUAD * len(blocks) + 500

    def observe(self) -> Scores:
        return self._score(np.square(self._observed)[:, None], 1.0)

    def evaluate(self, resamples: NDArray) -> Scores:
        if self._swaps:
            return self._score(self._swaps.squared_scores(resamples) * self._variances, 1.0)
        squares = np.empty((len(self._observed), len(resamples)), np.float32)
        flipped_squares(self._terms, resamples, squares)
        return self._score(squares, self._unit**2)

    def _score(self, squares: NDArray, unit: float) -> Scores:
        """From a row for each product, and a column for each resample, in multiples of `unit`."""
        raise NotImplementedError
