"""Sliced mutual information with gradients, on PyTorch."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        'smitest.neural and estimator="neural" need PyTorch. Run `pip install torch`, '
        'or `pip install ".[neural]"` in a clone of smitest.',
        name="torch",
    ) from error

from .bound import SlicedMI
from .extraction import SlicedFeatures

__all__ = ["SlicedFeatures", "SlicedMI"]
