"""The algebra of the test under designs, against matrices that are written out in naive.py."""

import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from smitest.conditional.basis import Basis
from smitest.conditional.covariances import _VARIANCE_RATIOS, RandomIntercept
from smitest.conditional.kernel import of_residuals
from smitest.conditional.process import _LEVELLING, Process
from smitest.inputs.labels import Groups, crossed

generators = st.integers(0, 2**32).map(np.random.default_rng)
sizes, widths, levels = st.integers(20, 60), st.integers(0, 5), st.integers(0, 6)


def some_groups(rng, n, most):
    return Groups(crossed(rng.integers(most, size=n)))


def some_basis(rng, n, width, absorbed=None):
    """With a redundant term; and the design matrix of the same span."""
    terms = np.vstack([np.ones(n), rng.standard_normal((width, n))])
    terms = np.vstack([terms, terms.sum(axis=0)])
    dummies = np.eye(len(absorbed))[absorbed.codes] if absorbed else np.empty((n, 0))
    return Basis(terms[:0], absorbed).extended(terms), np.hstack([terms.T, dummies])


@given(generators, sizes, widths, levels)
def test_a_basis_projects_as_its_hat_matrix(rng, n, width, most):
    basis, design = some_basis(rng, n, width, some_groups(rng, n, most) if most else None)
    hat, values = naive.hat(design), rng.standard_normal((3, n))
    assert basis.df_resid == n - np.linalg.matrix_rank(design)
    assert_allclose(basis.residuals(values), values - values @ hat, atol=1e-9)
    assert_allclose(basis.leverages(), hat.diagonal(), atol=1e-9)
    coordinates = basis.coordinates(values)
    assert_allclose(coordinates @ coordinates.T, values @ hat @ values.T, atol=1e-9)


@given(generators, sizes, widths, levels, st.integers(1, 15))
def test_mean_leverages(rng, n, width, most, most_units):
    basis, design = some_basis(rng, n, width, some_groups(rng, n, most) if most else None)
    units, hat = some_groups(rng, n, most_units), naive.hat(design)
    shifts = np.eye(len(units))[units.codes].T
    expected = [shift @ hat @ shift / shift.sum() for shift in shifts]
    assert_allclose(basis.mean_leverages(units), expected, atol=1e-9)


@given(generators, sizes, widths, levels, st.integers(1, 60))
def test_a_basis_on_some_rows_gives_their_block_of_the_hat_matrix(rng, n, width, most, count):
    basis, design = some_basis(rng, n, width, some_groups(rng, n, most) if most else None)
    rows = rng.permutation(n)[:count]
    functions = basis.on_rows(rows)
    assert_allclose(functions.T @ functions, naive.hat(design)[np.ix_(rows, rows)], atol=1e-5)


@given(generators, sizes, widths, st.integers(2, 12), st.booleans())
def test_a_random_intercept_whitens_as_generalised_least_squares(rng, n, width, most, absorbs):
    """A factor whose levels hold whole clusters of one size is absorbed without loss."""
    n -= n % 4
    clusters = Groups(np.arange(n) // 4) if absorbs else some_groups(rng, n, most)
    basis, design = some_basis(rng, n, width, Groups(clusters.codes % 3) if absorbs else None)
    levels = rng.standard_normal((4, len(clusters))) * [[0], [0.5], [2], [20]]
    values = levels[:, clusters.codes] + rng.standard_normal((4, n))
    together = clusters.codes[:, None] == clusters.codes
    covariances = [np.eye(n) + ratio * together for ratio in _VARIANCE_RATIOS]
    found = RandomIntercept(basis, clusters).whiten(values)
    for row, whitened in zip(values, found.residuals, strict=True):
        residuals = row - naive.hat(design) @ row
        best = min(covariances, key=lambda own: naive.normal_deviance(residuals, own))
        assert_allclose(whitened, naive.generalised_residuals(row, design, best), atol=1e-6)
    assert sorted(np.concatenate([own for own, _ in found.fits])) == [0, 1, 2, 3]
    for own, removed in found.fits:
        assert_allclose(removed.coordinates(found.residuals[own]), 0, atol=1e-8)


@given(generators, sizes, widths, st.integers(1, 60))
def test_the_kernel_of_residuals(rng, n, width, count):
    """On some of the rows, where the functions are no longer orthonormal."""
    functions = some_basis(rng, n, width)[0].on_rows(rng.permutation(n)[:count])
    kernel = np.exp(-naive.euclidean(rng.standard_normal((functions.shape[1], 2))))
    maker = np.eye(len(kernel)) - functions.T @ functions
    found = of_residuals(kernel.astype(np.float32), functions)
    assert_allclose(found, maker @ kernel @ maker, atol=1e-5)


@given(generators, sizes, st.integers(1, 3), st.integers(1, 3))
def test_the_score_tests_of_a_process(rng, n, d, count):
    points, (basis, _) = rng.standard_normal((n, d)), some_basis(rng, n, 1)
    features = np.sin(2 * points[:, 0]) * rng.uniform(0, 4, (5, 1)) + rng.standard_normal((5, n))
    process = Process(points, features[:2], basis)
    x, y = (process.whiten(basis.residuals(part))[1] for part in np.split(features, [count]))
    eigenvalues = process._eigenvalues
    assert len(eigenvalues) == basis.df_resid
    scores, information = process._score_tests(x, y)
    for i, j in np.ndindex(count, 5 - count):
        signals = np.sqrt((x.variances[i] - 1) * (y.variances[j] - 1))
        shapes = np.ones(len(signals)), 1 / (1 / eigenvalues.clip(1e-20) + 1 / _LEVELLING), signals
        expected = naive.cross_covariance_scores(
            x.scores[i], y.scores[j], x.variances[i], y.variances[j], shapes
        )
        assert_allclose(scores[i, j], expected[0], 1e-4, 1e-4)
        assert_allclose(information[i, j], expected[1], 1e-4, 1e-4)
