"""The statistics, the engine, and what the adaptive test finds."""

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pytest import approx

from smitest import compare, dcor_test, hsic_test, smi, smi_test
from smitest.estimators.slices import Slicer
from smitest.inputs.canonical import canonical
from smitest.inputs.sample import read_sample
from smitest.inputs.seeds import stream
from smitest.power import SUITES, scenario
from smitest.resampling.batches import observe
from smitest.resampling.statistic import Scores, Statistic
from smitest.statistics.adaptive import sides


def test_baseline_statistics(weak_pair):
    x, y = weak_pair
    y = y.round()
    assert dcor_test(x * 50, y).statistic == approx(naive.dcor(x, y), rel=1e-12)
    assert hsic_test(x * 50, y).statistic == approx(naive.hsic(x, y), rel=1e-12)
    linear = compare(x[:, 0], y[:, 0])["linear"]
    assert linear.statistic == approx(np.corrcoef(x[:, 0], y[:, 0])[0, 1] ** 2)


@pytest.mark.parametrize("n", [5, 64, 700])
@pytest.mark.parametrize("shape", [np.round, np.exp, lambda v: 1 / v])
def test_dcor_of_single_columns_equals_that_by_matrices(rng, n, shape):
    x, y = shape(rng.standard_normal((2, n, 1)))
    for method in "permutation", "gamma":
        fast, slow = (dcor_test(side, y, method=method, rng=0) for side in (x, np.c_[x, x]))
        assert fast.statistic == approx(naive.dcor(x, y), rel=1e-9)
        counted = fast.pvalue_interval is not None  # each on its own order of the rows
        assert fast.pvalue == approx(slow.pvalue, rel=0.02, abs=0.06 * counted)


def test_dcor_is_at_most_one(rng):
    assert max(dcor_test(x, x, n_resamples=1).statistic for x in rng.random((40, 30))) == 1


@pytest.mark.parametrize(("n", "dx", "dy"), [(30, 1, 1), (60, 3, 2), (90, 1, 4), (41, 5, 5)])
def test_the_adaptive_statistic_equals_its_twin(rng, n, dx, dy):
    x, y = rng.standard_t(4, (n, dx)), rng.standard_normal((n, dy))
    y[:, 0] += x[:, 0] ** 2 / 3
    directions = [
        sides.draw_directions(stream(0, "adaptive"), 0 if d == 1 else 6 * d, d) for d in (dx, dy)
    ]
    ordered = canonical(read_sample({"x": x, "y": y}, missing="raise"))
    expected = naive.adaptive(ordered["x"].values, ordered["y"].values, *directions)
    assert smi_test(x, y, n_resamples=1, rng=0).statistic == approx(expected, abs=6e-3)


def test_compare_repeats_each_test_on_the_same_resamples(weak_pair):
    together = compare(*weak_pair, rng=3)
    assert list(together.summary_frame().index) == ["smi", "hsic", "dcor", "linear"]
    for name, test in ("smi", smi_test), ("hsic", hsic_test), ("dcor", dcor_test):
        alone = test(*weak_pair, standardize=True, rng=3)
        assert_array_equal(together[name].null_distribution, alone.null_distribution)


@pytest.mark.parametrize("slice_dim", [1, 2])
def test_the_published_statistic_is_the_estimate(weak_pair, slice_dim):
    options = {"n_slices": 50, "slice_dim": slice_dim, "standardize": True, "rng": 0}
    found = smi_test(*weak_pair, estimator="ksg", n_resamples=9, **options)
    assert found.statistic == found.smi == approx(smi(*weak_pair, **options).slice_values.mean())


def test_a_permutation_needs_no_new_projection_or_sort(weak_pair, monkeypatch):
    calls, sort = [], Slicer.sort
    monkeypatch.setattr(Slicer, "sort", lambda *args: calls.append(1) or sort(*args))
    smi_test(*weak_pair, estimator="ksg", n_slices=20, n_resamples=5000, rng=0)
    assert len(calls) == 1


def test_the_p_value_counts_the_observed_value(weak_pair):
    found = dcor_test(*weak_pair, n_resamples=199, rng=0)
    assert found.pvalue == (1 + np.sum(found.null_distribution >= found.statistic)) / 200
    assert found.pvalue_interval[0] < found.pvalue < found.pvalue_interval[1]


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test])
def test_null_values_equal_up_to_rounding_count(test):
    x = np.array([0.1, 0.1, 0.1, 0.7, 0.7, 0.7])  # 2 of the 20 arrangements are perfect
    assert test(x, 3 * x, n_resamples=9999, rng=0).pvalue == approx(0.1, abs=0.012)


def test_a_statistic_that_is_not_finite_raises():
    class Broken(Statistic):
        nobs, cost = 5, 1.0

        def evaluate(self, orders):
            return Scores(np.full(len(orders), np.nan))

    with pytest.raises(FloatingPointError):
        observe(Broken())


def test_early_stopping(weak_pair, pair):
    full, stopped = (smi_test(*weak_pair, stop_after=h, rng=0) for h in (None, 10))
    assert stopped.pvalue == 10 / stopped.n_resamples
    assert_array_equal(stopped.null_distribution, full.null_distribution[: stopped.n_resamples])
    assert smi_test(*pair, stop_after=10, rng=0).pvalue == 0.001


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test])
def test_gamma_agrees_with_permutation_and_reaches_further(rng, pair, test):
    x, noise = rng.standard_normal((2, 300, 3))
    counted, fitted = (
        test(x, 0.1 * x + noise, method=m, n_resamples=29_999, rng=0)
        for m in ("permutation", "gamma")
    )
    assert 0.6 < fitted.pvalue / counted.pvalue < 1.8
    assert 0 < test(*pair, method="gamma", rng=0).pvalue < 1e-10


@pytest.mark.parametrize("name", sorted({*SUITES["shapes"], *SUITES["hidden"]} - {"independent"}))
def test_every_scenario_is_detected(name):
    assert smi_test(*scenario(name, d=2)(1000, 0), method="gamma", rng=0).pvalue < 1e-3


@pytest.mark.parametrize(
    ("link", "component", "words"),
    [
        (lambda x, z: x + z, "Gaussian part", "linear"),
        (lambda x, z: x**2 + z, "curvature", "U-shape"),
        (lambda x, z: np.sin(6 * x) + z / 2, "k-NN on columns", "any shape"),
    ],
)
def test_components_name_the_kind_and_the_columns(rng, link, component, words):
    x, y = (
        pd.DataFrame(rng.standard_normal((400, 5)), columns=list(c)) for c in ("abcde", "pqrst")
    )
    y["s"] = link(x["b"], y["s"])
    found = smi_test(x, y, rng=0)
    row = found.components.loc[component]
    assert (row["pvalue"], row["x_columns"], row["y_columns"]) == (0.001, ("b",), ("s",))
    alone = str(smi_test(x["b"], y["s"], rng=0).summary())
    assert f"Main finding: {words}" in alone and "carried" not in alone
    assert "carried by b in x." in " ".join(str(smi_test(x, y["s"], rng=0).summary()).split())
    assert (found.components["pvalue"] >= found.pvalue).all()


def test_wide_data(rng):
    x, y = rng.standard_normal((2, 100, 20_000))
    shared = rng.standard_normal((100, 1))
    assert smi_test(x, y, n_resamples=99, rng=0).pvalue > 0.05
    assert smi_test(x + 0.1 * shared, y + 0.1 * shared, n_resamples=99, rng=0).pvalue == 0.01


def test_large_on_both_axes(rng):
    x, y = rng.standard_normal((600, 700)), rng.standard_normal(600)
    found = smi_test(x, y + np.cos(3 * x[:, 650]), method="gamma", rng=0)
    assert found.components.loc["k-NN on columns", "x_columns"] == ("x[650]",)


def test_a_hundred_thousand_rows(rng):
    x, y = rng.standard_normal((2, 100_000))
    assert smi_test(x, y, n_resamples=39, rng=0).pvalue > 0.05
    assert smi_test(x, y + 0.02 * x, method="gamma", rng=0).pvalue < 1e-4
    for test in hsic_test, dcor_test, compare:
        with pytest.raises(ValueError, match=r"10,000 rows.*smi_test"):
            test(np.c_[x, x], y)
    assert dcor_test(x, y + 0.02 * x, method="gamma", rng=0).pvalue < 1e-4
