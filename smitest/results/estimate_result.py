"""The result of estimating a sliced measure."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import pandas as pd
from numpy.typing import NDArray

from ..estimators.averaging import Estimation
from ..estimators.sampling_error import sampling_margins
from ..inputs.checks import check_between, check_flag, check_jobs
from ..inputs.sample import Description
from ..runtime.threads import thread_limit
from .frozen import Frozen
from .wording import number, seed_fact

if TYPE_CHECKING:
    from .report import Report


@dataclass(frozen=True, eq=False)
class EstimateResult(Frozen):
    """An estimate of a sliced measure. ``float(result)`` is the estimate.

    Attributes
    ----------
    measure, estimator : str
        What was estimated, and how on each slice.
    estimate : float
        In nats. It is never clipped, so an information may come out slightly negative.
    mc_std_error : float
        The standard error from using finitely many slices. `conf_int` adds that of the sample.
    slice_values : ndarray
        The estimate on each slice. Their mean is a noisier version of `estimate`, which also uses
        the slices' Gaussian parts as a control variate.
    gaussian_part : float
        The measure for a Gaussian law with the data's covariance.
    slice_dim : int
        The dimension of each projection.
    seed : int
        Pass it as `rng` to repeat the run.
    """

    measure: str
    estimator: str
    estimate: float
    mc_std_error: float
    slice_values: NDArray = field(repr=False)
    gaussian_part: float
    slice_dim: int
    seed: int
    data: Description | None = field(repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    _estimation: Estimation | None = field(default=None, repr=False)
    _data_removed: bool = field(default=False, repr=False)

    def __float__(self) -> float:
        return self.estimate

    @property
    def residual(self) -> float:
        """The estimate less its Gaussian part."""
        return self.estimate - self.gaussian_part

    @property
    def n_slices(self) -> int:
        """The number of slices used."""
        return len(self.slice_values)

    @property
    def nobs(self) -> int | None:
        """The number of rows used, or None for a law given by its covariances."""
        return self.data.nobs if self.data else None

    def conf_int(
        self, alpha: float = 0.05, *, n_jobs: int | None = None, progress: bool = True
    ) -> tuple[float, float]:
        """A 1 - alpha interval for the population's value, from independent rows.

        It covers sampling and Monte Carlo error, and reaches further on the side to which the
        estimate drifts as rows are added. It costs about eight default estimates.
        """
        alpha, progress = check_between("alpha", alpha), check_flag("progress", progress)
        if self._data_removed:
            raise ValueError(
                "conf_int needs the rows, which remove_data() left out. Call it on the original "
                "result, and share the interval beside this one."
            )
        if self._estimation is None:
            raise ValueError(
                "A sampling interval needs data that vary, and the estimator 'ksg', 'kl', 'kde' or "
                "'gaussian'. See mc_std_error for the Monte Carlo error."
            )
        with thread_limit(check_jobs("n_jobs", n_jobs)):
            below, above = sampling_margins(
                self._estimation, self.mc_std_error, alpha, self.seed, progress
            )
        return self.estimate - below, self.estimate + above

    def remove_data(self) -> Self:
        """A copy that holds none of the rows, for sharing. It can no longer give `conf_int`."""
        if self._estimation is None:
            return self
        return replace(self, _estimation=None, _data_removed=True)

    def summary_frame(self) -> pd.DataFrame:
        """The figures as one row."""
        names = "estimate", "mc_std_error", "gaussian_part", "residual", "n_slices", "nobs"
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=[self.measure])

    def summary(self) -> "Report":
        """A table."""
        from .report import Report, Table, data_facts

        facts = [
            *(data_facts(self.data) if self.data else []),
            ("Estimator", self.estimator),
            ("Slices", f"{self.n_slices:,} of dimension {self.slice_dim}"),
            ("Estimate (nats)", number(self.estimate)),
            ("Monte Carlo s.e.", number(self.mc_std_error)),
            ("Gaussian part", number(self.gaussian_part)),
            ("Residual", number(self.residual)),
            seed_fact(self.seed),
        ]
        return Report([Table(facts, title=self.measure)], self.notes)
