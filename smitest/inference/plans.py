"""Settle what a design means: the rows to use, the scheme, and the null hypothesis in words."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.designs import group_codes
from ..inputs.sample import Sample, varying_columns, warn
from ..inputs.seeds import stream
from .adapters import Folded, Lagged, Rescaled
from .clusters import log_arrangements, pool_clusters
from .conditioning import condition, is_discrete
from .engine import resample
from .refitting import Refitted
from .schemes import CircularBlocks, Scheme, WholeClusters, WithinGroups
from .serial import autocorrelations, block_length
from .statistic import Method, Statistic, bind

_PILOT_RESAMPLES = 64
_MIN_SERIES = 20


@dataclass(frozen=True)
class Plan:
    """The values to test, in `rows` of the sample, and how to resample them."""

    x: NDArray
    y: NDArray
    rows: NDArray
    scheme: Scheme
    design: str = "independent rows"
    hypothesis: str = "x and y are independent"
    exact: bool = True
    free: bool = False
    strata: NDArray | None = None
    lags: tuple[int, ...] = ()
    covariate_basis: NDArray | None = None
    refit_basis: NDArray | None = None
    notes: list[str] = field(default_factory=list)

    def varying(self) -> "Plan":
        """Without the columns that the design has left constant."""
        x, y = (varying_columns(side) for side in (self.x, self.y))
        return replace(
            self, x=self.x if x.all() else self.x[:, x], y=self.y if y.all() else self.y[:, y]
        )

    def statistic(self, method: Method, seed: int, bound: Statistic | None = None) -> Statistic:
        """The method's statistic, adapted to the design. `bound` is it on x and y, if at hand."""
        if self.refit_basis is not None:
            bound = Refitted(method, self.x, self.y, self.refit_basis)
        statistic = bound or bind(method, self.x, self.y)
        folded = self.strata is not None and not self.lags
        if folded or (statistic.is_evidence and not self.free):
            pilot = resample(statistic, self.scheme, stream(seed, "pilot"), _PILOT_RESAMPLES)
            statistic = (Rescaled if statistic.is_evidence else Folded)(statistic, pilot)
        return Lagged(statistic, self.lags, self.strata) if self.lags else statistic


def make_plan(sample: Sample, lags: tuple[int, ...], seed: int) -> Plan:
    """For the blocks "x" and "y" of a sample, given its block "z" if it has one."""
    design, n = sample.design, sample.nobs
    if lags and (not design.time_series or design.clusters is not None):
        raise ValueError("lags needs time_series=True, and no clusters.")
    plan = Plan(
        sample["x"].values,
        sample["y"].values,
        np.arange(n),
        WithinGroups(None, n),
        free=design.free,
    )
    if design.strata is not None:
        count = design.strata.max() + 1
        plan = _stratify(plan, design.strata, f"within {count:,} strata", "within every stratum")
    if "z" in sample.blocks:
        if design.clusters is not None or design.time_series:
            raise ValueError(
                "Conditioning on z needs independent rows. With clusters or a time series, pass a "
                "discrete z as strata=."
            )
        plan = _given(plan, sample["z"].values, seed)
    if design.clusters is not None:
        plan = _clustered(plan, design.clusters)
    elif design.time_series:
        plan = _serial(plan, sample, lags)
    return plan


def _stratify(plan: Plan, strata: NDArray, design: str, where: str) -> Plan:
    if log_arrangements(strata) < np.log(20):
        raise ValueError(
            f"There is nothing to permute: {len(strata):,} rows {design} can be arranged in only "
            f"{np.exp(log_arrangements(strata)):.0f} way(s), too few to reach a usual level. Use "
            "coarser groups, or conditional_smi_test for a continuous variable."
        )
    return replace(
        plan,
        scheme=WithinGroups(strata, len(strata)),
        design=design,
        hypothesis=f"x and y are independent {where}",
        free=False,
        strata=strata,
    )


def _given(plan: Plan, z: NDArray, seed: int) -> Plan:
    where = "given z" if plan.strata is None else "given z and the stratum"
    whole = z if plan.strata is None else np.column_stack([plan.strata, z])
    if is_discrete(codes := group_codes(whole)) or z.shape[1] == 0:
        return _stratify(plan, codes, f"within {codes.max() + 1:,} values of z", where)
    if plan.x.size == 0 or plan.y.size == 0:
        return plan
    found = condition(plan.x, plan.y, whole, plan.strata, stream(seed, "conditioning"))
    note = (
        "z is continuous, so the test is approximate. It uses residuals from a smooth regression on "
        f"all of z, which has {len(z) - len(found.rows):,} degrees of freedom."
    )
    plan = replace(
        plan,
        x=found.x,
        y=found.y,
        rows=found.rows,
        exact=False,
        covariate_basis=found.basis,
        notes=[note],
    )
    return _stratify(
        plan, found.cells, f"within {found.cells.max() + 1:,} neighbourhoods of z", where
    )


def _clustered(plan: Plan, clusters: NDArray) -> Plan:
    pools, kept = pool_clusters(clusters, plan.strata)
    within = "" if plan.strata is None else f" {plan.design}"
    notes = [
        f"Clusters differ in size. So that they can be swapped exactly, each was cut to the smallest "
        f"of those like it in size, which set aside {np.count_nonzero(~kept):,} of {len(kept):,} rows."
    ]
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
        notes=[] if kept.all() else notes,
    )


def _serial(plan: Plan, sample: Sample, lags: tuple[int, ...]) -> Plan:
    n, strata = sample.nobs, plan.strata
    sizes = np.array([n]) if strata is None else np.bincount(strata)
    if np.log(sizes).sum() < np.log(_MIN_SERIES):
        raise ValueError(f"A time series needs at least {_MIN_SERIES} rows; there are {n}.")
    if lags and max(map(abs, lags)) > sizes.max() // 4:
        raise ValueError(
            f"lags may reach a quarter of the series, {sizes.max() // 4}; got {max(map(abs, lags))}."
        )
    if plan.x.size == 0 or plan.y.size == 0:
        return plan
    length = block_length(plan.x, plan.y, strata, len(lags))
    how = f"circular blocks of {length} rows" if sizes.max() >= 3 * length else "circular shifts"
    notes = ["Dropped rows were closed up, as if no time had passed."] if sample.n_dropped else []
    persistence = min(autocorrelations(side, strata, 1)[0] for side in (plan.x, plan.y))
    if strata is None and n * (1 - persistence) < 6:
        notes.append(
            warn(
                "x and y both trend or wander, so they may not be stationary and the p-value may be "
                "too small. Test their differences or growth rates."
            )
        )
    return replace(
        plan,
        scheme=CircularBlocks(strata, n, length),
        design=f"time series, {how}" + ("" if strata is None else f", {plan.design}"),
        hypothesis="x and y are independent stationary series",
        exact=False,
        lags=lags,
        notes=notes,
    )
