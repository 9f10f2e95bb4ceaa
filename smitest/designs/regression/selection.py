"""Grow a basis by the terms that x or y needs, greedily.

A term that one side needs is removed from both. Then only what was missed on both sides can bias a
test, and it does so by the product of two small errors.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...kernels.significance import score_groups
from .basis import Basis
from .terms import Candidate, Dictionary

_THRESHOLD = 2.0  # -log p beyond a candidate's penalty; a needless term costs only its rank
_SCREEN_SLACK = 1.0  # by which a screen, which ignores the basis, may understate a candidate
_ROUGH_SHARE, _MOST_ROUGH = 0.4, 400  # of the degrees of freedom, and in number
_SLIGHT_EXCESS = 1.25  # standard errors of gain, on which rough functions are taken
_MANY_TERMS = 3  # groups of terms, after which any excess will do
_MOST_SERIAL = 0.5  # more autocorrelation than this is taken for signal, and removed
_TELLING = 10.0  # -log p of a term whose removal may uncover others
_PATIENCE = 5  # failed trials after a success, before the screens count as stale
_FEW_TERMS = 8  # so few may be taken for the sake of a handful of extreme rows
_MOST_CELLS = 2**27  # of the dense functions: a gigabyte
_LEAST_FREE = 0.4  # the share of the degrees of freedom that is kept for the test
_PLAIN = 8.0  # -log p on each side, for a term that both need


class Trial(NamedTuple):
    """A candidate's exact worth given the basis: -log p less its penalty."""

    margin: float
    functions: NDArray
    rank: int
    needed_by_both: bool


class Interaction(NamedTuple):
    """Functions of all the covariates at once, which were taken together."""

    functions: NDArray
    oblique: bool  # whether they run along a direction that was fitted


class Selector:
    def __init__(self, basis: Basis, clusters: Groups | None, serial: bool) -> None:
        self.basis, self.clusters, self._serial = basis, clusters, serial
        self._least_free = max(_LEAST_FREE * basis.free, basis.free - _MOST_CELLS / basis.nobs)
        self.shared = False  # whether it has taken a term that both sides need
        self.starved = False  # whether the last round had no room for such a term
        self.interactions: list[Interaction] = []
        self.non_additive: list[NDArray] = []  # the functions of two or more columns that it took
        self._n_x, self._taken = 1, 0

    def grow(self, dictionary: Dictionary, x: NDArray, y: NDArray) -> bool:
        """Screen the dictionary once, and take what proves significant. True if another look may pay.

        A candidate is taken only when its exact worth, given all that was taken before it, is at
        least the latest figure for each of the others.
        """
        targets = self._standardised(np.vstack([x, y]))
        free = self.basis.free
        self._n_x = len(x)
        candidates = list(dictionary.candidates(targets, self.basis, self._score))
        screened = np.array([c.surprise - c.penalty + _SCREEN_SLACK for c in candidates])
        margins = screened - [dictionary.flattery.get(c.key, 0) for c in candidates]
        patience, again, self.starved = np.inf, False, False
        trial, tried = None, -1
        while patience and margins[best := int(margins.argmax())] > _THRESHOLD:
            candidate = candidates[best]
            if trial is None or tried != best:
                trial, tried = self._try(candidate, targets), best
                margins[best] = trial.margin
                patience -= trial.margin <= _THRESHOLD
                if self.basis.free == free:  # the screen and the trial saw the same basis
                    dictionary.flattery[candidate.key] = max(screened[best] - trial.margin, 0)
                continue
            margins[best] = -np.inf
            if self._take(candidate, trial):
                dictionary.note_taken(candidate, trial.rank, trial.needed_by_both)
                targets = self._standardised(targets)
                patience = max(_PATIENCE, len(dictionary.spent) // 2)
                again |= trial.margin > _TELLING
        return again or not patience

    def _take(self, candidate: Candidate, trial: Trial) -> bool:
        """Extend the basis, if there is room."""
        if self.basis.free - trial.rank < self._least_free:
            self.starved |= trial.needed_by_both
            return False
        extend = self.basis.extend_locally if candidate.local else self.basis.extend
        extend(trial.functions)
        self._taken += 1
        if not candidate.additive:
            self.non_additive.append(trial.functions)
        if candidate.interacts:
            self.interactions.append(Interaction(trial.functions, candidate.oblique))
        self.shared |= trial.needed_by_both
        return True

    def room(self) -> int:
        """The most rough functions that it would take."""
        most = min(_MOST_ROUGH, _MOST_CELLS / 4 / self.basis.nobs)
        free = self.basis.free
        return int(min(free * _ROUGH_SHARE, free - self._least_free, most))

    def take_generously(self, functions: NDArray, x: NDArray, y: NDArray) -> None:
        """Take leading `functions` on slight evidence, and far more of them than show it.

        A shared mean biases a test long before any one of its terms is significant.
        """
        targets = self._standardised(np.vstack([x, y]))
        gains = np.square(targets @ functions.T).sum(axis=0) * self.basis.free
        if (self.clusters or self._serial) and len(functions):
            gains /= self._design_effects(functions, targets).mean()
        counts = np.arange(1, len(functions) + 1)
        excess = (np.cumsum(gains) - len(targets) * counts) / np.sqrt(2 * len(targets) * counts)
        excess[: len(functions) // 8] = 0
        # A mean that has already taken many terms is unlikely to be finished.
        if excess.max(initial=0) > (0 if self._taken >= _MANY_TERMS else _SLIGHT_EXCESS):
            self.basis.extend(
                functions[: max(3 * counts[excess.argmax()], 2 * len(functions) // 3)]
            )

    def _try(self, candidate: Candidate, targets: NDArray) -> Trial:
        basis, terms = self.basis, candidate.build()
        if candidate.local:
            functions = basis.within_strata(terms)
            weights = np.hstack(basis.local_coordinates(targets, functions))
        else:
            functions = basis.novel(terms)
            weights = targets @ functions.T
        if not (rank := round(np.vdot(functions, functions))):
            return Trial(-np.inf, functions, 0, False)
        gains = np.square(weights).sum(axis=1)
        if not candidate.local and (self.clusters or rank > _FEW_TERMS):
            gains /= self._design_effects(functions, targets)
        elif self._serial:
            gains /= _serial_effects(functions, targets)
        surprise, weaker = self._evidence(gains, rank).tolist()
        return Trial(surprise - candidate.penalty, functions, rank, weaker > _PLAIN)

    def _standardised(self, targets: NDArray) -> NDArray:
        """Residuals of unit norm, or 0 where nothing but rounding is left."""
        left = self.basis.remove(targets)
        squares, before = np.vecdot(left, left), np.vecdot(targets, targets)
        return left / np.sqrt(np.where(squares > 1e-12 * before, squares, np.inf))[:, None]

    def _design_effects(self, functions: NDArray, targets: NDArray) -> NDArray:
        """By how much clustering, or a spread that varies, inflates each target's gain."""
        if self.clusters:
            sums = [np.square(self.clusters.sums(functions * row)).sum() for row in targets]
            return np.maximum(np.array(sums) * self.basis.free / len(functions), 1)
        leverages = np.square(functions).sum(axis=0)
        left_out = (targets - targets @ functions.T @ functions) / (1 - leverages).clip(1e-3)
        # A lone row's left-out residual is an extrapolation, and may be wild.
        squares = np.minimum(np.square(left_out), np.square(targets) + 1 / self.basis.free)
        effects = squares @ leverages / len(functions) / (squares.mean(axis=1) + 1e-300)
        return effects.clip(1) * (_serial_effects(functions, targets) if self._serial else 1)

    def _score(self, gains: NDArray, rank: NDArray | int) -> NDArray:
        return self._evidence(gains, rank)[0]

    def _evidence(self, gains: NDArray, rank: NDArray | int) -> NDArray:
        """As `score_groups` gives it, for groups of terms that lie along any further axes."""
        shape = gains.shape[1:]
        flat = np.ascontiguousarray(gains.reshape(len(gains), -1), float)
        ranks = np.empty(flat.shape[1])
        found = np.empty((2, flat.shape[1]))
        ranks.reshape(shape)[...] = rank
        score_groups.alone(flat[: self._n_x], flat[self._n_x :], ranks, self.basis.free, found)
        return found.reshape(2, *shape)


def _serial_effects(functions: NDArray, targets: NDArray) -> NDArray:
    """The inflation of each target's gain, were it and the functions first-order autoregressions."""
    smoothness = np.vdot(functions[:, 1:], functions[:, :-1]) / np.vdot(functions, functions)
    shared = (smoothness * np.vecdot(targets[:, 1:], targets[:, :-1])).clip(0, _MOST_SERIAL)
    return (1 + shared) / (1 - shared)
