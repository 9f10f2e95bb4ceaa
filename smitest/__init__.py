"""Tests and measures of dependence by sliced mutual information."""

from . import datasets
from .independence import compare, conditional_smi_test, dcor_test, hsic_test, smi_test
from .information import conditional_smi, joint_smi, sliced_entropy, smi
from .residuals import residual_test
from .theory import gaussian_smi, smi_error_bound
