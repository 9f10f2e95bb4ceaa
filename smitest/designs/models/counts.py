"""Check a model of counts for overdispersion and excess zeros, and pool that with independence.

Either fault can leave the residuals with one law at all values of the regressors, so that no test
of independence sees it. As in R's DHARMa, each statistic is compared with its values on responses
that are simulated from the fit.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ...resampling.statistic import Adapter, Carriers, Scores, Statistic
from ...resampling.tails import fitted_exponential_tail, surprise

OVERDISPERSION, EXCESS_ZEROS = "overdispersion", "excess zeros"
#: What each check sees, in the order of the columns of `check_statistics`.
CHECKS = {
    OVERDISPERSION: "counts vary more than the model allows",
    EXCESS_ZEROS: "more zeros than the model expects",
}
_DEPENDENCE = {"dependence": "residuals depend on the regressors"}
_CHECK_WEIGHT = 0.05  # each check's share of the level
#: Added to a pilot's variances. Zeros come whole, and may be too rare for a pilot to hold any.
_CONTINUITY = np.array([0, 0.25])
_GRID = np.linspace(0.025, 0.975, 20)  # of the parameter that each explanation adds, from 0 to 1
_EDGE = 1e-12  # of a mean or a probability, which keeps a log-likelihood finite


def check_statistics(
    responses: NDArray, means: NDArray, variances: NDArray, zero_chances: NDArray, df_resid: int
) -> NDArray:
    """For each row of responses: Pearson's χ² / df, and the zeros observed less those expected."""
    pearson = np.sum((responses - means) ** 2 / variances.clip(_EDGE), axis=1)
    excess_zeros = np.sum((responses == 0) - zero_chances, axis=1)
    return np.column_stack([pearson / df_resid, excess_zeros])


def likelier_fault(counts: NDArray, means: NDArray, trials: NDArray | None, alpha: float) -> str:
    """Which fault explains the counts better, since each of them also raises the other's statistic.

    The fitted law is binomial if there are `trials`, and else has the variance μ + αμ². It is given
    one more parameter in each way, at the same means, and the greater likelihood decides.
    """
    from scipy import stats

    def log_chances(mean: NDArray, extra: float) -> NDArray:
        """`extra` is a beta-binomial law's intraclass correlation, or the share of added variance."""
        mean = mean.clip(_EDGE)
        if trials is not None:
            chance = (mean / trials).clip(_EDGE, 1 - _EDGE)
            if not extra:
                return stats.binom.logpmf(counts, trials, chance)
            size = 1 / extra - 1
            return stats.betabinom.logpmf(counts, trials, size * chance, size * (1 - chance))
        average = mean.mean()
        dispersion = alpha + extra / (1 - extra) * (alpha + 1 / average)
        if not dispersion:
            return stats.poisson.logpmf(counts, mean)
        return stats.nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * mean))

    def zero_inflated(share: float) -> float:
        rest = np.log1p(-share) + log_chances(means / (1 - share), 0)
        return float(np.where(counts == 0, np.logaddexp(np.log(share), rest), rest).sum())

    overdispersed = max(log_chances(means, extra).sum() for extra in _GRID)
    return EXCESS_ZEROS if max(map(zero_inflated, _GRID)) > overdispersed else OVERDISPERSION


class PooledWithChecks(Adapter):
    """The log of a weighted mean of reciprocal p-values: the inner statistic's and the checks'.

    Those p-values come from gamma laws with a pilot's moments. They need only be rough, since the
    observed value and the resamples are pooled by the same function.
    """

    def __init__(self, inner: Statistic, pilot: Scores) -> None:
        super().__init__(inner)
        self.components = {**(inner.components or _DEPENDENCE), **CHECKS}
        self.rounding = 1e-4  # the adaptive statistic's
        self._dependence_moments = _moments(pilot.tested[:, None], 0)
        self._check_moments = _moments(pilot.parts["check"], _CONTINUITY)

    def observe(self) -> Scores:
        return self._pool(self._inner.observe())

    def evaluate(self, resamples: NDArray) -> Scores:
        return self._pool(self._inner.evaluate(resamples))

    def tail_beyond(self, observed: float, null: NDArray) -> float:
        return fitted_exponential_tail(observed, null)

    def report(self, values: NDArray) -> NDArray:
        return values

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        no_columns = np.empty(0, np.intp)
        inner = [name for name in wanted if name in self._inner.components]
        named = self._inner.carriers(order, inner) if inner else {}
        return dict.fromkeys(wanted, (no_columns, no_columns)) | named

    def _pool(self, scores: Scores) -> Scores:
        if self._inner.components:  # which are on the scale of -log p, and carry their weights
            dependence = scores.parts["component"]
        else:
            dependence = surprise(scores.tested[:, None], *self._dependence_moments)
        checks = surprise(scores.parts["check"], *self._check_moments)
        terms = np.hstack(
            [dependence + np.log1p(-len(CHECKS) * _CHECK_WEIGHT), checks + np.log(_CHECK_WEIGHT)]
        )
        return Scores(np.logaddexp.reduce(terms, axis=1), {"component": terms})


def _moments(pilot: NDArray, added_variance: NDArray | float) -> tuple[NDArray, NDArray, NDArray]:
    """The mean, standard deviation and skewness of each column."""
    mean = pilot.mean(axis=0)
    std = np.sqrt(pilot.var(axis=0) + added_variance)
    scores = (pilot - mean) / np.where(std > 0, std, np.inf)
    return mean, std, np.mean(scores**3, axis=0)
