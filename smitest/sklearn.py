"""A scikit-learn feature selector. It needs ``pip install ".[sklearn]"``."""

from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .api.screening import screen
from .inputs.checks import check_count, check_flag
from .inputs.sample import MIN_ROWS, warn
from .inputs.seeds import RandomSource
from .inputs.tables import as_frame, read_table

_MOST_CLASSES = 12  # whole numbers with more values are taken as amounts
_MOST_GIVEN = 20  # of the chosen features, that a candidate is tested given
_ALIKE = 0.8  # the rank correlation from which a new feature may displace a chosen one
_COPY, _DOUBT = 0.95, 100  # that of a near copy, which needs so many times stronger evidence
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
        """Screen the columns of X. The other arguments give the design, as in `smi_test`.

        X and y are read as `screen` reads them, but a y of up to 12 whole numbers holds classes.
        """
        validate_data(self, X, y, skip_check_array=True)
        if not _has_typed_columns(X):
            X = check_array(
                X,
                accept_sparse="csr",
                ensure_all_finite="allow-nan",
                ensure_min_samples=MIN_ROWS,
                estimator=self,
            )
        target = _as_target(y)
        design = {"strata": strata, "clusters": clusters, "given": given, "time": time}
        options: dict[str, Any] = design | {"n_jobs": self.n_jobs, "progress": False}
        found = screen(
            X, target, correction=self.correction, alpha=self.alpha, rng=self.rng, **options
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
                X, target, ranked, wanted, options | {"rng": found.seed}
            )
        self.support_ = np.isin(np.arange(len(self.scores_)), ranked[:wanted])
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns of X."""
        try:
            return super().transform(X)
        except np.exceptions.DTypePromotionError:  # dates beside numbers share no array type
            return super().transform(X.astype(object))

    def _without_redundant(
        self, x: Any, target: Any, ranked: NDArray, wanted: int, options: dict[str, Any]
    ) -> NDArray:
        level = self.alpha / max(len(ranked), 1)
        chosen = ranked[:1].tolist()
        codes = pd.DataFrame(read_table(x, "X", indicators=False).values)
        options = options | {"stop_after": _HITS}
        given = options.pop("given")
        features, covariates = _columns(x, "X"), [] if given is None else _columns(given, "given")

        def adds(feature: int, others: list[int], level: float) -> bool:
            """A screen of one resamples as far as the level needs, and gives an exact copy p = 1."""
            z = dict(enumerate([*(features[j] for j in others[:_MOST_GIVEN]), *covariates]))
            try:
                found = screen(features[feature], target, given=z, alpha=level, **options)
            except ValueError as error:
                warn(f"Feature {feature} was kept, since it could not be judged: {error}")
                return True
            return bool(found.rejected)

        for candidate in ranked[1:][self.pvalues_[ranked[1:]] < 1]:  # which a constant's is not
            if len(chosen) == wanted:
                break
            likeness = codes[chosen].corrwith(codes[candidate], method="spearman").abs()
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
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _has_typed_columns(X: Any) -> bool:
    """Whether it is a frame or holds text or dates, which scikit-learn would turn into floats."""
    if hasattr(X, "columns"):
        return True
    cells = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if cells.dtype == object:
        return any(isinstance(cell, str | date | timedelta) for cell in cells.flat)
    return cells.dtype.kind in "SUMm"


def _columns(data: Any, argument: str) -> list[Any]:
    """Each with its type, and with an index only if the data came with one."""
    frame, _, index = as_frame(data, argument)
    return [column if index is not None else column.array for _, column in frame.items()]


def _as_target(y: Any) -> Any:
    """Text, and a few whole numbers, are class labels."""
    first, *others = _columns(y, "y")
    if others or not _holds_classes(pd.Series(first).dropna().infer_objects()):
        return y
    return first.astype("category") if isinstance(first, pd.Series) else pd.Categorical(first)


def _holds_classes(y: pd.Series) -> bool:
    if pd.api.types.is_any_real_numeric_dtype(y):
        return 2 < y.nunique() <= min(_MOST_CLASSES, len(y) // 2) and y.round().equals(y)
    return pd.api.types.infer_dtype(y) == "string"
