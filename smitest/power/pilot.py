"""Simulate studies by subsampling pilot data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.sample import read_sample


@dataclass(frozen=True, eq=False)
class Pilot:
    x: NDArray
    y: NDArray

    @property
    def max_nobs(self) -> int:
        return len(self.x)

    def __call__(self, nobs: int, rng: np.random.Generator | int | None) -> tuple[NDArray, NDArray]:
        if nobs > self.max_nobs:
            raise ValueError(
                f"nobs={nobs} exceeds the {self.max_nobs} rows of the pilot data. Rows cannot be "
                "drawn twice: duplicates would look like dependence."
            )
        rows = np.random.default_rng(rng).choice(self.max_nobs, nobs, replace=False)
        return self.x[rows], self.y[rows]


def from_pilot(x: Any, y: Any, *, missing: str = "raise") -> Pilot:
    """A ``draw(nobs, rng)`` that takes rows of pilot data without replacement.

    Subsamples overlap, so a power found this way describes these rows. It speaks for the
    population only while `nobs` is a small part of them.

    Examples
    --------
    >>> import smitest
    >>> birds = smitest.datasets.penguins()
    >>> draw = smitest.power.from_pilot(birds.bill_depth_mm, birds.sex, missing="drop")
    >>> draw(30, 0)[0].shape
    (30, 1)
    """
    sample = read_sample({"x": x, "y": y}, missing=missing)
    for name, block in sample.blocks.items():
        if block.constant:
            raise ValueError(f"{name} is constant in the pilot data, so no test has any power.")
    return Pilot(sample["x"].values, sample["y"].values)
