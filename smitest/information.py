"""Estimate sliced mutual information and its relatives from data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .estimators import kde, measures
from .estimators.averaging import MAX_SLICES, Estimation, average_slices
from .estimators.measures import Measure
from .inputs.designs import group_codes
from .inputs.options import check_between, check_choice, check_count, check_flag, check_jobs
from .inputs.sample import Block, Sample, check_slicing, read_sample, warn
from .inputs.scaling import rescale
from .inputs.seeds import RandomSource, resolve_seed
from .kernels.launch import thread_limit
from .results.estimate import EstimateResult

ESTIMATORS = ("ksg", "kl", "kde", "gaussian")


def smi(
    x: Any,
    y: Any,
    *,
    estimator: str = "ksg",
    n_neighbors: int = 3,
    n_slices: int = 1000,
    slice_dim: int = 1,
    tolerance: float | None = None,
    standardize: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> EstimateResult:
    """Sliced mutual information: the mean information between random projections of x and y.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Rows are observations. Text and categorical columns become indicators.
    estimator : {"ksg", "kl", "kde", "gaussian", "neural"}
        How to estimate the information on a slice. "kl" refuses tied data, "gaussian" sees linear
        dependence only, and "neural" is a lower bound that needs PyTorch.
    n_neighbors : int
        For "ksg" and "kl". More neighbours give less variance and more bias.
    n_slices : int
        The number of random projections. Two single columns need only one, or 16 if tied.
    slice_dim : int
        The dimension of each projection.
    tolerance : float, optional
        Use as many slices as bring ``mc_std_error`` under this, in place of `n_slices`.
    standardize : bool
        Give every column unit scale first. SMI depends on the columns' relative scales, so set
        this when they are in different units.
    missing : {"raise", "drop"}
        What to do with rows that have a missing value.
    n_jobs : int, optional
        The number of cores; all by default. The result does not depend on it.
    progress : bool
        Show a progress bar once the run has taken two seconds.
    rng : int, Generator, SeedSequence or RandomState, optional
        The source of randomness.

    Returns
    -------
    EstimateResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> z = np.random.default_rng(0).standard_normal((5000, 4))
    >>> round(smitest.smi(z[:, :3], z[:, 1:], rng=0).estimate, 1)  # exactly 0.168
    0.2
    """
    check_choice("estimator", estimator, (*ESTIMATORS, "neural"))
    options = _Options(
        estimator, n_neighbors, n_slices, slice_dim, tolerance, standardize, n_jobs, progress
    )
    sample = read_sample({"x": x, "y": y}, missing=missing)
    return _information(measures.SMI.name, sample, [["x"], ["y"], []], options, rng)


def conditional_smi(
    x: Any,
    y: Any,
    z: Any,
    *,
    estimator: str = "ksg",
    n_neighbors: int = 3,
    n_slices: int = 1000,
    slice_dim: int = 1,
    tolerance: float | None = None,
    standardize: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> EstimateResult:
    """The mean information between projections of x and y, given a projection of z.

    Since z is sliced too, this is not zero under conditional independence when z has several
    columns. To test that, use `conditional_smi_test`. The options are those of `smi`; the
    estimator is "ksg", "kl" or "gaussian".

    Examples
    --------
    >>> import numpy as np, smitest
    >>> z, a, b = np.random.default_rng(0).standard_normal((3, 2000))
    >>> abs(smitest.conditional_smi(z + a, z + b, z, rng=0).estimate) < 0.05
    True
    """
    check_choice("estimator", estimator, ESTIMATORS)
    options = _Options(
        estimator, n_neighbors, n_slices, slice_dim, tolerance, standardize, n_jobs, progress
    )
    sample = read_sample({"x": x, "y": y, "z": z}, missing=missing)
    return _information(measures.CONDITIONAL_SMI.name, sample, [["x"], ["y"], ["z"]], options, rng)


def joint_smi(
    xs: Sequence[Any],
    ys: Sequence[Any],
    *,
    estimator: str = "ksg",
    n_neighbors: int = 3,
    n_slices: int = 1000,
    slice_dim: int = 1,
    tolerance: float | None = None,
    standardize: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> EstimateResult:
    """SMI between two lists of blocks, with a direction of its own for each block.

    The chain rule and tensorization hold for this measure, and not for concatenated columns. A
    single array or frame counts as a list of one. The options are those of `smi`.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> a, b, u, v = np.random.default_rng(0).standard_normal((4, 4000))
    >>> round(smitest.joint_smi([a, b], [a + u, b + v], rng=0).estimate, 1)  # exactly log 2
    0.7
    """
    check_choice("estimator", estimator, ESTIMATORS)
    options = _Options(
        estimator, n_neighbors, n_slices, slice_dim, tolerance, standardize, n_jobs, progress
    )
    x, y = _name_blocks(xs, "xs"), _name_blocks(ys, "ys")
    sample = read_sample(x | y, missing=missing)
    return _information("Joint sliced mutual information", sample, [[*x], [*y], []], options, rng)


def sliced_entropy(
    x: Any,
    *,
    given: Any = None,
    estimator: str = "ksg",
    n_neighbors: int = 3,
    n_slices: int = 1000,
    slice_dim: int = 1,
    tolerance: float | None = None,
    standardize: bool = False,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> EstimateResult:
    """The mean differential entropy of a projection of x, given a projection of `given` if any.

    The options are those of `smi`. Without `given`, "ksg" and "kl" are one estimator; with it,
    "ksg" also takes a discrete `given`. Both refuse an x with repeated rows, where "kde" works.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.random.default_rng(0).standard_normal((4000, 3))
    >>> round(smitest.sliced_entropy(x, rng=0).estimate, 1)  # exactly 1.419
    1.4
    """
    check_choice("estimator", estimator, ESTIMATORS)
    options = _Options(
        estimator, n_neighbors, n_slices, slice_dim, tolerance, standardize, n_jobs, progress
    )
    sample = read_sample({"x": x} | ({} if given is None else {"given": given}), missing=missing)
    if sample["x"].constant:
        raise ValueError("x is constant: all its rows are ties, so it has no differential entropy.")
    blocks = {name: block for name, block in sample.blocks.items() if not block.constant}
    measure = measures.CONDITIONAL_ENTROPY if "given" in blocks else measures.ENTROPY
    return _estimate(measure, sample, blocks, options, resolve_seed(rng))


@dataclass
class _Options:
    estimator: str
    n_neighbors: int
    n_slices: int
    slice_dim: int
    tolerance: float | None
    standardize: bool
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        self.n_neighbors = check_count("n_neighbors", self.n_neighbors)
        self.n_slices = check_count("n_slices", self.n_slices, most=MAX_SLICES)
        self.slice_dim = check_count("slice_dim", self.slice_dim)
        self.standardize = check_flag("standardize", self.standardize)
        self.progress = check_flag("progress", self.progress)
        self.n_jobs = check_jobs(self.n_jobs)
        if self.tolerance is not None:
            check_between("tolerance", self.tolerance, high=np.inf)

    @property
    def label(self) -> str:
        if self.estimator in ("ksg", "kl"):
            return f"{self.estimator}, {self.n_neighbors} neighbours"
        return self.estimator


def _name_blocks(blocks: Any, argument: str) -> dict[str, Any]:
    if not isinstance(blocks, list | tuple):
        return {argument: blocks}
    if not 1 <= len(blocks) <= 5:
        raise ValueError(
            f"{argument} must list from 1 to 5 blocks, each an array or a frame; got {len(blocks)}."
        )
    return {f"{argument}[{place}]": block for place, block in enumerate(blocks)}


def _information(
    name: str, sample: Sample, roles: list[list[str]], options: _Options, rng: RandomSource
) -> EstimateResult:
    """I(x; y | z), where `roles` names the blocks of x, of y and of z."""
    seed = resolve_seed(rng)
    varying = [[block for block in role if not sample[block].constant] for role in roles]
    for role, left in zip(roles[:2], varying, strict=False):
        if not left:
            note = warn(f"{', '.join(role)} is constant, so it shares no information.")
            return EstimateResult(
                name, options.label, 0.0, 0.0, np.zeros(1), 0.0, options.slice_dim, seed,
                sample.describe(), (note,),
            )  # fmt: skip
    blocks = {block: sample[block] for role in varying for block in role}
    return _estimate(measures.information(name, *map(len, varying)), sample, blocks, options, seed)


def _estimate(
    measure: Measure, sample: Sample, blocks: Mapping[str, Block], options: _Options, seed: int
) -> EstimateResult:
    _check_estimable(measure, blocks, options)
    scaled = tuple(rescale(block.values, options.standardize) for block in blocks.values())
    estimation = Estimation(
        measure, scaled, options.estimator, options.n_neighbors, options.slice_dim
    )
    if neural := options.estimator == "neural":
        from .neural.estimator import train_critic  # PyTorch is optional, and slow to import

        estimation = train_critic(estimation, seed, options.progress)
    with thread_limit(options.n_jobs):
        average = average_slices(
            estimation, options.n_slices, options.tolerance, seed, options.progress
        )
    units = 0.0 if options.standardize else float(scaled[0].log_units[0])
    shift = measure.weight(0) * options.slice_dim * units
    return EstimateResult(
        measure=measure.name,
        estimator=options.label,
        estimate=average.estimate + shift,
        mc_std_error=average.mc_std_error,
        slice_values=average.slice_values + shift,
        gaussian_part=average.gaussian_part + shift,
        slice_dim=options.slice_dim,
        seed=seed,
        data=sample.describe(),
        _estimation=None if neural else estimation,
    )


def _check_estimable(measure: Measure, blocks: Mapping[str, Block], options: _Options) -> None:
    neighbours = options.estimator in ("ksg", "kl")
    values = {name: block.values for name, block in blocks.items()}
    check_slicing(values, options.slice_dim, options.n_neighbors if neighbours else 0)
    if options.estimator == "kde" and len(blocks) * options.slice_dim > kde.MAX_COORDINATES:
        raise ValueError(
            f'estimator="kde" handles {kde.MAX_COORDINATES} projections at once, and this measure '
            f'needs {len(blocks) * options.slice_dim}. Use estimator="ksg".'
        )
    for place, (name, block) in enumerate(blocks.items()):
        if neighbours and (options.estimator == "kl" or measure.weight(place)):
            repeats = np.bincount(group_codes(block.values)).max()
            if repeats > options.n_neighbors:
                raise ValueError(
                    f"{name} has ties: one row occurs {repeats:,} times, so its distance to "
                    f"neighbour {options.n_neighbors} is 0 and its k-NN entropy is minus infinity. "
                    f'Use estimator="{"kde" if measure.weight(0) else "ksg"}".'
                )
