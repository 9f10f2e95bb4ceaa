"""The adaptive statistic given covariates: the same kinds of dependence, as products of features.

Counts of neighbours cannot be regressed on covariates. The cosines of a slice's ranks can, and a
k-NN regression on the slice is a weighted sum of their squared products with the other side.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...designs.regression.multiplying import Adjustment, Cleaned
from ...inputs.options import Settings
from ...inputs.scaling import cosines, least_normal_first, mid_ranks, normal_scores, unit_rows
from ...inputs.seeds import fixed_stream
from ...resampling.flips import Flipped, Products
from ...resampling.statistic import Carriers, Scores
from ...resampling.tails import surprise
from ..mantel.moments import Moments
from ..method import Multiply
from .confirming import Curves
from .features import principal_components
from .sides import draw_directions, share_pairs
from .views import Evidence, Pool, Table, leading

# These bound the number of products.
_MAX_PAIRS, _MAX_SIZES, _MAX_WAVES, _LEADING, _MAX_MODIFIED = 2048, 24, 704, 4, 200
_SLICES, _RAW_WAVES, _WAVES = 8, 16, 6
_MIXED = "leading", "whitened"  # kinds whose every feature mixes the columns
_RIDGE = 0.1  # of a column's variance, added before whitening


class Kind(NamedTuple):
    """Features, and the column that each mostly comes from."""

    features: Cleaned
    owners: NDArray


def adjusted_features(adjustment: Adjustment, role: str, settings: Settings) -> dict[str, Kind]:
    side, rng = adjustment.sides[role], fixed_stream(f"adjusted {role}")
    other = adjustment.sides["y" if role == "x" else "x"]
    (d, n), scores = side.raw.shape, side.scores()
    linear, columns = unit_rows(adjustment.residualise(scores)), np.arange(d)
    components, variances = principal_components(linear)
    kinds: dict[str, Kind] = {}

    def add(name: str, rows: NDArray, owners: NDArray | None = None) -> None:
        """`rows` has one or several features for each of `owners`, or else mixes the columns."""
        if rows.size:
            rows = rows.reshape(-1, n)
            owners = np.abs(rows @ linear.T).argmax(axis=1) if owners is None else owners
            kinds[name] = Kind(adjustment.clean(rows), np.repeat(owners, len(rows) // len(owners)))

    most = share_pairs(d, len(other.raw), _MAX_PAIRS)
    add("linear", *((linear, columns) if d == most else (components[:most],)))
    lead = linear if d <= _LEADING else components[:_LEADING]
    add("leading", lead)
    if max(d, len(other.raw)) > 1:
        add("whitened", (components / np.sqrt(variances + _RIDGE)[:, None])[:most])

    few = columns if d <= _MAX_SIZES else least_normal_first(unit_rows(side.source))[:_MAX_SIZES]
    bends = adjustment.residualise(np.abs(normal_scores(side.raw[few])))
    add("size", np.abs(scores[few]), few)
    add("bend", bends, few)
    add("radius", np.linalg.norm(scores, axis=0)[None])
    # Every column gets waves: of very many columns, only the slowest.
    share = min(_MAX_WAVES / d / (_RAW_WAVES + _WAVES), 1)
    waves = [
        cosines(mid_ranks(rows), max(int(share * count), 2))
        for rows, count in ((side.raw, _RAW_WAVES), (scores, _WAVES))
    ]
    add("waves", np.concatenate(waves, axis=1), columns)
    if d > 1:
        directions = draw_directions(rng, min(settings.n_slices or _SLICES, 4 * _SLICES), d)
        slices = mid_ranks(directions @ side.raw.clip(-4, 4))
        add("slice waves", cosines(slices, _WAVES), np.abs(directions).argmax(axis=1))

    modifiers = adjustment.modifiers
    count = max(1, min(_LEADING, _MAX_MODIFIED // max(2 * len(modifiers), 1)))
    add("bend by z", bends[:count, None] * modifiers, few[:count])
    if role == "x":
        owners, sizes = kinds["leading"].owners, unit_rows(np.abs(modifiers))
        modifiers = np.vstack([modifiers, sizes[sizes.any(axis=1)]])
        add("linear by z", lead[:count, None] * modifiers, owners[:count])
        contrasts = unit_rows(adjustment.indicators.copy())
        add("linear by stratum", lead[:, None] * contrasts, owners)
    return kinds


class AdjustedEvidence(Flipped, Evidence):
    def __init__(
        self,
        x: dict[str, Kind],
        y: dict[str, Kind],
        multiply: Multiply,
        table: Table,
        curves: Curves | None,
    ) -> None:
        if curves:
            x_carriers, y_carriers = self._slice_carriers = curves.carriers
            x = x | {"found": Kind(curves.x, x_carriers)}
            y = y | {"found": Kind(curves.y, y_carriers)}
        usable = [view for view in table.adjusted if view.name[0] in x and view.name[1] in y]
        self._x, self._y, self._multiply = x, y, multiply
        self._pool, self._moments, products = Pool(usable, table), [], []
        usable = self._pool.views
        for view in usable:
            a, b = x[view.name[0]], y[view.name[1]]
            found = multiply(a.features, b.features)
            products.append(found if view.name[0] == "whitened" else found.studentised())
            self._moments.append(_moments(products[-1], summed=view.family == "summed"))
        super().__init__(products)
        self.components = self._pool.components
        self._ends = np.cumsum([p.observed.size for p in products])
        self._summed = np.array([view.family == "summed" for view in usable])
        counts = [np.count_nonzero(p.terms.any(axis=0)) for p in products]
        self._corrections = np.log(np.where(self._summed, 1, counts).clip(1))

    def _surprises(self, squares: NDArray, unit: float = 1.0) -> NDArray:
        """Each view's -log p, a row a view."""
        views = zip(np.split(squares, self._ends[:-1]), self._summed, strict=True)
        values = [own.sum(axis=0) if summed else own.max(axis=0) for own, summed in views]
        moments = np.transpose(self._moments)[:, :, None]
        return surprise(np.array(values, float) * unit, *moments) - self._corrections[:, None]

    def _score(self, squares: NDArray, unit: float) -> Scores:
        return self._pool(self._surprises(squares, unit))

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        surprises, found = self._surprises(np.square(self._observed)[:, None])[:, 0], {}
        views = [self._pool.views[place] for place in np.argsort(surprises)]
        views = [view for view in views if view.component in wanted]
        for component, view in {view.component: view for view in views}.items():  # its best
            if view.name[0] == "found":
                found[component] = self._slice_carriers
                continue
            a, b = ("linear" if name in _MIXED else name for name in view.name)
            x, y = self._x[a], self._y[b]
            squares = np.square(self._multiply(x.features, y.features).studentised().observed)
            if view.family == "best":
                squares *= squares == squares.max()
            found[component] = (
                leading(np.bincount(x.owners, squares.sum(axis=1))),
                leading(np.bincount(y.owners, squares.sum(axis=0))),
            )
        return found


def _moments(products: Products, summed: bool) -> Moments:
    """Over all flips: of the sum of the squared sums, or of one studentised sum's square."""
    terms = products.terms.reshape(len(products.terms), -1)
    mean, std = np.ones(()), np.sqrt(2)
    if summed and terms.shape[1] > 1:
        gram = terms.T @ terms if len(terms) > len(terms.T) else terms @ terms.T
        sizes = np.square(terms).sum(axis=1)
        mean, std = sizes.sum(), np.sqrt(2 * max(np.vdot(gram, gram) - sizes @ sizes, 0))
    return Moments(mean, std, 2 * std / (mean + 1e-300))
