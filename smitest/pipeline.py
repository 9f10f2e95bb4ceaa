"""The one place where data, design, statistic and null meet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .designs import DESIGNS, REGISTERED, Design, make_plan
from .designs.duplicates import distinct
from .designs.plan import Plan
from .designs.residuals import with_checks
from .inputs.checks import check_choice
from .inputs.formulas import read_sides
from .inputs.labels import read_time
from .inputs.options import Extensions, Settings, read_options
from .inputs.sample import MIN_ROWS, Block, Sample, read_sample, varying_columns, warn
from .inputs.seeds import fixed_stream, stream
from .inputs.tables import Layout, read_table
from .nulls import choose_null
from .nulls.permutation import Outcome, Permutation
from .resampling.batches import resample
from .resampling.lags import Lagged
from .resampling.statistic import Statistic
from .resampling.tails import null_curve
from .results.excerpt import Excerpt, Names
from .results.independence_result import NAMING_LEVEL, Component, IndependenceResult, Lag
from .results.wording import probability
from .runtime.threads import TWO_THREAD_CELLS, side_by_side, thread_limit
from .statistics import STATISTICS
from .statistics.method import Method

_PART_RESAMPLES = 199
_PILOT_RESAMPLES = 64  # enough for a median and a scale


def extensions_of(options: Mapping[str, Any]) -> tuple[Extensions, dict[str, Any]]:
    """Those that a worker's call was sent with, or else those registered here; and its options."""
    rest = dict(options)
    return rest.pop("extensions", None) or Extensions(dict(REGISTERED), dict(STATISTICS)), rest


def read_call(
    function: Any,
    x: Any,
    y: Any,
    options: Mapping[str, Any],
    needs_y: bool = True,
    of_groups: bool = False,
) -> tuple[Any, Any, Settings]:
    """The x, y and settings of a public function's call."""
    extensions, options = extensions_of(options)
    x, y, rest = read_sides(x, y, options, extensions.labels, needs_y, of_groups=of_groups)
    return x, y, read_options(function, rest, extensions)


def read(x: Any, y: Any, settings: Settings) -> Sample:
    return read_blocks({"x": x, "y": y}, settings)


def read_blocks(arguments: dict[str, Any], settings: Settings) -> Sample:
    """Those arguments, and the design's."""
    if settings.given is not None and getattr(settings.given, "shape", ())[1:] != (0,):
        arguments["z"] = read_table(settings.given, "z", indicators=False)
    elif settings.regressor is not None:
        raise TypeError("regressor= fits the means given covariates; pass those as given=.")
    if settings.time is not None:
        arguments["time"] = read_time(settings.time)
    by_index = settings.time_series is not False
    return read_sample(
        arguments, missing=settings.missing, labels=settings.labels, by_index=by_index
    )


def once_read(settings: Settings, **changes: Any) -> Settings:
    """Without the user's labels and covariates, which a sample holds from then on."""
    return replace(settings, labels={}, given=None, time=None, **changes)


def choose_statistic(test: str | type[Method], sample: Sample, settings: Settings) -> type[Method]:
    """The method of that name; "smi" leaves the choice to the option `estimator`."""
    statistics = settings.extensions.statistics
    if test == "smi":
        test = check_choice("estimator", settings.estimator, statistics)
    if not isinstance(test, type):
        test = statistics[check_choice("test", test, ["smi", *statistics])]
    test.check(settings, sample.nobs)
    return test


def run_tests(
    names: Sequence[str | type[Method]],
    sample: Sample,
    settings: Settings,
    designs: Iterable[Design] = DESIGNS,
    claim: str = "",
) -> list[IndependenceResult]:
    """Run the named statistics on the same rows and the same resamples.

    `claim` states the null hypothesis, where "x and y are independent" would not.
    """
    described = sample.describe()
    sample = distinct(sample, settings)
    methods = [choose_statistic(n, sample, settings) for n in names]
    null = choose_null(settings)
    with thread_limit(settings.n_jobs):
        plan = make_plan(sample, settings, designs)
        columns = _tested_names(plan, sample)
        plan, used = plan.varying(), len(plan.rows)
        unused = sample.nobs - used + (sample.n_copies or 0)
        notes = (*plan.notes, *map(warn, _constant_sides(plan, sample)))
        results = []
        for method in (build(settings, plan.tested(build.symmetric)) for build in methods):
            statistic = None if plan.constant else bind(method)
            result = IndependenceResult(
                test=method.title,
                statistic_name=method.statistic_name,
                method=settings.method,
                design=plan.design,
                hypothesis=claim + plan.proviso if claim else plan.hypothesis,
                exact=plan.exact and null.exact,
                seed=settings.rng,
                data=replace(described, nobs=used, n_unused=unused),
                notes=notes,
                _smi_scope=plan.scope,
            )
            if statistic:
                outcome = null.pvalue(statistic, plan, stream(settings.rng, "orders"))
                result = _with_outcome(result, outcome, statistic, method, plan, sample, columns)
                if plan.adjustment and plan.adjustment.parts and result.pvalue <= NAMING_LEVEL:
                    result = _with_parts(result, method)
            del statistic  # its memory is needed for the next
            results.append(replace(result, _smi=method.smi(result.statistic)))
    return results


def bind(method: Method, part: str | None = None) -> Statistic:
    """The method's statistic on its plan's values, at each of the plan's lags.

    With clusters, a `part` keeps only the variation "within" them or that "between" them.
    """
    plan = method.plan
    if not (adjustment := plan.adjustment):
        return _bind_to_orders(method)
    x, y = method.both_features
    multipliers = (
        partial(adjustment.products, partners=p, part=part) for p in plan.partners or [None]
    )
    each = [method.flip(x, y, multiply) for multiply in multipliers]
    return Lagged(each) if plan.lags else each[0]


def _with_parts(result: IndependenceResult, method: Method) -> IndependenceResult:
    """Say where a link lies, from a test of the variation within clusters and of that between."""
    adjustment = method.plan.adjustment
    assert adjustment
    if len(adjustment.parts) == 1:
        note = f"The link is {adjustment.parts[0]} clusters, since only there do both sides vary."
        return replace(result, notes=(note, *result.notes))
    settings = replace(method.settings, n_resamples=_PART_RESAMPLES, stop_after=None)
    if len(adjustment.times):
        method = type(method)(settings, replace(method.plan, adjustment=adjustment.separable()))
    shown, figures, signs = [], [], set()
    for part in adjustment.parts:
        statistic = bind(method, part)
        outcome = Permutation(settings).pvalue(statistic, method.plan, stream(settings.rng, part))
        figure = probability(outcome.pvalue, outcome.pvalue * (1 + _PART_RESAMPLES) <= 1)
        shown += [part] * (outcome.pvalue <= NAMING_LEVEL)
        trend = outcome.adjusted("component", statistic)[0] if statistic.components else 1
        if trend <= NAMING_LEVEL and (sign := adjustment.sign(part)):
            signs.add(sign)
            figure += ", rising" if sign > 0 else ", falling"
        figures.append(f"{part}: {figure}")
    where = (
        f"The link shows {' and '.join(shown)} clusters"
        if shown
        else "Neither part shows the link by itself"
    )
    result = replace(result, notes=(f"{where} (p-value {'; '.join(figures)}).", *result.notes))
    return result if len(signs) < 2 else replace(result, _trend_columns=None)


def _bind_to_orders(method: Method) -> Statistic:
    plan = method.plan
    x, y = (plan.x, "x", plan.y.shape[1]), (plan.y, "y", plan.x.shape[1])
    if plan.refit:  # a refit moves residuals between strata, so they are not centred within those
        y_side = type(method)(method.settings, replace(plan, strata=None)).prepare(*y)
        inner = method.bind(method.prepare(*x), y_side)
        rng = fixed_stream("pilot", plan.x, plan.y)
        pilot = cache(partial(resample, plan.refit(inner), plan.scheme, rng, _PILOT_RESAMPLES))
        return with_checks(plan.refit(method.restrict(inner, pilot)), pilot)
    statistic = method.bind(
        *side_by_side(method.prepare, (x, y), min(plan.x.size, plan.y.size) >= TWO_THREAD_CELLS)
    )
    if plan.free:
        return statistic
    rng = fixed_stream("pilot", plan.x, plan.y)
    return method.restrict(
        statistic, partial(resample, statistic, plan.scheme, rng, _PILOT_RESAMPLES)
    )


@dataclass(frozen=True)
class Screener:
    """Binds many tests that share a design, each with its own x and y. NaN marks a missing cell."""

    method: type[Method]
    shared: Sample
    settings: Settings

    @classmethod
    def of(cls, method: type[Method], sample: Sample, settings: Settings) -> "Screener":
        """It is sent with every task, so it holds neither x, y nor the user's own labels."""
        blank = Block.of(np.empty((sample.nobs, 0)), Layout.of_numbers("", ()))
        design = replace(sample, blocks=sample.blocks | {"x": blank, "y": blank})
        return cls(method, design, once_read(settings, progress=False))

    @property
    def plain(self) -> bool:
        """Whether the rows are independent, whatever x and y are, unless they repeat."""
        timed = self.settings.time_series or self.settings.lags
        dated = "time" in self.shared.roster and self.settings.time_series is None
        return not (self.shared.labels or len(self.shared.blocks) > 2 or timed or dated)

    def plan(self, x: NDArray, y: NDArray, keeps_rows: bool = False) -> Plan:
        """That of the single test; or if `keeps_rows`, on the rows and sides in the screen's order."""
        rows = complete_in(x, y)
        if rows.sum() < MIN_ROWS:
            raise ValueError(f"fewer than {MIN_ROWS} complete rows")
        sample = self.shared if rows.all() else self.shared.take(np.flatnonzero(rows))
        pair = {
            "x": Block.of(x[rows], sample["x"].layout),
            "y": Block.of(y[rows], sample["y"].layout),
        }
        sample = replace(
            sample, blocks=pair | {k: b for k, b in sample.blocks.items() if k not in pair}
        )
        sample = distinct(sample, self.settings, reorder=not keeps_rows)
        return make_plan(sample, self.settings).varying()

    def bind(self, plan: Plan) -> Statistic:
        return bind(self.method(self.settings, plan))


def complete_in(x: NDArray, y: NDArray) -> NDArray:
    return ~(np.isnan(x).any(axis=1) | np.isnan(y).any(axis=1))


def _tested_names(plan: Plan, sample: Sample) -> Names:
    x, y = (
        replace(sample[role], columns=sample[role].columns[varying_columns(getattr(plan, role))])
        for role in "xy"
    )
    return Names(x.names, y.names, (np.argsort(x.columns), np.argsort(y.columns)))


def _constant_sides(plan: Plan, sample: Sample) -> tuple[str, ...]:
    given = " given z" if "z" in sample.blocks else " given the design"
    return tuple(
        f"{role} is constant{given * (not sample[role].constant)}, "
        "so nothing can depend on it: p = 1."
        for role in "xy"
        if not getattr(plan, role).size
    )


def _with_outcome(
    result: IndependenceResult,
    outcome: Outcome,
    statistic: Statistic,
    method: Method,
    plan: Plan,
    sample: Sample,
    names: Names,
) -> IndependenceResult:
    components, carriers, lags = [], {}, []
    if statistic.components:
        pvalues = outcome.adjusted("component", statistic)
        named = [
            name for name, p in zip(statistic.components, pvalues, strict=True) if p <= NAMING_LEVEL
        ]
        with thread_limit(1):
            carriers = statistic.carriers(statistic.identity(), named) if named else {}
        if method.plan is not plan:
            carriers = {name: (x, y) for name, (y, x) in carriers.items()}
        figures = zip(
            outcome.observed.parts["component"][0].tolist(), pvalues.tolist(), strict=True
        )
        for (name, sees), (evidence, p) in zip(statistic.components.items(), figures, strict=True):
            carrying = names.at(*carriers[name]) if p <= NAMING_LEVEL else ((), ())
            components.append(Component(name, sees, evidence, p, *carrying))
    if plan.lags:
        values = statistic.report(outcome.observed.parts["lag"][0])
        lags = list(map(Lag, plan.lags, values, outcome.adjusted("lag", statistic)))
    best, scope = None, plan.scope
    if lags:
        best = int(np.argmax([lag.statistic for lag in lags]))
        scope = f", at lag {lags[best].lag}{scope}"
    excerpt = Excerpt.of(plan, names, best, method.settings, sample)
    return replace(
        result,
        statistic=statistic.report(outcome.observed.tested).item(),
        pvalue=outcome.pvalue,
        pvalue_interval=outcome.interval,
        null_distribution=statistic.report(outcome.null.tested),
        _components=tuple(components),
        _lags=tuple(lags),
        _excerpt=excerpt,
        _smi_scope=scope,
        _trend_columns=carriers.get(next(iter(statistic.components), "")),
        _null_curve=null_curve(outcome.law, statistic.report) if outcome.law else None,
    )
