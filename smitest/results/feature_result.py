"""The result of `max_smi`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.checks import check_between
from ..inputs.sample import Description
from ..inputs.tables import Layout
from .frozen import Frozen
from .wording import seed_fact

if TYPE_CHECKING:
    from .report import Report


@dataclass(frozen=True, eq=False)
class Projection(Frozen):
    """Centred linear features of one argument's encoded columns."""

    layout: Layout
    centre: NDArray
    weights: NDArray
    importances: NDArray  # each column's largest weight, were the columns standardised

    def frame(self) -> pd.DataFrame:
        columns = [f"feature {j + 1}" for j in range(self.weights.shape[1])]
        return pd.DataFrame(self.weights, self.layout.names, columns, copy=True)

    def __call__(self, data: Any) -> NDArray:
        used = self.weights.any(axis=1)
        return (self.layout.read(data).values[:, used] - self.centre[used]) @ self.weights[used]


@dataclass(frozen=True, eq=False)
class FeatureResult:
    """The linear features of x and y that share the most information.

    Attributes
    ----------
    estimate : float
        Their information in nats, on the rows that they were fitted to. It is optimistic.
    held_out_estimate : float
        The same with each fifth of the rows projected by features fitted to the rest. Report this
        one, with `conf_int`.
    seed : int
        Pass it as `rng` to repeat the run.
    """

    estimate: float
    held_out_estimate: float
    seed: int
    data: Description = field(repr=False)
    _error: float = field(repr=False)
    _x: Projection = field(repr=False)
    _y: Projection = field(repr=False)

    def __float__(self) -> float:
        return self.estimate

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.data.nobs

    @property
    def x_weights(self) -> pd.DataFrame:
        """A row for each column of x, and a column of unit length for each feature."""
        return self._x.frame()

    @property
    def y_weights(self) -> pd.DataFrame:
        """A row for each column of y, and a column of unit length for each feature."""
        return self._y.frame()

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """An approximate 1 - alpha interval for the information of such fitted features."""
        margin = float(ndtri(1 - check_between("alpha", alpha) / 2)) * self._error
        return self.held_out_estimate - margin, self.held_out_estimate + margin

    def transform(self, x: Any, y: Any = None) -> Any:
        """The features of new rows: a pair of arrays, or one array for x alone.

        A row with a missing value gives NaN.
        """
        return self._x(x) if y is None else (self._x(x), self._y(y))

    def summary_frame(self) -> pd.DataFrame:
        """The weights of both sides."""
        return pd.concat({"x": self.x_weights, "y": self.y_weights}, names=["side", "column"])

    def summary(self) -> "Report":
        """Tables for a paper, with each side's ten largest weights."""
        from .report import Report, Table, data_facts, frame_table

        facts = [
            *data_facts(self.data),
            ("Fitted (nats)", f"{self.estimate:.2f}"),
            (
                "Held out (nats)",
                "{:.2f} (95% interval {:.2f} to {:.2f})".format(
                    self.held_out_estimate, *self.conf_int()
                ),
            ),
            seed_fact(self.seed),
        ]
        weights = self.summary_frame()
        weights["standardised size"] = np.append(self._x.importances, self._y.importances)
        order = np.argsort(-weights["standardised size"].to_numpy(), kind="stable")
        largest = weights.iloc[order].groupby(level="side").head(10).reset_index()
        table = frame_table(largest.sort_values("side", kind="stable"))
        note = (
            "Weights apply to the columns in their own units, and are listed by standardised size."
        )
        return Report([Table(facts, title="Max-sliced mutual information"), table], [note])
