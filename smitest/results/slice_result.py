"""The best slice of a test result, and its picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .excerpt import Excerpt

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS, _MOST_TERMS = 1000, 3  # that a picture can show
_SLIGHT = 0.15  # a weight that an axis label leaves out


@dataclass(frozen=True, eq=False)
class Slices:
    """The pair of directions whose projections share the most information.

    Attributes
    ----------
    x_weights, y_weights : Series
        By column, of unit length, and with the largest weight positive. They apply to the
        standardised columns as they were tested.
    on_normal_scores : bool
        Whether they apply to the columns' normal scores instead, which skewed columns may need.
    """

    x_weights: pd.Series
    y_weights: pd.Series
    on_normal_scores: bool

    @classmethod
    def of(cls, excerpt: Excerpt) -> "Slices | None":
        if (strength := excerpt.strength) is None:
            return None
        x, y = (_weights(excerpt, place).iloc[excerpt.names.as_given[place]] for place in (0, 1))
        return cls(x, y, strength.ranked)


def _weights(excerpt: Excerpt, place: int) -> pd.Series:
    """Of x, at place 0, or of y; on the columns in the order in which they were tested."""
    side, names = excerpt.order[place], (excerpt.names.x, excerpt.names.y)[place]
    full = np.zeros(len(names))
    full[excerpt.used[side]] = excerpt.strength.weights[side]
    return pd.Series(full, names, name="weight")


def draw_slice(ax: "Axes", excerpt: Excerpt, scope: str) -> None:
    """A side that is one column keeps its units, and one that is a class label shows its classes."""
    from .plots import as_text

    assert excerpt.strength
    rows = slice(None, None, -(-len(excerpt.units) // _MOST_POINTS))
    axes = (ax.xaxis, ax.yaxis)
    rng = np.random.default_rng(0)
    points = []
    for place, side in enumerate(excerpt.order):
        values, label = _axis(excerpt, side, _weights(excerpt, place))
        if classes := excerpt.classes[side]:
            label, names, values = classes
            values = values + rng.uniform(-0.2, 0.2, len(values))
            axes[place].set_ticks(range(len(names)), [as_text(name, 14) for name in names])
            axes[place].set_tick_params(rotation=45 * (place == 0 and len(names) > 4))
        points.append(values[rows])
        axes[place].set_label_text(as_text(label, 40))
    ax.scatter(points[0], points[1], s=10, alpha=0.6, linewidths=0)
    shown = f" ({len(points[0]):,} rows shown)" * (rows.step > 1)
    ax.set_title(as_text(f"Best slice{scope}{shown}", 45), fontsize="medium")


def _axis(excerpt: Excerpt, side: int, weights: pd.Series) -> tuple[NDArray, str]:
    assert excerpt.strength
    places = np.argsort(-weights.abs().to_numpy())
    if len(places) == 1 or abs(weights.iloc[places[1]]) < _SLIGHT:
        tested = excerpt.sides if excerpt.means[side] is None else excerpt.values
        return tested[side][:, places[0]], str(weights.index[places[0]])
    terms = [f"{w:+.2f} {name}" for name, w in weights.iloc[places].items() if abs(w) >= _SLIGHT]
    formula = " ".join(terms[:_MOST_TERMS]) + " ..." * (len(terms) > _MOST_TERMS)
    return excerpt.strength.values[side], f"{formula} (standardised)"
