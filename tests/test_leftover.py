"""The allowance for shared interactions that the regression cannot trace in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import smitest
from smitest.designs.regression import leftover
from smitest.designs.regression.basis import Basis
from smitest.designs.regression.fitting import regress

QUICK = {"n_resamples": 99, "rng": 0}


def hinges(rng, n=500, d=10, count=20):
    """Covariates and a mean. What is missed of 20 hinges gives the residuals a z-score near 2.5."""
    z, directions = rng.standard_normal((n, d)), rng.standard_normal((d, count))
    return z, (z @ (directions / np.linalg.norm(directions, axis=0))).clip(0).sum(axis=1)


def rejects(test, x, y, z, **options):
    try:
        return test(x, y, given=z, **options, **QUICK).pvalue <= 0.05
    except ValueError as error:
        assert "finer detail" in str(error)
        return False


@pytest.mark.parametrize("test", [smitest.smi_test, smitest.hsic_test, smitest.dcor_test])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_level_holds_where_many_hinges_are_shared(rng, test, sign):
    count = 0
    for _ in range(15):
        z, mean = hinges(rng)
        x, y = mean + rng.standard_normal((2, 500))
        count += rejects(test, x, sign * y, z)
    assert count <= 3


@pytest.mark.parametrize(
    "design",
    [{"clusters": np.arange(500) // 5}, {"strata": np.arange(500) % 3}, {"time_series": True}],
)
def test_the_level_holds_under_the_other_designs_too(rng, design):
    count = 0
    for _ in range(12):
        z, mean = hinges(rng)
        count += rejects(smitest.smi_test, *(mean + rng.standard_normal((2, 500))), z, **design)
    assert count <= 3


@pytest.mark.parametrize("width", [3, 30])
def test_the_level_holds_where_many_columns_share_the_mean(rng, width):
    count = 0
    for _ in range(8):
        z, mean = hinges(rng)
        x, y = mean[:, None] * rng.normal(0, 0.6, (2, 1, width)) + rng.normal(size=(2, 500, width))
        count += rejects(smitest.smi_test, x, y, z)
    assert count <= 2


def test_a_link_of_the_other_sign_or_shape_is_still_found(rng):
    z, mean = hinges(rng, count=8)
    e, f = rng.standard_normal((2, 500))
    assert rejects(smitest.smi_test, mean + e, mean - 0.6 * e + f, z)
    assert rejects(smitest.smi_test, mean + e, mean + 0.5 * e**2 + f, z)


@pytest.mark.parametrize("link", [0.3, 3])
def test_a_link_is_found_beside_a_plain_mean_in_many_covariates(rng, link):
    found = 0
    for _ in range(10):
        z, (e, f) = rng.standard_normal((500, 15)), rng.standard_normal((2, 500))
        x = z.sum(axis=1) / 4 + z[:, 0] ** 2 + e
        found += rejects(smitest.smi_test, x, z.sum(axis=1) / 4 + link * x + f, z)
    assert found >= 9


def test_the_summary_says_how_much_was_discounted(rng):
    z, mean = hinges(rng, count=8)
    x, y = mean + rng.standard_normal((2, 500))
    assert "discounts" in smitest.smi_test(x, y, given=z, **QUICK).notes[-1]
    assert len(smitest.smi_test(x, y - mean, given=z, **QUICK).notes) == 1


def test_a_correlation_that_may_all_be_left_over_is_refused_until_the_mean_is_given(rng):
    z, mean = hinges(rng)
    x, y = 10 * mean + rng.standard_normal((2, 500))
    with pytest.raises(ValueError, match="finer detail"):
        smitest.smi_test(x, y, given=z, **QUICK)
    assert smitest.smi_test(x, y, given=np.column_stack([z, mean]), **QUICK).pvalue > 0.05


def test_neighbours_show_a_mean_that_no_term_has_found(rng):
    z, directions = rng.standard_normal((4000, 20)), rng.standard_normal((20, 200))
    indices = z @ (directions / np.linalg.norm(directions, axis=0))
    mean = (indices**3 - 3 * indices).sum(axis=1)
    x, y = 0.45 * mean / mean.std() + rng.standard_normal((2, 4000))
    assert np.corrcoef(x, y)[0, 1] > 0.12
    with pytest.raises(ValueError, match="finer detail"):
        regress(x[:, None], y[:, None], z, z[:, :0], None)


@pytest.mark.parametrize("clustered", [False, True])
def test_neighbour_sums_match_their_twin(rng, clustered):
    values, points = rng.standard_normal((2, 300)), rng.standard_normal((5, 300))
    units = np.arange(300) // (4 if clustered else 1)
    unit = points / np.linalg.norm(points, axis=0)
    weights = (unit.T @ unit).clip(0) ** 8 * (units[:, None] != units)
    found = leftover._neighbour_sums(values, points, units if clustered else None)
    assert_allclose(found, values @ weights, atol=1e-4)


def test_a_link_between_clusters_is_not_taken_for_agreeing_neighbours(rng):
    units = np.arange(600) // 10
    basis, points = Basis(None, 600), rng.standard_normal((6, 60))[:, units]
    points = points + 0.3 * rng.standard_normal((6, 600))
    x, y = basis.remove(rng.standard_normal(60)[units] + rng.standard_normal((2, 600)))
    sides = [leftover.Shape(rows[None], rows[None]) for rows in (x, y)]
    masked, plain = (leftover.find_leftover(sides, basis, [], points, u) for u in (units, None))
    assert plain.allowed.item() > 0.3
    assert masked is None or masked.allowed.item() < 0.2
