"""The feature selector and the causal test, inside the real packages."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import smitest
from smitest.sklearn import SelectSMI


@pytest.mark.filterwarnings("ignore::UserWarning")  # that noise gives no features
@parametrize_with_checks([SelectSMI(), SelectSMI(n_features_to_select=2, redundancy=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:No features")
def test_names_are_checked():
    check_dataframe_column_names_consistency("SelectSMI", SelectSMI())


def test_friedmans_inputs_and_their_copies(rng):
    inputs, surplus = {f"x{j}" for j in range(5)}, []
    for seed in range(4):
        x, y = make_friedman1(500, 100, noise=1, random_state=seed)
        x = pd.DataFrame(x).add_prefix("x")
        x[["copy0", "copy3"]] = x[["x0", "x3"]] + 0.02 * rng.standard_normal((500, 2))
        assert set(SelectSMI().fit(x, y).get_feature_names_out()) >= inputs | {"copy0", "copy3"}
        selector = SelectSMI(redundancy=True).set_output(transform="pandas")
        kept = [name.replace("copy", "x") for name in selector.fit_transform(x, y)]
        assert set(kept) == inputs
        surplus.append(len(kept) - len(inputs))
    assert sum(surplus) <= 1  # a copy can pass its test by chance
    assert selector.set_params(n_features_to_select=3).fit_transform(x, y).shape == (500, 3)


def test_selection_with_labels_gaps_and_a_design():
    birds = smitest.datasets.penguins().dropna(subset="sex")
    x = (
        birds[["bill_depth_mm", "year"]]
        .mask(np.eye(333, 2) > 0)
        .assign(site=birds.island.factorize()[0])
    )
    assert SelectSMI().fit(x, birds.species).get_support().tolist() == [True, False, True]
    assert SelectSMI().fit(x, birds.sex, strata=birds.species).get_support().tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("redundancy", [False, True])
def test_sparse_features_are_selected_as_dense_ones(rng, redundancy):
    x = rng.poisson(0.5, (200, 6)).astype(float)
    y = x[:, 1] - x[:, 4] + rng.normal(0, 0.5, 200)
    selector = SelectSMI(alpha=0.01, redundancy=redundancy)
    kept = selector.fit_transform(sparse.csr_array(x), y)
    assert np.array_equal(kept.toarray(), x[:, [1, 4]])
    assert np.array_equal(
        selector.pvalues_, smitest.screen(x, y, alpha=0.01, rng=0).summary_frame()["pvalue"]
    )


@pytest.mark.parametrize("redundancy", [False, True])
@pytest.mark.parametrize("names", [["noise", "site", "day"], ["noise", "day"]])
@pytest.mark.parametrize("container", [pd.DataFrame, lambda frame: frame.to_numpy(object)])
def test_text_and_dates_are_features(rng, container, names, redundancy):
    days, site = rng.integers(1000, size=200), rng.choice(list("abc"), 200)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    frame = pd.DataFrame({"noise": rng.random(200), "site": site, "day": day})[names]
    y = (site == "b") + days / 500 + rng.normal(0, 0.3, 200)
    kept = SelectSMI(alpha=0.01, redundancy=redundancy).fit_transform(container(frame), y)
    assert np.array_equal(kept, frame[names[1:]].to_numpy(object))


def test_a_declared_category_is_no_amount(rng):
    y = pd.Series(rng.integers(20, size=300))
    x = pd.DataFrame(rng.standard_normal((300, 2))).add(y % 2, axis=0)
    for target in y, y.astype("category"):
        expected = smitest.screen(x, target, rng=0).summary_frame()["statistic"]
        assert np.array_equal(SelectSMI().fit(x, target).scores_, expected)


def test_a_reordered_target_is_refused():
    birds = smitest.datasets.penguins().dropna()
    for name in "body_mass_g", "species", "year":
        with pytest.raises(ValueError, match="different order"):
            SelectSMI().fit(birds[["bill_depth_mm"]], birds[name].sort_values())


def test_exact_copies_go_quietly_and_threads_keep_the_warning_filters(rng):
    a, b, noise = rng.standard_normal((3, 150))
    x, y = np.c_[a, 2 * a, b, -b], a + b + noise / 2
    SelectSMI(redundancy=True).fit(x, y)  # imports may add filters of their own
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(lambda _: SelectSMI(redundancy=True).fit(x, y), range(8)))
    assert warnings.filters == before
    assert all(one.support_.reshape(2, 2).sum(axis=1).tolist() == [1, 1] for one in fitted)


@pytest.fixture
def fork(rng):
    """The first column drives the two others, with no correlation."""
    smitest.causal.register()
    a, e, f = rng.standard_normal((3, 600))
    return np.c_[a, a**2 + e, 2 * np.cos(2 * a) + f]


def edges(found):
    return np.argwhere(np.triu(found.G.graph)).tolist()


@pytest.mark.parametrize("alpha", [0.01, 0.0005, 1e-6])
def test_pc_finds_the_graph_at_any_level(fork, alpha):
    assert edges(pc(fork, alpha, "smi", show_progress=False)) == [[0, 1], [0, 2]]


def test_a_pvalue_is_counted_where_it_can_be(fork):
    counted = smitest.smi_test(fork[:, 1], fork[:, 2], given=fork[:, 0], stop_after=50, rng=0)
    assert CIT(fork, "smi")(1, 2, [0]) == counted.pvalue
    assert CIT(fork, "smi", n_resamples=19)(0, 1) < 1e-6


def test_gaps_are_dropped_test_by_test_and_never_left_to_fishers_z(fork):
    with pytest.raises(ValueError, match="Fisher's z"):
        pc(fork, indep_test="smi", mvpc=True)
    with pytest.raises(ValueError, match="Fisher's z"):
        cdnod(fork, np.arange(600)[:, None] // 300, indep_test="smi", mvcdnod=True)
    fork[:30, 1] = fork[30:60, 2] = np.nan
    with pytest.raises(ValueError, match="missing values"):
        pc(fork, indep_test="smi")
    assert edges(pc(fork, 0.01, "smi", missing="drop", show_progress=False)) == [[0, 1], [0, 2]]


def test_a_cache_serves_only_the_same_test_options_and_data(fork, tmp_path, rng):
    path = tmp_path / "cache.json"

    def pvalue(data, name, **options):
        test = CIT(data, name, cache_path=str(path), **options)
        found = test(0, 1)
        path.write_text(json.dumps(test.pvalue_cache))
        return found

    assert pvalue(fork, "fisherz") > 1e-6 > pvalue(fork, "smi")
    shuffled = fork.copy()
    rng.shuffle(shuffled[3:-3, 1])  # causal-learn's own hash sees three rows at each end
    assert pvalue(shuffled, "smi") > 0.001
    marked = {
        k: 0.123 if k.startswith("smi") else v for k, v in json.loads(path.read_text()).items()
    }
    path.write_text(json.dumps(marked))
    assert pvalue(fork, "smi", n_jobs=1) == 0.123
    assert pvalue(fork, "smi", n_resamples=99) < 1e-6


def test_pc_finds_a_nonlinear_collider_and_chain(rng):
    a, b, e, f = rng.standard_normal((4, 600))
    c = a**2 + np.cos(2 * b) + e / 2
    data = np.c_[a, b, c, np.tanh(c - 1) + f / 2]
    smitest.causal.register()
    graph = pc(data, 0.01, indep_test="smi", show_progress=False).G.graph
    assert np.argwhere(graph == -1).tolist() == [[0, 2], [1, 2], [2, 3]]
    assert np.array_equal(fci(data, "smi", 0.01, show_progress=False)[0].graph != 0, graph != 0)
    with pytest.raises(TypeError, match="n_resample"):
        pc(data, indep_test="smi", n_resample=9)
    with pytest.warns(UserWarning, match="stays, untested"):
        pc(data[:9, :1] + data[:9] / 99, indep_test="smi", show_progress=False)
