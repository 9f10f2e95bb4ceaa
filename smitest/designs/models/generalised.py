"""Generalised linear models: Dunn and Smyth's randomised quantile residuals, and a simulated null.

Under the true model such residuals are standard normal whatever the regressors, even if the
response is a count or a 0 or 1.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtri

from ...inputs.seeds import fixed_stream
from ..plan import Plan
from .counts import check_statistics, likelier_fault
from .covariance import MODEL_BASED
from .linear import span_of
from .refits import Refit, Refits, with_exact_ties

_MOST_STEPS, _SETTLED = 25, 1e-5  # of Fisher scoring, and the change in the linear predictor
_FULL_STEPS = 8  # after which steps shrink, since under a wrong model they can swing for ever
_MOST_HALVINGS = 30  # of a step that would leave the range of the mean
_LOG_DISPERSIONS = -12.0, 6.0  # of a negative binomial law
_SAME_FIT = 0.02  # standard errors, by which our refit may differ from the user's
_TAIL = 1e-12
_ROUNDING = 1e-9  # of a Pearson residual
_RIDGE = 1e-14  # since where classes separate, some directions lose all their weight
_DISCRETE = "Binomial", "Poisson", "NegativeBinomial"
_CONTINUOUS = "Gaussian", "Gamma", "InverseGaussian"


class Generalised:
    """`residuals` are Pearson's, which set the canonical order of the rows and are not tested."""

    row_cost = 300.0  # nanoseconds to simulate and refit one row

    @staticmethod
    def takes(fitted: Any) -> bool:
        return hasattr(fitted, "cov_type") and _family(getattr(fitted, "model", None)) is not None

    def __init__(self, fitted: Any) -> None:
        model = fitted.model
        self._family = _family(model)
        self._free_alpha = hasattr(model, "loglike_method")
        self._name = type(self._family).__name__
        self.endog = np.asarray(model.endog, float)
        self.exog = model.exog
        n, k = self.exog.shape
        self.used = np.ones(n, bool)
        self.n_omitted = len(getattr(model.data, "missing_row_idx", ()))
        offsets = (getattr(model, name, None) for name in ("offset", "exposure"))
        self._offset = sum((np.asarray(o) for o in offsets if o is not None), np.zeros(n))
        self._weights = (
            np.ones(n) * getattr(model, "var_weights", 1) * getattr(model, "n_trials", 1)
        )
        self._binary = self._name == "Binomial" and bool((self._weights == 1).all())
        self.has_counts = self._name in _DISCRETE and not self._binary
        self._check(fitted)
        given = self.exog @ np.asarray(fitted.params)[:k] + self._offset
        if not self._has_valid_means(given):
            raise ValueError(
                f"Some fitted means are negative or undefined, which the {self._name} family does "
                "not allow. Check that the fit converged, or use a link that keeps them in range, "
                "such as the log or logit."
            )
        alpha = (
            np.asarray(fitted.params)[k] if self._free_alpha else getattr(self._family, "alpha", 0)
        )
        self._span = span_of(self.exog)
        (self._linear,), (self._dispersion,) = self._fit(
            self.endog[None], np.arange(n), given, max(alpha, 1e-5)
        )
        means = self._family.link.inverse(self._linear)
        precisions = self._weights * self._family.weights(means)
        scale = self._dispersion if self._name in _CONTINUOUS else 1.0
        if not precisions @ (self._linear - given) ** 2 <= scale * _SAME_FIT:
            raise ValueError(
                "These are not the model's maximum-likelihood estimates: the fit was penalised or "
                "constrained, or did not converge. Fit the model with .fit(), and test that."
            )
        variances = scale * self._variances(means, np.arange(n), self._dispersion)
        pearson = (self.endog - means) / np.sqrt(variances + 1e-300)
        self.residuals = with_exact_ties(pearson, _ROUNDING)
        if np.ptp(self.residuals) == 0:
            raise ValueError("The model fits exactly, so its residuals are only rounding error.")

    def resampling(self, plan: Plan, rows: NDArray) -> tuple[Plan, Refits, Refit]:
        """The plan, the observed residuals, and the residuals of refits to simulated responses."""
        response = self.endog[None, rows]
        (linear,), (dispersion,) = self._fit(response, rows, self._linear[rows], self._dispersion)
        law, parameters, unit = self._law(rows, linear, dispersion)
        uniforms = fixed_stream("quantiles", self.residuals[rows, None]).random(len(rows))

        def refit(responses: NDArray) -> Refits:
            fits = self._fit(responses, rows, linear, dispersion)
            residuals = self._quantile_residuals(responses, rows, *fits, uniforms)
            if not self.has_counts:
                return Refits.unchecked(residuals)
            return Refits(residuals, self._check_statistics(responses, rows, *fits))

        def simulate(seeds: NDArray) -> Refits:
            generators = map(np.random.default_rng, seeds)
            return refit(
                np.array([law.rvs(*parameters, random_state=g) for g in generators]) / unit
            )

        observed, notes = refit(response), ["y holds randomised quantile residuals."]
        if self.has_counts:
            ((ratio, excess),), zeros = observed.checks, np.sum(response == 0)
            notes.append(
                f"Pearson's dispersion ratio is {ratio:.2f}, and {zeros:,} counts are 0 where the "
                f"model expects {abs(zeros - excess):,.1f}."
            )
            claim = f"{plan.hypothesis}, and the counts follow the fitted law"
            plan = replace(plan, hypothesis=claim)
        design = f"simulated and refitted; {plan.design}"
        plan = replace(plan, scheme=Seeds(), design=design, notes=(*plan.notes, *notes))
        return plan, observed, simulate

    def tangents(self, rows: NDArray) -> NDArray:
        """For each coefficient, the slope of the residuals' mean, up to a factor."""
        means = self._family.link.inverse(self._linear[rows])
        slopes = 1 / self._family.link.deriv(means)
        if self._binary:  # the mean of a quantile residual is that of a truncated normal law
            chances = means.clip(_TAIL, 1 - _TAIL)
            slopes *= np.exp(-(ndtri(chances) ** 2) / 2) / (chances * (1 - chances))
        else:
            slopes /= np.sqrt(self._variances(means, rows, self._dispersion) + 1e-300)
        return self.exog[rows] * slopes[:, None]

    def likelier_fault(self) -> str:
        """Overdispersion or excess zeros."""
        counts = np.round(self.endog * self._weights)
        means = self._family.link.inverse(self._linear) * self._weights
        trials = self._weights.round() if self._name == "Binomial" else None
        alpha = self._dispersion.item() if self._name == "NegativeBinomial" else 0.0
        return likelier_fault(counts, means, trials, alpha)

    def _check(self, fitted: Any) -> None:
        model, zero_or_one = fitted.model, np.isin(self.endog, (0, 1)).all()
        weighted = np.any(getattr(model, "var_weights", 1) != 1)
        # Only the weights of proportions are their trials. Others are frequencies or survey weights.
        proportions = not zero_or_one and np.all(getattr(model, "n_trials", 1) == 1)
        are_trials = self._name == "Binomial" and proportions
        if (
            np.any(getattr(model, "freq_weights", 1) != 1)
            or (weighted and self._name in _DISCRETE and not are_trials)
            or self._weights.min() <= 0
        ):
            raise ValueError(
                "Responses cannot be simulated under these weights. Fit the model to one row for "
                "each observation, with an exposure for a rate, or with successes and failures as "
                "two columns for binomial trials."
            )
        counts = np.append(self.endog * self._weights, self._weights)
        whole = np.allclose(counts, counts.round())
        if self._name in _DISCRETE and (fitted.scale != 1 or not whole):
            raise ValueError(
                "This is a quasi-likelihood fit, with a free scale or a response that is no count, "
                "so it has no law to simulate. For overdispersed counts, fit NegativeBinomial."
            )
        robust = str(fitted.cov_type).lower() not in MODEL_BASED
        if zero_or_one and robust and self._name != "Binomial":
            raise ValueError(
                f"A {self._name} model of a 0 or 1 with a robust covariance is a quasi-likelihood "
                "fit: the response does not follow that law. Fit the Binomial family with the same "
                "link, and test that."
            )

    def _has_valid_means(self, linear: NDArray) -> NDArray:
        """For each row of linear predictors."""
        with np.errstate(all="ignore"):
            means = self._family.link.inverse(linear)
        least = -np.inf if self._name == "Gaussian" else 0
        return (means.min(axis=-1) >= least) & (means.max(axis=-1) < np.inf)

    def _variances(self, means: NDArray, rows: NDArray, dispersions: NDArray) -> NDArray:
        """Of the responses, in units of a continuous family's scale."""
        if self._name == "NegativeBinomial":
            return means + dispersions * means**2
        return self._family.variance(means) / self._weights[rows]

    def _fit(
        self, responses: NDArray, rows: NDArray, start: NDArray, dispersion: NDArray | float
    ) -> tuple[NDArray, NDArray]:
        """For each response, a row of the linear predictor and of the dispersion, from nearby values."""
        linear = np.tile(start, (len(responses), 1))
        dispersions = np.full((len(responses), 1), dispersion)
        moving = np.arange(len(responses))
        for count in range(_MOST_STEPS):
            damping = 1 + count // _FULL_STEPS
            found = self._step(
                responses[moving], rows, linear[moving], dispersions[moving], damping
            )
            linear[moving], dispersions[moving], settled = found
            if not len(moving := moving[~settled]):
                break
        return linear, dispersions

    def _step(
        self, responses: NDArray, rows: NDArray, linear: NDArray, dispersions: NDArray, damping: int
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Of Fisher scoring: the new predictors and dispersions, and which fits have settled."""
        link, span = self._family.link, self._span.take(rows, axis=1)
        means = link.inverse(linear)
        if self._free_alpha:
            dispersions = np.array(list(map(_best_dispersion, responses, means)))[:, None]
        variances = self._variances(means, rows, dispersions)
        if self._name in _CONTINUOUS:
            squares = np.sum((responses - means) ** 2 / variances, axis=1, keepdims=True)
            dispersions = squares / (len(rows) - len(span))

        slopes = link.deriv(means)
        precisions = 1 / (variances * slopes**2 + 1e-300)
        working = (responses - means) * slopes
        steps = _weighted_fits(span, precisions, working) / damping
        for _ in range(_MOST_HALVINGS):
            if not (beyond := ~self._has_valid_means(linear + steps)).any():
                break
            steps[beyond] /= 2
        else:
            steps[beyond] = 0
        moved, misfit = (np.max(part * part * precisions, axis=1) for part in (steps, working))
        return linear + steps, dispersions, moved < _SETTLED**2 * misfit

    def _law(self, rows: NDArray, linear: NDArray, dispersion: NDArray) -> tuple[Any, Any, Any]:
        """A SciPy law, its parameters, and the multiple of the response that follows it."""
        from scipy import stats

        mean = self._family.link.inverse(linear)
        weights = self._weights[rows]
        scale = dispersion / weights
        match self._name:
            case "Binomial" if self._binary:
                return _Bernoulli, (mean.clip(0, 1),), 1
            case "Binomial":
                return stats.binom, (weights.round().astype(int), mean.clip(0, 1)), weights
            case "Poisson":
                return stats.poisson, (mean,), 1
            case "NegativeBinomial":
                return stats.nbinom, (1 / scale, 1 / (1 + scale * mean)), 1
            case "Gaussian":
                return stats.norm, (mean, np.sqrt(scale)), 1
            case "Gamma":
                return stats.gamma, (1 / scale, 0, mean * scale), 1
        return stats.invgauss, (mean * scale, 0, 1 / scale), 1

    def _check_statistics(
        self, responses: NDArray, rows: NDArray, linear: NDArray, dispersions: NDArray
    ) -> NDArray:
        law, parameters, _ = self._law(rows, linear, dispersions)
        means = self._family.link.inverse(linear)
        variances = self._variances(means, rows, dispersions)
        df_resid = len(rows) - len(self._span)
        return check_statistics(responses, means, variances, law.pmf(0, *parameters), df_resid)

    def _quantile_residuals(
        self,
        response: NDArray,
        rows: NDArray,
        linear: NDArray,
        dispersion: NDArray,
        uniforms: NDArray,
    ) -> NDArray:
        law, parameters, unit = self._law(rows, linear, dispersion)
        if self._name in _DISCRETE:
            counts = np.round(response * unit)
            below = law.cdf(counts - 1, *parameters)
            above = law.cdf(counts, *parameters)
            quantiles = below + uniforms * (above - below)
        else:
            quantiles = law.cdf(response, *parameters)
        return ndtri(quantiles.clip(_TAIL, 1 - _TAIL))


class _Bernoulli:
    """In place of SciPy's, whose `cdf` would outlast the refits."""

    @staticmethod
    def rvs(chances: NDArray, random_state: np.random.Generator) -> NDArray:
        return random_state.random(len(chances)) < chances

    @staticmethod
    def cdf(counts: NDArray, chances: NDArray) -> NDArray:
        return (counts >= 0) - chances * (counts == 0)


class Seeds:
    """A seed for each simulation."""

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        return (rng.random((size, 1)) * 2**53).astype(np.int64)


def _family(model: Any) -> Any:
    """The model's statsmodels family, or None if it has none that can be simulated."""
    from statsmodels.discrete import discrete_model as discrete
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    if type(model) is GLM:
        return model.family if type(model.family).__name__ in _DISCRETE + _CONTINUOUS else None
    if type(model) in (discrete.Logit, discrete.Probit):
        return families.Binomial(model.link)
    if type(model) is discrete.Poisson:
        return families.Poisson()
    quadratic = type(model) is discrete.NegativeBinomial and model.loglike_method == "nb2"
    return families.NegativeBinomial(alpha=1.0) if quadratic else None


def _weighted_fits(span: NDArray, weights: NDArray, targets: NDArray) -> NDArray:
    """The fitted values of each row of `targets`, under its own row of `weights`."""
    weighted = span * weights[:, None]
    grams = weighted @ span.T
    grams += _RIDGE * np.trace(grams, axis1=1, axis2=2)[:, None, None] * np.eye(len(span))
    return (np.linalg.solve(grams, weighted @ targets[:, :, None]).mT @ span)[:, 0]


def _best_dispersion(counts: NDArray, means: NDArray) -> float:
    from scipy.optimize import minimize_scalar

    levels, repeats = np.unique(counts, return_counts=True)

    def cost(log_dispersion: float) -> float:
        size = np.exp(-log_dispersion)
        shapes = gammaln(levels + size) - gammaln(size) + levels * log_dispersion
        return float((counts + size) @ np.log1p(means / size) - repeats @ shapes)

    return float(np.exp(minimize_scalar(cost, bounds=_LOG_DISPERSIONS, options={"xatol": 1e-3}).x))
