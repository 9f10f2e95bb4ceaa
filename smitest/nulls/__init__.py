"""Turn a statistic into a p-value, and correct many p-values for their number."""

from ..inputs.checks import check_choice, check_count
from ..inputs.options import Settings
from .gamma import Gamma
from .permutation import Permutation

#: By the name that ``method=`` takes.
NULLS: dict[str, type[Permutation]] = {"permutation": Permutation, "gamma": Gamma}


def choose_null(settings: Settings) -> Permutation:
    null = NULLS[check_choice("method", settings.method, NULLS)]
    check_count("n_resamples", settings.n_resamples, null.fewest_resamples)
    return null(settings)
