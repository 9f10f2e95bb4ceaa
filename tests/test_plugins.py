"""The feature selector and the causal test, inside the real packages."""

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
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


@pytest.mark.parametrize("seed", range(3))
def test_friedmans_inputs_and_their_copies(rng, seed):
    x, y = make_friedman1(500, 100, noise=1, random_state=seed)
    x = pd.DataFrame(x).add_prefix("x")
    x[["copy0", "copy3"]] = x[["x0", "x3"]] + 0.02 * rng.standard_normal((500, 2))
    inputs = {f"x{j}" for j in range(5)}
    assert set(SelectSMI().fit(x, y).get_feature_names_out()) >= inputs | {"copy0", "copy3"}
    for count in None, 5:
        kept = SelectSMI(redundancy=True, n_features_to_select=count).set_output(transform="pandas")
        assert sorted(n.replace("copy", "x") for n in kept.fit_transform(x, y)) == sorted(inputs)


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
        pc(data[:20, :1] + data[:20] / 99, indep_test="smi", show_progress=False)
