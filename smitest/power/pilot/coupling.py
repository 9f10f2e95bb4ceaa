"""Pair the pilot's x rows with its y rows anew, as randomly as the signal allows.

Of all the laws on such pairs that keep both margins and give the signal's terms their means, this is
the one of most entropy. It forgets which rows were paired in the pilot, and with that their noise.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from ...inputs.labels import Groups, crossed
from ...inputs.seeds import fixed_stream
from .signal import Signal

MATCHED_ROWS = 6  # below this mean size, strata are matched sets, of which a larger study has more
_MOST_ROWS = 500  # that are paired; the signal comes from all
_RIDGE, _STEPS = 1e-4, 300  # keep the fit finite where a link is as strong as it can be


@dataclass(frozen=True, eq=False)
class Coupling:
    signal: Signal
    strata: NDArray
    rows: NDArray
    _fitted: dict[float, NDArray] = field(default_factory=dict)

    @classmethod
    def of(cls, signal: Signal, strata: NDArray) -> "Coupling":
        rng, n = fixed_stream("coupling"), len(strata)
        matched = n < MATCHED_ROWS * (strata.max() + 1)
        order = np.argsort(rng.random(strata.max() + 1)[strata]) if matched else rng.permutation(n)
        coupling = cls(signal, strata, np.sort(order[:_MOST_ROWS]))
        coupling._cumulative(1.0)  # now, so that workers need not
        return coupling

    def partners(self, places: NDArray, effect: float, rng: np.random.Generator) -> NDArray:
        """A row of y for each of ``rows[places]``."""
        count = len(self.rows)
        found = np.searchsorted(self._cumulative(effect), places + rng.random(len(places)))
        return self.rows[(found - places * count).clip(0, count - 1)]

    def _cumulative(self, effect: float) -> NDArray:
        """The chances of each row's partners, summed one row after another."""
        if effect not in self._fitted:
            self._fitted[effect] = np.cumsum(self._fit(effect))
        return self._fitted[effect]

    def _fit(self, effect: float) -> NDArray:
        from scipy.optimize import minimize

        signal = self.signal
        n = len(self.rows)
        strata = Groups(crossed(self.strata[self.rows]))
        targets = effect * signal.moments(signal.f, signal.g).diagonal()
        f, g = (side[:, self.rows] for side in (signal.f, signal.g))
        f, g = f - strata.means(f), g - strata.means(g)
        barred = np.where(strata.codes[:, None] == strata.codes, 0, -np.inf)

        def chances(unknowns: NDArray) -> tuple[NDArray, NDArray]:
            """Each term has a weight, and each row of y a pull that keeps its margin."""
            weights, pulls = unknowns[n:], unknowns[:n] * np.sqrt(n)
            logs = (f.T * weights) @ g + pulls + barred
            totals = logsumexp(logs, axis=1, keepdims=True)
            return np.exp(logs - totals), totals - pulls.mean()

        def dual(unknowns: NDArray) -> tuple[float, NDArray]:
            (table, totals), weights = chances(unknowns), unknowns[n:]
            value = totals.mean() - weights @ (targets - _RIDGE * weights / 2)
            excess = np.vecdot(f @ table, g) / n - targets + _RIDGE * weights
            return value, np.append((table.sum(axis=0) - 1) / np.sqrt(n), excess)

        start = np.zeros(n + len(targets))
        options = {"maxiter": _STEPS}
        return chances(minimize(dual, start, jac=True, method="L-BFGS-B", options=options).x)[0]
