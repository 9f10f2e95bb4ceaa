"""The design that a fit's robust covariance implies."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs.options import Settings

MODEL_BASED = "nonrobust", "fixed scale", "fixed_scale"
_INDEPENDENT_ROWS = *MODEL_BASED, "hc0", "hc1", "hc2", "hc3"


def with_design_of(fitted: Any, settings: Settings) -> Settings:
    """Add that design to the call's options.

    An option overrides only what it speaks of: `clusters` the independent units, and `time_series`
    the serial correlation.
    """
    kind = str(fitted.cov_type).lower()
    if kind in _INDEPENDENT_ROWS or "clusters" in settings.labels:
        return settings
    details = getattr(fitted, "cov_kwds", {})
    if kind == "hac" and settings.time_series is False:
        return settings
    if kind == "hac" or (kind == "hac-panel" and settings.time_series):
        return replace(settings, time_series=True, shortest_block=1 + (details["maxlags"] or 0))
    if (clusters := _clusters(kind, details)) is not None and clusters.ndim == 1:
        return replace(settings, labels={**settings.labels, "clusters": clusters})
    raise ValueError(
        f"The fit's cov_type={fitted.cov_type!r} implies no single set of independent groups of "
        "rows. Say which groups are independent, with clusters=."
    )


def _clusters(kind: str, details: dict[str, Any]) -> NDArray | None:
    if not (kind.startswith("cluster") or kind == "hac-panel"):
        return None
    if details.get("groups") is not None:
        return np.squeeze(np.asarray(details["groups"]))
    time = np.asarray(details["time"])  # a panel's next unit starts where time falls
    return np.append(0, np.cumsum(time[1:] < time[:-1]))
