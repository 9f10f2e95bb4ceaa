"""What is known without data: SMI of a Gaussian law, and the published error bound."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..estimators.averaging import average_model
from ..estimators.gaussian import FLOOR, GaussianModel
from ..estimators.measures import SMI
from ..inputs.checks import check_between, check_count
from ..inputs.options import MAX_SLICES
from ..inputs.seeds import RandomSource, resolve_seed
from ..results.estimate_result import EstimateResult
from ..runtime.threads import thread_limit


def gaussian_smi(
    cov_x: Any,
    cov_y: Any,
    cov_xy: Any,
    *,
    n_slices: int = 1000,
    slice_dim: int = 1,
    tolerance: float | None = None,
    rng: RandomSource = None,
) -> EstimateResult:
    """SMI of a Gaussian law: the mean of -½ log(1 - r²) over slices, r their correlation.

    Parameters
    ----------
    cov_x, cov_y : array_like
        Covariance matrices, of shapes (dx, dx) and (dy, dy).
    cov_xy : array_like
        The cross-covariance, of shape (dx, dy).
    n_slices : int
        The length of ``slice_values``. Exact slices are cheap, so the estimate averages up to a
        thousand times as many.
    slice_dim, tolerance, rng
        As in `smi`.

    Returns
    -------
    EstimateResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> round(smitest.gaussian_smi(np.eye(5), 2 * np.eye(5), np.eye(5), rng=0).estimate, 3)
    0.057
    """
    covariance, widths = _joint_covariance(cov_x, cov_y, cov_xy)
    n_slices = check_count("n_slices", n_slices, most=MAX_SLICES)
    slice_dim = check_count("slice_dim", slice_dim, most=min(widths))
    seed = resolve_seed(rng)
    if tolerance is not None:
        check_between("tolerance", tolerance, high=math.inf)
    with thread_limit(None):
        model = GaussianModel.of_covariance(covariance, widths, SMI, slice_dim)
        average = average_model(model, widths, slice_dim, n_slices, tolerance, seed)
    if average.slice_values.min() > -0.5 * math.log(2 * FLOOR):  # each slice determines the other
        infinite = np.full(n_slices, math.inf)
        average = replace(average, estimate=math.inf, slice_values=infinite, gaussian_part=math.inf)
    return EstimateResult(
        SMI.name, "Gaussian law", slice_dim=slice_dim, seed=seed, data=None, **vars(average)
    )


def smi_error_bound(
    dim_x: int,
    dim_y: int,
    n_slices: int,
    *,
    fisher_norm: float,
    cov_norm: float,
    scalar_error: float = 0.0,
) -> float:
    """The bound of Goldfeld, Greenewald, Nuradha and Reeves (2022) on the mean absolute error.

    It is ``21 * sqrt(fisher_norm * cov_norm * (1/dim_x + 1/dim_y) / n_slices) + scalar_error``.
    It holds in the worst case, so ``mc_std_error`` is usually far smaller.

    Parameters
    ----------
    dim_x, dim_y, n_slices : int
        The numbers of columns and of slices.
    fisher_norm : float
        The operator norm of the joint law's Fisher information matrix. For a Gaussian law that
        matrix is the inverse of the joint covariance.
    cov_norm : float
        The larger of the operator norms of the covariances of x and of y.
    scalar_error : float
        The mean absolute error of the estimator on one slice.

    Examples
    --------
    >>> import smitest
    >>> round(smitest.smi_error_bound(10, 10, 1000, fisher_norm=2.0, cov_norm=1.0), 2)
    0.42
    """
    dimensions = 1 / check_count("dim_x", dim_x) + 1 / check_count("dim_y", dim_y)
    norms = check_between("fisher_norm", fisher_norm, high=math.inf)
    norms *= check_between("cov_norm", cov_norm, high=math.inf)
    if scalar_error != 0:
        check_between("scalar_error", scalar_error, high=math.inf)
    return 21 * math.sqrt(norms * dimensions / check_count("n_slices", n_slices)) + scalar_error


def _joint_covariance(cov_x: Any, cov_y: Any, cov_xy: Any) -> tuple[NDArray, list[int]]:
    given = {"cov_x": cov_x, "cov_y": cov_y, "cov_xy": cov_xy}
    for name, matrix in given.items():
        if np.asarray(matrix).dtype.kind not in "iuf" or not np.isfinite(np.asarray(matrix)).all():
            raise ValueError(f"{name} must hold finite real numbers.")
    x, y, xy = (np.atleast_2d(np.asarray(matrix, float)) for matrix in given.values())
    dx, dy = len(x), len(y)
    if np.ndim(cov_xy) == 1 and dy == 1:
        xy = xy.T
    if (x.shape, y.shape, xy.shape) != ((dx, dx), (dy, dy), (dx, dy)):
        raise ValueError(
            "cov_x, cov_y and cov_xy must have the shapes (dx, dx), (dy, dy) and (dx, dy); got "
            f"{x.shape}, {y.shape} and {xy.shape}."
        )
    joint = np.block([[x, xy], [xy.T, y]])
    scales = np.sqrt(np.abs(np.diag(joint)))
    scales[scales == 0] = 1
    correlation = joint / scales / scales[:, None]
    if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < -1e-8:
        raise ValueError(
            "cov_x, cov_y and cov_xy do not form a covariance matrix: together they must be "
            "symmetric and positive semidefinite."
        )
    return joint, [dx, dy]
