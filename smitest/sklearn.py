"""A scikit-learn feature selector. It needs ``pip install ".[sklearn]"``."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .api.independence import smi_test
from .api.screening import screen
from .inputs.checks import check_count, check_flag
from .inputs.options import MAX_RESAMPLES
from .inputs.sample import MIN_ROWS, warn
from .inputs.seeds import RandomSource
from .inputs.tables import read_table

_MOST_CLASSES = 12  # whole numbers with more values are taken as amounts
_MOST_GIVEN = 20  # of the chosen features, that a candidate is tested given
_ALIKE = 0.8  # the rank correlation from which a new feature may displace a chosen one
_COPY, _DOUBT = 0.95, 100  # that of a near copy, which needs so many times stronger evidence
_FINER = 5  # than the level, that a p-value can be
_HITS = 20  # resamples that reach a candidate's statistic, at which its test stops


class SelectSMI(SelectorMixin, BaseEstimator):
    """Select the features that the target depends on, in any way, by `smitest.screen`.

    Parameters
    ----------
    alpha : float
        The error rate to control.
    correction : str
        As in `screen`.
    n_features_to_select : int, optional
        Take this many, the most significant first, in place of those that `alpha` allows.
    redundancy : bool
        Go through them in that order, and pass over each that adds nothing given those already
        chosen, at the level `alpha` over their number, or a hundredth of that for a near copy.
        That may leave fewer than were asked for.
    n_jobs, rng
        As in `smi_test`, but seeded by default.

    Attributes
    ----------
    scores_, pvalues_, pvalues_corrected_ : ndarray
        For each feature, the statistic and the p-values of its own test.
    support_ : ndarray
        Whether each is selected.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).standard_normal((200, 10))
    >>> SelectSMI(n_features_to_select=2).fit(x, x[:, 3] ** 2 + x[:, 7]).get_support(indices=True)
    array([3, 7])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        correction: str = "fdr_bh",
        n_features_to_select: int | None = None,
        redundancy: bool = False,
        n_jobs: int | None = None,
        rng: RandomSource = 0,
    ) -> None:
        self.alpha = alpha
        self.correction = correction
        self.n_features_to_select = n_features_to_select
        self.redundancy = redundancy
        self.n_jobs = n_jobs
        self.rng = rng

    def fit(
        self,
        X: Any,
        y: Any,
        strata: Any = None,
        clusters: Any = None,
        given: Any = None,
        time: Any = None,
    ) -> Self:
        """Screen the columns of X. The other arguments give the design, as in `smi_test`."""
        index = X.index if isinstance(X, pd.DataFrame) else None
        values, target = validate_data(
            self,
            X,
            y,
            multi_output=True,
            ensure_all_finite="allow-nan",
            ensure_min_samples=MIN_ROWS,
        )
        # A frame keeps its index, whose dates may make it a series.
        x = values if index is None else pd.DataFrame(values, index)
        target = _as_target(target, index)
        design = {"strata": strata, "clusters": clusters, "given": given, "time": time}
        options: dict[str, Any] = design | {"n_jobs": self.n_jobs, "progress": False}
        found = screen(
            x, target, correction=self.correction, alpha=self.alpha, rng=self.rng, **options
        )
        names = "statistic", "pvalue", "pvalue_corrected"
        self.scores_, self.pvalues_, self.pvalues_corrected_ = (found._figures[n] for n in names)

        ranked = np.lexsort((-self.scores_, self.pvalues_))
        wanted = len(found.rejected)
        if self.n_features_to_select is None:
            ranked = ranked[self.pvalues_corrected_[ranked] <= self.alpha]
        else:
            wanted = min(
                check_count("n_features_to_select", self.n_features_to_select), len(ranked)
            )
        if check_flag("redundancy", self.redundancy):
            ranked = self._without_redundant(
                x, target, ranked, wanted, options | {"rng": found.seed}
            )
        self.support_ = np.isin(np.arange(values.shape[1]), ranked[:wanted])
        return self

    def _without_redundant(
        self, x: Any, target: Any, ranked: NDArray, wanted: int, options: dict[str, Any]
    ) -> NDArray:
        level = self.alpha / max(len(ranked), 1)
        chosen = ranked[:1].tolist()
        frame = pd.DataFrame(x)
        options = options | {"missing": "drop", "stop_after": _HITS}
        given = options.pop("given")
        covariates = [] if given is None else [read_table(given, "z").values]

        def adds(feature: int, others: list[int], level: float) -> bool:
            count = min(max(999, round(_FINER / level)), MAX_RESAMPLES)
            z = np.column_stack([frame[others[:_MOST_GIVEN]], *covariates])
            column = x[feature] if isinstance(x, pd.DataFrame) else x[:, feature]
            try:
                with warnings.catch_warnings(action="ignore"):  # that a copy is constant given z
                    result = smi_test(column, target, given=z, n_resamples=count, **options)
            except ValueError as error:
                warn(f"Feature {feature} was kept, since it could not be judged: {error}")
                return True
            return result.pvalue <= level

        for candidate in ranked[1:][self.pvalues_[ranked[1:]] < 1]:  # which a constant's is not
            if len(chosen) == wanted:
                break
            likeness = frame[chosen].corrwith(frame[candidate], method="spearman").abs()
            nearest, *others = likeness.sort_values(ascending=False).index
            bar = level / _DOUBT if likeness[nearest] > _COPY else level
            if adds(candidate, [nearest, *others], bar):
                chosen.append(candidate)
                # A noisy copy that came first gives way to its original.
                if likeness[nearest] > _ALIKE and not adds(nearest, [candidate, *others], bar):
                    chosen.remove(nearest)
        return np.array(chosen, int)

    def _get_support_mask(self) -> NDArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        return tags


def _as_target(y: Any, index: pd.Index | None) -> Any:
    """Text, and a few whole numbers, are class labels."""
    if y.ndim == 1 or y.shape[1] == 1:
        y = pd.Series(y.ravel()).infer_objects()
        numeric = pd.api.types.is_numeric_dtype(y)
        if not numeric or (
            2 < y.nunique() <= min(_MOST_CLASSES, len(y) // 2) and (y % 1 == 0).all()
        ):
            return pd.Categorical(y) if index is None else y.astype("category").set_axis(index)
    return np.asarray(y)
