"""Check the options of a test, and choose its method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..inference import adaptive
from ..inference.adaptive import AdaptiveMethod
from ..inference.baselines import DcorMethod, HsicMethod, LinearMethod
from ..inference.engine import Calibration
from ..inference.plans import Plan
from ..inference.published import KsgMethod
from ..inference.statistic import Method, Settings
from ..inputs.options import check_choice, check_count, check_flag, check_jobs
from ..inputs.seeds import RandomSource, resolve_seed

METHODS: dict[str, Callable[[Settings], Method]] = {
    "adaptive": AdaptiveMethod,
    "ksg": KsgMethod,
    "hsic": HsicMethod,
    "dcor": DcorMethod,
    "linear": LinearMethod,
}
SMI_ESTIMATORS = ("adaptive", "ksg")
_MIN_GAMMA_RESAMPLES = 49


@dataclass(frozen=True)
class Options:
    """A test's checked options, other than those that describe the data."""

    calibration: Calibration
    settings: Settings
    n_jobs: int | None
    progress: bool

    def method(self, name: str, plan: Plan) -> Method:
        return METHODS[name](
            replace(self.settings, strata=plan.strata, covariate_basis=plan.covariate_basis)
        )


def check_options(
    method: str,
    n_resamples: int,
    stop_after: int | None,
    standardize: bool,
    n_jobs: int | None,
    progress: bool,
    rng: RandomSource,
    estimator: str = "adaptive",
    n_slices: int | None = None,
    n_neighbors: int = 3,
    slice_dim: int = 1,
) -> Options:
    gamma = check_choice("method", method, ("permutation", "gamma")) == "gamma"
    n_resamples = check_count(
        "n_resamples", n_resamples, _MIN_GAMMA_RESAMPLES if gamma else 1, 10**7
    )
    stop_after = None if stop_after is None else check_count("stop_after", stop_after)
    pooled = check_choice("estimator", estimator, SMI_ESTIMATORS) == "adaptive"
    if n_slices is not None:
        n_slices = check_count("n_slices", n_slices, most=adaptive.MAX_SLICES if pooled else 10**6)
    if check_count("slice_dim", slice_dim) > 1 and pooled:
        raise ValueError('slice_dim above 1 needs estimator="ksg".')
    settings = Settings(
        standardize=check_flag("standardize", standardize),
        seed=resolve_seed(rng),
        n_slices=n_slices,
        n_neighbors=check_count("n_neighbors", n_neighbors),
        slice_dim=int(slice_dim),
    )
    calibration = Calibration(method, n_resamples, stop_after)
    return Options(calibration, settings, check_jobs(n_jobs), check_flag("progress", progress))


def method_name(test: str, estimator: str) -> str:
    """The key in `METHODS` for a function that takes both options."""
    return estimator if check_choice("test", test, ("smi", "hsic", "dcor")) == "smi" else test


def check_lags(lags: int | Iterable[int] | None) -> tuple[int, ...]:
    if lags is None:
        return ()
    if not isinstance(lags, Iterable):
        most = check_count("lags", lags, least=0, most=1000)
        return tuple(range(-most, most + 1))
    if not (listed := {check_count("Each of lags", lag, least=-(10**8)) for lag in lags}):
        raise ValueError("lags is empty; give a largest lag, or a list of lags.")
    return tuple(sorted(listed))
