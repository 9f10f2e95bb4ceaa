import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from smitest.neural import SlicedMI
from smitest.neural.critic import donsker_varadhan
from smitest.neural.training import one_thread


@pytest.fixture(autouse=True)
def _one_thread():
    with one_thread():
        yield


def pair(n=64, d=3, seed=0, dtype=torch.float32):
    x, noise = torch.from_numpy(np.random.default_rng(seed).standard_normal((2, n, d))).to(dtype)
    return x, x + noise


def train(bound, draw, n_steps, extra=()):
    optimizer = torch.optim.Adam([*bound.parameters(), *extra], lr=0.01)
    for step in range(n_steps):
        optimizer.zero_grad()
        (-bound(*draw(step))).backward()
        optimizer.step()


@pytest.fixture(scope="module")
def trained():
    bound = SlicedMI(3, 3, n_slices=8, rng=0)
    with one_thread():
        train(bound, lambda step: pair(seed=step), 80)
    return bound


def test_the_bound_is_the_donsker_varadhan_formula():
    scores = np.random.default_rng(0).standard_normal((3, 7, 7))
    expected = [np.diag(f).mean() - np.log(np.exp(f).mean()) for f in scores]
    np.testing.assert_allclose(donsker_varadhan(torch.from_numpy(scores)), expected)


def test_extreme_scores_give_at_most_log_n():
    assert donsker_varadhan(1e4 * torch.eye(8)[None]).item() == pytest.approx(math.log(8), abs=0.01)


@pytest.mark.parametrize("d", [1, 2])
def test_full_slices_approach_the_mutual_information(d):
    bound = SlicedMI(d, d, slice_dim=d, n_slices=2, rng=0)
    train(bound, lambda step: pair(128, d, step), 150)
    value = np.mean([bound(*pair(500, d, seed)).item() for seed in range(1000, 1010)])
    assert 0.85 < value / (d * math.log(2) / 2) < 1.08


def test_a_trained_critic_finds_nothing_in_mismatched_rows(trained):
    x, y = pair(500, seed=1000)
    matched, mismatched = (trained.slice_values(x, z, rng=0).mean() for z in (y, y.flip(0)))
    assert mismatched < 0 < matched


def test_gradients_to_both_inputs_match_finite_differences():
    bound = SlicedMI(3, 3, slice_dim=2, n_slices=2, hidden=8, rng=0)
    inputs = [side.requires_grad_() for side in pair(6, dtype=torch.float64)]
    assert torch.autograd.gradcheck(lambda x, y: bound.slice_values(x, y, rng=0), inputs)


def test_it_teaches_an_encoder_which_column_matters():
    weights = torch.full((3,), 0.1, requires_grad=True)

    def draw(step):
        x, y = pair(seed=step)
        return x @ weights, y[:, 2]

    train(SlicedMI(1, 1, n_slices=1, rng=0), draw, 150, [weights])
    assert weights[2].abs() / weights.norm() > 0.95


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_it_follows_the_inputs_dtype(trained, dtype):
    bound, (x, y) = copy.deepcopy(trained), pair(dtype=dtype)
    bound.zero_grad()
    values = bound.slice_values(x.requires_grad_(), y, rng=0)
    values.mean().backward()
    assert values.dtype == x.grad.dtype == dtype
    torch.testing.assert_close(
        values.float(), bound.slice_values(*pair(), rng=0), atol=0.01, rtol=0
    )
    assert all(p.dtype == torch.float32 and p.grad.abs().sum() > 0 for p in bound.parameters())


def test_it_follows_the_inputs_device():
    x, y = (side.to("meta") for side in pair())
    assert SlicedMI(3, 3, rng=0)(x, y).device.type == "meta"


def test_autocast_changes_little(trained):
    with torch.autocast("cpu"):
        values = trained.slice_values(*pair(), rng=0)
    torch.testing.assert_close(values, trained.slice_values(*pair(), rng=0), atol=0.02, rtol=0)


def test_images_are_flattened_and_integers_converted():
    bound, x = SlicedMI(4, 1, rng=0), (20 * pair(d=4)[0].abs()).to(torch.uint8)
    as_given = bound.slice_values(x.reshape(-1, 2, 2), x[:, 0] > 9, rng=0)
    assert torch.equal(as_given, bound.slice_values(x.float(), (x[:, :1] > 9).float(), rng=0))


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1.7e9)])
def test_units_do_not_matter(trained, scale, shift):
    x, y = pair(dtype=torch.float64)
    moved = trained.slice_values(scale * x + shift, y, rng=0)
    torch.testing.assert_close(moved, trained.slice_values(x, y, rng=0), atol=1e-5, rtol=0)


def test_a_constant_input_gives_no_information_and_finite_gradients(trained):
    x = torch.full((64, 3), 0.1, requires_grad=True)
    value = trained(x, pair()[1])
    assert value <= 1e-5
    assert torch.autograd.grad(value, x)[0].isfinite().all()


def test_the_seed_fixes_everything_and_global_state_is_untouched():
    torch_state = torch.get_rng_state()
    first, second = SlicedMI(3, 3, rng=1), SlicedMI(3, 3, rng=1)
    value = first(*pair())
    assert value == second(*pair())
    restored = pickle.loads(pickle.dumps(first))
    assert restored(*pair()) == first(*pair()) != value
    assert torch.equal(torch.get_rng_state(), torch_state)


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        (np.zeros((9, 3)), torch.zeros(9, 3), TypeError, "x must be a torch.Tensor"),
        (torch.zeros(9, 3), torch.zeros(9, 4), ValueError, r"y has shape \(9, 4\), but y_dim=3"),
        (torch.zeros(9, 3), torch.zeros(8, 3), ValueError, "same number of rows"),
        (torch.zeros(1, 3), torch.zeros(1, 3), ValueError, "at least 2"),
        (torch.zeros(9, 3) * 1j, torch.zeros(9, 3), TypeError, "x is complex"),
        (torch.zeros(9, 3), torch.zeros(9, 3, device="meta"), ValueError, "one device"),
        (torch.zeros(10**5, 3), torch.zeros(10**5, 3), ValueError, "smaller batches"),
    ],
)
def test_bad_batches_are_named(x, y, error, message):
    with pytest.raises(error, match=message):
        SlicedMI(3, 3, rng=0)(x, y)


@pytest.mark.parametrize("option", [{"slice_dim": 3}, {"n_slices": 0}, {"hidden": 0}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        SlicedMI(3, 2, **option)


def test_torch_is_optional():
    script = (
        "import sys, smitest\n"
        "assert 'torch' not in sys.modules\n"
        "sys.modules['torch'] = None\n"
        "import smitest.neural"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install torch" in run.stderr.splitlines()[-1]
