"""Clusters: the independent units are whole clusters, each with a random intercept.

Clusters that were seen on the same occasions trade places, which is exact. Others cannot, so the
wild bootstrap gives each a random sign.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.nuisance import Nuisance
from ..inputs.labels import Groups, crossed
from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..inputs.scaling import normal_scores, unit_rows
from ..resampling.schemes import WithinGroups, arrangements, split_rows
from .occasions import are_shared, is_tested
from .plan import Plan

MIN_ARRANGEMENTS = 100  # five clusters, which can reach p = 0.01
MIN_TO_FLIP = 8  # clusters, which can too
_MOST_SWAPPED_CELLS = 100_000  # of x and y; a swap forms every product anew, as a sign does not
_MANY_CLUSTERS = 24  # whose arrangements suffice, even those of a third that a search holds out
_CLUSTERS_A_STRATUM = 4  # from which each stratum has its own effects of the occasions
_PLAINLY = 4.0  # a z-score
_USE_STRATA = "To test for dependence within the groups, pass them as strata="


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (clusters := sample.labels.get("clusters")) is None:
        return plan
    groups, timed = Groups(clusters), "time" in sample.roster
    if len(groups) == sample.nobs and "time" not in sample.blocks:  # then rows are independent
        return replace(plan, design=f"{len(groups):,} whole clusters of one row")
    times = sample.roster["time"][sample.origin] if timed else None
    if times is not None and (sample.model or is_tested(plan, times)):
        times = None
    homes = _homes(groups, plan.strata)
    adjusted = "z" in sample.blocks and not sample["z"].constant
    swappable = homes is not None and arrangements(homes) >= MIN_ARRANGEMENTS and not adjusted
    if not swappable and len(groups) < MIN_TO_FLIP:
        raise ValueError(
            f"There are too few clusters: {len(groups)}. At least 5 are needed that can be swapped "
            f"within strata, or else {MIN_TO_FLIP}, as with given=. {_USE_STRATA}."
        )
    plan = _described(plan, len(groups), timed, times is not None)
    if not timed and not sample.model:
        plan = replace(
            plan, notes=plan.notes + _position_notes(plan, groups, sample.places("clusters"))
        )
    ordered = times is not None and (
        "time" not in sample.blocks or sample["time"].layout.encodings[0].has_order
    )
    if swappable:
        occasions = np.zeros(sample.nobs) if times is None else times
        shared = _on_shared_occasions(clusters, occasions, plan.strata)
        affordable = plan.x.size + plan.y.size <= _MOST_SWAPPED_CELLS
        if len(groups) < MIN_TO_FLIP or (shared.all() and affordable):
            return _swap(plan, clusters, occasions, np.flatnonzero(shared), ordered)
    nuisance = _nuisance(clusters, plan.strata, times, ordered)
    if not sample.model:  # sicker patients come more often, say
        nuisance = replace(nuisance, linear=(np.log(groups.sizes)[clusters],))
    return replace(plan, nuisance=nuisance)


class WholeClusters:
    """Swaps clusters of one size within pools, row for row in order of occasion. Few clusters have
    few arrangements, so their rows of one occasion trade places too."""

    def __init__(
        self, clusters: NDArray, pools: NDArray, occasions: NDArray, turns: NDArray | None = None
    ) -> None:
        self.units, self.turns = clusters, turns
        self._swaps = WithinGroups(pools, len(pools))
        self._rows = np.lexsort((occasions, clusters)).astype(np.int32)
        sizes = np.bincount(clusters)
        self._starts = np.cumsum(sizes) - sizes
        self._places = np.argsort(self._rows) - self._starts[clusters]
        few = len(pools) < _MANY_CLUSTERS
        self._shuffles = WithinGroups(crossed(clusters, occasions), len(clusters)) if few else None

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        donors = self._swaps.draw(rng, size).take(self.units, axis=1)
        orders = self._rows[self._starts[donors] + self._places]
        if self._shuffles is None:
            return orders
        return np.take_along_axis(self._shuffles.draw(rng, size), orders, axis=1)


def _described(plan: Plan, count: int, timed: bool, by_occasion: bool) -> Plan:
    order = ", apart from the occasion" * by_occasion + ", whose rows have no order" * (not timed)
    return replace(
        plan,
        design=f"{count:,} whole clusters"
        + f" {plan.design}" * (plan.strata is not None)
        + ", adjusted for occasion" * by_occasion,
        hypothesis=f"x and y are independent, within and between independent clusters{order}",
        proviso=f"{plan.proviso}, within and between independent clusters{order}",
    )


def _nuisance(
    clusters: NDArray, strata: NDArray | None, times: NDArray | None, ordered: bool
) -> Nuisance:
    factors = () if strata is None else (strata,)
    nuisance = Nuisance(
        factors=factors, clusters=clusters, units=clusters, visits=times if ordered else None
    )
    if times is None:
        return nuisance
    if ordered and not are_shared(times):
        return replace(nuisance, covariates=(times,))
    cells = crossed(strata, times)
    own_occasions = _CLUSTERS_A_STRATUM * (cells.max() + 1) <= len(cells)
    return replace(nuisance, factors=(*factors, cells if own_occasions else times))


def _swap(plan: Plan, clusters: NDArray, occasions: NDArray, rows: NDArray, ordered: bool) -> Plan:
    if len(np.unique(clusters[rows])) <= clusters.max():
        raise ValueError(
            f"These clusters share no occasion, so {MIN_TO_FLIP} of them are needed. {_USE_STRATA}."
        )
    if len(rows) < len(clusters):
        note = (
            f"Fewer than {MIN_TO_FLIP} clusters can only be swapped, so the test uses the rows "
            f"that all of them can match. That set aside {len(clusters) - len(rows):,} rows."
        )
        plan = replace(plan.take(rows), notes=(*plan.notes, note))
    clusters, occasions = crossed(clusters[rows]), occasions[rows]
    groups, width = Groups(clusters), max(plan.x.shape[1], plan.y.shape[1])
    pools, turns = _homes(groups, plan.strata), None
    assert pools is not None
    if width > 1 and len(groups) >= _MANY_CLUSTERS:
        turns, parts = clusters, np.zeros(len(groups))
        for number, part in enumerate(split_rows(turns, width), 1):
            parts[clusters[part]] = number
        pools = crossed(pools, parts)
    cells = crossed(plan.strata, occasions)
    visits = occasions if ordered else None
    nuisance = Nuisance(
        factors=(cells,), clusters=clusters, visits=visits, units=clusters, swapped=True
    )
    return replace(plan, scheme=WholeClusters(clusters, pools, occasions, turns), nuisance=nuisance)


def _homes(clusters: Groups, strata: NDArray | None) -> NDArray | None:
    """Each cluster's stratum, or None if a cluster lies in several."""
    return np.zeros(len(clusters), np.intp) if strata is None else clusters.label_of_each(strata)


def _on_shared_occasions(clusters: NDArray, occasions: NDArray, strata: NDArray | None) -> NDArray:
    """Flag the rows whose occasion every cluster of their stratum has, counting repeats apart."""
    repeats = Groups(crossed(clusters, occasions)).places()
    cells = crossed(strata, occasions, repeats)
    homes = np.zeros_like(clusters) if strata is None else strata
    counts = np.bincount(homes[np.unique(clusters, return_index=True)[1]])
    return np.bincount(cells)[cells] == counts[homes]


def _position_notes(plan: Plan, clusters: Groups, places: NDArray) -> tuple[str, ...]:
    """Whether both sides rise or fall along the rows of a cluster, as they were given."""
    if is_tested(plan, places):
        return ()
    position = unit_rows((places - clusters.means(places))[None])[0]
    for side in plan.x, plan.y:
        scores = normal_scores(side.T)
        within = unit_rows(scores - clusters.means(scores))
        if np.abs(within @ position).max(initial=0) < _PLAINLY * np.sqrt(len(places)):
            return ()
    return (
        "Both x and y follow the position of the rows within clusters, which the test counts as a "
        "link. If that position is time, and a shared change over time is no evidence, pass time=.",
    )
