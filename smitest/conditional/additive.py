"""Choose the smooth terms of a mean by forward selection, for both sides at once.

A test is biased only by what is missed on both sides, so a term enters if either needs it, or
both together.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import normal_scores, unit_rows
from ..resampling.tails import surprise
from ..runtime.threads import side_by_side
from . import terms
from .basis import Basis, at_most
from .covariances import Independent
from .terms import Family

_LEVEL = 0.1  # about the chance that a sweep adds a term that nothing needs
_MOST_SWEEPS = 12
_MOST_CELLS = 10**8  # of the basis
_KEPT_CELLS = 2**18  # rows times families, past which those are built anew for each sweep
_MOST_GUIDES = 8  # targets that guide the search for a product or a cycle
_INDEX_TERMS = 4  # more would fit a jump along a wrong direction, and hide it from the process


class Candidate(NamedTuple):
    """The terms of a family that would enter, and -log of their p-value."""

    evidence: float
    terms: NDArray


class Selection:
    """The candidates of one design. `covariates` and `trend` are standardised. A covariate may have
    a slope in each of the `strata`, and the trend in each level of the `factors`."""

    def __init__(
        self,
        covariates: NDArray,
        trend: NDArray,
        clocks: list[NDArray],
        strata: NDArray | None,
        factors: list[NDArray],
        with_surface: bool,
        declared: Basis,
    ) -> None:
        self._covariates, self._clocks, self._declared = covariates, clocks, declared
        self._has_indices = len(covariates) > (strata is None) or bool(len(trend) and factors)
        self._builders: list[Callable[[], Family]] = []
        for column in *covariates, *trend:
            if (levels := len(np.unique(column))) > 2:
                self._builders.append(partial(terms.curve, column, levels - 2))
        sloped = [*product([strata], covariates), *product(factors, trend)]
        for codes, column in sloped:
            if codes is not None and terms.allow_slopes(codes):
                self._builders.append(partial(terms.stratum_slopes, codes, column))
        if with_surface and len(covariates) > 1:
            self._builders.append(partial(terms.surface, unit_rows(normal_scores(covariates))))
        small = len(self._builders) * declared.nobs <= _KEPT_CELLS
        self._kept = [_orthonormal(b(), declared) for b in self._builders] if small else None

    def extend(
        self, errors: Independent, targets: NDArray, indices: Iterable[NDArray] = ()
    ) -> Independent:
        """Add terms until none is significant. Curves of the `indices`, which are fitted means,
        are candidates too, since a link function bends them and a spread may follow them."""
        curves = [terms.curve(index, _INDEX_TERMS) for index in indices if self._has_indices]
        for _ in range(_MOST_SWEEPS if len(targets) else 0):
            before, errors = errors.basis.df_resid, self._sweep(errors, targets, curves)
            if errors.basis.df_resid == before:
                break
        return errors

    def _sweep(self, errors: Independent, targets: NDArray, curves: list[Family]) -> Independent:
        basis, residuals = errors.basis, errors.standardised(targets)
        found = (
            _orthonormal(family, basis) for family in chain(curves, self._best_ones(residuals))
        )
        bar = np.log((len(self._builders) + len(curves) + len(self._clocks) + 1) / _LEVEL)
        judged = self._judge_fixed(residuals, basis)
        judged += [self._judge(family, residuals, basis) for family in found]
        promising = sorted((c for c in judged if c.evidence > bar), key=lambda c: -c.evidence)
        for rank, candidate in enumerate(promising):
            if rank:  # those before it may have explained the same
                family = Family(candidate.terms, np.array([len(candidate.terms)]))
                family, residuals = _orthonormal(family, errors.basis), errors.standardised(targets)
                if self._judge(family, residuals, errors.basis).evidence <= bar:
                    continue
            errors = errors.on(errors.basis.extended(candidate.terms))
        return errors

    def _judge_fixed(self, residuals: NDArray, basis: Basis) -> list[Candidate]:
        if self._kept is not None:
            return [self._judge(family, residuals, basis) for family in self._kept]

        def anew(build: Callable[[], Family]) -> Candidate:
            return self._judge(_orthonormal(build(), self._declared), residuals, basis)

        return list(side_by_side(anew, [(build,) for build in self._builders], worthwhile=True))

    def _best_ones(self, residuals: NDArray) -> Iterator[Family]:
        """Of those that are too many to judge one by one."""
        guides = at_most(residuals, _MOST_GUIDES)
        yield from (terms.best_cycle(steps, guides) for steps in self._clocks)
        if len(self._covariates) > 1:
            yield terms.best_product(self._covariates, guides)

    def _judge(self, family: Family, residuals: NDArray, basis: Basis) -> Candidate:
        """By score tests, of each target and of all together, at each of the family's sizes."""
        room = basis.df_resid - self._declared.df_resid // 2
        room = min(room, _MOST_CELLS // basis.nobs - len(basis.functions))
        squares = np.square(family.terms)
        norms = squares.sum(axis=1)
        df = np.cumsum(norms)[family.sizes - 1]
        if not (usable := (df > 0.5) & (df <= room)).any():
            return Candidate(-np.inf, family.terms[:0])
        sizes, df, count = family.sizes[usable], df[usable], len(residuals)
        sandwich = np.maximum(squares @ np.square(residuals).T / (norms[:, None] + 1e-12), 1)
        gains = np.cumsum(np.square(family.terms @ residuals.T) / sandwich, axis=0)[sizes - 1]
        alone, together = _chi_square(
            np.array([gains.max(axis=1), gains.sum(axis=1)]), np.array([df, count * df])
        )
        # Bonferroni's method, in which the smaller sizes get more of the level
        evidence = np.maximum(alone - np.log(count), together) - np.log(df * np.sum(1 / df))
        # Too few terms bias the test, and too many cost little, so Akaike's criterion may add some.
        size = sizes[max(evidence.argmax(), (gains - 2 * df[:, None]).max(axis=1).argmax())]
        return Candidate(evidence.max() - np.log(family.looks), family.terms[:size].copy())


def _chi_square(values: NDArray, df: NDArray) -> NDArray:
    """-log p, which stays finite however large the value."""
    return surprise(values, df, np.sqrt(2 * df), np.sqrt(8 / df))


def _orthonormal(family: Family, basis: Basis) -> Family:
    """Gram-Schmidt against the basis, and then in order. A term that adds nothing shrinks to 0."""
    from scipy.linalg.lapack import dtrtri

    left = basis.residuals(family.terms)
    norms = np.sqrt(np.vecdot(family.terms, family.terms) + 1e-300)
    gram = left @ left.T / np.outer(norms, norms) + 1e-8 * np.eye(len(left))
    inverse = dtrtri(np.linalg.cholesky(gram), lower=True)[0] / norms
    return family._replace(terms=inverse @ left)
