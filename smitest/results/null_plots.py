"""The pictures of one test's null distribution, and of its profile over lags."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray


def draw_null(
    ax: Axes, observed: float, null: NDArray, curve: tuple[NDArray, NDArray] | None
) -> None:
    """The resamples, or with none the density of a law."""
    if len(null):
        bins = min(40, 2 + len(null) // 5)
        ax.hist(null, bins=bins, density=np.ptp(null) > 0, color="0.7", label="null")
    elif curve:
        ax.fill_between(*curve, color="0.7", label="gamma null")
    ax.axvline(observed, ymax=0.85, color="C3", label="observed")
    ax.set(ylabel="density", yticks=[])
    ax.set_ylim(top=1.3 * ax.get_ylim()[1])  # room for the legend
    ax.legend(frameon=False, ncols=2, loc="upper center")


def draw_lags(ax: Axes, lags: pd.DataFrame, statistic_name: str) -> None:
    values = lags["statistic"]
    ax.vlines(lags.index, min(values.min(), 0), values, color="0.7")
    ax.scatter(lags.index, values, color=np.where(lags["pvalue"] <= 0.05, "C3", "0.5"), zorder=3)
    ax.set(xlabel="lag (positive: x comes first)", ylabel=statistic_name)
    ax.set_title("Lags (red: adjusted p at most 0.05)", fontsize="medium")
    ax.locator_params("x", integer=True)
