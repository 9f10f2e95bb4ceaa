"""Draw studies of any size from a pilot's rows, strata or clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...designs.duplicates import without_copies
from ...inputs.canonical import canonical
from ...inputs.checks import check_between, check_count
from ...inputs.labels import Groups, crossed, group_members
from ...inputs.sample import read_sample, warn
from ...inputs.scaling import normal_scores
from ...inputs.seeds import fixed_stream
from ...runtime.threads import thread_limit
from .coupling import MATCHED_ROWS, Coupling
from .quantiles import Quantiles
from .signal import Doubt, find_signal

_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 5
_REFERENCE_ROWS = 2000  # that give the law of a cluster's level plus a row's deviation


@dataclass(frozen=True, eq=False, repr=False)
class Pilot:
    """A draw. `effect` multiplies the pilot's dependence."""

    doubt: Doubt

    def __call__(
        self, nobs: int, rng: np.random.Generator | int | None, effect: float = 1.0
    ) -> tuple[Any, ...]:
        effect = check_between("effect", effect, -np.inf, np.inf)
        with thread_limit(1):
            return self._draw(check_count("nobs", nobs), effect, np.random.default_rng(rng))

    def __repr__(self) -> str:
        """Without the pilot's values, which may be confidential."""
        return f"Pilot({self.doubt.rows:,} rows)"

    def _draw(self, nobs: int, effect: float, rng: np.random.Generator) -> tuple[Any, ...]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class _Rows(Pilot):
    """Independent rows, within any strata."""

    sides: tuple[Quantiles, Quantiles]
    coupling: Coupling

    def _draw(self, nobs: int, effect: float, rng: np.random.Generator) -> tuple[Any, ...]:
        rows = self.coupling.rows
        strata = crossed(self.coupling.strata[rows])
        if len(rows) < MATCHED_ROWS * (strata.max() + 1):
            sets = group_members(strata, len(rows))
            donors, labels = _whole_groups(np.bincount(strata), nobs, rng)
            places = np.concatenate([sets[donor] for donor in donors])[:nobs]
        else:
            places = rng.integers(len(rows), size=nobs)
            labels = strata[places]
        x = self.sides[0].near(rows[places], rng)
        y = self.sides[1].near(self.coupling.partners(places, effect, rng), rng)
        return (x, y, {"strata": labels}) if strata.any() else (x, y)


@dataclass(frozen=True, eq=False)
class _Layers:
    """One side's normal scores, as a level for each cluster plus a deviation for each row."""

    values: Quantiles
    levels: Quantiles
    deviations: Quantiles
    reference: NDArray  # sorted draws of their sum

    def combine(
        self, clusters: NDArray, rows: NDArray, labels: NDArray, rng: np.random.Generator
    ) -> NDArray:
        deviations = self.deviations.near(rows, rng)
        groups = Groups(labels)
        scores = self.levels.near(clusters, rng)[labels] + _centred(deviations, groups)
        places = [
            (np.searchsorted(known, column) + np.searchsorted(known, column, "right")) / 2
            for known, column in zip(self.reference.T, scores.T, strict=True)
        ]
        return self.values.at(np.transpose(places) * len(self.values.ordered) / len(self.reference))


@dataclass(frozen=True, eq=False, repr=False)
class _Clusters(Pilot):
    """The clusters' levels and the rows' deviations each have a coupling of their own."""

    sides: tuple[_Layers, _Layers]
    between: Coupling
    within: Coupling
    sizes: NDArray

    def _draw(self, nobs: int, effect: float, rng: np.random.Generator) -> tuple[Any, ...]:
        donors, labels = _whole_groups(self.sizes[self.between.rows], nobs, rng)
        places = rng.integers(len(self.within.rows), size=nobs)
        x = self.sides[0].combine(self.between.rows[donors], self.within.rows[places], labels, rng)
        clusters = self.between.partners(donors, effect, rng)
        y = self.sides[1].combine(clusters, self.within.partners(places, effect, rng), labels, rng)
        strata = self.between.strata[self.between.rows[donors]][labels]
        options = {"clusters": labels} | ({"strata": strata} if self.between.strata.any() else {})
        return x, y, options


def from_pilot(
    x: Any, y: Any, *, strata: Any = None, clusters: Any = None, missing: str = "raise"
) -> Pilot:
    """A ``draw(nobs, rng, effect=1)`` of any number of rows, from a population like the pilot's.

    It keeps the margins of x and of y, their ties, and as much of their dependence as stands out
    from the pilot's noise. `effect` multiplies that dependence, on the scale of a correlation.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        The pilot data. Text and categorical columns are drawn as indicators.
    strata, clusters : array_like, optional
        Labels, as in `smi_test`. The draw passes new ones to the tests.
    missing : {"raise", "drop"}
        What to do with incomplete rows.

    Examples
    --------
    >>> import smitest
    >>> birds = smitest.datasets.penguins().head(50)
    >>> draw = smitest.power.from_pilot(birds.bill_depth_mm, birds.sex, missing="drop")
    >>> draw(300, 0)[0].shape
    (300, 1)
    """
    labels = {k: v for k, v in (("strata", strata), ("clusters", clusters)) if v is not None}
    sample = read_sample({"x": x, "y": y}, missing=missing, labels=labels, min_rows=_FEWEST_ROWS)
    for name, block in sample.blocks.items():
        if block.constant:
            raise ValueError(f"{name} is constant in the pilot data, so no test has any power.")
    sample = canonical(sample)
    x, y = (sample[role].values[:, np.argsort(sample[role].columns)] for role in "xy")
    strata = sample.labels.get("strata", np.zeros(sample.nobs, int))
    with thread_limit(1):
        if clusters is not None and sample.labels["clusters"].max() + 1 < sample.nobs:
            return _of_clusters(x, y, strata, Groups(sample.labels["clusters"]))
        if len(rows := without_copies([x, y])) < len(x):
            warn(f"{len(x) - len(rows):,} pilot rows are exact duplicates, so each counts once.")
            x, y, strata = x[rows], y[rows], crossed(strata[rows])
        signal = find_signal(x, y, strata)
        sides = Quantiles.of(x), Quantiles.of(y)
        return _Rows(signal.doubt(np.arange(len(x))), sides, Coupling.of(signal, strata))


def _of_clusters(x: NDArray, y: NDArray, strata: NDArray, clusters: Groups) -> Pilot:
    homes = clusters.label_of_each(strata)
    if len(clusters) < _FEWEST_CLUSTERS or homes is None:
        raise ValueError(
            f"A pilot needs at least {_FEWEST_CLUSTERS} clusters, each within one stratum."
        )
    sides, levels, deviations = [], [], []
    rng = fixed_stream("layers")
    several = clusters.sizes[clusters.codes] > 1
    for values in x, y:
        scores = normal_scores(values.T.copy())
        levels.append((clusters.sums(scores) / clusters.sizes).T)
        # Centring a new cluster's deviations takes this share of their variance again.
        lost = 1 / clusters.sizes[clusters.codes][several, None]
        deviations.append(_centred(scores.T, clusters)[several].round(12) / np.sqrt(1 - lost))
        level, deviation = Quantiles.of(levels[-1]), Quantiles.of(deviations[-1])
        donors, labels = _whole_groups(clusters.sizes, _REFERENCE_ROWS, rng)
        noise = deviation.near(rng.integers(several.sum(), size=_REFERENCE_ROWS), rng)
        reference = level.near(donors, rng)[labels] + _centred(noise, Groups(labels))
        sides.append(_Layers(Quantiles.of(values), level, deviation, np.sort(reference, axis=0)))
    pooled = np.zeros(several.sum(), int)
    between = Coupling.of(find_signal(levels[0], levels[1], homes), homes)
    units = crossed(clusters.codes[several])
    within = Coupling.of(find_signal(deviations[0], deviations[1], pooled, units), pooled)
    doubt = find_signal(x, y, strata, clusters.codes).doubt(clusters.codes)
    return _Clusters(doubt, (sides[0], sides[1]), between, within, clusters.sizes)


def _whole_groups(sizes: NDArray, nobs: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Groups drawn until they hold `nobs` rows, and each row's place among them."""
    donors = rng.integers(len(sizes), size=nobs // sizes.min() + 1)
    donors = donors[: np.searchsorted(np.cumsum(sizes[donors]), nobs) + 1]
    return donors, np.repeat(np.arange(len(donors)), sizes[donors])[:nobs]


def _centred(values: NDArray, groups: Groups) -> NDArray:
    return values - groups.means(values.T).T
