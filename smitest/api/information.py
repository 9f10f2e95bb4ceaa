"""Estimate sliced mutual information and its relatives from data."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ..estimators import kde, measures
from ..estimators.averaging import Estimation, average_slices
from ..estimators.measures import Measure
from ..inputs.canonical import canonical
from ..inputs.checks import check_choice
from ..inputs.labels import group_codes
from ..inputs.options import EstimateOptions, Settings, read_options, takes_options
from ..inputs.sample import Block, Sample, check_slicing, read_sample, warn
from ..inputs.scaling import rescale
from ..results.estimate_result import EstimateResult
from ..runtime.threads import thread_limit

ESTIMATORS = ("ksg", "kl", "kde", "gaussian")
_BY_NEIGHBOURS = "ksg", "kl"
_MOST_BLOCKS = 5
_FEWEST_GAPS, _EVEN = 20, 0.3  # the gaps' spread over their mean, which in a sample is 1 or more


@takes_options(standardize=False)
def smi(x: Any, y: Any, **options: Unpack[EstimateOptions]) -> EstimateResult:
    """Sliced mutual information: the mean information between random projections of x and y.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        Rows are observations. Text and categorical columns become indicators.
    {options}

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
    settings = read_options(smi, options)
    check_choice("estimator", settings.estimator, (*ESTIMATORS, "neural"))
    sample = read_sample({"x": x, "y": y}, missing=settings.missing)
    return _information(measures.SMI.name, sample, [["x"], ["y"], []], settings)


@takes_options(standardize=False)
def conditional_smi(x: Any, y: Any, z: Any, **options: Unpack[EstimateOptions]) -> EstimateResult:
    """The mean information between projections of x and y, given a projection of z.

    Since z is sliced too, this is not zero under conditional independence when z has several
    columns. To test that, use `conditional_smi_test`. The estimator is "ksg", "kl" or "gaussian".

    Parameters
    ----------
    x, y, z : array_like, Series or DataFrame
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> z, a, b = np.random.default_rng(0).standard_normal((3, 2000))
    >>> abs(smitest.conditional_smi(z + a, z + b, z, rng=0).estimate) < 0.05
    True
    """
    settings = read_options(conditional_smi, options)
    check_choice("estimator", settings.estimator, ESTIMATORS)
    sample = read_sample({"x": x, "y": y, "z": z}, missing=settings.missing)
    return _information(measures.CONDITIONAL_SMI.name, sample, [["x"], ["y"], ["z"]], settings)


@takes_options(standardize=False)
def joint_smi(
    xs: Sequence[Any], ys: Sequence[Any], **options: Unpack[EstimateOptions]
) -> EstimateResult:
    """SMI between two lists of blocks, with a direction of its own for each block.

    The chain rule and tensorization hold for this measure, and not for concatenated columns.

    Parameters
    ----------
    xs, ys : list of array_like
        Up to five blocks each. A single array or frame counts as a list of one.
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> a, b, u, v = np.random.default_rng(0).standard_normal((4, 4000))
    >>> round(smitest.joint_smi([a, b], [a + u, b + v], rng=0).estimate, 1)  # exactly log 2
    0.7
    """
    settings = read_options(joint_smi, options)
    check_choice("estimator", settings.estimator, ESTIMATORS)
    x, y = _name_blocks(xs, "xs"), _name_blocks(ys, "ys")
    sample = read_sample(x | y, missing=settings.missing)
    return _information("Joint sliced mutual information", sample, [[*x], [*y], []], settings)


@takes_options(standardize=False)
def sliced_entropy(
    x: Any, *, given: Any = None, **options: Unpack[EstimateOptions]
) -> EstimateResult:
    """The mean differential entropy of a projection of x, given a projection of `given` if any.

    Without `given`, "ksg" and "kl" are one estimator; with it, "ksg" also takes a discrete
    `given`. Both refuse an x with repeated rows, where "kde" works.

    Parameters
    ----------
    x, given : array_like, Series or DataFrame
    {options}

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.random.default_rng(0).standard_normal((4000, 3))
    >>> round(smitest.sliced_entropy(x, rng=0).estimate, 1)  # exactly 1.419
    1.4
    """
    settings = read_options(sliced_entropy, options)
    check_choice("estimator", settings.estimator, ESTIMATORS)
    sample = read_sample(
        {"x": x} | ({} if given is None else {"given": given}), missing=settings.missing
    )
    if sample["x"].constant:
        raise ValueError("x is constant: all its rows are ties, so it has no differential entropy.")
    ordered = canonical(sample)
    blocks = {name: ordered[name] for name in sample.blocks if not ordered[name].constant}
    measure = measures.CONDITIONAL_ENTROPY if "given" in blocks else measures.ENTROPY
    return _estimate(measure, sample, blocks, settings)


def _label(settings: Settings) -> str:
    if settings.estimator in _BY_NEIGHBOURS:
        return f"{settings.estimator}, {settings.n_neighbors} neighbours"
    return settings.estimator


def _name_blocks(blocks: Any, argument: str) -> dict[str, Any]:
    if not isinstance(blocks, list | tuple):
        return {argument: blocks}
    if not 1 <= len(blocks) <= _MOST_BLOCKS:
        raise ValueError(
            f"{argument} must list from 1 to {_MOST_BLOCKS} blocks, each an array or a frame; "
            f"got {len(blocks)}."
        )
    return {f"{argument}[{place}]": block for place, block in enumerate(blocks)}


def _information(
    name: str, sample: Sample, roles: list[list[str]], settings: Settings
) -> EstimateResult:
    """I(x; y | z), where `roles` names the blocks of x, of y and of z."""
    given, sample = sample, canonical(sample)
    order = [name for name, block in sample.blocks.items() if not block.constant]
    varying = [[block for block in order if block in role] for role in roles]
    for role, left in zip(roles[:2], varying, strict=False):
        if not left:
            note = warn(f"{', '.join(role)} is constant, so it shares no information.")
            return _nothing_shared(name, given, settings, note)
    varying[:2] = sorted(varying[:2], key=lambda role: order.index(role[0]))
    blocks = {block: sample[block] for role in varying for block in role}
    return _estimate(measures.information(name, *map(len, varying)), given, blocks, settings)


def _nothing_shared(name: str, sample: Sample, settings: Settings, note: str) -> EstimateResult:
    return EstimateResult(
        measure=name,
        estimator=_label(settings),
        estimate=0.0,
        mc_std_error=0.0,
        slice_values=np.zeros(1),
        gaussian_part=0.0,
        slice_dim=settings.slice_dim,
        seed=settings.rng,
        data=sample.describe(),
        notes=(note,),
    )


def _estimate(
    measure: Measure, sample: Sample, blocks: Mapping[str, Block], settings: Settings
) -> EstimateResult:
    _check_estimable(measure, blocks, settings)
    scaled = tuple(rescale(block.values, settings.standardize) for block in blocks.values())
    estimation = Estimation(
        measure, scaled, settings.estimator, settings.n_neighbors, settings.slice_dim
    )
    if neural := settings.estimator == "neural":
        from ..neural.estimator import train_critic  # PyTorch is optional, and slow to import

        estimation = train_critic(estimation, settings.rng, settings.progress)
    with thread_limit(settings.n_jobs):
        assert settings.n_slices
        average = average_slices(
            estimation, settings.n_slices, settings.tolerance, settings.rng, settings.progress
        )
    units = 0.0 if settings.standardize else float(scaled[0].log_units[0])
    shift = measure.weight(0) * settings.slice_dim * units
    return EstimateResult(
        measure=measure.name,
        estimator=_label(settings),
        estimate=average.estimate + shift,
        mc_std_error=average.mc_std_error,
        slice_values=average.slice_values + shift,
        gaussian_part=average.gaussian_part + shift,
        slice_dim=settings.slice_dim,
        seed=settings.rng,
        data=sample.describe(),
        _estimation=None if neural else estimation,
    )


def _check_estimable(measure: Measure, blocks: Mapping[str, Block], settings: Settings) -> None:
    neighbours = settings.estimator in _BY_NEIGHBOURS
    values = {name: block.values for name, block in blocks.items()}
    check_slicing(values, settings.slice_dim, settings.n_neighbors if neighbours else 0)
    if settings.estimator == "kde" and len(blocks) * settings.slice_dim > kde.MAX_COORDINATES:
        raise ValueError(
            f'estimator="kde" handles {kde.MAX_COORDINATES} projections at once, and this measure '
            f'needs {len(blocks) * settings.slice_dim}. Use estimator="ksg".'
        )
    for place, (name, block) in enumerate(blocks.items()):
        if neighbours and (settings.estimator == "kl" or measure.weight(place)):
            remedy = f'Use estimator="{"kde" if measure.weight(0) else "ksg"}".'
            _check_spacings(name, block.values, settings.n_neighbors, remedy)


def _check_spacings(name: str, values: NDArray, n_neighbors: int, remedy: str) -> None:
    """A k-NN entropy of its own needs the gaps of a continuous random sample."""
    if (repeats := np.bincount(group_codes(values)).max()) > n_neighbors:
        raise ValueError(
            f"{name} has ties: one row occurs {repeats:,} times, so its distance to neighbour "
            f"{n_neighbors} is 0 and its k-NN entropy is minus infinity. {remedy}"
        )
    if values.shape[1] == 1 and _is_a_grid(values[:, 0]):
        raise ValueError(
            f"{name} is an even grid, and a k-NN entropy needs the gaps of a random sample. {remedy}"
        )


def _is_a_grid(values: NDArray) -> bool:
    gaps = np.diff(np.sort(values / np.abs(values).max()))
    return bool(len(gaps) >= _FEWEST_GAPS and gaps.std() < _EVEN * gaps.mean())
