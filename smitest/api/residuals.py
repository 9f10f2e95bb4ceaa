"""Test whether a fitted model has missed something."""

from dataclasses import replace
from typing import Any, Unpack

from ..designs.models.counts import CHECKS
from ..designs.models.generalised import Generalised
from ..designs.residuals import read_model
from ..inputs.formulas import model_matrices, read_names
from ..inputs.options import Settings, SmiOptions, read_options, takes_options
from ..inputs.sample import complete_rows
from ..inputs.tables import read_table
from ..pipeline import extensions_of, read, run_tests
from ..results.count_result import CountModelResult
from ..results.independence_result import NAMING_LEVEL, IndependenceResult


@takes_options()
def residual_test(
    fitted_model: Any, *, test: str = "smi", **options: Unpack[SmiOptions]
) -> IndependenceResult:
    """Test a model's errors against its regressors, refitting it on every resample.

    It detects an omitted nonlinearity, and a variance or shape that changes with the regressors. In a
    model of counts it also detects overdispersion and excess zeros, which `components` then lists.

    Parameters
    ----------
    fitted_model : statsmodels results
        From ``OLS``, ``WLS`` or ``GLS``, whose whitened residuals are tested; or from ``GLM``,
        ``Logit``, ``Probit``, ``Poisson`` or ``NegativeBinomial``, whose randomised quantile
        residuals are. A cluster or HAC covariance sets the design. pandas labels for `strata`,
        `clusters` or `time` are matched to the model's rows by index, or by position if it was
        fitted on arrays. A formula is fitted by OLS.
    test : {"smi", "hsic", "dcor"}
        The statistic.
    {options}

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
    extensions, given = extensions_of(options)
    columns, given = read_names(given, extensions.labels)
    settings = read_options(residual_test, given, extensions)
    if isinstance(fitted_model, str):
        fitted_model = _fit_least_squares(fitted_model, columns, settings.missing)
    return run_on_residuals([test], fitted_model, settings)[0]


def run_on_residuals(names: list[str], fitted: Any, settings: Settings) -> list[IndependenceResult]:
    """The named statistics, on the same refits."""
    regressors, residuals, model, settings = read_model(fitted, settings)
    sample = replace(read(regressors, residuals, settings), model=model)
    results = run_tests(names, sample, settings)
    checked = any(row.component in CHECKS for row in results[0]._components)
    if checked and isinstance(model, Generalised):
        return [CountModelResult.of(result, _fault(result, model)) for result in results]
    return results


def _fault(result: IndependenceResult, model: Generalised) -> str | None:
    """The check that finds a fault in the counts; the likelier fault, if both do."""
    significant = (row.component for row in result._components if row.pvalue <= NAMING_LEVEL)
    found = [name for name in significant if name in CHECKS]
    return model.likelier_fault() if len(found) > 1 else next(iter(found), None)


def _fit_least_squares(formula: str, data: Any, missing: str) -> Any:
    from statsmodels.regression.linear_model import OLS

    response, regressors = model_matrices(formula, data)
    complete_rows([read_table(regressors, "x"), read_table(response, "y")], missing)
    return OLS(response, regressors, missing="drop").fit()
