"""What all figures share. Matplotlib is slow to import, so results import this on demand."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


def new_figure(columns: int = 1, width: float = 4.6, height: float = 3.8) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(
        1, columns, figsize=(width * columns, height), layout="constrained", squeeze=False
    )
    for ax in axes[0]:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes[0]


def as_text(label: str, width: int = 50) -> str:
    """A user's label, wrapped, and with no dollar sign left to start mathematics."""
    return textwrap.fill(str(label), width).replace("$", r"\$")
