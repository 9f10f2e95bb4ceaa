"""Tests and measures of dependence by sliced mutual information."""

import importlib
from typing import Any

from . import datasets, power
from .features import max_smi
from .independence import compare, conditional_smi_test, dcor_test, hsic_test, smi_test
from .information import conditional_smi, joint_smi, sliced_entropy, smi
from .residuals import residual_test
from .results.estimate import EstimateResult
from .results.features import FeatureResult
from .results.independence import ComparisonResult, IndependenceResult
from .results.screening import ScreenResult
from .screening import screen
from .theory import gaussian_smi, smi_error_bound

__version__ = "0.1.0"
__all__ = [
    "ComparisonResult",
    "EstimateResult",
    "FeatureResult",
    "IndependenceResult",
    "ScreenResult",
    "compare",
    "conditional_smi",
    "conditional_smi_test",
    "datasets",
    "dcor_test",
    "gaussian_smi",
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
