"""Test whether x and y are independent: by SMI, by HSIC, by distance correlation, or by all."""

from collections.abc import Iterable
from typing import Any

from .inference.baselines import check_rows
from .inference.diagnostics import check_design
from .inference.plans import make_plan
from .inputs.sample import read_sample
from .inputs.seeds import RandomSource
from .kernels.launch import thread_limit
from .procedures.options import SMI_ESTIMATORS, Options, check_lags, check_options
from .procedures.single import run_tests
from .residuals import run_on_residuals
from .results.independence import ComparisonResult, IndependenceResult


def smi_test(
    x: Any,
    y: Any,
    *,
    estimator: str = "adaptive",
    method: str = "permutation",
    n_resamples: int = 999,
    stop_after: int | None = None,
    n_slices: int | None = None,
    n_neighbors: int = 3,
    slice_dim: int = 1,
    standardize: bool = True,
    given: Any = None,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    lags: int | Iterable[int] | None = None,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> IndependenceResult:
    """Test whether x and y are independent, by sliced mutual information.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Rows are observations. Text and categorical columns become indicators.
    estimator : {"adaptive", "ksg"}
        "adaptive" pools several views of the slices, and says which kind of dependence it found.
        "ksg" is the published test, whose statistic is the SMI estimate.
    method : {"permutation", "gamma"}
        "permutation" counts resamples. "gamma" fits the null's tail, which is faster and can give
        p-values below ``1 / (1 + n_resamples)``.
    n_resamples : int
        The number of resamples. With independent rows, "gamma" mostly needs none, or 159.
    stop_after : int, optional
        Stop once this many resamples have reached the observed value. The p-value stays valid, and
        is unchanged if below ``stop_after / (1 + n_resamples)``.
    n_slices : int, optional
        The number of random directions. By default up to 32 a side for "adaptive", which crosses
        them, and 1,000 pairs for "ksg".
    n_neighbors : int
        For the KSG estimate of SMI.
    slice_dim : int
        The dimension of each projection; above 1, for "ksg" only.
    standardize : bool
        Give every column unit scale first, so that units do not matter.
    given : array_like, optional
        Covariates to condition on; see `conditional_smi_test`.
    strata : array_like, optional
        One or several columns of labels. Tests for dependence within the groups.
    clusters : array_like, optional
        Labels of groups whose rows are not independent. Whole clusters are resampled.
    time_series : bool
        Rows follow one another in time; with `strata`, within each stratum.
    lags : int or sequence of int, optional
        Test these lags of a time series at once. An integer h means -h to h. At a positive lag, x
        comes before y.
    missing : {"raise", "drop"}
        What to do with rows that have a missing value or label.
    n_jobs : int, optional
        The number of cores; all by default. The result does not depend on it.
    progress : bool
        Show a progress bar once the run has taken two seconds.
    rng : int, Generator, SeedSequence or RandomState, optional
        The source of randomness.

    Returns
    -------
    IndependenceResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 200, 5))
    >>> statistic, pvalue = smitest.smi_test(x, np.abs(x) + noise, rng=0)
    >>> pvalue
    0.001
    """
    options = check_options(
        method, n_resamples, stop_after, standardize, n_jobs, progress, rng,
        estimator, n_slices, n_neighbors, slice_dim,
    )  # fmt: skip
    design = {"strata": strata, "clusters": clusters, "time_series": time_series}
    return _run([estimator], x, y, given, design, lags, missing, options)[0]


def conditional_smi_test(x: Any, y: Any, z: Any, **options: Any) -> IndependenceResult:
    """Test whether x and y are independent given all of z.

    For a discrete z, rows are permuted within its values and the test is exact. For a continuous
    z, x and y are replaced by residuals from a smooth regression on z, which are permuted among
    near neighbours in z, and the test is approximate.

    This is ``smi_test(x, y, given=z)``, and takes the same options. `hsic_test`, `dcor_test` and
    `compare` take `given` too.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> z, a, b = np.random.default_rng(0).standard_normal((3, 300))
    >>> smitest.conditional_smi_test(z**2 + a, z**2 + b, z, rng=0).pvalue > 0.05
    True
    """
    if z is None:
        raise TypeError("z must hold the covariates; with none, use smi_test.")
    return smi_test(x, y, given=z, **options)


def hsic_test(
    x: Any,
    y: Any,
    *,
    method: str = "permutation",
    n_resamples: int = 999,
    stop_after: int | None = None,
    standardize: bool = False,
    given: Any = None,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    lags: int | Iterable[int] | None = None,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> IndependenceResult:
    """Test independence by the Hilbert-Schmidt independence criterion, on up to 10,000 rows.

    The statistic is trace(KHLH) / n², with Gaussian kernels whose bandwidth is the median non-zero
    distance. The options are those of `smi_test`.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.random.default_rng(0).standard_normal(100)
    >>> smitest.hsic_test(x, x**2, rng=0).pvalue
    0.001
    """
    options = check_options(method, n_resamples, stop_after, standardize, n_jobs, progress, rng)
    design = {"strata": strata, "clusters": clusters, "time_series": time_series}
    return _run(["hsic"], x, y, given, design, lags, missing, options)[0]


def dcor_test(
    x: Any,
    y: Any,
    *,
    method: str = "permutation",
    n_resamples: int = 999,
    stop_after: int | None = None,
    standardize: bool = False,
    given: Any = None,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    lags: int | Iterable[int] | None = None,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> IndependenceResult:
    """Test independence by distance correlation, on up to 10,000 rows.

    The statistic is the distance correlation. The options are those of `smi_test`.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.arange(20.0)
    >>> round(smitest.dcor_test(x, 2 * x, rng=0).statistic, 6)
    1.0
    """
    options = check_options(method, n_resamples, stop_after, standardize, n_jobs, progress, rng)
    design = {"strata": strata, "clusters": clusters, "time_series": time_series}
    return _run(["dcor"], x, y, given, design, lags, missing, options)[0]


def compare(
    x: Any,
    y: Any = None,
    *,
    estimator: str = "adaptive",
    method: str = "permutation",
    n_resamples: int = 999,
    stop_after: int | None = None,
    n_slices: int | None = None,
    n_neighbors: int = 3,
    slice_dim: int = 1,
    standardize: bool = True,
    given: Any = None,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    lags: int | Iterable[int] | None = None,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> ComparisonResult:
    """Run the SMI, HSIC, dCor and linear tests on the same rows, scaling and resamples.

    The options are those of `smi_test`. Given a fitted linear model and no y, it compares the
    first three as in `residual_test`.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.linspace(-1, 1, 100)
    >>> smitest.compare(x, x**2, rng=0)
    ComparisonResult(smi: p=0.001, hsic: p=0.001, dcor: p=0.001, linear: p=1)
    """
    options = check_options(
        method, n_resamples, stop_after, standardize, n_jobs, progress, rng,
        estimator, n_slices, n_neighbors, slice_dim,
    )  # fmt: skip
    design = {"strata": strata, "clusters": clusters, "time_series": time_series}
    if y is not None:
        results = _run(
            [estimator, "hsic", "dcor", "linear"], x, y, given, design, lags, missing, options
        )
    elif given is None and lags is None and hasattr(x, "model"):
        results = run_on_residuals([estimator, "hsic", "dcor"], x, design, missing, options)
    else:
        raise TypeError("compare needs x and y, or a fitted linear model with no given= or lags=.")
    return ComparisonResult(dict(zip(("smi", "hsic", "dcor", "linear"), results, strict=False)))


def _run(
    names: list[str],
    x: Any,
    y: Any,
    given: Any,
    design: dict[str, Any],
    lags: int | Iterable[int] | None,
    missing: str,
    options: Options,
) -> list[IndependenceResult]:
    arguments = {"x": x, "y": y} | ({} if given is None else {"z": given})
    sample = read_sample(arguments, missing=missing, **design)
    if names[-1] not in SMI_ESTIMATORS:
        check_rows(sample.nobs)
    with thread_limit(options.n_jobs):
        plan = make_plan(sample, check_lags(lags), options.settings.seed)
        plan.notes.extend(check_design(sample))
        return run_tests(names, sample, plan, options)
