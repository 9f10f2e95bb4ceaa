"""What all figures share. Matplotlib is slow to import, so results import this on demand."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

_PANELS_A_ROW = 4


def new_figure(columns: int = 1, width: float = 4.6, height: float = 3.8) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(
        1, columns, figsize=(width * columns, height), layout="constrained", squeeze=False
    )
    for ax in axes[0]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes[0]


def small_multiples(count: int) -> tuple[Figure, list[Any]]:
    """Panels with one vertical scale, in rows that fit a page."""
    rows = -(-count // _PANELS_A_ROW)
    columns = -(-count // rows)
    size = (4.6, 3.8) if count == 1 else (max(2.1 * columns + 0.4, 6.4), 1.9 * rows + 1.0)
    figure, grid = plt.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, sharey=True
    )
    for ax in grid.flat[count:]:
        ax.remove()
    for ax in grid.flat[:count]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat[:count])


def as_text(label: str, width: int = 50) -> str:
    """A user's label, wrapped, and with no dollar sign left to start mathematics."""
    return textwrap.fill(str(label), width).replace("$", r"\$")
