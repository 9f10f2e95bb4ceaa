"""An orthonormal basis of functions of the design, which can grow."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups, crossed

_NOTHING_NEW = 1e-9  # the share of a term's sum of squares that rounding could leave


@dataclass(frozen=True)
class Basis:
    """The indicators of one factor are `absorbed`: its means are taken out, as in a fixed-effects
    model, so a thousand strata cost no more than one function. `functions` are orthogonal to them."""

    functions: NDArray
    absorbed: Groups | None = None

    @property
    def nobs(self) -> int:
        return self.functions.shape[1]

    @property
    def df_resid(self) -> int:
        return self.nobs - len(self.functions) - len(self.absorbed or ())

    def residuals(self, values: NDArray) -> NDArray:
        if self.absorbed:
            values = values - self.absorbed.means(values)
        fitted = (values @ self.functions.T) @ self.functions
        return np.subtract(values, fitted, out=fitted)

    def coordinates(self, values: NDArray) -> NDArray:
        dense = values @ self.functions.T
        if not self.absorbed:
            return dense
        return np.hstack([dense, self.absorbed.sums(values) / np.sqrt(self.absorbed.sizes)])

    def extended(self, terms: NDArray, least: float = _NOTHING_NEW) -> "Basis":
        return replace(
            self, functions=np.vstack([self.functions, self.orthogonalised(terms, least)])
        )

    def orthogonalised(self, terms: NDArray, least: float) -> NDArray:
        """Orthonormal functions for the part of `terms` that lies outside the basis."""
        terms = self.residuals(terms / np.sqrt(np.vecdot(terms, terms) + 1e-300)[:, None])
        shares, vectors = np.linalg.eigh(terms @ terms.T)
        kept = shares > least
        # A second pass removes what rounding has left of the basis in a nearly dependent term.
        return self.residuals((vectors[:, kept] / np.sqrt(shares[kept])).T @ terms)

    def leverages(self) -> NDArray:
        dense = np.einsum("kn,kn->n", self.functions, self.functions)
        return dense + 1 / self.absorbed.sizes[self.absorbed.codes] if self.absorbed else dense

    def mean_leverages(self, units: Groups) -> NDArray:
        """For each unit, the share of a shift in all of its rows that the fit would absorb."""
        squares = np.square(units.sums(self.functions)).sum(axis=0)
        if self.absorbed:
            cells = crossed(units.codes, self.absorbed.codes)
            shares = np.bincount(cells)[cells] / self.absorbed.sizes[self.absorbed.codes]
            squares += units.sums(shares)
        return squares / units.sizes

    def on_rows(self, rows: NDArray) -> NDArray:
        """All its functions on those rows, with the absorbed ones written out, as float32."""
        functions = self.functions[:, rows]
        if self.absorbed:
            codes = self.absorbed.codes[rows]
            absorbed = indicators(crossed(codes)) / np.sqrt(self.absorbed.sizes[codes])
            functions = np.vstack([functions, absorbed])
        return functions.astype(np.float32)


def indicators(codes: NDArray) -> NDArray:
    return (codes == np.arange(codes.max() + 1)[:, None]).astype(float)


def at_most(rows: NDArray, count: int) -> NDArray:
    """The rows, or if they are more, so many of their leading principal components."""
    if len(rows) <= count:
        return rows
    rows = rows - rows.mean(axis=1, keepdims=True)
    if len(rows) <= rows.shape[1]:
        return np.linalg.eigh(rows @ rows.T)[1][:, : -count - 1 : -1].T @ rows
    variances, vectors = np.linalg.eigh(rows.T @ rows)
    return (vectors * np.sqrt(variances.clip(0)))[:, : -count - 1 : -1].T
