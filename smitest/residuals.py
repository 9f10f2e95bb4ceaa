"""Test whether a fitted linear model's errors are independent of its regressors."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .inference.diagnostics import check_design
from .inference.plans import make_plan
from .inference.smoothing import orthonormal
from .inputs.sample import read_sample
from .inputs.seeds import RandomSource
from .kernels.launch import thread_limit
from .procedures.options import Options, check_options, method_name
from .procedures.single import run_tests
from .results.independence import IndependenceResult


def residual_test(
    fitted_model: Any,
    *,
    test: str = "smi",
    estimator: str = "adaptive",
    method: str = "permutation",
    n_resamples: int = 999,
    stop_after: int | None = None,
    n_slices: int | None = None,
    n_neighbors: int = 3,
    standardize: bool = True,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> IndependenceResult:
    """Test a linear model's errors against its regressors, refitting it on every resample.

    It detects an omitted nonlinearity, and a variance or shape that changes with the regressors.

    Parameters
    ----------
    fitted_model : statsmodels results
        From ``OLS``, ``WLS`` or ``GLS``, with or without a formula. The whitened residuals are
        tested.
    test : {"smi", "hsic", "dcor"}
        The statistic.
    strata, clusters : array_like, optional
        A label for each row that the model used. pandas objects are matched by index.
    estimator, method, n_resamples, stop_after, n_slices, n_neighbors, standardize, time_series
        As in `smi_test`.
    missing, n_jobs, progress, rng
        As in `smi_test`.

    Returns
    -------
    IndependenceResult

    Examples
    --------
    >>> import numpy as np, smitest, statsmodels.api as sm
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 100))
    >>> fit = sm.OLS(x + x**2 + noise, sm.add_constant(x)).fit()
    >>> smitest.residual_test(fit, n_resamples=99, rng=0).pvalue
    0.01
    """
    name = method_name(test, estimator)
    options = check_options(
        method,
        n_resamples,
        stop_after,
        standardize,
        n_jobs,
        progress,
        rng,
        estimator,
        n_slices,
        n_neighbors,
    )
    design = {"strata": strata, "clusters": clusters, "time_series": time_series}
    return run_on_residuals([name], fitted_model, design, missing, options)[0]


def run_on_residuals(
    names: list[str], fitted: Any, design: dict[str, Any], missing: str, options: Options
) -> list[IndependenceResult]:
    model = _linear_model(fitted)
    index = model.data.row_labels
    regressors = pd.DataFrame(model.exog, index=index, columns=model.exog_names)
    regressors = regressors.loc[:, regressors.min() < regressors.max()]
    if regressors.empty:
        raise ValueError("The model has no regressor besides its constant.")
    errors = pd.Series(np.asarray(fitted.wresid), index=index, name="residuals")
    if errors.std() <= 1e-10 * np.abs(model.wendog).max():
        raise ValueError("The model fits exactly, so its residuals are only rounding error.")
    design = {key: _on_fitted_rows(labels, regressors.index) for key, labels in design.items()}
    sample = read_sample({"x": regressors, "y": errors}, missing=missing, **design)
    with thread_limit(options.n_jobs):
        plan = make_plan(sample, (), options.settings.seed)
        exog = model.wexog[sample.complete][plan.rows]
        basis = orthonormal(exog / np.abs(exog).max(axis=0).clip(1e-300))
        if len(basis) - basis.shape[1] < 4:
            raise ValueError("The model leaves fewer than 4 residual degrees of freedom.")
        plan = replace(
            plan,
            design=f"residuals, refitted; {plan.design}",
            hypothesis="the model's errors (y) are independent of its regressors (x)",
            exact=False,
            free=False,
            refit_basis=basis,
            notes=plan.notes + check_design(sample, model.endog[sample.complete, None]),
        )
        results = run_tests(names, sample, plan, options)
    omitted = len(getattr(model.data, "missing_row_idx", ()))
    return [replace(r, data=replace(r.data, n_dropped=r.n_dropped + omitted)) for r in results]


def _linear_model(fitted: Any) -> Any:
    from statsmodels.regression.linear_model import GLS, OLS, WLS

    model: Any = getattr(fitted, "model", None)
    if type(model) not in (OLS, WLS, GLS) or not hasattr(fitted, "wresid"):
        got = type(fitted if model is None else model).__name__
        raise TypeError(
            "residual_test needs the least-squares results of a statsmodels OLS, WLS or GLS model, "
            f"as .fit() returns them; got {got}."
        )
    if model.exog is None or np.ndim(model.endog) != 1:
        raise ValueError("The model must have one response, and must still hold its data.")
    return model


def _on_fitted_rows(labels: Any, index: pd.Index) -> Any:
    """A formula drops incomplete rows, so a column of the original frame may be longer."""
    if isinstance(labels, pd.Series | pd.DataFrame) and labels.index.is_unique:
        return labels.loc[index] if index.isin(labels.index).all() else labels
    return labels
