"""Even out a slice's margins where they would mislead a k-NN estimate of information.

Information ignores any increasing map of a margin, but KSG's square neighbourhoods do not. They
fail where one margin is far denser than the other: at atoms, in tight clumps and in long tails.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.seeds import fixed_stream
from ..runtime.caches import memoised

_BANDS, _FEWEST_ROWS = 10, 50  # of equal counts, whose widths are compared
_UNEVEN = 30.0  # the widest band over the narrowest; a normal law has 4, and Cauchy's 90
_TIED, _ATOM_ROWS = 1e-8, 12  # the gap between tied values, once scaled; and the least of an atom
_VALLEY = 4.0  # a sparse band over the densest on either side, which chance seldom gives
_APART = 10.0  # the gap that isolates an atom or a clump


def even_out(values: NDArray, ranks: NDArray) -> None:
    """Replace such margins in the sorted `values`, shaped (coordinates, slices, rows), by scores."""
    n = values.shape[2]
    if n < _FEWEST_ROWS:
        return
    widths = np.diff(values[:, :, np.linspace(n // 100, n - 1 - n // 100, _BANDS + 1).astype(int)])
    uneven = (widths.max(axis=2) > _UNEVEN * widths.min(axis=2)).any(axis=0)
    if len(values) > 2:  # one coordinate may be a function of another, and must then tie with it
        for c in range(1, len(values)):
            first, others = ranks[c, :, :_FEWEST_ROWS], ranks[:c, :, :_FEWEST_ROWS]
            uneven |= ((others == first).all(axis=2) | (others + first == n - 1).all(axis=2)).any(0)
    slices = np.flatnonzero(uneven)
    least = _fewest_in_an_atom(n) - 1
    half = least // 2  # every atom holds a whole band of so many steps
    for margins in values if len(slices) else ():
        tied = (np.diff(margins[slices, ::half]) <= half * _TIED).any(axis=1)
        valleys = _valleys(np.diff(margins[slices, ::least]))
        parted = valleys.any(axis=1) & ~tied
        offsets = {s: _atom_offsets(margins[s]) for s in slices[tied]}
        for s, bands in zip(slices[parted], valleys[parted], strict=True):
            offsets[s] = _clump_offsets(margins[s], bands, least)
        margins[slices] = uneven_scores(n)
        for s, own in offsets.items():
            margins[s] += own


def _fewest_in_an_atom(n: int) -> int:
    return max(_ATOM_ROWS, n // 50)


def _atom_offsets(margin: NDArray) -> NDArray | float:
    starts = np.flatnonzero(np.diff(margin, prepend=-np.inf) > _TIED)
    sizes = np.diff(starts, append=len(margin))
    if not (atoms := sizes >= _fewest_in_an_atom(len(margin))).any():
        return 0.0
    return np.repeat(_APART * np.cumsum(atoms | np.append(False, atoms[:-1])), sizes)


def _valleys(widths: NDArray) -> NDArray:
    """Flag the bands, of equal counts, that have far denser ones on both sides."""
    below = np.minimum.accumulate(widths, axis=1)
    above = np.minimum.accumulate(widths[:, ::-1], axis=1)[:, ::-1]
    return widths > _VALLEY * np.maximum(below, above)


def _clump_offsets(margin: NDArray, valleys: NDArray, step: int) -> NDArray:
    """Keep clumps apart, at the widest gap in each run of such bands."""
    jumps = np.zeros(len(margin))
    for start, stop in step * np.flatnonzero(np.diff(valleys, prepend=False)).reshape(-1, 2):
        jumps[start + 1 + np.diff(margin[start : stop + 1]).argmax()] = _APART
    return np.cumsum(jumps)


@memoised
def uneven_scores(n: int) -> NDArray:
    """Normal scores, symmetric, and a little uneven so that no two distances tie."""
    noise = fixed_stream("scores").uniform(-0.2, 0.2, n)
    scores = ndtri((np.arange(n) + 0.5 + 2 * noise) / n)
    return (scores - scores[::-1]) / 2
