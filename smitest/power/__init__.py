"""Power studies and sample sizes, by simulation."""

from ..results.power_result import PowerResult
from .answers import EffectSize, SampleSize
from .pilot.generator import from_pilot
from .sample_size import SimulatedPower
from .scenarios import SCENARIOS, SUITES, Scenario, scenario
from .study import load, power_study

__all__ = [
    "SCENARIOS",
    "SUITES",
    "EffectSize",
    "PowerResult",
    "SampleSize",
    "Scenario",
    "SimulatedPower",
    "from_pilot",
    "load",
    "power_study",
    "scenario",
]
