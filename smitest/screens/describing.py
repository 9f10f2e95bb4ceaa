"""The kind, direction and strength of a screen's links, measured when they are asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..estimators import links
from ..pipeline import Screener
from ..results.excerpt import Excerpt, Names
from ..runtime.progress import progress_bar
from ..runtime.threads import thread_limit
from .candidates import Pairs
from .families import Relatives
from .gaps import complete_parts

_TREND, _OTHER = 0, len(links.KINDS) - 1


@dataclass(frozen=True)
class Describer:
    screener: Screener
    pairs: Pairs
    relatives: Relatives | None
    lags: NDArray | None
    progress: bool

    def __call__(self, tests: NDArray) -> NDArray:
        """For each test, a row as `links.describe` gives it."""
        found = np.full((len(tests), 3), np.nan)
        with thread_limit(self.screener.settings.n_jobs):
            if self.relatives:
                found = _by_ranks(self.relatives, tests)
                left = np.flatnonzero(np.isnan(found[:, 0]))
                for places, part in complete_parts(self.pairs, tests[left]):
                    relatives = Relatives(part, self.screener.method)
                    found[left[places]] = _by_ranks(relatives, np.arange(len(part)))
            left = np.flatnonzero(np.isnan(found[:, 0]))
            with progress_bar(len(left), "link", self.progress) as bar:
                for place in left:
                    found[place] = self._as_tested(int(tests[place]))
                    bar.update(1)
        return found

    def _as_tested(self, test: int) -> tuple[float, float, float]:
        """As a single test's result would. A slice of several columns has no direction."""
        plan = self.screener.plan(*self.pairs.values(test))
        lag = None if self.lags is None else plan.lags.index(self.lags[test])
        excerpt = Excerpt.of(plan, Names([], []), lag, self.screener.settings)
        if (strength := excerpt.strength) is None:
            return _OTHER, 0, 0.0
        u, v = (strength.values[side] for side in excerpt.order)
        (kind,), (sign,), _ = links.describe(links.rank_order(u, v), u[None], v[None])
        if plan.x.shape[1] > 1 or plan.y.shape[1] > 1:
            sign = 0
        elif kind == _TREND:  # ties that were broken by chance could turn a weak one
            sign = np.sign(excerpt.correlations(np.arange(1), np.arange(1)).item())
        return kind, sign, strength.estimate


def _by_ranks(relatives: Relatives, tests: NDArray) -> NDArray:
    """NaN for the tests that ranks alone cannot describe."""
    found = np.full((len(tests), 3), np.nan)
    ranked = relatives.ranked(tests)
    if ranked.any():
        parts = [links.describe(*some) for some in relatives.links(tests[ranked])]
        found[ranked] = np.hstack(parts).T
    return found
