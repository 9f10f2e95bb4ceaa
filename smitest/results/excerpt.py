"""The little of the data that a test result keeps, in order to draw itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..estimators.neighbours import identity_order, ksg_information
from ..estimators.slices import Slicer, draw_frames
from ..inputs.scaling import rescale
from ..inputs.seeds import fixed_stream
from ..resampling.statistic import Carriers
from ..runtime.threads import thread_limit

MAX_ROWS, MAX_COLUMNS = 1000, 20  # about what a scatter plot can show
_RANDOM_SLICES = 500


class Names(NamedTuple):
    x: list[str]
    y: list[str]

    def at(self, x: Iterable[int], y: Iterable[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(self.x[j] for j in x), tuple(self.y[j] for j in y)


@dataclass(frozen=True)
class Excerpt:
    """Some rows and columns of x and y."""

    blocks: list[NDArray]
    names: list[list[str]]

    @classmethod
    def of(
        cls, x: NDArray, y: NDArray, names: Names, carriers: Carriers, partners: NDArray | None
    ) -> "Excerpt | None":
        """The columns that carry the dependence come first. `partners` gives y's rows at a lag."""
        partners = np.arange(len(x)) if partners is None else partners
        rows = np.flatnonzero(partners >= 0)
        rows = fixed_stream("excerpt").choice(rows, min(len(rows), MAX_ROWS), replace=False)
        blocks, labels = [], []
        for side, (values, taken) in enumerate([(x, rows), (y, partners[rows])]):
            leading = [j for pair in carriers.values() for j in pair[side]]
            wanted = dict.fromkeys([*leading, *range(min(values.shape[1], MAX_COLUMNS))])
            columns = np.array(list(wanted)[:MAX_COLUMNS])
            columns = columns[np.ptp(values[np.ix_(taken, columns)], axis=0) > 0]
            blocks.append(values[np.ix_(taken, columns)])
            labels.append([names[side][j] for j in columns])
        return cls(blocks, labels) if all(labels) else None

    def best_slice(self) -> list[tuple[NDArray, str]]:
        """For x and for y, the projection and its formula, among column pairs and random slices."""
        rng, (dx, dy) = fixed_stream("plot"), (block.shape[1] for block in self.blocks)
        scaled = [rescale(block, standardize=True) for block in self.blocks]
        axes = np.repeat(np.eye(dx), dy, axis=0), np.tile(np.eye(dy), (dx, 1))
        frames = [
            np.vstack([a[:, None], draw_frames(rng, _RANDOM_SLICES, 1, len(a.T))]) for a in axes
        ]
        slicer, n = Slicer(scaled), len(self.blocks[0])
        identity, k = identity_order(n), max(1, round(n**0.5 / 2))
        with thread_limit(None):
            batches = slicer.sort(slicer.along(frames, rng))
            values = np.concatenate(
                [ksg_information(batch, 1, identity, k)[0] for batch in batches]
            )
        values[: dx * dy] += 0.5 / np.sqrt(n * k)  # plain columns win unless clearly beaten
        best = [frame[values.argmax(), 0] for frame in frames]
        return [
            _describe(raw, side.values, weights, names)
            for raw, side, weights, names in zip(self.blocks, scaled, best, self.names, strict=True)
        ]


def _describe(
    raw: NDArray, scaled: NDArray, weights: NDArray, names: list[str]
) -> tuple[NDArray, str]:
    top = np.argsort(-np.abs(weights))[:3]
    if np.count_nonzero(weights) == 1:
        return raw[:, top[0]], names[top[0]]
    formula = " ".join(f"{weights[j]:+.2f} {names[j]}" for j in top)
    return scaled @ weights, formula + (" ..." if len(weights) > 3 else "") + " (standardised)"
