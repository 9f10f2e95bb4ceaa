"""Tests and measures of dependence by sliced mutual information."""

import importlib
from typing import Any

from . import datasets, power
from .api.independence import (
    compare,
    conditional_smi_test,
    dcor_test,
    granger_test,
    hsic_test,
    residual_test,
    smi_test,
)
from .api.information import conditional_smi, joint_smi, sliced_entropy, smi
from .api.max_sliced import max_smi
from .api.screening import screen
from .api.theory import gaussian_smi, smi_error_bound
from .results.comparison_result import ComparisonResult
from .results.estimate_result import EstimateResult
from .results.feature_result import FeatureResult
from .results.independence_result import IndependenceResult
from .results.screen_result import ScreenResult
from .results.slice_result import Slices
from .runtime.version import VERSION

__version__ = VERSION
__all__ = [
    "ComparisonResult",
    "EstimateResult",
    "FeatureResult",
    "IndependenceResult",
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
    "max_smi",
    "power",
    "residual_test",
    "screen",
    "sliced_entropy",
    "smi",
    "smi_error_bound",
    "smi_test",
]


def __getattr__(name: str) -> Any:
    if name == "neural":  # it imports torch, so it waits until it is used
        return importlib.import_module(".neural", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
