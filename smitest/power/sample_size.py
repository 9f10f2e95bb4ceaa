"""Power and sample size for one test, in the manner of statsmodels' power classes."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.checks import check_between, check_count
from ..inputs.sample import MIN_ROWS
from ..inputs.seeds import RandomSource, resolve_seed
from .study import make_cells, make_trials, power_study, simulate
from .trials import read_draw, read_tests

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_ROWS = 8  # where the doubling starts
_SCOUT_TRIALS = 40  # enough to tell which side of the target a size is on


class SampleSize(int):
    """A number of rows, with the uncertainty that simulation leaves in it."""

    _log_error: float

    def __new__(cls, nobs: int, log_error: float = 0.0) -> Self:
        size = super().__new__(cls, nobs)
        size._log_error = log_error
        return size

    @property
    def nobs(self) -> int:
        """The number as a plain integer."""
        return int(self)

    def conf_int(self, alpha: float = 0.05) -> tuple[int, int]:
        """A 1 - alpha interval for the number that endless simulation would give."""
        factor = math.exp(ndtri(1 - check_between("alpha", alpha) / 2) * self._log_error)
        return math.floor(self / factor), math.ceil(self * factor)

    def __repr__(self) -> str:
        return "SampleSize({}, 95% interval {} to {})".format(int(self), *self.conf_int())

    __str__ = int.__repr__


class SimulatedPower:
    """The power of one test against one alternative, by simulation.

    Parameters
    ----------
    test : str or callable
        As one of the `tests` of `power_study`.
    draw, n_trials, n_resamples, n_jobs, progress, rng
        As in `power_study`.

    Examples
    --------
    >>> from smitest import power
    >>> analysis = power.SimulatedPower("dcor", "coordinates", n_trials=100, rng=0)
    >>> 12 < analysis.solve_power(power=0.8) < 20
    True
    """

    def __init__(
        self,
        test: Any,
        draw: Any,
        *,
        n_trials: int = 500,
        n_resamples: int = 199,
        n_jobs: int | None = None,
        progress: bool = True,
        rng: RandomSource = None,
    ) -> None:
        self._tests, self._draw = read_tests([test]), read_draw(draw)
        self._n_trials, self._n_resamples = check_count("n_trials", n_trials), n_resamples
        self._n_jobs, self._progress, self.seed = n_jobs, progress, resolve_seed(rng)

    def power(self, nobs: int | Iterable[int], alpha: float = 0.05) -> Any:
        """The share of trials that reject: a float, or an array for several sample sizes."""
        shares = self._rejections(nobs, alpha, range(self._n_trials)) / self._n_trials
        return shares if isinstance(nobs, Iterable) else float(shares[0])

    def solve_power(
        self, power: float = 0.8, alpha: float = 0.05, *, max_nobs: int = 10_000
    ) -> SampleSize:
        """The number of rows at which the test has this power.

        It doubles the sample size until the power is passed, then fits a probit curve in log n to
        about ``3 * n_trials`` trials around that point.
        """
        check_between("power", power, low=check_between("alpha", alpha))
        most = min(
            check_count("max_nobs", max_nobs, _FEWEST_ROWS),
            getattr(self._draw, "max_nobs", max_nobs),
        )
        guess = self._scout(power, alpha, most)
        sizes, hits, count = np.empty(0), np.empty(0), max(self._n_trials // 2, _SCOUT_TRIALS)
        for step, spread in enumerate((1.6, 1.3, 1.3)):
            tried = np.round(guess * np.array([1 / spread, spread])).clip(MIN_ROWS, most)
            numbers = range(_SCOUT_TRIALS + step * count, _SCOUT_TRIALS + (step + 1) * count)
            sizes = np.append(sizes, tried)
            hits = np.append(hits, self._rejections(tried, alpha, numbers))
            centre, error = _crossing(np.log(sizes), hits, count, power)
            guess = float(np.exp(np.clip(centre, np.log(sizes.min() / 2), np.log(2 * sizes.max()))))
        if guess > most:
            raise ValueError(f"The power does not reach {power:g} within {most:,} rows.")
        return SampleSize(max(math.ceil(guess), MIN_ROWS), min(error, 3.0))

    def plot_power(self, nobs: Iterable[int], alpha: float = 0.05, **grid: Any) -> "Figure":
        """Draw power against sample size. Keywords of `draw`, with lists of values, add curves."""
        study = power_study(
            self._draw, nobs=nobs, grid=grid, tests=self._tests, n_trials=self._n_trials,
            alpha=alpha, n_resamples=self._n_resamples, n_jobs=self._n_jobs,
            progress=self._progress, rng=self.seed,
        )  # fmt: skip
        return study.plot()

    def _rejections(self, nobs: Any, alpha: float, numbers: range) -> NDArray:
        trials = make_trials(self._draw, self._tests, alpha, self._n_resamples, self.seed)
        cells = make_cells(nobs, None)
        records = simulate(trials, cells, numbers, False, self._n_jobs, self._progress)
        return np.sum(records[:, :, 0, 0] <= alpha, axis=1)

    def _scout(self, power: float, alpha: float, most: int) -> float:
        nobs = min(_FEWEST_ROWS, most)
        while (
            found := self._rejections(nobs, alpha, range(_SCOUT_TRIALS))[0] / _SCOUT_TRIALS
        ) < power:
            if nobs == most and found > power - 0.15:
                break
            if nobs == most:
                raise ValueError(
                    f"The power does not reach {power:g} within {most:,} rows, the limit of "
                    f"max_nobs or of the pilot data: there it is about {found:.2f}."
                )
            nobs = min(2 * nobs, most)
        return nobs / math.sqrt(2)


def _crossing(logs: NDArray, hits: NDArray, count: int, power: float) -> tuple[float, float]:
    """Where a probit line reaches `power`, and its standard error, by Berkson's weighted fit."""
    shares = (hits + 0.5) / (count + 1)
    probits = ndtri(shares) - ndtri(power)
    weights = count * np.exp(-(ndtri(shares) ** 2)) / (2 * np.pi * shares * (1 - shares))
    centre, level = np.average(logs, weights=weights), np.average(probits, weights=weights)
    spread = max(weights @ (logs - centre) ** 2, 1e-9)
    slope = max(weights @ ((logs - centre) * probits) / spread, 0.05)
    offset = -level / slope
    return float(centre + offset), float(np.sqrt(1 / weights.sum() + offset**2 / spread) / slope)
