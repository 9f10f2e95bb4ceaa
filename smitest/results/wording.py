"""One style for the numbers in every table."""

import math

from ..runtime.version import VERSION

_SMALLEST_P = 0.001


def number(value: float) -> str:
    """Three significant digits, or every digit before the point; nothing for NaN."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if value == 0 or not 1e-5 <= abs(value) < 1e9:
        return f"{value:.3g}"
    power = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(2 - power, 0)}f}"


def share(value: float, digits: int = 2) -> str:
    """A figure from 0 to 1."""
    return "" if math.isnan(value) else f"{value:.{digits}f}"


def span(low: float, high: float, digits: int = 2) -> str:
    return "" if math.isnan(low) else f"{share(low, digits)} to {share(high, digits)}"


def probability(pvalue: float, at_floor: bool = False) -> str:
    """`at_floor` says that more resamples might give a smaller p-value."""
    if pvalue < _SMALLEST_P:
        return f"< {_SMALLEST_P}"
    return ("≤ " if at_floor else "") + share(pvalue, 3)


def seed_fact(seed: int, version: str = VERSION) -> tuple[str, str]:
    return "Seed", f"rng={seed} (smitest {version})"
