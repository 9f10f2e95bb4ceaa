"""Reduce any `rng` to one integer that can be printed, and derive named streams from it."""

import numbers
import secrets
import zlib
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..runtime.caches import memoised

RandomSource: TypeAlias = (
    int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None
)


def resolve_seed(rng: RandomSource) -> int:
    """The integer that, passed as `rng`, repeats the run. A generator advances by one draw."""
    if rng is None:
        return secrets.randbits(48)
    if isinstance(rng, numbers.Integral) and not isinstance(rng, bool):
        if rng < 0:
            raise ValueError(f"rng must not be negative; got {rng}.")
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**48, dtype=np.int64))
    if isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
        return int(np.random.default_rng(rng).integers(2**48))
    raise TypeError(
        f"rng must be None, an integer, a Generator, a SeedSequence or a RandomState; got {rng!r}."
    )


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """A generator independent of every other purpose's, and of data from ``default_rng(seed)``."""
    key = (zlib.crc32(purpose.encode()), *position)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def fixed_stream(purpose: str, *sides: NDArray) -> np.random.Generator:
    """For choices that the seed must not move, such as slices.

    Numbers that are matched to rows in order of time must be new for each data set, or their chance
    pattern would bias every test of that size alike. So they are keyed to the order of the values
    in `sides`.
    """
    rises = ((side[1:, 0] > side[:-1, 0]).tobytes() for side in sides)
    return stream(0, purpose, *sorted(map(zlib.crc32, rises)))


@memoised
def fixed_order(n: int) -> NDArray:
    """The same random order every time, for choices that cannot bias a test. Never write to it."""
    return fixed_stream("order").permutation(n).astype(np.int32)
