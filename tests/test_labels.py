"""Labels of groups, strata and clusters."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from smitest import ksample_test, smi_test
from smitest.inputs.labels import read_labels


def run(argument, labels):
    x, y = np.random.default_rng(0).standard_normal((2, len(labels)))
    if argument == "groups":
        return ksample_test(x, labels, n_resamples=9)
    return smi_test(x, y, n_resamples=9, **{argument: labels})


@pytest.mark.parametrize("argument", ["groups", "strata", "clusters"])
@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ("adelie", "'Adelie' and 'adelie', which differ only in case"),
        ("?", r"'\?', which may mean a missing value"),
        (" N/A", "'N/A', which may mean a missing value"),
        (7, "'7' both as text and as another type"),
    ],
)
def test_doubtful_labels_are_refused_unless_declared(argument, odd, message):
    labels = pd.Series(["Adelie", odd, *"1234567890"] * 5, name="kind")
    with pytest.raises(ValueError, match=f"'kind' of {argument} .*{message}.*category"):
        run(argument, labels)
    assert run(argument, labels.astype("category")).nobs == 60


def test_a_formula_declares_its_groups_by_c(rng):
    data = pd.DataFrame({"y": rng.random(30), "g": ["a", "A", "?"] * 10})
    with pytest.raises(ValueError, match="missing value"):
        ksample_test("y ~ g", data=data)
    assert ksample_test("y ~ C(g)", data=data, n_resamples=9).groups == ("?", "A", "a")


@pytest.mark.parametrize(
    "labels",
    [
        ["001", "01", "1.1", "1.10"],
        ["2021-03-01", "2021-03-02"],
        [f"subject {j}" for j in range(50)],
        ["+", "-"],
    ],
)
def test_identifiers_are_labels(labels):
    assert len(np.unique(read_labels(labels, "clusters").values)) == len(labels)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["b", "a", None, "c"]),
        pd.Series(["b", "a", None, "c"], dtype="category"),
        pd.Series([10, 9, None, 11], dtype="Int64"),
        pd.Series(pd.to_datetime(["2021-02-01", "2021-01-01", None, "2021-03-01"], utc=True)),
        pd.Series([3, "a", None, datetime.date(2021, 1, 1)]),
    ],
)
def test_codes_do_not_depend_on_the_order_of_the_rows(labels, rng):
    expected = np.array([1, 0, np.nan, 2])
    for _ in range(10):
        rows = rng.permutation(8) % 4
        assert_array_equal(read_labels(labels.iloc[rows], "strata").values[:, 0], expected[rows])
