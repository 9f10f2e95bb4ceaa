"""Test whether x and y are independent: by SMI, by HSIC, by distance correlation, or by all."""

from dataclasses import replace
from typing import Any, Unpack

from ..designs import granger
from ..inputs.canonical import canonical
from ..inputs.checks import check_count
from ..inputs.options import (
    GrangerOptions,
    IndependenceOptions,
    SmiOptions,
    takes_options,
)
from ..pipeline import read, read_call, run_tests
from ..results.comparison_result import ComparisonResult
from ..results.independence_result import IndependenceResult
from .residuals import run_on_residuals

_MOST_GRANGER_LAGS = 100


@takes_options()
def smi_test(x: Any, y: Any = None, **options: Unpack[SmiOptions]) -> IndependenceResult:
    """Test whether x and y are independent, by sliced mutual information.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Rows are observations. Text and categorical columns become indicators. With `data`, x may be a
        formula instead.
    {options}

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
    x, y, settings = read_call(smi_test, x, y, options)
    return run_tests(["smi"], read(x, y, settings), settings)[0]


def conditional_smi_test(
    x: Any, y: Any = None, z: Any = None, **options: Any
) -> IndependenceResult:
    """Test whether x and y are independent given all of z.

    If z is one label, or has ten rows for each of its values, rows are permuted within those and the
    test is exact. Otherwise features of x and of y are regressed on z, the wild bootstrap calibrates
    their products, and the test is approximate.

    This is ``smi_test(x, y, given=z)``, and takes the same options. `hsic_test`, `dcor_test` and
    `compare` take `given` too.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> z, a, b = np.random.default_rng(0).standard_normal((3, 300))
    >>> smitest.conditional_smi_test(z**2 + a, z**2 + b, z, rng=0).pvalue > 0.05
    True
    """
    if z is None and not (isinstance(x, str) and "|" in x):
        raise TypeError("z must hold the covariates; with none, use smi_test.")
    return smi_test(x, y, given=z, **options)


@takes_options(standardize=False)
def hsic_test(x: Any, y: Any = None, **options: Unpack[IndependenceOptions]) -> IndependenceResult:
    """Test independence by the Hilbert-Schmidt independence criterion, on up to 10,000 rows.

    The statistic is trace(KHLH) / n², with Gaussian kernels whose bandwidth is the median non-zero
    distance.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.random.default_rng(0).standard_normal(100)
    >>> smitest.hsic_test(x, x**2, rng=0).pvalue
    0.001
    """
    x, y, settings = read_call(hsic_test, x, y, options)
    return run_tests(["hsic"], read(x, y, settings), settings)[0]


@takes_options(standardize=False)
def dcor_test(x: Any, y: Any = None, **options: Unpack[IndependenceOptions]) -> IndependenceResult:
    """Test independence by distance correlation: on up to 10,000 rows, or any for two columns.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.arange(20.0)
    >>> round(smitest.dcor_test(x, 2 * x, rng=0).statistic, 6)
    1.0
    """
    x, y, settings = read_call(dcor_test, x, y, options)
    return run_tests(["dcor"], read(x, y, settings), settings)[0]


@takes_options()
def compare(x: Any, y: Any = None, **options: Unpack[SmiOptions]) -> ComparisonResult:
    """Run the SMI, HSIC, dCor and linear tests on the same rows, scaling and resamples.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Given a fitted model and no y, it compares the first three tests as in `residual_test`.
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.linspace(-1, 1, 100)
    >>> smitest.compare(x, x**2, rng=0)
    ComparisonResult(smi: p=0.001, hsic: p=0.001, dcor: p=0.001, linear: p=1)
    """
    x, y, settings = read_call(compare, x, y, options, needs_y=False)
    names = ["smi", "hsic", "dcor", "linear"]
    if y is not None:
        results = run_tests(names, read(x, y, settings), settings)
    elif hasattr(x, "model"):
        results = run_on_residuals(names[:3], x, settings)
    else:
        raise TypeError("compare needs x and y, or a fitted model.")
    return ComparisonResult(dict(zip(names, results, strict=False)))


@takes_options()
def granger_test(
    x: Any,
    y: Any = None,
    *,
    lags: int | None = None,
    test: str = "smi",
    **options: Unpack[GrangerOptions],
) -> IndependenceResult:
    """Test whether x's past tells of y, in any way, beyond y's own past.

    A linear trend, the calendar and clear cycles are allowed for, and so is the past of any series
    `given`. The series may wander, as prices do.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Rows in time order, or with dates in the index or in `time`.
    lags : int, optional
        How many past values of x to test. By default the data choose. At least as many of y's are
        conditioned on, and more if y needs them.
    test : {"smi", "hsic", "dcor"}
        The statistic.
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 301))
    >>> smitest.granger_test(x[1:], x[:-1] ** 2 + noise[1:], rng=0).pvalue
    0.001
    """
    x, y, settings = read_call(granger_test, x, y, options)
    lags = None if lags is None else check_count("lags", lags, most=_MOST_GRANGER_LAGS)
    sample = read(x, y, replace(settings, regressor=None))  # the past is always a covariate
    lagged, pasts = granger.with_pasts(canonical(sample), lags)
    (result,) = run_tests([test], lagged, settings, [pasts.resolve])
    unused = sample.nobs - result.nobs
    return replace(result, data=replace(result.data, n_dropped=sample.n_dropped, n_unused=unused))
