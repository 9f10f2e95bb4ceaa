"""Clusters: the independent units are whole clusters.

Clusters that were seen on the same occasions trade places, row for row, which is exact. Others
cannot, so the occasion and the cluster's size are regressed out and whole clusters are flipped.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ..inputs.labels import Groups, crossed, group_members
from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups, arrangements
from .plan import Nuisance, Plan
from .strata import varies_within

MIN_ARRANGEMENTS = 100  # five clusters, which can reach p = 0.01
MIN_TO_FLIP = 8  # clusters, which can too
_POOL = 6  # clusters of similar size, among which a model's errors are swapped
_SORTED_BY_CHANCE = 1e-6
_USE_STRATA = "To test for dependence within the groups, pass them as strata="


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (clusters := sample.labels.get("clusters")) is None:
        return plan
    groups, timed = Groups(clusters), "time" in sample.blocks
    if len(groups) == sample.nobs and not timed:  # then rows are independent
        return replace(plan, design=f"{len(groups):,} whole clusters of one row")
    occasions = sample.roster["time"][sample.origin] if timed else sample.places("clusters")
    adjusted = "z" in sample.blocks and not sample["z"].constant
    homes = _homes(groups, plan.strata)
    plan = replace(
        plan,
        design=f"{len(groups):,} whole clusters" + f" {plan.design}" * (plan.strata is not None),
        hypothesis="a cluster's x values are independent of its y values, both in level and within "
        "it; clusters are independent of one another",
        proviso=f"{plan.proviso}, with whole clusters as the independent units",
        free=False,
    )
    swappable = homes is not None and arrangements(homes) >= MIN_ARRANGEMENTS and not adjusted
    if not swappable and (sample.model or len(groups) < MIN_TO_FLIP):
        raise ValueError(
            f"There are too few clusters: {len(groups)}. At least 5 are needed that can be swapped "
            f"within strata, or else {MIN_TO_FLIP}, as with given=. {_USE_STRATA}."
        )
    if sample.model:
        assert homes is not None
        return replace(plan, scheme=WholeClusters(clusters, _pools(groups.sizes, homes), occasions))
    _refuse_sameness(plan, groups, occasions, timed)
    if swappable:
        shared = _on_shared_occasions(clusters, occasions, plan.strata)
        if shared.all() or len(groups) < MIN_TO_FLIP:
            return _swap(plan, clusters, occasions, np.flatnonzero(shared))
    sizes = np.log(groups.sizes)[clusters]
    return replace(
        plan,
        design=f"{plan.design}, adjusted for occasion and size",
        nuisance=Nuisance(smooth=(occasions, sizes), clusters=clusters),
    )


class WholeClusters:
    """Swaps clusters within pools, in order of occasion. A shorter one starts over at its end."""

    def __init__(self, clusters: NDArray, pools: NDArray, occasions: NDArray) -> None:
        self.units = clusters
        self._swaps = WithinGroups(pools, len(pools))
        self._rows = np.lexsort((occasions, clusters)).astype(np.int32)
        self._sizes = np.bincount(clusters)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._places = np.argsort(self._rows) - self._starts[clusters]

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        donors = self._swaps.draw(rng, size).take(self.units, axis=1)
        return self._rows[self._starts[donors] + self._places % self._sizes[donors]]


def _swap(plan: Plan, clusters: NDArray, occasions: NDArray, rows: NDArray) -> Plan:
    if len(np.unique(clusters[rows])) <= clusters.max():
        raise ValueError(
            f"These clusters share no occasion, so {MIN_TO_FLIP} of them are needed. {_USE_STRATA}."
        )
    if len(rows) < len(clusters):
        note = (
            f"Fewer than {MIN_TO_FLIP} clusters can only be swapped, so the test uses the occasions "
            f"that all of them share. That set aside {len(clusters) - len(rows):,} rows."
        )
        plan = replace(plan.take(rows), notes=(*plan.notes, note))
    clusters, occasions = clusters[rows], occasions[rows]
    homes = _homes(Groups(clusters), plan.strata)
    assert homes is not None
    scheme = WholeClusters(clusters, homes, occasions)
    return replace(plan, scheme=scheme, strata=crossed(plan.strata, occasions))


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


def _pools(sizes: NDArray, homes: NDArray) -> NDArray:
    """Within each stratum, clusters of one size, or at least `_POOL` of neighbouring sizes."""
    pools = np.empty_like(homes)
    for members in group_members(homes, len(homes)):
        below = np.searchsorted(np.sort(sizes[members]), sizes[members])
        pools[members] = np.minimum(below // _POOL, max(len(members) // _POOL - 1, 0))
    return crossed(homes, pools)


def _refuse_sameness(plan: Plan, clusters: Groups, occasions: NDArray, timed: bool) -> None:
    """Where a side merely follows the occasion, comparing clusters can show nothing."""
    cells = crossed(plan.strata, occasions)
    same_cluster = np.diff(clusters.codes[clusters.rows]) == 0
    for role, values in ("x", plan.x), ("y", plan.y):
        shared = 2 * (cells.max() + 1) <= len(cells)
        if values.size and shared and not varies_within(values, cells).any():
            raise ValueError(
                f"{role} is the same in every cluster at each occasion, so comparing clusters can "
                f"show nothing. {_USE_STRATA}."
            )
        steps = np.diff(values[clusters.rows], axis=0)[same_cluster]
        for column in np.flatnonzero((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)):
            ties = np.bincount(crossed(clusters.codes, values[:, column]))
            chance = gammaln(ties + 1).sum() - gammaln(clusters.sizes + 1).sum()
            if not timed and chance < np.log(_SORTED_BY_CHANCE):
                raise ValueError(
                    f"The rows of every cluster are sorted by {role}, so a link within clusters "
                    f"cannot be told from a trend over occasions. {_USE_STRATA}; if the order "
                    "is that of time, say so with time=."
                )
