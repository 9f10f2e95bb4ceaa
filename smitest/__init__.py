"""Tests and measures of dependence by sliced mutual information."""

from . import datasets
from .information import conditional_smi, joint_smi, sliced_entropy, smi
from .theory import gaussian_smi, smi_error_bound
