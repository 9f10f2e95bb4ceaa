"""A user's regressor for the means given covariates. Its levels are in test_level.py."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from smitest import granger_test, screen, smi_test

QUICK = {"n_resamples": 99, "rng": 0, "n_jobs": 1}


class Spy(RegressorMixin, BaseEstimator):
    """Records the first covariate of the rows that it was fitted to, and of those it predicts."""

    calls: ClassVar[list] = []

    def fit(self, z, y):
        self.seen_ = z[:, 0]
        return self

    def predict(self, z):
        self.calls.append((self.seen_, z[:, 0]))
        return np.sin(z[:, 0])


class Broken(Spy):
    def predict(self, z):
        return np.full(len(z), np.nan)


@pytest.fixture
def spy():
    Spy.calls.clear()
    return Spy()


def parity(z):
    return np.sign(z).prod(axis=1, keepdims=True)


def test_a_good_regressor_removes_a_mean_that_no_smooth_term_can(rng):
    half = rng.standard_normal((150, 6))
    z, (a, b) = np.vstack([half, -half]), rng.standard_normal((2, 300))  # centred, so signs stay
    knowing = make_pipeline(FunctionTransformer(parity), LinearRegression())
    x, y = 3 * parity(z)[:, 0] + a, 3 * parity(z)[:, 0] + b
    assert smi_test(x, y, given=z, **QUICK).pvalue == 0.01
    assert smi_test(x, y, given=z, regressor=knowing, **QUICK).pvalue > 0.05
    assert smi_test(x, y + a, given=z, regressor=knowing, **QUICK).pvalue == 0.01


def test_a_regressor_is_seeded_and_left_as_it_was(weak_pair, rng):
    forest, z = RandomForestRegressor(3), rng.standard_normal((80, 2))
    x, y = (side[:, 0] for side in weak_pair)
    for regressor in forest, make_pipeline(StandardScaler(), forest):
        first, second = (smi_test(x, y, given=z, regressor=regressor, **QUICK) for _ in range(2))
        assert tuple(first) == tuple(second)
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")


def test_no_cluster_is_predicted_from_its_own_rows(rng, spy):
    cluster = np.repeat(range(30), rng.integers(2, 8, 30))
    z, (a, b) = rng.standard_normal(30)[cluster], rng.standard_normal((2, len(cluster)))
    found = smi_test(z + a, z + a + b, given=z, clusters=cluster, regressor=spy, **QUICK)
    assert found.pvalue == 0.01
    assert sum(len(new) for _, new in spy.calls) == 2 * len(cluster)
    assert not any(np.isin(new, seen).any() for seen, new in spy.calls)


def test_granger_fits_it_to_the_past_with_no_covariates(rng, spy):
    x, noise = rng.standard_normal((2, 151))
    x, y = x[1:], x[:-1] + noise[1:]
    assert granger_test(x, y, regressor=spy, **QUICK).pvalue == 0.01
    assert spy.calls
    assert granger_test(y, x, regressor=spy, **QUICK).pvalue > 0.05


def test_granger_takes_it_with_covariates(rng, spy):
    x, z, noise = rng.standard_normal((3, 151))
    y = x[:-1] + z[:-1] + noise[1:]
    assert granger_test(x[1:], y, given=z[1:], regressor=spy, **QUICK).pvalue == 0.01
    assert spy.calls


def test_a_screen_uses_it_as_the_single_tests_do(rng):
    z, x = rng.standard_normal((2, 120, 3))
    x, y = x + z[:, :1], x[:, 1] + z[:, 0] + rng.standard_normal(120)
    options = {"given": z, "regressor": DecisionTreeRegressor(max_depth=3), "rng": 0, "n_jobs": 1}
    frame = screen(x, y, **options).summary_frame().sort_index()
    assert (frame["pvalue"] <= 0.01).tolist() == [False, True, False]
    alone = [smi_test(column, y, **options).statistic for column in x.T]
    assert frame["statistic"].tolist() == pytest.approx(alone, rel=1e-4)
    without = screen(x, y, **options | {"regressor": None}).summary_frame().sort_index()
    assert without["statistic"].tolist() != pytest.approx(alone, rel=1e-4)


@pytest.mark.parametrize("test", [smi_test, granger_test, screen])
@pytest.mark.parametrize("bad", ["forest", LinearRegression, np.mean, StandardScaler()])
def test_what_is_no_regressor_is_refused(pair, test, bad):
    with pytest.raises(TypeError, match="regressor must be a scikit-learn regressor"):
        test(*pair, given=np.sin(np.arange(200)), regressor=bad)


def test_a_classifier_is_refused(pair):
    with pytest.raises((TypeError, ValueError), match="classifier"):
        smi_test(*pair, given=np.sin(np.arange(200)), regressor=LogisticRegression())


def test_a_regressor_needs_covariates_and_finite_predictions(pair):
    with pytest.raises(TypeError, match="given="):
        smi_test(*pair, regressor=DummyRegressor())
    with pytest.raises(ValueError, match="regressor=Broken gave predictions that are not finite"):
        smi_test(*pair, given=np.sin(np.arange(200)), regressor=Broken())


def test_a_regressor_of_positive_targets(rng):
    z, x, noise = rng.standard_normal((3, 200))
    found = smi_test(x + z, x + z + noise, given=z, regressor=PoissonRegressor(), rng=0)
    assert found.pvalue == 0.001
