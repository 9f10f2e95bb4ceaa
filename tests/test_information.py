"""Exact values and identities of the sliced measures."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import special_ortho_group

import smitest
from smitest import conditional_smi, gaussian_smi, joint_smi, sliced_entropy, smi
from smitest.estimators.kde import best_polynomial

NORMAL_ENTROPY = 0.5 * np.log(2 * np.pi * np.e)
FEW = {"n_slices": 200, "rng": 0}


@pytest.fixture(scope="module")
def z():
    return np.random.default_rng(1).standard_normal((6000, 40))


@pytest.mark.parametrize(
    ("estimator", "tolerance"), [("ksg", 0.015), ("gaussian", 0.015), ("kl", 0.025), ("kde", 0.025)]
)
def test_three_overlapping_columns(z, estimator, tolerance):
    found = smi(z[:, :3], z[:, 1:4], estimator=estimator, rng=0)
    assert float(found) == approx(0.168069, abs=tolerance)


def test_ten_overlapping_columns(z):
    assert smi(z[:5000, :10], z[:5000, 4:15], rng=0).estimate == approx(0.029817, abs=0.004)


@pytest.mark.parametrize("rho", [0.0, 0.6, -0.9])
def test_scalar_gaussian_pair(z, rho):
    exact = -0.5 * np.log(1 - rho**2)
    found = smi(z[:, 0], rho * z[:, 0] + np.sqrt(1 - rho**2) * z[:, 1], rng=0)
    assert (found.estimate, found.mc_std_error) == (approx(exact, abs=0.03), 0)
    assert gaussian_smi(1, 1, rho, rng=0).estimate == approx(exact)


@pytest.mark.parametrize(("d", "exact"), [(5, 0.05668), (10, 0.02679), (20, 0.01296)])
def test_signal_plus_noise(z, d, exact):
    assert smi(z[:, :d], z[:, :d] + z[:, d : 2 * d], **FEW).estimate == approx(exact, abs=0.004)
    law = gaussian_smi(np.eye(d), 2 * np.eye(d), np.eye(d), rng=0)
    assert law.estimate == approx(exact, abs=4 * law.mc_std_error + 1e-5)


def test_gaussian_law_to_a_tolerance():
    found = gaussian_smi(np.eye(3), np.eye(3), np.eye(3, k=-1), tolerance=2e-4, rng=0)
    assert found.mc_std_error <= 2e-4
    assert found.estimate == approx(0.168069, abs=7e-4)
    assert gaussian_smi(1, 1, 1).estimate == np.inf


@pytest.mark.parametrize("a", [0.25, 1, 3])
def test_processing_can_raise_smi(z, a):
    found = smi(z[:, :2] * [1, a], z[:, 0], rng=0)
    assert found.estimate == approx(np.log(1 + 1 / a), abs=0.03)


def test_the_rotated_pair_that_one_shared_direction_misses(z):
    rotated = np.column_stack([-z[:, 1], z[:, 0]])
    assert smi(z[:, :2], rotated, rng=0).estimate == approx(np.log(2), abs=0.03)
    assert smi(z[:, :2] @ [0.6, 0.8], rotated @ [0.6, 0.8], rng=0).estimate == approx(0, abs=0.03)


def test_tensorization_holds_for_blocks_and_not_for_stacked_columns(z):
    x, y = z[:, :2], z[:, :2] + z[:, 2:4]
    assert joint_smi([*x.T], [*y.T], rng=0).estimate == approx(np.log(2), abs=0.03)
    assert smi(x, y, **FEW).estimate == approx(0.158, abs=0.015)
    xs, ys = [z[:, :2], z[:, 4:6]], [y, z[:, 4:6] + z[:, 6:8]]
    parts = sum(smi(a, b, **FEW).estimate for a, b in zip(xs, ys, strict=True))
    assert joint_smi(xs, ys, n_slices=60, rng=0).estimate == approx(parts, abs=0.03)


def test_chain_rule(z):
    a, b = z[:3000, :2], z[:3000, 2:4] + 0.5 * z[:3000, :2]
    y = a + b + z[:3000, 4:6]
    parts = smi(a, y, **FEW).estimate + conditional_smi(b, y, a, **FEW).estimate
    assert joint_smi([a, b], [y], **FEW).estimate == approx(parts, abs=0.025)


@pytest.mark.parametrize("estimator", ["ksg", "kl", "kde", "gaussian"])
def test_smi_is_entropy_less_conditional_entropy(z, estimator):
    x, y, options = 7 * z[:, :3], z[:, 1:4], {"estimator": estimator, **FEW}
    gap = sliced_entropy(x, **options).estimate - sliced_entropy(x, given=y, **options).estimate
    assert gap == approx(smi(x, y, **options).estimate, abs=0.015)


@pytest.mark.parametrize("estimator", ["ksg", "kl", "kde", "gaussian"])
def test_zero_under_independence_without_clipping(z, estimator):
    found = smi(z[:, :4], z[:, 4:8], estimator=estimator, **FEW)
    assert found.estimate == approx(0, abs=0.012)
    assert estimator == "gaussian" or found.slice_values.min() < 0


def test_symmetry_and_rotation_invariance(z):
    x, y = z[:2000, :3] * [1, 2, 3], np.abs(z[:2000, 1:4])
    turn = special_ortho_group.rvs(3, random_state=0)
    first = smi(x, y, rng=0)
    for other in smi(y, x, rng=1), smi(x @ turn, y @ turn.T, rng=2):
        assert other.estimate == approx(first.estimate, abs=5 * first.mc_std_error)


def test_the_normal_law_has_most_entropy_for_its_covariance(z, rng):
    scales = np.array([1.0, 2.0, 5.0])
    directions = rng.standard_normal((200_000, 3))
    variances = (directions**2 @ scales**2) / np.sum(directions**2, axis=1)
    normal = sliced_entropy(z[:, :3] * scales, **FEW).estimate
    assert normal == approx(NORMAL_ENTROPY + 0.5 * np.log(variances).mean(), abs=0.02)
    for other in rng.uniform(-(3**0.5), 3**0.5, (6000, 3)), rng.exponential(size=(6000, 3)):
        assert sliced_entropy(other * scales, **FEW).estimate < normal - 0.03


def test_the_sphere_has_most_entropy_in_its_ball(z, rng):
    sphere = 3 * z[:, :3] / np.linalg.norm(z[:, :3], axis=1, keepdims=True)
    assert sliced_entropy(sphere, **FEW).estimate == approx(np.log(6), abs=0.01)
    assert (
        sliced_entropy(sphere * rng.random((6000, 1)) ** (1 / 3), **FEW).estimate < np.log(6) - 0.1
    )


def test_two_dimensional_slices(z):
    exact = gaussian_smi(np.eye(4), 2 * np.eye(4), np.eye(4), slice_dim=2, rng=0).estimate
    found = smi(z[:3000, :4], z[:3000, :4] + z[:3000, 4:8], slice_dim=2, n_slices=100, rng=0)
    assert found.estimate == approx(exact, abs=0.02)
    whole = gaussian_smi(np.eye(2), 2 * np.eye(2), np.eye(2), slice_dim=2, rng=0)
    assert whole.estimate == approx(np.log(2))


def test_conditional_smi_slices_z(z):
    given = z[:2000, :3]
    x, y = given + 0.3 * z[:2000, 3:6], given + 0.3 * z[:2000, 6:9]
    assert conditional_smi(x[:, 0], y[:, 0], given[:, 0], rng=0).estimate == approx(0, abs=0.03)
    assert conditional_smi(x, y, given, **FEW).estimate > 0.1


def test_split_into_gaussian_part_and_residual(z):
    linear, curved = (smi(z[:, :2], f(z[:, :2]) + z[:, 2:4], **FEW) for f in (np.copy, np.square))
    assert (linear.residual, curved.gaussian_part) == approx((0, 0), abs=0.01)
    assert min(linear.gaussian_part, curved.residual) > 0.08


@pytest.mark.parametrize("link", [np.copy, np.abs])
def test_monte_carlo_error_is_honest(z, link):
    x, y = z[:300, :3], link(z[:300, 1:4])
    runs = [smi(x, y, n_slices=100, rng=seed) for seed in range(150)]
    spread = np.std([run.estimate for run in runs])
    assert np.sqrt(np.mean([run.mc_std_error**2 for run in runs])) == approx(spread, rel=0.2)


def test_the_control_variate_cuts_the_variance_tenfold(z):
    found = smi(z[:, :3], z[:, 1:4], rng=0)
    assert 10 * found.mc_std_error**2 < found.slice_values.var() / found.n_slices


def test_tolerance(z):
    loose, tight = (smi(z[:500, :3], z[:500, 1:4], tolerance=t, rng=0) for t in (0.02, 0.002))
    assert tight.mc_std_error <= 0.002
    assert loose.n_slices < tight.n_slices
    with pytest.raises(ValueError, match="limit"):
        smi(z[:500, :3], z[:500, 1:4], tolerance=1e-9)


def test_sampling_interval_covers(rng):
    intervals = []
    for x, noise in rng.standard_normal((60, 2, 300)):
        intervals.append(smi(x, x + noise, rng=rng).conf_int())
    low, high = np.transpose(intervals)
    assert np.mean((low < np.log(2) / 2) & (np.log(2) / 2 < high)) >= 0.88
    assert np.median(high - low) < 0.35


def test_error_bound():
    bound = smitest.smi_error_bound(2, 2, 441, fisher_norm=2, cov_norm=2, scalar_error=0.5)
    assert bound == approx(2.5)


@pytest.mark.parametrize("degree", [2, 5, 9])
def test_best_polynomial_equioscillates(degree):
    t = np.geomspace(1e-6, 1, 4000)
    errors = t[:, None] ** np.arange(1, degree + 1) @ best_polynomial(degree) + t * np.log(t)
    extremes = np.sign(errors[np.abs(errors) > 0.95 * np.abs(errors).max()])
    assert np.count_nonzero(np.diff(extremes)) >= degree


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: smi(x, x, slice_dim=4), "exceeds the 3"),
        (lambda x: smi(x, x, n_neighbors=50), "more rows"),
        (lambda x: smi(x, x, estimator="kde", slice_dim=2), "ksg"),
        (lambda x: smi(x.round(), x, estimator="kl"), "ties"),
        (lambda x: gaussian_smi(np.eye(2), np.eye(2), 2 * np.eye(2)), "semidefinite"),
        (lambda x: gaussian_smi(np.eye(2), np.eye(3), np.eye(2)), "shapes"),
    ],
)
def test_refusals(z, call, message):
    with pytest.raises(ValueError, match=message):
        call(z[:50, :3] / 3)


def test_atoms_and_long_tails_do_not_bias_the_estimate(rng):
    together = rng.exponential(size=(20, 2, 500)) * (rng.random((20, 1, 500)) < 0.5)
    assert np.mean([smi(*pair, rng=0).estimate for pair in together]) == approx(np.log(2), abs=0.02)
    student = rng.standard_normal((20, 2, 1000)) / np.abs(rng.standard_normal((20, 1, 1000)))
    assert np.mean([smi(*pair, rng=0).estimate for pair in student]) == approx(0.2242, abs=0.025)


def test_the_codes_of_labels_do_not_matter(rng):
    labels = rng.integers(3, size=600)
    y = labels + rng.standard_normal(600) / 4
    uneven = np.array([0, 1e-4, 4])[labels]
    # Other codes break the ties in another way, which has a standard deviation of 0.008.
    assert smi(uneven, y, rng=0).estimate == approx(smi(labels, y, rng=0).estimate, abs=0.025)


def test_an_interval_allows_for_the_bias_at_sharp_edges(rng):
    x, noise = rng.random((2, 20, 1000))
    intervals = [smi(a, a + b / 5, rng=0).conf_int() for a, b in zip(x, noise, strict=True)]
    assert sum(low < 1.709 < high for low, high in intervals) >= 17


def test_nothing_is_left_given_y_itself(pair):
    x, y = pair
    for z in y, -np.exp(y):
        assert conditional_smi(x, y, z, rng=0).estimate == approx(0, abs=0.003)


def test_an_even_grid_has_no_neighbour_entropy():
    with pytest.raises(ValueError, match=r"even grid.*kde"):
        sliced_entropy(np.linspace(0, 1, 200))


@pytest.mark.parametrize(("classes", "gap"), [(2, 20), (2, 1000), (4, 100)])
def test_distant_clumps_share_their_label(rng, classes, gap):
    def estimate():
        x, y = gap * (np.arange(400) % classes) + rng.standard_normal((2, 400))
        return smitest.smi(x, y, rng=0).estimate

    assert np.mean([estimate() for _ in range(40)]) == pytest.approx(np.log(classes), abs=0.015)
