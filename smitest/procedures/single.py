"""Run the engine on one sample, and build the result."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..estimators.averaging import Estimation, average_slices
from ..estimators.measures import SMI
from ..inference import adaptive, engine
from ..inference.engine import Outcome
from ..inference.plans import Plan
from ..inference.statistic import Method, Settings, Statistic
from ..inputs.sample import Sample, check_slicing, varying_columns, warn
from ..inputs.scaling import rescale
from ..inputs.seeds import stream
from ..results import excerpt
from ..results.independence import IndependenceResult
from .options import SMI_ESTIMATORS, Options


def run_tests(
    names: list[str], sample: Sample, plan: Plan, options: Options
) -> list[IndependenceResult]:
    """Run the named methods on the same rows and the same resamples."""
    notes, names_of = list(plan.notes), {}
    for role in "xy":
        values = getattr(plan, role)
        varying = varying_columns(values)
        names_of[role] = [
            name for name, kept in zip(sample[role].names, varying, strict=True) if kept
        ]
        if not varying.any():
            given = " given z" if "z" in sample.blocks and values.size else ""
            notes.append(warn(f"{role} is constant{given}, so nothing can depend on it: p = 1."))
    plan, data = plan.varying(), sample.describe()
    data = data if sample.design.clusters is None else replace(data, nobs=len(plan.rows))
    results = []
    for name in names:
        method = options.method(name, plan)
        result = IndependenceResult(
            statistic=0.0,
            pvalue=1.0,
            pvalue_interval=None,
            smi=0.0 if name in SMI_ESTIMATORS else None,
            test=method.title,
            statistic_name=method.statistic_name,
            method=options.calibration.method,
            design=plan.design,
            hypothesis=plan.hypothesis,
            exact=plan.exact and options.calibration.method == "permutation",
            null_distribution=np.empty(0),
            seed=options.settings.seed,
            data=data,
            notes=tuple(notes),
            _smi_scope=_smi_scope(plan),
        )
        if plan.x.size and plan.y.size:
            if name in SMI_ESTIMATORS:
                blocks = {"x": plan.x, "y": plan.y}
                check_slicing(blocks, options.settings.slice_dim, options.settings.n_neighbors)
            result = replace(result, **_findings(name, method, plan, names_of, options))
        results.append(result)
    return results


def _findings(
    name: str, method: Method, plan: Plan, names: dict[str, list[str]], options: Options
) -> dict[str, Any]:
    """The fields of a result that take a run of the engine."""
    seed = options.settings.seed
    statistic = plan.statistic(method, seed)
    outcome = engine.run(
        statistic,
        plan.scheme,
        options.calibration,
        plan.free,
        stream(seed, "orders"),
        options.progress,
    )
    observed = float(statistic.reported(outcome.observed))
    found: dict[str, Any] = {
        "statistic": observed,
        "pvalue": outcome.pvalue.value,
        "pvalue_interval": outcome.pvalue.interval,
        "null_distribution": statistic.reported(outcome.null),
    }
    first, carriers = 1, {}
    for family, members in statistic.families.items():
        columns, first = slice(first, first + len(members)), first + len(members)
        values, pvalues = (
            outcome.observed[columns],
            engine.adjusted_pvalues(outcome, statistic, columns),
        )
        if family == "lag":
            found["_lags"] = tuple(zip(members, statistic.report(values), pvalues, strict=True))
        else:
            carriers = statistic.carriers(statistic.identity()) if pvalues.min() <= 0.05 else {}
            found["_components"] = _component_rows(values, pvalues, carriers, names)
    found["_excerpt"] = _excerpt(plan, names, carriers, statistic, outcome, seed)
    del statistic  # its memory is needed for the estimate
    if name == "ksg" and not plan.lags:
        found["smi"] = observed
    elif name in SMI_ESTIMATORS:
        found["smi"] = _estimate(plan, options.settings)
    return found


def _component_rows(
    values: NDArray,
    pvalues: NDArray,
    carriers: dict[str, tuple[NDArray, NDArray]],
    names: dict[str, list[str]],
) -> tuple[tuple[Any, ...], ...]:
    rows = []
    for (component, sees), value, p in zip(
        adaptive.COMPONENTS.items(), values, pvalues, strict=True
    ):
        x, y = carriers[component] if p <= 0.05 else ((), ())
        columns = tuple(names["x"][j] for j in x), tuple(names["y"][j] for j in y)
        rows.append((component, sees, float(value), float(p), *columns))
    return tuple(rows)


def _smi_scope(plan: Plan) -> str:
    """Words for where the estimate is not of the very dependence that was tested."""
    if plan.covariate_basis is not None:
        return ", of the residuals"
    return ", at lag 0" * bool(plan.lags) + ", ignoring the groups" * (plan.strata is not None)


def _estimate(plan: Plan, settings: Settings) -> float:
    """SMI on enough slices to report, and few enough to add little to the test's time."""
    blocks = tuple(rescale(side, settings.standardize) for side in (plan.x, plan.y))
    estimation = Estimation(SMI, blocks, "ksg", settings.n_neighbors, settings.slice_dim)
    n_slices = int(np.clip(10**7 // len(plan.x), 32, 100))
    return average_slices(estimation, n_slices, None, settings.seed, progress=False).estimate


def _excerpt(
    plan: Plan,
    names: dict[str, list[str]],
    carriers: dict[str, tuple[NDArray, NDArray]],
    statistic: Statistic,
    outcome: Outcome,
    seed: int,
) -> excerpt.Excerpt | None:
    lag = plan.lags[outcome.observed[-len(plan.lags) :].argmax()] if plan.lags else 0
    n = len(plan.x)
    rows = stream(seed, "excerpt").choice(n, min(n, excerpt.MAX_ROWS), replace=False)
    blocks, labels = [], []
    for place, (role, taken) in enumerate(zip("xy", (rows, (rows + lag) % n), strict=True)):
        values = getattr(plan, role)
        leading = [j for pair in carriers.values() for j in pair[place]]
        wanted = dict.fromkeys([*leading, *range(min(values.shape[1], excerpt.MAX_COLUMNS))])
        columns = np.array(list(wanted)[: excerpt.MAX_COLUMNS])
        columns = columns[np.ptp(values[np.ix_(taken, columns)], axis=0) > 0]
        blocks.append(values[np.ix_(taken, columns)])
        labels.append([names[role][j] for j in columns])
    curve = None
    if outcome.law is not None:
        edges = np.linspace(*outcome.law.span, 121)
        masses, edges = -np.diff(outcome.law.tail(edges)), statistic.report(edges)
        curve = (edges[1:] + edges[:-1]) / 2, masses / np.diff(edges).clip(1e-300)
    return (
        excerpt.Excerpt((blocks[0], blocks[1]), (labels[0], labels[1]), curve)
        if all(labels)
        else None
    )
