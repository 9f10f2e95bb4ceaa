"""Solutions of a power equation, which are numbers with an interval."""

import math
from typing import Self

from scipy.special import ndtri

from ..inputs.checks import check_between
from ..inputs.sample import MIN_ROWS
from .pilot.signal import Doubt
from .solving import Rejections

#: The standard error of a solution's logarithm, or the counts that bracket the solution.
LogError = float | Rejections


class SampleSize(int):
    """A number of rows, with the uncertainty that simulation and any pilot leave in it."""

    _log_error: LogError
    _doubt: Doubt | None
    _needed_z: float  # standard errors of the pilot's dependence that give the power

    def __new__(
        cls, nobs: int, log_error: LogError = 0.0, doubt: Doubt | None = None, needed_z: float = 0.0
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
        end then allows for any dependence that such a pilot could have missed. It is infinite too
        if the power levels off so near the target that no number of rows clearly exceeds it.
        """
        z = ndtri(1 - check_between("alpha", alpha) / 2)
        simulated_below, simulated_above = _log_margins(self, self._log_error, alpha)
        below, above = self._doubt.log_margins(alpha) if self._doubt else (0.0, 0.0)
        low = self / math.exp(math.hypot(simulated_below, below))
        # A signal of 2z standard errors can still fall below z, and so go unseen.
        if self._doubt and self._doubt.pvalue > alpha:
            low = min(low, self._doubt.rows * (self._needed_z / (2 * z)) ** 2)
        high = self * math.exp(math.hypot(simulated_above, above))
        low, high = round(low, 9), round(high, 9)  # so that exp(log(n)) is not rounded past n
        return max(math.floor(low), MIN_ROWS), math.ceil(high) if math.isfinite(high) else high

    def __repr__(self) -> str:
        low, high = self.conf_int()
        flat = math.isinf(_log_margins(self, self._log_error, 0.05)[1])
        cause = "no size tried clearly has the power" if flat else "the pilot may be noise"
        upper = f"to {high}" if math.isfinite(high) else f"with no upper end: {cause}"
        return f"SampleSize({int(self)}, 95% interval {'from ' * math.isinf(high)}{low} {upper})"

    __str__ = int.__repr__


class EffectSize(float):
    """The smallest detectable effect, with the uncertainty that simulation leaves in it."""

    _log_error: LogError

    def __new__(cls, effect: float, log_error: LogError = 0.0) -> Self:
        size = super().__new__(cls, effect)
        size._log_error = log_error
        return size

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """A 1 - alpha interval for the effect that endless simulation would give."""
        below, above = _log_margins(self, self._log_error, check_between("alpha", alpha))
        return self / math.exp(below), self * math.exp(above)

    def __repr__(self) -> str:
        return "EffectSize({:.3g}, 95% interval {:.3g} to {:.3g})".format(self, *self.conf_int())

    __str__ = float.__repr__


def _log_margins(value: float, log_error: LogError, alpha: float) -> tuple[float, float]:
    """What simulation leaves open, below and above the solution."""
    if isinstance(log_error, Rejections):
        return log_error.log_margins(value, alpha)
    margin = ndtri(1 - alpha / 2) * log_error
    return margin, margin
