"""One simulated trial: draw a data set, and run tests on it."""

import copy
import inspect
import numbers
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..api.independence import smi_test
from ..inputs.options import Extensions
from ..inputs.seeds import stream
from ..pipeline import extensions_of
from .arguments import OWN_TESTS, Draw, Suite
from .ledger import BUILT_NULL, EFFECT, GIVEN_NULL, Cell, Ledger, Place, Record, Terms, Version
from .null_data import Data, build_null
from .pilot.generator import Pilot
from .scenarios import Scenario
from .sketches import sketch

Wanted = dict[Place, list[Version]]  # data sets, and the tests to run on each
_LONGEST_ERROR = 200  # characters


@dataclass(frozen=True)
class Trials:
    """Everything that decides a trial but its cell of the grid and its number."""

    draws: Draw | Suite
    null: Draw | None
    tests: dict[str, Any]
    terms: Terms
    extensions: Extensions = field(default_factory=lambda: extensions_of({})[0])

    def __post_init__(self) -> None:
        _, alpha, count = self.terms
        if alpha * (count + 1) < 1 and any(isinstance(t, str) for t in self.tests.values()):
            raise ValueError(
                f"With n_resamples={count} no p-value can reach alpha={alpha:g}; use "
                f"{round(10 / alpha) - 1:,}."
            )

    @property
    def null_role(self) -> str:
        return BUILT_NULL if self.null is None else GIVEN_NULL

    def draw_of(self, cell: Cell) -> Draw:
        return self.draws[cell["scenario"]] if isinstance(self.draws, dict) else self.draws

    def data(self, cell: Cell, place: Place) -> Data | None:
        """None where the null cannot be built."""
        draw = self.draw_of(cell)
        if place.role == GIVEN_NULL and self.null:
            return self.drawn(self.null, cell, place.trial, "null", strict=False)
        data = self.drawn(draw, cell, place.trial)
        if place.role == EFFECT:
            return data
        if data.options and isinstance(draw, Scenario | Pilot):
            return self.drawn(draw, cell | {"effect": 0}, place.trial, "null")
        again = partial(self.drawn, draw, cell, place.trial, "null")
        return build_null(
            data, again, stream(self.terms.seed, "shuffle", cell["nobs"], place.trial)
        )

    def drawn(
        self, draw: Draw, cell: Cell, trial: int, purpose: str = "trial", strict: bool = True
    ) -> Data:
        """Unless `strict`, the draw gets only those parameters of the cell that it takes."""
        own = {"nobs", "scenario"} if isinstance(self.draws, dict) else {"nobs"}
        parameters = {name: value for name, value in cell.items() if name not in own}
        if not strict:  # a null has no effect to vary
            parameters = taken_by(draw, parameters)
            if isinstance(draw, Scenario | Pilot):
                parameters.pop("effect", None)
        rng = stream(self.terms.seed, purpose, cell["nobs"], trial)
        drawn = draw(cell["nobs"], rng, **parameters)
        if not isinstance(drawn, tuple | list) or len(drawn) not in (2, 3):
            raise TypeError("draw must return (x, y), or (x, y, options) with a dict of options.")
        return Data(drawn[0], drawn[1], dict(*drawn[2:]))

    def run(self, cell: Cell, wanted: Wanted, sketched: bool) -> Ledger:
        """A draw or a test that raises, or gives NaN, fails that trial alone."""
        found = Ledger()
        for place, versions in wanted.items():
            try:
                data, blank = self.data(cell, place), Record()
            except Exception as error:
                data = None
                blank = Record(error=f"in the draw, {_describe(error)}")
            if sketched and data:
                found.sketches[place] = sketch(data)
            for version in versions:
                record = self.test(version.test, data, cell, place) if data else blank
                found.records.setdefault(version, {})[place] = record
        return found

    def test(self, name: str, data: Data, cell: Cell, place: Place) -> Record:
        seeds = stream(self.terms.seed, "test", cell["nobs"], place.trial)
        seed = int(seeds.integers(2**48)) + (place.role != EFFECT)
        test = self.tests[name]
        if isinstance(test, str):
            # So many exceedances rule out rejection, so stopping there changes no decision.
            enough = max(10, int(self.terms.alpha * (self.terms.n_resamples + 1) + 1e-9) + 1)
            options: dict[str, Any] = {"n_resamples": self.terms.n_resamples, "stop_after": enough}
            options |= {
                "progress": False,
                "rng": seed,
                "extensions": self.extensions,
            } | data.options
            test = OWN_TESTS.get(test) or partial(smi_test, estimator=test)
        else:
            data = copy.deepcopy(data)  # it may sort or scale them in place
            options = taken_by(test, data.options)
            options |= {"rng": seed} if "rng" in inspect.signature(test).parameters else {}
        began = time.perf_counter()
        try:
            result = test(data.x, data.y, **options)
        except Exception as error:
            return Record(error=_describe(error))
        return _record(name, result, time.perf_counter() - began)


def taken_by(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(keywords)
    return {name: value for name, value in keywords.items() if name in parameters}


def _record(name: str, result: Any, seconds: float) -> Record:
    statistic, pvalue = result[:2] if isinstance(result, tuple) and result[1:] else (None, result)
    pvalue = _scalar(getattr(result, "pvalue", pvalue))
    if pvalue is None or pvalue < 0 or pvalue > 1:
        raise ValueError(
            f"The test {name!r} must return a p-value, (statistic, pvalue), or an object with "
            f".pvalue; got {result!r}."
        )
    if np.isnan(pvalue):
        return Record(error="its p-value was NaN")
    statistic = _scalar(getattr(result, "statistic", statistic))
    return Record(pvalue, seconds, np.nan if statistic is None else statistic)


def _scalar(value: Any) -> float | None:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    return float(value) if isinstance(value, numbers.Real) else None


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
