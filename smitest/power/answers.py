"""Solutions of a power equation, which are numbers with an interval."""

import math
from typing import Self

from scipy.special import ndtri

from ..inputs.checks import check_between
from ..inputs.sample import MIN_ROWS
from .pilot.signal import Doubt


class SampleSize(int):
    """A number of rows, with the uncertainty that simulation and any pilot leave in it."""

    _log_error: float
    _doubt: Doubt | None
    _needed_z: float  # standard errors of the pilot's dependence that give the power

    def __new__(
        cls, nobs: int, log_error: float = 0.0, doubt: Doubt | None = None, needed_z: float = 0.0
    ) -> Self:
        size = super().__new__(cls, nobs)
        size._log_error, size._doubt, size._needed_z = log_error, doubt, needed_z
        return size

    @property
    def nobs(self) -> int:
        """The number as a plain integer."""
        return int(self)

    def conf_int(self, alpha: float = 0.05) -> tuple[int, float]:
        """A 1 - alpha interval for the number needed.

        Its upper end is infinite if the pilot could have come from independent x and y. Its lower
        end then allows for any dependence that such a pilot could have missed.
        """
        z = ndtri(1 - check_between("alpha", alpha) / 2)
        margin = z * self._log_error
        below, above = self._doubt.log_margins(alpha) if self._doubt else (0.0, 0.0)
        low = self / math.exp(math.hypot(margin, below))
        # A signal of 2z standard errors can still fall below z, and so go unseen.
        if self._doubt and self._doubt.pvalue > alpha:
            low = min(low, self._doubt.rows * (self._needed_z / (2 * z)) ** 2)
        high = self * math.exp(math.hypot(margin, above))
        return max(math.floor(low), MIN_ROWS), math.ceil(high) if math.isfinite(high) else high

    def __repr__(self) -> str:
        low, high = self.conf_int()
        upper = f"to {high}" if math.isfinite(high) else "with no upper end: the pilot may be noise"
        return f"SampleSize({int(self)}, 95% interval {'from ' * math.isinf(high)}{low} {upper})"

    __str__ = int.__repr__


class EffectSize(float):
    """The smallest detectable effect, with the uncertainty that simulation leaves in it."""

    _log_error: float

    def __new__(cls, effect: float, log_error: float = 0.0) -> Self:
        size = super().__new__(cls, effect)
        size._log_error = log_error
        return size

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """A 1 - alpha interval for the effect that endless simulation would give."""
        factor = math.exp(ndtri(1 - check_between("alpha", alpha) / 2) * self._log_error)
        return self / factor, self * factor

    def __repr__(self) -> str:
        return "EffectSize({:.3g}, 95% interval {:.3g} to {:.3g})".format(self, *self.conf_int())

    __str__ = float.__repr__
