"""The pictures of a screen's corrected p-values."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .plots import as_text, new_figure

_MAX_LABELS = 40  # that fit along an axis
_HEIGHT = r"$-\log_{10}$ corrected p-value"


def draw_points(pvalues: pd.Series, alpha: float, best: NDArray) -> Figure:
    """Among many columns, only those in `best` that are rejected get a label."""
    figure, (ax,) = new_figure(width=7, height=4)
    heights = -np.log10(pvalues.to_numpy())
    rejected = pvalues.to_numpy() <= alpha
    ax.scatter(np.arange(len(heights)), heights, c=np.where(rejected, "C3", "0.5"), s=14)
    ax.axhline(-np.log10(alpha), color="C3", linewidth=0.8, linestyle="--")
    ax.set_ylabel(_HEIGHT)
    if len(heights) <= _MAX_LABELS:
        ax.set_xticks(range(len(heights)), map(as_text, pvalues.index), rotation=90)
        return figure
    ax.set_xlabel("column")
    for place in best[rejected[best]]:
        label = as_text(pvalues.index[place])
        ax.annotate(label, (place, heights[place]), (4, 0), textcoords="offset points")
    return figure


def draw_heat_map(pvalues: pd.DataFrame, alpha: float, title: str) -> Figure:
    rows, columns = np.minimum(pvalues.shape, _MAX_LABELS)
    figure, (ax,) = new_figure(width=max(3 + 0.22 * columns, 6), height=max(2 + 0.22 * rows, 4.5))
    heights = -np.log10(pvalues.to_numpy())
    image = ax.imshow(heights, cmap="Blues", vmin=0, vmax=max(np.nanmax(heights), 2), aspect="auto")
    figure.colorbar(image, label=_HEIGHT)
    if len(pvalues) <= _MAX_LABELS:
        ax.set_yticks(range(len(pvalues)), map(as_text, pvalues.index))
    if len(pvalues.columns) <= _MAX_LABELS:
        ax.set_xticks(range(len(pvalues.columns)), map(as_text, pvalues.columns), rotation=90)
    if max(pvalues.shape) <= _MAX_LABELS:
        ax.plot(*np.nonzero(pvalues.to_numpy() <= alpha)[::-1], ".", color="C1")
        figure.suptitle(title, fontsize="medium")
    return figure
