"""Tests of groups, and of three or more blocks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import smitest
from smitest import ksample_test, mutual_independence_test

QUICK = {"n_resamples": 99, "progress": False}


def design(name, rng, n):
    """Options, and a function that draws a column with the design's structure."""
    z = rng.standard_normal(n)
    labels = np.arange(n) // 4 if name == "clusters" else rng.integers(3, size=n)
    shared = {"strata": labels, "given": z}.get(name, 0)

    def column():
        noise = rng.standard_normal(n)
        if name == "time_series":
            return np.convolve(noise, [0.6, 0.6, 0.5], "same")
        return noise + shared + (rng.standard_normal(n)[labels] if name == "clusters" else 0)

    values = {"strata": labels, "clusters": labels, "given": z, "time_series": True}
    return ({name: values[name]} if name in values else {}), column


DESIGNS = ["plain", "strata", "clusters", "given", "time_series"]


@pytest.mark.parametrize("name", DESIGNS)
def test_groups_level_and_power(rng, name):
    def pvalue(effect):
        options, column = design(name, rng, 120)
        groups = np.digitize(score := column(), np.quantile(score, [0.15, 0.45]))
        x = np.c_[column() + effect * (groups == 1), np.exp(column())]
        return ksample_test(x, groups, **options, **QUICK, rng=rng).pvalue

    assert np.mean([pvalue(0) <= 0.05 for _ in range(150)]) < 0.1
    assert np.mean([pvalue(1.5) <= 0.05 for _ in range(20)]) > 0.75


@pytest.mark.parametrize("name", DESIGNS)
def test_mutual_level_and_power(rng, name):
    def pvalue(effect):
        options, column = design(name, rng, 120)
        a, b = column(), column()
        c = column() + effect * np.sign((a - a.mean()) * (b - b.mean()))
        return mutual_independence_test([a, b, c], **options, n_resamples=19, rng=rng).pvalue

    assert np.mean([pvalue(0) <= 0.05 for _ in range(100)]) < 0.11
    assert np.mean([pvalue(1.5) <= 0.05 for _ in range(12)]) > 0.75


@pytest.mark.parametrize("sizes", [(40, 40), (10, 30, 120)])
def test_the_gamma_null_of_groups(rng, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    draws = rng.exponential(size=(500, len(groups), 2))
    assert (
        0.02
        < np.mean([ksample_test(x, groups, method="gamma").pvalue <= 0.05 for x in draws])
        < 0.075
    )


def test_pairs_hold_the_family_wise_error_beside_a_group_that_differs(rng):
    groups, errors = np.repeat(list("abcd"), [10, 25, 50, 15]), []
    for _ in range(120):
        strata = rng.integers(2, size=100)
        x = rng.standard_normal(100) * np.where(groups == "d", 6, 1) + 3 * strata
        pairs = ksample_test(x, groups, strata=strata, **QUICK, rng=rng).pairwise
        errors.append((pairs.query("group2 != 'd'")["pvalue_corrected"] <= 0.05).any())
    assert np.mean(errors) < 0.08


@pytest.mark.parametrize("kind", ["location", "spread", "shape"])
def test_the_kind_and_the_pair_are_named(rng, kind):
    x = pd.DataFrame(rng.standard_normal((600, 3)), columns=list("uvw"))
    groups = np.arange(600) % 3 * 5
    v = x["v"][groups == 10]
    x.loc[groups == 10, "v"] = {
        "location": v + 1,
        "spread": 2.5 * v,
        "shape": np.sign(v) * (0.7 + v % 0.2) * (1 + (abs(v) > 1.5)),
    }[kind]
    found = ksample_test(x, groups, rng=0)
    x[:] = 0
    assert f"differ in {kind}, most in v" in str(found.summary())
    assert list(found.pairwise.index) == [(0, 5), (0, 10), (5, 10)]
    assert list(found.pairwise["differs_in"]) == ["", kind, kind]
    assert found.pairwise["pvalue_corrected"].tolist() == pytest.approx(
        multipletests(found.pairwise["pvalue"], method="holm")[1]
    )
    assert found.pairwise["strength"].idxmin() == (0, 5)
    assert pickle.loads(pickle.dumps(found.remove_data())).pairwise.equals(found.pairwise)


def test_the_null_is_worded_for_groups_under_any_design(rng):
    x, units = rng.standard_normal(120), np.arange(120) // 4
    found = smitest.ksample_test(x, units % 2, clusters=units, n_resamples=9)
    assert found.hypothesis == (
        "x has the same distribution in all groups, within and between independent clusters, "
        "whose rows have no order"
    )


def test_groups_from_a_formula_and_with_other_statistics():
    birds = smitest.datasets.penguins()
    options = {"data": birds, "missing": "drop", "rng": 0}
    found = ksample_test("bill_length_mm + bill_depth_mm ~ species + sex", **options)
    assert (found.nobs, len(found.pairwise), found.groups[0]) == (333, 15, "Adelie / female")
    found = ksample_test("body_mass_g ~ species", strata="island", test="dcor", **options)
    assert found.pairwise["pvalue"].isna().tolist() == [False, False, True]
    assert "constant within every stratum" in found.pairwise["note"].iloc[2]
    assert len(found.plot().axes) == 2
    with pytest.raises(ValueError, match="from 2 to 200 labels"):
        ksample_test(birds.year, np.arange(344))


def test_the_blocks_involved_are_named(rng):
    a, b, d, noise = rng.random((4, 200))
    data = pd.DataFrame(
        {"a": a, "b": b, "c": (a + b) % 1, "d": d, "e": (d - 0.5) ** 2 + noise / 4, "f": 1}
    )
    for blocks in data.iloc[:, :5], [data[name] for name in "abcde"], "a + b + c + d + e":
        found = mutual_independence_test(blocks, data=data, rng=0)
        assert found.involved == [("d", "e"), ("a", "b", "c")]
    assert found.pvalue <= 0.001
    assert "d with e; a, b, c jointly" in str(found.remove_data().summary())
    first, second = rng.integers(3, size=(2, 90))
    labels = [np.take(list("xyz"), codes) for codes in (first, second, (first + second) % 3)]
    assert mutual_independence_test(labels, rng=0).involved == [("x1", "x2", "x3")]
    first, second = rng.integers(5, size=(2, 120))
    found = mutual_independence_test([first, second, (first + second) % 5], rng=0)
    assert (found.nobs, found.notes, found.involved) == (120, (), [("x1", "x2", "x3")])
    with pytest.warns(UserWarning, match="constant"):
        assert mutual_independence_test("a + b + f", data=data, rng=0).pvalue > 0.05
    with pytest.raises(ValueError, match="same number of rows"):
        mutual_independence_test([a, b, d[1:]])
