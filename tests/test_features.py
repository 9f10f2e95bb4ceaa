import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.multivariate.cancorr import CanCorr

from smitest import max_smi


@pytest.mark.parametrize("link", [np.square, lambda s: 2 * np.cos(2 * s)])
def test_finds_links_that_cca_cannot(rng, link):
    x, y = rng.standard_normal((2, 1500, 12))
    w = rng.standard_normal(12)
    w /= np.linalg.norm(w)
    y[:, 0] += link(x @ w)
    found = max_smi(x, y, rng=0)
    assert abs(w @ found.x_weights["feature 1"]) > 0.95
    assert found.held_out_estimate > 0.2


@pytest.mark.parametrize("slice_dim", [1, 2])
def test_agrees_with_cca_on_gaussian_data(rng, slice_dim):
    x, y = rng.standard_normal((2, 3000, 4))
    y[:, :2] += x[:, :2] * [1.5, 0.8]
    x = x @ rng.standard_normal((4, 4))
    found, cca = max_smi(x, y, slice_dim=slice_dim, rng=0), CanCorr(y, x)
    expected = cca.x_cancoef[:, :slice_dim] / np.linalg.norm(cca.x_cancoef[:, :slice_dim], axis=0)
    assert np.abs(np.sum(found.x_weights.to_numpy() * expected, axis=0)).min() > 0.99
    exact = 0.5 * np.log1p(np.square([1.5, 0.8][:slice_dim])).sum()
    assert found.estimate == pytest.approx(exact, abs=0.05)


def test_the_held_out_estimate_is_not_optimistic(rng):
    runs = [max_smi(*rng.standard_normal((2, 100, 15)), rng=seed) for seed in range(6)]
    assert np.mean([run.estimate for run in runs]) > 0.15
    assert abs(np.mean([run.held_out_estimate for run in runs])) < 0.08


def test_weights_are_named_and_transform_matches_columns_by_name(rng):
    x = pd.DataFrame({"a": rng.random(200), "kind": rng.choice(list("pqr"), 200), "one": 1})
    y = x["a"] + 0.1 * rng.standard_normal(200)
    found = max_smi(x, y, rng=0)
    assert list(found.x_weights.index) == ["a", "kind[p]", "kind[q]", "kind[r]", "one"]
    u, v = found.transform(x, y)
    assert np.corrcoef(u.T, v.T)[0, 1] > 0.9
    assert_allclose(found.transform(x.iloc[:2, ::-1]), u[:2])
    assert "kind[p]" in str(found.summary())
    with pytest.raises(ValueError, match="not fitted"):
        found.transform(x.assign(kind="s"))
