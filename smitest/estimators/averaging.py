"""Average an estimator over random slices, with the Gaussian part as a control variate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.options import MAX_SLICES, Settings
from ..inputs.scaling import Scaled, rescale
from ..inputs.seeds import stream
from ..runtime.progress import progress_bar
from .gaussian import GaussianModel
from .kde import draw_halves, kde
from .measures import SMI, Measure
from .neighbours import kl, ksg
from .slices import Draw, Slicer, draw_frames

_PILOT_SLICES = 200  # enough to foresee how many a tolerance needs
_MIN_GRIDS = 32  # enough to estimate their variance
_MIN_FOR_SLOPE = 20  # slices; with fewer, the slope's noise outweighs its gain
_POINT_COST = 60.0  # nanoseconds for one row of one slice, roughly
_GRID_SHARES = 0.015, 0.3  # the least and the most, of the slices' time
_QUICK_POINTS, _QUICK_SLICES = 10**6, (200, 1000)  # rows times slices, and the bounds on slices


@dataclass(frozen=True)
class Average:
    estimate: float
    mc_std_error: float
    slice_values: NDArray
    gaussian_part: float


@dataclass(frozen=True)
class Estimation:
    """A measure, the blocks to take it on, and the estimator for a slice."""

    measure: Measure
    blocks: tuple[Scaled, ...]
    estimator: str = "ksg"
    n_neighbors: int = 3
    slice_dim: int = 1

    @property
    def nobs(self) -> int:
        return len(self.blocks[0].values)

    def on_rows(self, rows: NDArray) -> "Estimation":
        return replace(self, blocks=tuple(replace(b, values=b.values[rows]) for b in self.blocks))

    def slicer(self) -> Slicer:
        information = not any(map(self.measure.weight, range(len(self.blocks))))
        even = information and self.estimator == "ksg"
        return Slicer(self.blocks, self.slice_dim, self.n_neighbors, even)

    def model(self) -> GaussianModel:
        return GaussianModel.of_data([b.values for b in self.blocks], self.measure, self.slice_dim)

    def evaluate(self, slicer: Slicer, draw: Draw, rng: np.random.Generator) -> Iterator[NDArray]:
        """Yield the draw's slice values, in batches."""
        terms = self.measure.coordinate_terms(self.slice_dim)
        if self.estimator == "gaussian":
            yield self.model().slice_values(draw.frames)
        elif self.estimator == "kde":
            halves = draw_halves(rng, self.nobs)
            yield from (kde(slices, terms, halves) for slices in slicer.sort(draw))
        else:
            estimator = ksg if self.estimator == "ksg" else kl
            yield from (estimator(slices, terms, self.n_neighbors) for slices in slicer.sort(draw))


def average_slices(
    estimation: Estimation, n_slices: int, tolerance: float | None, seed: int, progress: bool
) -> Average:
    """Use `n_slices` slices, or as many as bring the Monte Carlo error under `tolerance`."""
    if estimation.estimator == "gaussian":
        widths = [block.values.shape[1] for block in estimation.blocks]
        return average_model(
            estimation.model(), widths, estimation.slice_dim, n_slices, tolerance, seed
        )
    slicer, model = estimation.slicer(), estimation.model()
    slice_rng, grid_rng = stream(seed, "slices"), stream(seed, "grids")
    values, controls, grids = [], [], np.empty(0)
    wanted = slicer.useful_slices(_PILOT_SLICES if tolerance else n_slices)
    done = 0
    with progress_bar(wanted, "slice", progress) as bar:
        while wanted > done:
            bar.total = wanted
            for draw in slicer.draws(slice_rng, wanted - done):
                controls.append(model.slice_values(draw.frames))
                for batch in estimation.evaluate(slicer, draw, slice_rng):
                    values.append(batch)
                    bar.update(len(batch))
            done = wanted
            estimates, parts = np.concatenate(values), np.concatenate(controls)
            grids = _grids_for(estimates, parts, grids, model, estimation.nobs, grid_rng)
            average = _combine(estimates, parts, grids)
            if done == 1 and slicer.useful_slices(2) == 1:
                return replace(average, mc_std_error=0.0)
            wanted = _needed(done, average.mc_std_error, tolerance)
    return average


def smi_estimation(x: NDArray, y: NDArray, settings: Settings) -> Estimation:
    """KSG's SMI, with the settings cut down to what these data allow."""
    blocks = tuple(rescale(side, settings.standardize) for side in (x, y))
    slice_dim = min(settings.slice_dim, x.shape[1], y.shape[1])
    return Estimation(SMI, blocks, "ksg", min(settings.n_neighbors, len(x) - 1), slice_dim)


def quick_average(estimation: Estimation) -> Average:
    """On enough slices to report beside a test."""
    n_slices = int(np.clip(_QUICK_POINTS // estimation.nobs, *_QUICK_SLICES))
    return average_slices(estimation, n_slices, None, seed=0, progress=False)


def average_model(
    model: GaussianModel,
    widths: list[int],
    slice_dim: int,
    n_slices: int,
    tolerance: float | None,
    seed: int,
) -> Average:
    """Average a Gaussian law's exact slice values, over grids of directions."""
    rng = stream(seed, "slices")
    step = max(1, 2**21 // sum(widths))
    sizes = [min(step, n_slices - first) for first in range(0, n_slices, step)]
    frames = ([draw_frames(rng, size, slice_dim, d) for d in widths] for size in sizes)
    values = np.concatenate([model.slice_values(part) for part in frames])
    grids = np.empty(0)
    wanted = max(_MIN_GRIDS, int(n_slices * min(4, 1e5 / model.grid_cost)))
    while wanted > len(grids):
        grids = np.concatenate([grids, model.grid_means(rng, wanted - len(grids))])
        error = float(grids.std(ddof=1) / np.sqrt(len(grids)))
        wanted = _needed(len(grids), error, tolerance)
    return Average(float(grids.mean()), error, values, float(grids.mean()))


def _grids_for(
    values: NDArray,
    controls: NDArray,
    grids: NDArray,
    model: GaussianModel,
    nobs: int,
    rng: np.random.Generator,
) -> NDArray:
    """Add grids until their mean is as precise as that of the residuals, within a share of time."""
    if not len(grids):
        grids = model.grid_means(rng, min(_MIN_GRIDS, len(values) + 1))
    even = len(values) * grids.var() / max(np.var(values - controls), 1e-30)
    limits = np.multiply(_GRID_SHARES, _POINT_COST * nobs * len(values) / model.grid_cost)
    more = int(np.clip(even, *limits)) - len(grids)
    return np.concatenate([grids, model.grid_means(rng, more)]) if more > 0 else grids


def _needed(done: int, error: float, tolerance: float | None) -> int:
    if tolerance is None or error <= tolerance:
        return done
    needed = 1.1 * done * (error / tolerance) ** 2
    if needed > MAX_SLICES:
        raise ValueError(
            f"tolerance={tolerance:g} would take about {needed:.1e} slices, and the limit is "
            f"{MAX_SLICES:.0e}. Ask for {1.2 * tolerance * np.sqrt(needed / MAX_SLICES):.2g} or more."
        )
    return int(needed) + 1


def _combine(values: NDArray, controls: NDArray, grids: NDArray) -> Average:
    """Read the regression of slice values on their Gaussian parts at the Gaussian parts' mean."""
    m, estimate = len(values), values.mean()
    variance = values.var(ddof=1) / m if m > 1 else np.nan
    centred = controls - controls.mean()
    shift = grids.mean() - controls.mean()
    squares = centred @ centred
    if m >= _MIN_FOR_SLOPE and squares > 1e-20:
        slope = centred @ values / squares
        leverages = 1 / m + centred**2 / squares
        # Left-out residuals (HC3): slices with a large Gaussian part also scatter the most.
        errors = (values - estimate - slope * centred) / np.maximum(1 - leverages, 1e-6)
        controlled = np.sum(((1 / m + shift * centred / squares) * errors) ** 2)
        controlled += slope**2 * grids.var(ddof=1) / len(grids)
        if controlled < variance:
            estimate, variance = estimate + slope * shift, controlled
    return Average(float(estimate), float(np.sqrt(variance)), values, float(grids.mean()))
