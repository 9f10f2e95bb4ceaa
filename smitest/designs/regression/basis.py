"""An orthonormal basis of functions of the covariates, which can grow.

Here and in its neighbours, an array has a row for each variable and a column for each observation.
"""

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups, crossed

_NOTHING_NEW = 1e-7  # the share of a term's sum of squares that rounding could leave


class Basis:
    """`dense` functions span all rows. Each of `local` stands for one function in every stratum.

    So a thousand strata with their own intercepts and slopes cost no more than two functions.
    """

    def __init__(self, strata: NDArray | None, n: int) -> None:
        self.strata = None if strata is None else Groups(strata)
        self.local = np.empty((0, n))
        self.dense = self._room = np.empty((0, n))
        self.nobs = n
        if self.strata:
            self.local = self.within_strata(np.ones((1, n)))
        self.extend(self.novel(np.ones((1, n))))

    def remove(self, values: NDArray) -> NDArray:
        if self.strata:
            values = self._remove_local(values, self.local)
        return values - (values @ self.dense.T) @ self.dense

    def coordinates(self, values: NDArray) -> NDArray:
        return np.hstack([values @ self.dense.T, *self.local_coordinates(values, self.local)])

    def local_coordinates(self, values: NDArray, local: NDArray) -> list[NDArray]:
        return [self.strata.sums(values * term) for term in local] if self.strata else []

    def clearest_mixtures(self, values: NDArray, count: int) -> NDArray:
        """Up to `count` rows of orthonormal weights, for the mixtures that it explains most of."""
        return np.linalg.svd(values @ self.dense.T, full_matrices=False).U[:, :count].T

    def novel(self, terms: NDArray) -> NDArray:
        """Orthonormal functions for the part of `terms` that lies outside the basis."""
        terms = self.remove(terms / np.sqrt(np.vecdot(terms, terms) + 1e-300)[:, None])
        if len(terms) == 1:
            share = np.vdot(terms, terms)
            return terms / np.sqrt(share) if share > _NOTHING_NEW else terms[:0]
        shares, vectors = np.linalg.eigh(terms @ terms.T)
        kept = shares > _NOTHING_NEW
        return (vectors[:, kept] / np.sqrt(shares[kept])).T @ terms

    def within_strata(self, terms: NDArray) -> NDArray:
        """The same for a copy of `terms` in each stratum, against the local functions alone."""
        assert self.strata
        found = self.local
        for term in terms:
            left = self._remove_local(term[None], found)
            before = self.strata.sums(term**2)
            after = self.strata.sums(left[0] ** 2)
            norms = np.sqrt(np.where(after > _NOTHING_NEW * before, after, np.inf))
            found = np.vstack([found, left / norms[self.strata.codes]])
        return found[len(self.local) :]

    def extend(self, functions: NDArray) -> None:
        """Spare room saves a copy of the whole basis for each new term."""
        before, after = len(self.dense), len(self.dense) + len(functions)
        if after > len(self._room):
            self._room = np.empty((2 * after, self.nobs))
            self._room[:before] = self.dense
        self._room[before:after] = functions
        self.dense = self._room[:after]
        #: The residual degrees of freedom.
        self.free = self.nobs - after - round(np.vdot(self.local, self.local))

    def extend_locally(self, functions: NDArray) -> None:
        dense, self.dense = self.dense, self.dense[:0]
        self.local = np.vstack([self.local, functions])
        self.extend(self.novel(dense))

    def leverages(self) -> NDArray:
        return np.square(self.dense).sum(axis=0) + np.square(self.local).sum(axis=0)

    def mean_leverages(self, units: Groups) -> NDArray:
        """The share of a shift in all of a unit's rows that the fit would absorb."""
        squares = np.square(units.sums(self.dense)).sum(axis=0)
        if self.strata:
            cells = Groups(crossed(units.codes, self.strata.codes))
            owners = units.codes[cells.rows[cells.edges[:-1]]]
            squares += np.bincount(owners, np.square(cells.sums(self.local)).sum(axis=0))
        return squares / units.sizes

    def _remove_local(self, values: NDArray, local: NDArray) -> NDArray:
        for term, weights in zip(local, self.local_coordinates(values, local), strict=True):
            assert self.strata
            values = values - term * weights[:, self.strata.codes]
        return values
