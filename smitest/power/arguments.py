"""Read a study's draws, tests and grid."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..api.independence import dcor_test, hsic_test, smi_test
from ..inputs.checks import check_choice, check_count
from ..inputs.sample import MIN_ROWS
from ..statistics import STATISTICS
from .ledger import Cell, name_cells
from .pilot.generator import from_pilot
from .scenarios import SCENARIOS, SUITES, Scenario, scenario

Draw = Callable[..., Any]
Suite = dict[str, Draw]
OWN_TESTS: dict[str, Callable[..., Any]] = {"smi": smi_test, "hsic": hsic_test, "dcor": dcor_test}
_RESERVED = {
    *("test", "nobs", "rng", "power", "power_low", "power_high", "size", "auc", "seconds"),
    *("n_trials", "n_failed", "size_inflated"),
}


def read_draw(draw: Any) -> Draw:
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


def read_draws(draw: Any) -> Draw | Suite:
    """One draw, or several by name."""
    if isinstance(draw, str):
        draw = SUITES.get(check_choice("The scenario", draw, [*SCENARIOS, *SUITES]), draw)
    if isinstance(draw, Mapping) and draw:
        return {str(name): read_draw(one) for name, one in draw.items()}
    listed = isinstance(draw, list | tuple) and draw
    if listed and all(isinstance(one, str) or callable(one) for one in draw):
        return {name: read_draw(one) for name, one in _named(draw, "draw").items()}
    return read_draw(draw)


def read_tests(tests: Any) -> dict[str, Any]:
    """Name each test, which is a statistic's name or a callable."""
    named = _named([tests] if isinstance(tests, str) or callable(tests) else tests, "tests")
    for test in named.values():
        if not callable(test):
            check_choice("A test that is not a function", test, OWN_TESTS | STATISTICS)
    return named


def make_cells(draws: Draw | Suite, nobs: Any, grid: Mapping[str, Any] | None) -> dict[str, Cell]:
    reserved = _RESERVED | ({"scenario"} if isinstance(draws, dict) else set())
    if taken := reserved & set(grid or ()):
        raise ValueError(f"grid cannot have a parameter named {taken.pop()!r}.")
    cells = []
    for name, draw in draws.items() if isinstance(draws, dict) else [("", draws)]:
        if nobs is None and not isinstance(draw, Scenario):
            raise TypeError(
                "nobs is needed, since only the named scenarios have sizes of their own."
            )
        sizes = _listed(getattr(draw, "sizes", ()) if nobs is None else nobs)
        axes: dict[str, list[Any]] = {"scenario": [name]} if isinstance(draws, dict) else {}
        axes["nobs"] = [check_count("nobs", n, least=MIN_ROWS) for n in sizes]
        axes |= {key: _listed(values) for key, values in (grid or {}).items()}
        if empty := [key for key, values in axes.items() if not values]:
            raise ValueError(f"{empty[0]} has no values.")
        cells += [dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())]
    return name_cells(cells)


def _listed(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if several else [values]


def _named(items: Any, argument: str) -> dict[str, Any]:
    if isinstance(items, Mapping):
        pairs = [(str(name), item) for name, item in items.items()]
    else:
        pairs = [(_name_of(item), item) for item in items]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(
            f"{argument} needs at least one item, each with its own name; pass a dict."
        )
    return dict(pairs)


def _name_of(item: Any) -> str:
    if isinstance(item, str | Scenario):
        return getattr(item, "name", str(item))
    return getattr(getattr(item, "func", item), "__name__", "test")
