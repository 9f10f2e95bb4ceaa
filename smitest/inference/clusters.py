"""Sort clusters into pools within which they can be swapped.

Only clusters with the same number of rows can trade places row for row. So clusters of similar
size are pooled, and each keeps as many of its first rows as the smallest in its pool has. The test
is then exact, and a link between size and the data does little harm.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from .schemes import group_members

MIN_ARRANGEMENTS = 100  # five clusters, which can reach p = 0.01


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
    if log_arrangements(homes) < np.log(MIN_ARRANGEMENTS):
        raise ValueError(
            f"There are too few clusters: {len(sizes)} can be arranged in only "
            f"{np.exp(log_arrangements(homes)):.0f} way(s), too few to reach a usual level. At "
            "least 5 are needed. To test for dependence within the groups, pass them as strata=."
        )
    pools = np.empty_like(homes)
    for members in group_members(homes, len(homes)):
        pools[members] = members[0] * (sizes.max() + 1) + _pooled_sizes(sizes[members])
    pools = np.unique(pools, return_inverse=True)[1]
    if log_arrangements(pools) < np.log(MIN_ARRANGEMENTS):
        pools = homes
    kept = np.full(pools.max() + 1, sizes.max())
    np.minimum.at(kept, pools, sizes)
    places = np.argsort(np.argsort(clusters, kind="stable")) - (np.cumsum(sizes) - sizes)[clusters]
    return pools, places < kept[pools[clusters]]


def log_arrangements(groups: NDArray) -> float:
    return float(gammaln(np.bincount(groups) + 1).sum())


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
