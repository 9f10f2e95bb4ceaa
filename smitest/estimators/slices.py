"""Draw random directions, and sort the data's projections on them a batch at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import group_codes
from ..inputs.scaling import Scaled, rescale
from ..kernels.sorting import padded_columns, sort_projections
from ..runtime.threads import thread_count
from .margins import even_out

_BATCH_POINTS = 2**19  # a dozen megabytes, and a few hundredths of a second
_TIE_DRAWS = 16  # which cut the noise of breaking ties to a quarter


def draw_frames(rng: np.random.Generator, count: int, slice_dim: int, d: int) -> NDArray:
    """`count` uniform orthonormal frames, shaped (count, slice_dim, d)."""
    normals = rng.standard_normal((count, slice_dim, d))
    if slice_dim == 1:
        return normals / np.sqrt(np.einsum("skd,skd->sk", normals, normals))[..., None]
    return np.ascontiguousarray(np.linalg.qr(normals.mT).Q.mT)


@dataclass(frozen=True)
class SortedSlices:
    """Indexed [coordinate, slice]: sorted `values`, each row's rank, and the scale divided out."""

    values: NDArray
    ranks: NDArray
    scales: NDArray

    @property
    def nobs(self) -> int:
        return self.values.shape[2]

    def select(self, coordinates: list[int]) -> "SortedSlices":
        if coordinates == list(range(len(self.values))):
            return self
        return SortedSlices(*(part[coordinates] for part in (self.values, self.ranks, self.scales)))


@dataclass(frozen=True)
class Draw:
    """Frames for each block, and for each coordinate its own noise to break ties with."""

    frames: list[NDArray]
    jitter: NDArray

    def __len__(self) -> int:
        return len(self.frames[0])


class Slicer:
    """Slices some blocks, each along its own directions."""

    def __init__(
        self, blocks: Sequence[Scaled], slice_dim: int = 1, n_neighbors: int = 1, even: bool = False
    ) -> None:
        """`even` allows increasing maps of the margins, as a measure of information does."""
        self._even = even
        self.blocks, self.slice_dim = blocks, slice_dim
        self.effort = max(1, n_neighbors // 4)  # a search's time, against one for a few neighbours
        self.nobs = len(blocks[0].values)
        self.widths = [block.values.shape[1] for block in blocks]
        self._columns = [padded_columns(block.values) for block in blocks]

    @property
    def tied(self) -> bool:
        return any(group_codes(block.values).max() + 1 < self.nobs for block in self.blocks)

    def useful_slices(self, wanted: int) -> int:
        """Single columns have one direction, so their slices differ only in how ties fall."""
        if max(self.widths) > 1:
            return wanted
        return min(wanted, _TIE_DRAWS) if self.tied else 1

    def draws(self, rng: np.random.Generator, count: int) -> Iterator[Draw]:
        """Draw `count` slices, in chunks of bounded memory."""
        chunk = int(np.clip(2**21 // (sum(self.widths) * self.slice_dim), 1, 1024))
        for first in range(0, count, chunk):
            size = min(chunk, count - first)
            yield self.along([draw_frames(rng, size, self.slice_dim, d) for d in self.widths], rng)

    def along(self, frames: list[NDArray], rng: np.random.Generator) -> Draw:
        """A draw with given frames."""
        return Draw(frames, rng.random((len(frames) * self.slice_dim, 2, self.nobs)))

    def sort(self, draw: Draw) -> Iterator[SortedSlices]:
        """Yield the draw's slices in batches. No value depends on the size of a batch.

        Each batch overwrites the last, since fresh memory would cost a fifth of the time.
        """
        # Several slices a thread repay its scratch arrays, if memory allows.
        cost = self.nobs * max(1, sum(self.widths) // 256, self.effort) * self.slice_dim
        threads = thread_count()
        size = threads * max(_BATCH_POINTS // cost // threads, min(4, 2**23 // cost // threads), 1)
        room = len(draw.jitter) * min(size, len(draw)) * self.nobs
        buffers = np.empty(room), np.empty(room, np.int32)
        for first in range(0, len(draw), size):
            shape = len(draw.jitter), min(size, len(draw) - first), self.nobs
            values, ranks = (buffer[: math.prod(shape)].reshape(shape) for buffer in buffers)
            scales = np.empty(shape[:2])
            for c, jitter in enumerate(draw.jitter):
                block, j = divmod(c, self.slice_dim)
                directions = np.ascontiguousarray(draw.frames[block][first : first + size, j])
                scales[c] = np.sqrt(np.square(directions * self.blocks[block].spreads).sum(axis=1))
                sort_projections(
                    self._columns[block], directions, jitter, first, scales[c], values[c], ranks[c]
                )
            if self._even:
                even_out(values, ranks)
            yield SortedSlices(values, ranks, scales)


def sorted_pair(u: NDArray, v: NDArray, rng: np.random.Generator) -> SortedSlices:
    """The one slice of two given sets of features. Neither may be constant."""
    blocks = [rescale(side.reshape(len(side), -1).astype(float), True) for side in (u, v)]
    slicer = Slicer(blocks, width := blocks[0].values.shape[1], even=True)
    (slices,) = slicer.sort(slicer.along([np.eye(width)[None]] * 2, rng))
    return slices
