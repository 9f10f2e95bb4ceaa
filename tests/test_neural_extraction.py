import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import smitest
from smitest.neural import SlicedFeatures

RHO = np.array([0.9, 0.6, 0.0, 0.0])


def gaussian_pair(n):
    x, noise = np.random.default_rng(0).standard_normal((2, n, 4))
    return x, RHO * x + np.sqrt(1 - RHO**2) * noise


def features(**options):
    return SlicedFeatures(**({"max_steps": 5, "progress": False, "rng": 0} | options))


def exact_smi(a, b, slice_dim=1):
    return smitest.gaussian_smi(a @ a.T, b @ b.T, a * RHO @ b.T, slice_dim=slice_dim, rng=0)


def frame():
    x, y = gaussian_pair(60)
    groups = np.array(["a", "b", "c"])[np.arange(60) % 3]
    return pd.DataFrame({"flat": 0.1, "mass": 1000 * x[:, 0] + 5, "group": groups}), y


@pytest.mark.parametrize(
    "options",
    [
        {"max_steps": 600},
        {"max_steps": 60, "slice_dim": 2},
        {"max_steps": 60, "slice_dim": 2, "shared": True},
    ],
)
def test_linear_maps_reach_the_max_sliced_value(options):
    model = features(n_slices=8, **options).fit(*gaussian_pair(3000))
    reached = exact_smi(model.x_weights_, model.y_weights_, model.slice_dim).estimate
    assert reached == pytest.approx(-0.5 * np.log1p(-(RHO[: model.slice_dim] ** 2)).sum(), rel=0.1)


def test_a_hidden_layer_finds_what_no_linear_map_can():
    x, noise = gaussian_pair(2000)
    y = np.linalg.norm(x, axis=1) + 0.2 * noise[:, 3]
    values = []
    for hidden in None, 32:
        model = features(n_components=1, hidden=hidden, n_slices=1, max_steps=300)
        model.fit(x[:1500], y[:1500])
        values.append(smitest.smi(model.transform(x[1500:]), y[1500:], rng=0).estimate)
    assert values[1] > values[0] + 0.3
    with pytest.raises(AttributeError, match="Only linear maps"):
        _ = model.x_weights_


def test_wide_slices_take_more_columns_than_rows():
    x, y = np.random.default_rng(0).standard_normal((2, 50, 80))
    assert np.linalg.matrix_rank(features(slice_dim=3).fit_transform(x, y)) == 3


def test_a_shared_map_is_one_map():
    x, y = gaussian_pair(60)
    model = features(shared=True).fit(x, 3 * y + 1)
    np.testing.assert_array_equal(model.transform(x), model.transform_y(x))


def test_a_wide_map_is_an_orthonormal_spread_of_a_narrow_one():
    x, y = np.random.default_rng(0).standard_normal((2, 60, 40))
    weights = features().fit(x, y).x_weights_
    assert weights.shape == (40, 40)
    assert np.linalg.matrix_rank(weights) == 4


def test_weights_are_in_the_columns_own_units_and_new_rows_are_read_alike():
    x, y = frame()
    model = features(n_components=2).fit(x, y)
    assert model.x_names_ == ["flat", "mass", "group[a]", "group[b]", "group[c]"]
    assert not model.x_weights_[:, 0].any()
    by_weights = pd.get_dummies(x).to_numpy(float) @ model.x_weights_.T
    values = model.transform(x)
    np.testing.assert_allclose(values - values[0], by_weights - by_weights[0], atol=1e-12)
    np.testing.assert_allclose(model.transform(x.iloc[[4], ::-1]), values[[4]])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(scale):
    x, y = gaussian_pair(60)
    expected = features().fit_transform(x, y)
    np.testing.assert_allclose(features().fit_transform(scale * x, y), expected, atol=1e-4)


def test_missing_rows_are_refused_or_dropped():
    x, y = frame()
    x.loc[7, "mass"] = np.nan
    with pytest.raises(ValueError, match="1 in column 'mass'"):
        features().fit(x, y)
    model = features(missing="drop").fit(x, y)
    assert (model.nobs_, model.n_dropped_) == (59, 1)
    assert np.flatnonzero(np.isnan(model.transform(x)).any(axis=1)).tolist() == [7]


def test_training_stops_early_when_there_is_nothing_to_learn():
    x, y = gaussian_pair(100)
    model = features(max_steps=10**6, n_slices=2).fit(x[:, 2:], y[:, 2:])
    assert len(model.history_) < 40


def test_it_clones_pickles_and_joins_a_pipeline():
    x, y = gaussian_pair(400)
    model = clone(features(n_slices=1)).set_params(n_components=1, max_steps=150)
    pipeline = make_pipeline(model, LinearRegression()).fit(x, y[:, 0])
    assert pickle.loads(pickle.dumps(pipeline)).score(x, y[:, 0]) > 0.7


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"n_components": 0}, lambda y: y, "n_components must be"),
        ({"learning_rate": 0}, lambda y: y, "learning_rate must"),
        ({"n_components": 1, "slice_dim": 2}, lambda y: y, "slice_dim=2 exceeds the 1 feature"),
        ({"shared": True}, lambda y: y[:, :2], "x has 4 and y has 2"),
        ({"n_components": 10**8}, lambda y: y, "GB of memory"),
        ({}, np.zeros_like, "constant in y"),
        ({}, lambda y: y[:55], "same number of rows"),
    ],
)
def test_bad_input_is_named(options, change, message):
    x, y = gaussian_pair(60)
    with pytest.raises(ValueError, match=message):
        features(**options).fit(x, change(y))


def test_a_shared_map_refuses_columns_that_do_not_correspond():
    x, _ = frame()
    with pytest.raises(ValueError, match="another order"):
        features(shared=True).fit(x, x.iloc[:, ::-1])
    with pytest.raises(ValueError, match="'group' to have the same levels"):
        features(shared=True).fit(x, x.replace({"c": "d"}))


def test_misuse_is_named():
    with pytest.raises(AttributeError, match="not fitted"):
        features().transform(np.zeros((3, 4)))
    with pytest.raises(ValueError, match="Did you mean 'hidden'"):
        features().set_params(hiden=3)
