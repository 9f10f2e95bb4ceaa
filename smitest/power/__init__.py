"""Power studies and sample sizes, by simulation."""

from ..results.power_result import PowerResult
from .pilot import from_pilot
from .sample_size import SampleSize, SimulatedPower
from .scenarios import SCENARIOS, Scenario, scenario
from .study import power_study

__all__ = [
    "SCENARIOS",
    "PowerResult",
    "SampleSize",
    "Scenario",
    "SimulatedPower",
    "from_pilot",
    "power_study",
    "scenario",
]
