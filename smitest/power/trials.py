"""One simulated trial: draw a data set, and run every test on it."""

import inspect
import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..api.independence import dcor_test, hsic_test, smi_test
from ..inputs.checks import check_choice
from ..inputs.seeds import stream
from ..statistics import STATISTICS
from .pilot import from_pilot
from .scenarios import scenario

OWN_TESTS: dict[str, Callable[..., Any]] = {
    "smi": smi_test,
    "hsic": hsic_test,
    "dcor": dcor_test,
}


def read_draw(draw: Any) -> Callable[..., Any]:
    if isinstance(draw, str):
        return scenario(draw)
    if isinstance(draw, tuple) and len(draw) == 2:
        return from_pilot(*draw)
    if not callable(draw):
        raise TypeError(
            "draw must be a function draw(nobs, rng) -> (x, y), a scenario's name, or pilot data "
            f"(x, y); got {type(draw).__name__}."
        )
    return draw


def read_tests(tests: Any) -> dict[str, Any]:
    """Name each test, which is a statistic's name or a callable."""
    if isinstance(tests, Mapping):
        pairs = [(str(name), test) for name, test in tests.items()]
    else:
        listed = [tests] if isinstance(tests, str) or callable(tests) else list(tests)
        pairs = [(_name_of(test), test) for test in listed]
    for _, test in pairs:
        if not callable(test):
            check_choice("A test that is not a function", test, OWN_TESTS | STATISTICS)
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError("tests needs at least one test, each with its own name; pass a dict.")
    return dict(pairs)


@dataclass(frozen=True)
class Trials:
    """Everything that decides a trial but its cell of the grid and its number."""

    draw: Callable[..., Any]
    tests: dict[str, Any]
    alpha: float
    n_resamples: int
    seed: int

    def data(self, cell: Mapping[str, Any], trial: int, purpose: str = "trial") -> tuple[Any, ...]:
        parameters = {name: value for name, value in cell.items() if name != "nobs"}
        drawn = self.draw(
            cell["nobs"], stream(self.seed, purpose, cell["nobs"], trial), **parameters
        )
        if not isinstance(drawn, tuple | list) or len(drawn) not in (2, 3):
            raise TypeError("draw must return (x, y), or (x, y, options) with a dict of options.")
        return (*drawn, {})[:3]

    def run(
        self, cell: Mapping[str, Any], trials: range, with_null: bool
    ) -> list[list[list[float]]]:
        """For each trial and test: its p-value, its seconds, and its p-value under independence."""
        records = []
        for trial in trials:
            x, y, options = self.data(cell, trial)
            seed = int(stream(self.seed, "test", cell["nobs"], trial).integers(2**48))
            rows = []
            for name in self.tests:
                began = time.perf_counter()
                rows.append([self._pvalue(name, x, y, options, seed), time.perf_counter() - began])
            if with_null:  # y from a second draw keeps its own structure, in time for instance
                other = self.data(cell, trial, "null")[1]
                if isinstance(other, pd.Series | pd.DataFrame) and hasattr(y, "set_axis"):
                    other = other.set_axis(y.index)
                for name, row in zip(self.tests, rows, strict=True):
                    row.append(self._pvalue(name, x, other, options, seed + 1))
            records.append(rows)
        return records

    def _pvalue(self, name: str, x: Any, y: Any, options: dict[str, Any], seed: int) -> float:
        test = self.tests[name]
        if isinstance(test, str):
            # So many exceedances rule out rejection, so stopping there changes no decision.
            enough = max(10, int(self.alpha * (self.n_resamples + 1) + 1e-9) + 1)
            shared = {"n_resamples": self.n_resamples, "stop_after": enough, "progress": False}
            function: Any = OWN_TESTS.get(test) or partial(smi_test, estimator=test)
            result = function(x, y, rng=seed, **shared | options)
        else:
            result = test(x, y, **({"rng": seed} if _takes_rng(test) else {}), **options)
        pair = isinstance(result, tuple) and len(result) > 1
        pvalue = getattr(result, "pvalue", result[1] if pair else result)
        pvalue = pvalue.item() if isinstance(pvalue, np.ndarray) and pvalue.size == 1 else pvalue
        if not isinstance(pvalue, numbers.Real) or not 0 <= float(pvalue) <= 1:
            raise ValueError(
                f"The test {name!r} must return a p-value, (statistic, pvalue), or an object with "
                f".pvalue; got {pvalue!r}."
            )
        return float(pvalue)


def _name_of(test: Any) -> str:
    return (
        test if isinstance(test, str) else getattr(getattr(test, "func", test), "__name__", "test")
    )


def _takes_rng(test: Callable[..., Any]) -> bool:
    return "rng" in inspect.signature(test).parameters
