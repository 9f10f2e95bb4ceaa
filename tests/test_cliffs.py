"""Jumps that x and y share, where a score of several covariates passes a threshold."""

import numpy as np
import pytest

import smitest
from smitest.designs.regression.fitting import regress

QUICK = {"n_resamples": 99, "rng": 0}
#: The number of covariates, and which side of the boundary each row is on.
BOUNDARIES = {
    "plane": (8, lambda z: z @ np.linspace(1, -0.5, 8) > 0.4),
    "wedge": (4, lambda z: (z[:, 0] + z[:, 1] > 0) & (z[:, 2] - z[:, 3] / 2 > 0)),
    "sphere": (3, lambda z: np.square(z - 0.5).sum(axis=1) < 3.3),
    "body mass index": (2, lambda z: (80 + 15 * z[:, 0]) / (1.7 + 0.12 * z[:, 1]) ** 2 > 30),
    "winding": (2, lambda z: z[:, 1] > np.sin(2 * z[:, 0])),
}


def covariates(rng, name, n=600):
    d, side = BOUNDARIES[name]
    z = rng.standard_normal((n, d))
    return z, side(z).astype(float)


def bias(rng, z, mean):
    """What the basis leaves of the mean, in standard errors of the residuals' correlation."""
    x, y = mean[:, None] + rng.standard_normal((2, len(z), 1))
    basis = regress(x, y, z, z[:, :0], None).basis
    return np.square(basis.remove(mean[None])).sum() / basis.free**0.5


def rejects(x, y, z, test=smitest.smi_test, **design):
    return test(x, y, given=z, **design, **QUICK).pvalue <= 0.05


@pytest.mark.parametrize("name", BOUNDARIES)
def test_a_jump_is_removed_beside_a_smooth_mean(rng, name):
    """Smooth terms alone leave 3 to 9 standard errors."""
    biases = []
    for _ in range(15):
        z, side = covariates(rng, name)
        biases.append(bias(rng, z, 4 * side + np.sin(2 * z[:, 0]) + z[:, 1] / 2))
    assert np.median(biases) < (1.5 if name in ("wedge", "winding") else 0.5)


def test_the_boundary_is_placed_more_finely_as_the_rows_grow(rng):
    z, side = covariates(rng, "body mass index", n=20_000)
    assert bias(rng, z, 3 * side) < 0.6


@pytest.mark.parametrize("test", [smitest.smi_test, smitest.hsic_test, smitest.dcor_test])
def test_level_and_power_where_the_sides_jump_opposite_ways(rng, test):
    counts = np.zeros(2)
    for _ in range(15):
        (z, side), (e, f) = covariates(rng, "body mass index"), rng.standard_normal((2, 600))
        x, y = 5 * side + z[:, 0] + e, z[:, 1] ** 2 - 4 * side + f
        counts += rejects(x, y, z, test), rejects(x, y + 0.3 * e, z, test)
    assert counts[0] <= 3 and counts[1] >= 13


@pytest.mark.parametrize(
    "design",
    [{"clusters": np.arange(600) // 5}, {"strata": np.arange(600) % 3}, {"time_series": True}],
)
def test_the_level_holds_under_the_other_designs_too(rng, design):
    shifts, count = 3.0 * design.get("strata", 0), 0
    for _ in range(12):
        z, side = covariates(rng, "sphere")
        count += rejects(*(4 * side + shifts + rng.standard_normal((2, 600))), z, **design)
    assert count <= 3


def test_the_level_holds_for_counts_and_for_many_columns(rng):
    counts = np.zeros(2)
    for _ in range(12):
        z, side = covariates(rng, "body mass index")
        wide = 2 * side[:, None] + rng.standard_normal((2, 600, 20))
        counts += rejects(*rng.poisson(1 + 8 * side, (2, 600)), z), rejects(*wide, z)
    assert counts.max() <= 3


def test_the_level_holds_where_the_spread_jumps(rng):
    count = 0
    for _ in range(30):
        z, side = covariates(rng, "plane", n=1000)
        count += rejects(*((1 + 8 * side) * rng.standard_normal((2, 1000))), z)
    assert count <= 5


@pytest.mark.parametrize("d", [3, 8])
@pytest.mark.parametrize("link", [0, 2])
def test_a_smooth_interaction_seldom_takes_a_jump(rng, monkeypatch, d, link):
    def free(z, e, f):
        x, y = z[:, :1] * z[:, 1:2] + [e, f + link * e]
        return regress(x, y, z, z[:, :0], None).basis.free

    draws = [(rng.standard_normal((500, d)), *rng.standard_normal((2, 500, 1))) for _ in range(8)]
    searched = [free(*draw) for draw in draws]
    monkeypatch.setattr("smitest.designs.regression.fitting.take_cliffs", lambda *_: None)
    assert np.not_equal(searched, [free(*draw) for draw in draws]).sum() <= 2
