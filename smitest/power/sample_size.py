"""Power, sample size and detectable effect for one test, in the manner of statsmodels."""

import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.checks import check_between, check_count
from ..inputs.sample import MIN_ROWS, warn
from ..inputs.seeds import RandomSource, resolve_seed
from ..results.power_result import PowerResult
from .answers import EffectSize, SampleSize
from .arguments import make_cells, read_draw, read_tests
from .ledger import EFFECT, NoTrialError, Terms
from .pilot.generator import Pilot
from .solving import Axis, solve
from .study import power_study, simulate
from .trials import Trials, taken_by

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_ROWS = 8  # where the doubling starts
_REFUSED_ROWS = 600  # up to which a design may have too few clusters or rows
_FIRST_EFFECT, _LEAST_EFFECT = 0.05, 1e-12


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
    >>> 0.35 < analysis.solve_power(power=0.8, nobs=50) < 0.55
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
        self._n_trials = check_count("n_trials", n_trials)
        self._n_resamples = n_resamples
        self._n_jobs = n_jobs
        self._progress = progress
        self.seed = resolve_seed(rng)

    def power(self, nobs: int | Iterable[int], alpha: float = 0.05) -> Any:
        """The share of trials that reject: a float, or an array for several sample sizes."""
        study = self._simulate(nobs, {}, alpha, range(self._n_trials))
        if study.n_failed.any():
            warn(f"{study.n_failed.sum():,} failed trials count as no rejection. {study.notes[0]}")
        shares = np.mean(study.pvalues <= alpha, axis=1)
        return shares if isinstance(nobs, Iterable) else float(shares[0])

    def solve_power(
        self,
        power: float = 0.8,
        alpha: float = 0.05,
        *,
        nobs: int | None = None,
        effect_size: float | None = None,
        parameter: str = "effect",
        max_nobs: int = 10_000,
        max_effect: float = 100.0,
    ) -> SampleSize | EffectSize:
        """The rows at which the test has this power; or given `nobs`, the least such effect.

        It steps up until the power is passed, then fits a probit curve to about ``3 * n_trials``
        trials around that point. Where the power jumps or is flat there, it bisects instead.

        Parameters
        ----------
        power, alpha : float
            The power wanted, and the level.
        nobs : int, optional
            Solve for the effect that so many rows can detect.
        effect_size : float, optional
            Solve for the rows that this effect needs, in place of the draw's own.
        parameter : str
            The keyword of the draw that sets the effect. A pilot's is a multiple of its own.
        max_nobs, max_effect
            The largest values to try.
        """
        check_between("power", power, low=check_between("alpha", alpha))
        if nobs is not None and effect_size is not None:
            raise ValueError("Give nobs or effect_size, and the other is solved for; not both.")
        varied = nobs is not None or effect_size is not None
        if varied and not taken_by(self._draw, {parameter: 0}):
            raise TypeError(
                f"The draw has no keyword {parameter!r}. Name the one that sets its effect with "
                "parameter=."
            )
        if nobs is not None:
            most = check_between("max_effect", max_effect, high=math.inf)
            axis = Axis(_FIRST_EFFECT, _LEAST_EFFECT, most, 2, f"{parameter}={most:g}")
            by_effect = partial(self._count_by_effect, nobs, parameter, alpha)
            return EffectSize(*solve(by_effect, axis, power, self._n_trials))

        most = check_count("max_nobs", max_nobs, _FEWEST_ROWS)
        doubt = self._draw.doubt if isinstance(self._draw, Pilot) else None
        limit = f"max_nobs={most:,} rows"
        if doubt and doubt.pvalue > alpha:
            limit += ", and the pilot may be noise, so that the size has no upper end"
        grid = {} if effect_size is None else {parameter: effect_size}
        by_rows = partial(self._count_by_rows, grid, alpha)
        axis = Axis(_FEWEST_ROWS, MIN_ROWS, most, 1, limit)
        rows, error = solve(by_rows, axis, power, self._n_trials)
        needed_z = (ndtri(1 - alpha / 2) + ndtri(power)) / ((effect_size or 1) if doubt else 1)
        return SampleSize(math.ceil(rows), error, doubt, needed_z)

    def plot_power(self, nobs: Iterable[int], alpha: float = 0.05, **grid: Any) -> "Figure":
        """Draw power against sample size. Keywords of `draw`, with lists of values, add panels."""
        study = power_study(
            self._draw, nobs=nobs, grid=grid, tests=self._tests, n_trials=self._n_trials,
            alpha=alpha, n_resamples=self._n_resamples, n_jobs=self._n_jobs,
            progress=self._progress, rng=self.seed,
        )  # fmt: skip
        return study.plot()

    def _count_by_rows(
        self, grid: dict[str, Any], alpha: float, values: NDArray, numbers: range
    ) -> tuple[NDArray, NDArray]:
        """A design may refuse very few rows, which is no power. Failing on many is an error."""
        sizes = np.round(values)
        try:
            return sizes, np.sum(
                self._simulate(sizes, grid, alpha, numbers).pvalues <= alpha, axis=1
            )
        except NoTrialError:
            if sizes.max() > _REFUSED_ROWS:
                raise
            return sizes, np.zeros(len(sizes))

    def _count_by_effect(
        self, nobs: int, parameter: str, alpha: float, values: NDArray, numbers: range
    ) -> tuple[NDArray, NDArray]:
        study = self._simulate(nobs, {parameter: values.tolist()}, alpha, numbers)
        return values, np.sum(study.pvalues <= alpha, axis=1)

    def _simulate(
        self, nobs: Any, grid: dict[str, Any], alpha: float, numbers: range
    ) -> PowerResult:
        trials = Trials(
            self._draw, None, self._tests, Terms.checked(self.seed, alpha, self._n_resamples)
        )
        cells = make_cells(self._draw, nobs, grid)
        return simulate(trials, cells, numbers, (EFFECT,), self._n_jobs, self._progress)
