"""What a design declares: the terms that are no evidence, and how the rows depend on one another."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Nuisance:
    """Every array has an entry for each row, and the rows of a series are in order of time."""

    factors: tuple[NDArray, ...] = ()  # codes, each level with its own effect
    linear: tuple[NDArray, ...] = ()  # columns that enter as they are
    covariates: tuple[NDArray, ...] = ()  # columns of which any smooth function may enter
    trend: NDArray | None = None  # a time, of which any smooth function may enter
    steps: NDArray | None = None  # a time in whole steps, of which any cycle may enter
    strata: NDArray | None = None  # a factor in whose levels slopes, and the link, may differ
    tangents: NDArray | None = (
        None  # if y holds a model's residuals, their slopes in its coefficients
    )
    regressor: Any = None  # from scikit-learn; its predictions join the covariates

    clusters: NDArray | None = None  # each has a random intercept
    visits: NDArray | None = None  # the time within a cluster, with which the link may change
    places: NDArray | None = None  # in a series with autoregressive errors, counted from 0
    units: NDArray | None = None  # that are resampled whole, if not the rows
    swapped: bool = False  # whether those are permuted, rather than given random signs
