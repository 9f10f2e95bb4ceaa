"""The keyword options that functions share, each with its type, default, check and text.

A function takes them as ``**options: Unpack[...]``, which editors spell out. `takes_options` does
the same for ``help()``, and `read_options` checks them.
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, get_args, get_type_hints

from .checks import check_between, check_choice, check_count, check_flag, check_jobs
from .seeds import RandomSource, resolve_seed

Function = TypeVar("Function", bound=Callable[..., Any])
MAX_SLICES = MAX_RESAMPLES = 10**7
_MAX_LAG = 1000  # each lag costs a whole test


class Extensions(NamedTuple):
    """The designs and statistics that were registered when a call began, so that workers have them."""

    designs: Mapping[str, Callable[..., Any]] = {}
    statistics: Mapping[str, Any] = {}

    @property
    def labels(self) -> tuple[str, ...]:
        """The keywords that take a label for each row."""
        return "strata", "clusters", *self.designs


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A call's options, checked. One that its function lacks has the value that does nothing."""

    rng: int
    missing: str = "raise"
    n_jobs: int | None = None
    progress: bool = False
    standardize: bool = True
    estimator: str = "adaptive"
    n_neighbors: int = 3
    slice_dim: int = 1
    n_slices: int | None = None
    tolerance: float | None = None
    method: str = "permutation"
    n_resamples: int = 999
    stop_after: int | None = None
    time_series: bool | None = None
    lags: tuple[int, ...] | None = None
    shortest_block: int = 1  # of a series, as a fit's HAC covariance implies
    given: Any = None
    regressor: Any = None
    time: Any = None
    labels: Mapping[str, Any] = field(default_factory=dict)  # those that were given, by keyword
    extensions: Extensions = Extensions()  # noqa: RUF009


class Option(NamedTuple):
    """`check(name, value)` returns the clean value. A default of None may be passed unchecked."""

    default: Any
    check: Callable[[str, Any], Any] | None
    kind: str
    text: str


def _check_lags(name: str, lags: int | Iterable[int]) -> tuple[int, ...]:
    if not isinstance(lags, Iterable):
        most = check_count(name, lags, least=0, most=_MAX_LAG)
        return tuple(range(-most, most + 1))
    if len(lags := list(islice(lags, 2 * _MAX_LAG + 2))) > 2 * _MAX_LAG + 1:
        raise ValueError(
            f"lags may list {2 * _MAX_LAG + 1:,} lags at most, since each costs a test."
        )
    if not (listed := {check_count("Each of lags", lag, least=-(10**8)) for lag in lags}):
        raise ValueError("lags is empty; give a largest lag, or a list of lags.")
    return tuple(sorted(listed))


def _check_regressor(name: str, regressor: Any) -> Any:
    needed = "fit", "predict", "get_params"
    if isinstance(regressor, type) or not all(hasattr(regressor, method) for method in needed):
        raise TypeError(
            f"{name} must be a scikit-learn regressor, such as RandomForestRegressor(); got {regressor!r}."
        )
    return regressor


# fmt: off
class RunOptions(TypedDict, total=False):
    missing: Annotated[str, Option(
        "raise", partial(check_choice, choices=("raise", "drop")), '{"raise", "drop"}',
        "What to do with rows that have a missing value or label.")]
    n_jobs: Annotated[int | None, Option(
        None, check_jobs, "int, optional",
        "The number of cores; all by default. The result does not depend on it.")]
    progress: Annotated[bool, Option(
        True, check_flag, "bool", "Show a progress bar once the run has taken two seconds.")]
    rng: Annotated[RandomSource, Option(
        None, None, "int, Generator, SeedSequence or RandomState, optional",
        "The source of randomness.")]


class SliceOptions(TypedDict, total=False):
    n_neighbors: Annotated[int, Option(
        3, check_count, "int", "For k-NN estimates. More give less variance and more bias.")]
    slice_dim: Annotated[int, Option(1, check_count, "int", "The dimension of each projection.")]


class ScaleOptions(RunOptions, total=False):
    standardize: Annotated[bool, Option(
        True, check_flag, "bool", "Give every column unit scale first, so that units do not matter.")]


class EstimateOptions(SliceOptions, ScaleOptions, total=False):
    estimator: Annotated[str, Option(
        "ksg", None, '{"ksg", "kl", "kde", "gaussian", "neural"}',
        'How to estimate the information on a slice. "kl" refuses tied data, "gaussian" sees linear '
        'dependence only, and "neural", for `smi` alone, is a lower bound that needs PyTorch.')]
    n_slices: Annotated[int, Option(
        1000, partial(check_count, most=MAX_SLICES), "int",
        "The number of random projections. Two single columns need only one, or 16 if tied.")]
    tolerance: Annotated[float | None, Option(
        None, partial(check_between, high=math.inf), "float, optional",
        "Use as many slices as bring ``mc_std_error`` under this, in place of `n_slices`.")]


class GrangerOptions(ScaleOptions, total=False):
    data: Annotated[Any, Option(
        None, None, "DataFrame, optional",
        'The frame for a formula such as ``"y1 + y2 ~ x1 + x2 | z"``, given in place of x and y. The '
        "other arguments may then name its columns.")]
    method: Annotated[str, Option(
        "permutation", None, '{"permutation", "gamma"}',
        '"permutation" counts resamples. "gamma" fits the tail of the null, which is faster and can '
        "give p-values below ``1 / (1 + n_resamples)``.")]
    n_resamples: Annotated[int, Option(
        999, partial(check_count, most=MAX_RESAMPLES), "int",
        'The number of resamples. With independent rows, "gamma" mostly needs none, or 159.')]
    stop_after: Annotated[int | None, Option(
        None, check_count, "int, optional",
        "Stop once this many resamples have reached the observed value. The p-value stays valid, "
        "and is unchanged if below ``stop_after / (1 + n_resamples)``.")]
    given: Annotated[Any, Option(
        None, None, "array_like, optional", "Covariates to condition on, of any type.")]
    regressor: Annotated[Any, Option(
        None, _check_regressor, "scikit-learn regressor, optional",
        "Its cross-fitted predictions of x and y from `given` join the covariates. A good one helps "
        "with means that are far from smooth, and a poor one does no harm.")]
    time: Annotated[Any, Option(
        None, None, "array_like, optional",
        "Each row's occasion or date. In clusters, a pattern over time that all share is then no "
        "evidence. With no clusters, it makes the rows a time series.")]


class IndependenceOptions(GrangerOptions, total=False):
    strata: Annotated[Any, Option(
        None, None, "array_like, optional",
        "One or several columns of labels. Tests for dependence within the groups.")]
    clusters: Annotated[Any, Option(
        None, None, "array_like, optional",
        "Labels of groups whose rows are not independent. Whole clusters are resampled.")]
    time_series: Annotated[bool | None, Option(
        None, check_flag, "bool, optional",
        "Rows follow one another in time; with `strata`, within each stratum. By default they do "
        "if `time` is given, or if the index holds dates.")]
    lags: Annotated[int | Iterable[int] | None, Option(
        None, _check_lags, "int or sequence of int, optional",
        "Test these lags of a time series at once. An integer h means -h to h. At a positive lag, "
        "x comes before y.")]


class SmiOptions(SliceOptions, IndependenceOptions, total=False):
    estimator: Annotated[str, Option(
        "adaptive", None, '{"adaptive", "ksg"}',
        '"adaptive" pools several views of the slices, and says which kind of dependence it found. '
        '"ksg" is the published test, whose statistic is the SMI estimate.')]
    n_slices: Annotated[int | None, Option(
        None, partial(check_count, most=MAX_SLICES // 10), "int, optional",
        'The number of random directions. By default up to 32 a side for "adaptive", which crosses '
        'them, and 1,000 pairs for "ksg".')]
# fmt: on


def takes_options(**defaults: Any) -> Callable[[Function], Function]:
    """Spell out ``**options`` in the signature, and where the docstring says ``{options}``.

    `defaults` are those that differ for this function.
    """

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        entries = []
        for name, (kind, option) in _declared(*get_args(rest.annotation)).items():
            default = defaults.get(name, option.default)
            own.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=default, annotation=kind))
            entries += [
                f"{name} : {option.kind}",
                textwrap.indent(textwrap.fill(option.text), "    "),
            ]
        function.__signature__ = signature.replace(parameters=own)
        function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(entries))
        return function

    return spell_out


def read_options(
    function: Any,
    given: Mapping[str, Any],
    extensions: Extensions = Extensions(),  # noqa: B008
) -> Settings:
    """Check a call's options and fill in the rest. A function that takes strata takes all labels."""
    parameters = function.__signature__.parameters
    declared = _declared(*get_args(function.__annotations__["options"]))
    keywords = extensions.labels if "strata" in declared else ()
    if unknown := given.keys() - {*declared, *keywords}:
        raise TypeError(
            f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}"
        )
    labels = {name: given[name] for name in keywords if given.get(name) is not None}
    values: dict[str, Any] = {"labels": labels, "extensions": extensions}
    for name, (_, option) in declared.items():
        if name in keywords or name == "data":
            continue
        value = given.get(name, parameters[name].default)
        unset = value is None and option.default is None
        values[name] = value if unset or option.check is None else option.check(name, value)
    values["rng"] = resolve_seed(values["rng"])
    return Settings(**values)


@cache
def _declared(options: type) -> dict[str, tuple[Any, Option]]:
    """Each option's type and declaration, those that all functions share last."""
    hints = get_type_hints(options, include_extras=True)
    names = sorted(hints, key=lambda name: name in RunOptions.__annotations__)
    return {name: get_args(hints[name]) for name in names}
