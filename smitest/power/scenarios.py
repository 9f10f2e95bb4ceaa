"""Named ways for x and y to depend, and suites of them."""

from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from ..inputs.checks import check_between, check_choice, check_count
from .catalogue import DESIGNS, HIDDEN, SHAPES, design_link

#: Each scenario's name and description.
SCENARIOS = MappingProxyType({name: row[0] for name, row in (SHAPES | HIDDEN | DESIGNS).items()})
#: The names of each suite's scenarios.
SUITES = MappingProxyType(
    {"shapes": tuple(SHAPES), "hidden": tuple(HIDDEN), "designs": tuple(DESIGNS)}
)


@dataclass(frozen=True)
class Scenario:
    """A named model. Call it as ``draw(nobs, rng)``; keywords override its parameters."""

    name: str
    d: int
    noise: float
    effect: float

    def __post_init__(self) -> None:
        check_choice("The scenario", self.name, SCENARIOS)
        object.__setattr__(self, "d", check_count("d", self.d))
        check_between("effect", self.effect, -np.inf, np.inf)
        if self.noise != 0:
            check_between("noise", self.noise, high=np.inf)

    @property
    def sizes(self) -> tuple[int, ...]:
        """Numbers of rows over which power rises, for a study that gives no `nobs`."""
        if self.name in SHAPES:
            return 20, 40, 80, 160
        return (150, 300, 600) if self.name in HIDDEN else (80, 160, 320)

    def __call__(
        self, nobs: int, rng: np.random.Generator | int | None, **changes: float
    ) -> tuple[Any, ...]:
        if changes:
            return replace(self, **changes)(nobs, rng)  # type: ignore[arg-type]
        rng = np.random.default_rng(rng)
        shape = (check_count("nobs", nobs), self.d)
        x = rng.standard_normal(shape)
        if self.name in DESIGNS:
            backdrop = DESIGNS[self.name][1](shape, rng)
            y = self.effect * design_link(x) + self.noise * rng.standard_normal(shape)
            return x + backdrop.x, y + backdrop.y, backdrop.options
        model = HIDDEN[self.name].model if self.name in HIDDEN else SHAPES[self.name][1]
        x, signal = model(x, rng)
        return x, self.effect * signal + self.noise * rng.standard_normal(shape)


def scenario(
    name: str, *, d: int | None = None, noise: float = 1.0, effect: float = 1.0
) -> Scenario:
    """One of `SCENARIOS`: x has d columns, and y is ``effect * signal + noise * normal``.

    By default d is 1, but a hidden link has its own. A design's draw returns a third item, the
    options that tell a test of the design.

    Examples
    --------
    >>> from smitest import power
    >>> x, y = power.scenario("sine", d=3, noise=0.5)(100, rng=0)
    >>> y.shape
    (100, 3)
    """
    usual = HIDDEN[name].d if name in HIDDEN else 1
    return Scenario(name, usual if d is None else d, noise, effect)
