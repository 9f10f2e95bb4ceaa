import numpy as np
import pytest
import torch

import smitest
from smitest.neural.estimator import split_rows


def neural(x, y, **options):
    defaults = {"estimator": "neural", "n_slices": 100, "progress": False, "rng": 0}
    return smitest.smi(x, y, **(defaults | options))


def normals(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def test_the_gaussian_case():
    z = normals(800, 4)
    result = neural(z[:, :3], z[:, 1:], n_slices=200)
    assert result.estimate == pytest.approx(0.168069, abs=0.04)  # sampled on 280 rows
    assert (result.estimator, result.n_slices, result.nobs) == ("neural", 200, 800)
    assert 0 < result.mc_std_error <= result.slice_values.std(ddof=1) / np.sqrt(200)


def test_memorising_the_training_rows_earns_nothing():
    z = normals(300, 40)
    assert abs(neural(z[:, :20], z[:, 20:]).estimate) < 0.01


def test_it_sees_uncorrelated_dependence_despite_a_wild_cell():
    x, noise = normals(400, 2).T
    y = x**2 + 0.5 * noise
    x[3] = 1e12
    assert neural(x, y).estimate > 0.35


def test_wider_slices_and_a_tolerance():
    z = normals(300, 6)
    result = neural(z[:, :3], z[:, :3] + z[:, 3:], slice_dim=2, tolerance=0.01)
    exact = smitest.gaussian_smi(np.eye(3), 2 * np.eye(3), np.eye(3), slice_dim=2, rng=0)
    # A lower bound, trained on 150 rows: over seeds, it reaches from 0.5 to 0.75 of the truth.
    assert 0.45 < result.estimate / exact.estimate < 1
    assert result.mc_std_error <= 0.01


def test_rows_have_one_role_each():
    training, validation, reported = split_rows(1000, np.random.default_rng(0))
    assert (len(training), len(validation), len(reported)) == (500, 150, 350)
    assert sorted([*training, *validation, *reported]) == list(range(1000))


def test_the_result_depends_on_the_seed_and_not_on_torchs_state():
    z = normals(60, 3)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = neural(z[:, :2], z[:, 1:], n_jobs=1)
    with torch.inference_mode(), torch.autocast("cpu"):
        second = neural(z[:, :2], z[:, 1:])
    np.testing.assert_array_equal(first.slice_values, second.slice_values)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    with pytest.raises(ValueError, match="sampling interval"):
        first.conf_int()


def test_too_few_rows():
    with pytest.raises(ValueError, match="at least 50; there are 30"):
        neural(*normals(30, 2).T)
