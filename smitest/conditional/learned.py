"""Cross-fitted predictions of a user's regressor, which join the covariates.

They only add to the terms, so a poor regressor costs a few degrees of freedom and no validity.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FOLDS = 5


def predictions(regressor: Any, covariates: NDArray, targets: NDArray, units: NDArray) -> NDArray:
    """Of each target. A row's prediction is fitted to other units than its own."""
    from sklearn.base import clone
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    model = clone(regressor)
    unseeded = [
        k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
    ]
    model.set_params(**dict.fromkeys(unseeded, 0))
    folds = PredefinedSplit(units % _FOLDS)
    found = np.array(
        [np.ravel(cross_val_predict(model, covariates.T, row, cv=folds)) for row in targets]
    )
    if not np.isfinite(found).all():
        raise ValueError(
            f"regressor={type(regressor).__name__} gave predictions that are not finite."
        )
    return found
