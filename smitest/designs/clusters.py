"""Clusters: whole clusters are swapped, row for row.

Only clusters with the same number of rows can trade places row for row. So clusters of similar
size are pooled, and each keeps as many of its first rows as the smallest in its pool has. The test
is then exact, and a link between size and the data does little harm.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import group_members
from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups, arrangements
from .plan import Plan

MIN_ARRANGEMENTS = 100  # five clusters, which can reach p = 0.01


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (clusters := sample.labels.get("clusters")) is None:
        return plan
    pools, kept = pool_clusters(clusters, plan.strata)
    within = "" if plan.strata is None else f" {plan.design}"
    notes = (
        f"Clusters differ in size. So that they can be swapped exactly, each was cut to the smallest "
        f"of those like it in size, which set aside {np.count_nonzero(~kept):,} of {len(kept):,} rows.",
    )
    return replace(
        plan,
        x=plan.x[kept],
        y=plan.y[kept],
        rows=np.flatnonzero(kept),
        scheme=WholeClusters(clusters[kept], pools),
        design=f"{len(pools):,} whole clusters{within}",
        hypothesis="a cluster's x values are independent of its y values, both in level and within "
        "it; clusters are independent of one another",
        strata=None if plan.strata is None else plan.strata[kept],
        free=False,
        notes=() if kept.all() else notes,
    )


class WholeClusters:
    """Swaps clusters within pools of equal size, row for row."""

    def __init__(self, clusters: NDArray, pools: NDArray) -> None:
        sizes = np.bincount(clusters)
        self._clusters, self._swaps = clusters, WithinGroups(pools, len(pools))
        self._rows = np.argsort(clusters, kind="stable").astype(np.int32)
        self._starts = np.cumsum(sizes) - sizes
        self._places = np.argsort(self._rows) - self._starts[clusters]

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        starts = self._starts[self._swaps.draw(rng, size)]
        return self._rows[starts.take(self._clusters, axis=1) + self._places]


def pool_clusters(clusters: NDArray, strata: NDArray | None) -> tuple[NDArray, NDArray]:
    """Return each cluster's pool, and flags on the rows to keep."""
    sizes, homes = np.bincount(clusters), np.zeros(clusters.max() + 1, np.intp)
    if strata is not None:
        homes[clusters] = strata
        if (homes[clusters] != strata).any():
            raise ValueError(
                "A cluster lies in more than one stratum. With both strata and clusters, whole "
                "clusters are swapped within strata, so each must lie in just one."
            )
    if len(sizes) == len(clusters) and strata is None:
        return homes, np.ones(len(clusters), bool)
    if arrangements(homes) < MIN_ARRANGEMENTS:
        raise ValueError(
            f"There are too few clusters: {len(sizes)} can be arranged in only "
            f"{arrangements(homes)} way(s), too few to reach a usual level. At "
            "least 5 are needed. To test for dependence within the groups, pass them as strata=."
        )
    pools = np.empty_like(homes)
    for members in group_members(homes, len(homes)):
        pools[members] = members[0] * (sizes.max() + 1) + _pooled_sizes(sizes[members])
    pools = np.unique(pools, return_inverse=True)[1]
    if arrangements(pools) < MIN_ARRANGEMENTS:
        pools = homes
    kept = np.full(pools.max() + 1, sizes.max())
    np.minimum.at(kept, pools, sizes)
    places = np.argsort(np.argsort(clusters, kind="stable")) - (np.cumsum(sizes) - sizes)[clusters]
    return pools, places < kept[pools[clusters]]


def _pooled_sizes(sizes: NDArray) -> NDArray:
    """The size to which each cluster is cut, by dynamic programming over the sorted sizes.

    A pool of g clusters cut to m rows is worth (g - 1) sqrt(m): one cluster is spent on the pool's
    mean, and rows of a cluster are worth less than independent ones.
    """
    levels, inverse, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    below = np.concatenate([[0], np.cumsum(counts)])
    best, starts = np.zeros(len(levels) + 1), np.zeros(len(levels) + 1, int)
    for stop in range(1, len(levels) + 1):
        worth = best[:stop] + (below[stop] - below[:stop] - 1) * np.sqrt(levels[:stop])
        starts[stop], best[stop] = worth.argmax(), worth.max()
    cut, stop = np.empty_like(levels), len(levels)
    while stop:
        cut[starts[stop] : stop], stop = levels[starts[stop]], starts[stop]
    return cut[inverse]
