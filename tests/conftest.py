import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from smitest import designs, statistics

ROOT = Path(__file__).parents[1]
matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def pair(rng):
    x = rng.standard_normal(200)
    return x, x + 0.5 * rng.standard_normal(200)


@pytest.fixture
def weak_pair(rng):
    """Its p-value is far from both ends, so any change to the null shows in it."""
    x, noise = rng.standard_normal((2, 80, 3))
    return x, 0.1 * x + noise


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def run_page():
    """Runs a page's python blocks in order and returns their variables. What they register is undone."""

    def run(name):
        text = (ROOT / ("docs" * (name != "README.md")) / name).read_text(encoding="utf-8")
        variables = {}
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)), variables)
        return SimpleNamespace(**variables)

    with patch.dict(designs.REGISTERED), patch.dict(statistics.STATISTICS):
        yield run
