"""Figures for test results. Matplotlib is slow to import, so results import this on demand."""

import textwrap
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from .independence import IndependenceResult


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


def plot_test(result: "IndependenceResult") -> Figure:
    if result._excerpt is None:
        raise ValueError("There is nothing to plot: x or y is constant.")
    figure, (left, right) = new_figure(2)
    _draw_null(left, result)
    (u, x_label), (v, y_label) = result._excerpt.best_slice(result.seed)
    right.scatter(u, v, s=10, alpha=0.6, linewidths=0)
    shown = f" ({len(u):,} rows shown)" if len(u) < result.nobs else ""
    right.set(xlabel=as_text(x_label), ylabel=as_text(y_label, 40))
    right.set_title("Most informative slice" + shown, fontsize="medium")
    return figure


def plot_comparison(results: list["IndependenceResult"]) -> Figure:
    figure, axes = new_figure(len(results), width=3.6, height=3.2)
    for ax, result in zip(axes, results, strict=True):
        _draw_null(ax, result)
    return figure


def _draw_null(ax: Axes, result: "IndependenceResult") -> None:
    null = result.null_distribution
    if len(null):
        ax.hist(
            null,
            bins=min(40, 2 + len(null) // 5),
            density=np.ptp(null) > 0,
            color="0.7",
            label="null",
        )
    elif result._excerpt and result._excerpt.null_curve:
        ax.fill_between(*result._excerpt.null_curve, color="0.7", label="gamma null")
    ax.axvline(result.statistic, color="C3", label="observed")
    ax.set(xlabel=result.statistic_name, ylabel="density", yticks=[])
    ax.set_title(f"{result.test}: p = {result.pvalue:.3g}", fontsize="medium")
    ax.legend(frameon=False)
