"""Tests and measures of dependence by sliced mutual information."""

import importlib
from typing import Any

from . import datasets, power
from .api.grouping import ksample_test
from .api.independence import (
    compare,
    conditional_smi_test,
    dcor_test,
    granger_test,
    hsic_test,
    smi_test,
)
from .api.information import conditional_smi, joint_smi, sliced_entropy, smi
from .api.max_sliced import max_smi
from .api.mutual import mutual_independence_test
from .api.residuals import residual_test
from .api.screening import screen
from .api.theory import gaussian_smi, smi_error_bound
from .results.comparison_result import ComparisonResult
from .results.estimate_result import EstimateResult
from .results.feature_result import FeatureResult
from .results.group_result import GroupResult
from .results.independence_result import IndependenceResult
from .results.mutual_result import MutualResult
from .results.screen_result import ScreenResult
from .results.side_by_side import summary_col
from .results.slice_result import Slices
from .runtime.version import VERSION

__version__ = VERSION
__all__ = [
    "ComparisonResult",
    "EstimateResult",
    "FeatureResult",
    "GroupResult",
    "IndependenceResult",
    "MutualResult",
    "ScreenResult",
    "Slices",
    "compare",
    "conditional_smi",
    "conditional_smi_test",
    "datasets",
    "dcor_test",
    "gaussian_smi",
    "granger_test",
    "hsic_test",
    "joint_smi",
    "ksample_test",
    "max_smi",
    "mutual_independence_test",
    "power",
    "residual_test",
    "screen",
    "sliced_entropy",
    "smi",
    "smi_error_bound",
    "smi_test",
    "summary_col",
]


def __getattr__(name: str) -> Any:
    if name in ("neural", "sklearn", "causal"):  # each needs an extra, so it waits until it is used
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
