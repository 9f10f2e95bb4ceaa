"""The adaptive statistic given covariates: the same kinds of dependence, as products of features.

Counts of neighbours cannot be regressed on covariates. The cosines of a slice's ranks can, and a
k-NN regression on the slice is a weighted sum of their squared products with the other side.
"""

import math
from collections.abc import Collection
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...conditional.products import Adjustment, Cleaned, crossing
from ...inputs.options import Settings
from ...inputs.scaling import cosines, least_normal_first, mid_ranks, normal_scores, unit_rows
from ...inputs.seeds import fixed_stream
from ...resampling.flips import Flipped
from ...resampling.statistic import Carriers, Scores
from ...resampling.tails import surprise
from ..method import Multiply
from .confirming import Curves
from .features import principal_components
from .sides import draw_directions, share_pairs
from .views import Evidence, Pool, Table, View, leading

# These bound the number of products.
_MAX_PAIRS, _MAX_SIZES, _MAX_WAVES, _LEADING, _MAX_MODIFIED = 2048, 24, 704, 4, 200
_SLICES, _RAW_WAVES, _WAVES = 8, 16, 6
_MIXED = "leading", "whitened", "between"  # kinds whose every feature mixes the columns
_FOUND = "found"  # the kind of the curves that a search has fitted
_ROWS_A_TREND = 8
_RIDGE = 0.1  # of a column's variance, added before whitening


class Kinds(NamedTuple):
    """A side's features. For each kind: their places, and the column that each mostly comes from."""

    features: Cleaned
    places: dict[str, range]
    owners: dict[str, NDArray]


def adjusted_features(adjustment: Adjustment, role: str, settings: Settings) -> Kinds:
    side = adjustment.sides[role]
    rng = fixed_stream(f"adjusted {role}")
    other = adjustment.sides["y" if role == "x" else "x"]
    (d, n), scores = side.values.shape, normal_scores(side.source)
    linear = unit_rows(adjustment.residualise(side.winsorised()))
    columns = np.arange(d)
    components, variances = principal_components(linear)
    parts = list[NDArray]()
    places = dict[str, range]()
    owners = dict[str, NDArray]()

    def add(name: str, rows: NDArray, sources: NDArray | None = None) -> None:
        """`rows` has one or several features for each of `sources`, or else mixes the columns."""
        if rows.size:
            rows, first = rows.reshape(-1, n), sum(map(len, parts))
            sources = np.abs(rows @ linear.T).argmax(axis=1) if sources is None else sources
            parts.append(rows)
            places[name] = range(first, first + len(rows))
            owners[name] = sources.repeat(len(rows) // len(sources))

    most = share_pairs(d, len(other.values), _MAX_PAIRS)
    add("linear", *((linear, columns) if d == most else (components[:most],)))
    lead = linear if d <= _LEADING else components[:_LEADING]
    add("leading", lead)
    add("between", adjustment.cluster_means(lead))
    if max(d, len(other.values)) > 1:
        add("whitened", (components / np.sqrt(variances + _RIDGE)[:, None])[:most])

    few = columns if d <= _MAX_SIZES else least_normal_first(unit_rows(side.source))[:_MAX_SIZES]
    trends = components[: n // _ROWS_A_TREND] / np.sqrt(
        n * variances[: n // _ROWS_A_TREND, None] + 1e-9
    )

    def curved(features: NDArray) -> NDArray:
        """Without their linear part, so that what is left of a trend does not show as a curve."""
        rows = adjustment.residualise(features.reshape(-1, n))
        left = rows - rows @ trends.T @ trends
        return left * (np.vecdot(left, left) > 1e-6 * np.vecdot(rows, rows))[:, None]

    bends = curved(np.abs(normal_scores(side.values[few])))
    add("size", curved(np.abs(scores[few])), few)
    add("bend", bends, few)
    add("radius", curved(np.linalg.norm(scores, axis=0)))
    # Every column gets waves: of very many columns, only the slowest.
    share = min(_MAX_WAVES / d / (_RAW_WAVES + _WAVES), 1)
    waves = [
        cosines(mid_ranks(rows), max(int(share * count), 2))
        for rows, count in ((side.values, _RAW_WAVES), (scores, _WAVES))
    ]
    add("waves", curved(np.concatenate(waves, axis=1)), columns)
    if d > 1:
        directions = draw_directions(rng, min(settings.n_slices or _SLICES, 4 * _SLICES), d)
        slices = mid_ranks(directions @ side.values.clip(-4, 4))
        add("slice waves", curved(cosines(slices, _WAVES)), np.abs(directions).argmax(axis=1))

    if role == "x":
        contrasts = unit_rows(adjustment.indicators.copy())
        add("linear by stratum", lead[:, None] * contrasts, owners["leading"])
    if len(adjustment.times):
        timed_role, is_arm = adjustment.timed_role()
        kind = "arm by time" if is_arm else "linear by time"
        add(kind, lead * adjustment.times if role == timed_role else lead[:0], owners["leading"])

    corrected, modifiers = len(parts), adjustment.modifiers
    count = max(1, min(_LEADING, _MAX_MODIFIED // max(2 * len(modifiers), 1)))
    add("bend by z", adjustment.less_process(bends[:count])[:, None] * modifiers, few[:count])
    if role == "x":
        sizes = unit_rows(np.abs(modifiers))
        modifiers = np.vstack([modifiers, sizes[sizes.any(axis=1)]])
        errors = adjustment.less_process(lead[:count])
        add("linear by z", errors[:, None] * modifiers, owners["leading"][:count])
    if adjustment.of_model:  # a refit moves no spread
        kind, rows = ("regressor", scores[few]) if role == "x" else ("spread", np.abs(scores))
        add(kind, rows, few)
    return Kinds(adjustment.clean(parts[:corrected], exempt=parts[corrected:]), places, owners)


class AdjustedEvidence(Flipped, Evidence):
    def __init__(
        self, x: Kinds, y: Kinds, multiply: Multiply, table: Table, curves: Curves | None
    ) -> None:
        self._x, self._y, self._multiply, self._curves = x, y, multiply, curves
        views = [v for v in table.adjusted if v.name[0] in x.places and v.name[1] in y.places]
        pairs = [self._pairs(*view.name) for view in views]
        products = multiply(x.features, y.features, np.vstack(pairs))
        if curves:
            for view in (view for view in table.adjusted if view.name[0] == _FOUND):
                views.append(view)
                pairs.append(crossing(range(1), range(1)))
                products = products.joined(multiply(curves.x, curves.y, pairs[-1]))
        sizes = list(map(len, pairs))
        products = products.studentised(np.repeat([v.name[0] != "whitened" for v in views], sizes))
        super().__init__(products)

        self._pool = Pool(views, table)
        self.components = self._pool.components
        spans = dict(zip(views, starmap(slice, pairwise(accumulate([0, *sizes]))), strict=True))
        self._spans = {view: spans[view] for view in self._pool.views}
        nulls = [_null(view, products.terms[span]) for view, span in self._spans.items()]
        *self._moments, self._corrections = np.transpose(nulls)[:, :, None]

    def _pairs(self, x_kind: str, y_kind: str) -> NDArray:
        return crossing(self._x.places[x_kind], self._y.places[y_kind])

    def _surprises(self, squares: NDArray, unit: float = 1.0) -> NDArray:
        """Each view's -log p, a row a view."""
        values = np.empty((len(self._spans), squares.shape[1]), squares.dtype)
        for row, (view, span) in zip(values, self._spans.items(), strict=True):
            combine = np.add if view.family == "summed" else np.maximum
            combine.reduce(squares[span], out=row)
        return surprise(values.astype(float) * unit, *self._moments) - self._corrections

    def _score(self, squares: NDArray, unit: float) -> Scores:
        return self._pool(self._surprises(squares, unit))

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        """Those of each component's strongest view."""
        surprises = self._surprises(np.square(self._observed)[:, None])[:, 0]
        views = [self._pool.views[place] for place in np.argsort(surprises)]
        best = {view.component: view for view in views if view.component in wanted}
        return {component: self._carriers_of(view) for component, view in best.items()}

    def _carriers_of(self, view: View) -> tuple[NDArray, NDArray]:
        if self._curves and view.name[0] == _FOUND:
            return self._curves.carriers
        a, b = ("linear" if name in _MIXED else name for name in view.name)
        x, y = self._x.owners[a], self._y.owners[b]
        if not (x.any() or y.any()):
            return x[:1], y[:1]
        products = self._multiply(self._x.features, self._y.features, self._pairs(a, b))
        squares = np.square(products.studentised().observed).reshape(len(x), len(y))
        if view.family == "best":
            squares *= squares == squares.max()
        x_shares = np.bincount(x, squares.sum(axis=1))
        y_shares = np.bincount(y, squares.sum(axis=0))
        return leading(x_shares), leading(y_shares)


def _null(view: View, terms: NDArray) -> tuple[float, float, float, float]:
    """Over all flips: the mean, spread and skewness of the sum of the squared sums, or of one
    studentised sum's square; and the log of the number of those that the view takes the best of."""
    mean, std, count = 1.0, math.sqrt(2), 1
    if len(terms) > 1 and view.family == "best":
        count = max(int(np.count_nonzero(terms.any(axis=1))), 1)
    elif len(terms) > 1:
        gram = terms @ terms.T if len(terms) < len(terms.T) else terms.T @ terms
        sizes = np.square(terms).sum(axis=0)
        mean = sizes.sum()
        std = math.sqrt(2 * max(np.vdot(gram, gram) - sizes @ sizes, 0))
    return mean, std, 2 * std / (mean + 1e-300), math.log(count)
