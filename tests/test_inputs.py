"""Awkward but ordinary inputs, each with its right result."""

import datetime
import io
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_array_equal
from pytest import approx

import smitest
from smitest import compare, dcor_test, hsic_test, sliced_entropy, smi, smi_test
from smitest.inputs.labels import read_labels
from smitest.inputs.tables import read_table
from smitest.kernels import knn, products, sorting

QUICK = {"n_resamples": 99, "rng": 0}
EVERY = {
    "smi": smi,
    "smi_test": smi_test,
    "hsic_test": hsic_test,
    "dcor_test": dcor_test,
    "compare": compare,
    "max_smi": smitest.max_smi,
    "joint_smi": lambda x, y, **options: smitest.joint_smi([x], [y], **options),
    "conditional_smi": lambda x, y, **options: smitest.conditional_smi(x, y, y, **options),
    "sliced_entropy": lambda x, y, **options: sliced_entropy(y, given=x, **options),
}
every_function = pytest.mark.parametrize("function", EVERY.values(), ids=EVERY)


def figures(x, y):
    return [
        *compare(x, y, **QUICK).summary_frame()["pvalue"],
        smi(x, y, n_slices=30, rng=0).estimate,
    ]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda x, kind=kind: x.astype(kind) for kind in (np.uint8, np.int8, np.float32, object)),
        lambda x: x.astype(np.int64) + 10**9,
        lambda x: pd.DataFrame(x).astype("Int64"),
        lambda x: pd.DataFrame(x).astype("Float32"),
        lambda x: pl.DataFrame(x, orient="row"),
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: pl.DataFrame(x, orient="row").lazy(),
        lambda x: pa.table({"a": x[:, 0], "b": x[:, 1]}),
        lambda x: pd.DataFrame(x).astype("float64[pyarrow]"),
        lambda x: [[Decimal(a) if i % 2 else a, Fraction(b)] for i, (a, b) in enumerate(x)],
        np.asfortranarray,
        np.ma.masked_array,
        np.ndarray.tolist,
        read_only,
    ],
)
def test_types_and_layouts_give_the_same_result(rng, convert):
    x, y = rng.integers(0, 120, (60, 2)).astype(float), rng.standard_normal((60, 2))
    expected, given = figures(x, y), convert(x)
    kernels = sorting.sort_projections, knn.plane_estimates, products.summed_products
    before, compiled = repr(given), [len(kernel.compiled) for kernel in kernels]
    assert figures(given, y) == approx(expected, abs=1e-9)
    assert repr(given) == before
    assert [len(kernel.compiled) for kernel in kernels] == compiled


def test_booleans_are_zeros_and_ones(weak_pair):
    x, y = weak_pair
    assert figures(x > 0, y) == figures((x > 0) * 1.0, y)


@pytest.mark.parametrize(
    "change",
    [lambda x: x + 1.7e9, lambda x: x * 1e-200, lambda x: x * 1e200, lambda x: x * [1, 1000, 1]],
)
def test_units_do_not_change_the_p_value(weak_pair, change):
    x, y = weak_pair
    assert smi_test(change(x), y, rng=0).pvalue == smi_test(x, y, rng=0).pvalue


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_mostly_zero_data_at_any_scale(pair, scale):
    x, y = pair
    x = np.where(x > 1, x, 0)
    for test in smi_test, hsic_test, dcor_test:
        assert test(x * scale, y, **QUICK).pvalue == 0.01
    assert smi(x * scale, y, rng=0).estimate == approx(smi(x, y, rng=0).estimate, abs=1e-3)
    assert sliced_entropy(y * scale).estimate == approx(sliced_entropy(y).estimate + np.log(scale))


def test_one_wild_cell(pair):
    x, y = pair
    wild = np.append(1e12, x[1:])
    assert smi_test(wild, y, **QUICK).pvalue == 0.01
    assert smi(wild, y).estimate == approx(smi(x, y).estimate, abs=0.05)


def test_shuffled_columns_with_heavy_ties(rng):
    data = sm.datasets.randhie.load_pandas().data.to_numpy()
    found = smi(data[:, :3], rng.permutation(data[:, 3:6]), n_slices=50, rng=0)
    assert found.estimate == approx(0, abs=0.01)


def test_a_constant_column_is_ignored_and_named(weak_pair):
    x, y = weak_pair
    found = smi_test(pd.DataFrame(x, columns=list("abc")).assign(flat=0.1), y, **QUICK)
    assert found.pvalue == smi_test(x, y, **QUICK).pvalue
    assert "Constant, ignored  flat" in str(found.summary())


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test])
def test_a_constant_side(pair, test):
    with pytest.warns(UserWarning, match="y is constant") as caught:
        found = test(pair[0], np.full(200, 0.1))
    assert tuple(found) == (0, 1)
    assert caught[0].filename == __file__
    assert "constant" in str(found.summary())


def test_a_constant_side_has_no_information(pair):
    with pytest.warns(UserWarning, match="x is constant"):
        assert smi(np.ones(200), pair[1]).estimate == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda x: np.append([np.nan] * 2, x[2:]),
        lambda x: [None, None, *x[2:]],
        lambda x: pd.Series([pd.NA, pd.NA, *x[2:]]),
        lambda x: pd.Series([pd.NA, pd.NA, *x[2:]], dtype="Float64"),
        lambda x: pd.to_datetime(pd.Series([None, None, *x[2:]]), unit="D"),
        lambda x: np.ma.masked_array(x, np.arange(200) < 2),
        lambda x: pd.Series([None, "  ", *np.where(x[2:] > 0, "up", "down")]),
    ],
)
def test_missing_cells(pair, make):
    x, y = pair
    with pytest.raises(ValueError, match="2 in column 'x'"):
        smi_test(make(x), y)
    found = smi_test(make(x), y, missing="drop", strata=np.arange(200) % 2, **QUICK)
    assert (found.nobs, found.n_dropped, found.pvalue) == (198, 2, 0.01)


@every_function
def test_every_function_shares_the_input_layer(pair, function):
    x, y = pd.DataFrame({"dose": pair[0]}), pd.Series(pair[1])
    for bad, message in [
        (x.where(x.index.to_series() != 3), "1 in column 'dose'"),
        (x.replace(x.iloc[0, 0], np.inf), "infinite.*'dose'"),
        (x * 1j, "'dose'.*complex"),
        (x[::-1], "different order"),
        (x.set_axis(range(1, 201)), "indexes.*differ"),
        (x[:150].to_numpy(), r"\(150, 1\)"),
        (np.zeros((200, 2, 2)), r"\(200, 2, 2\)"),
        (np.zeros((3, 200)), "transposed"),
        (np.zeros((200, 0)), r"\(200, 0\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(bad, y)
    with pytest.raises(ValueError, match=r"At least.*\(3, 1\)"):
        function(x[:3], y[:3])


def test_text_categories_and_dates_become_numbers():
    table = read_table(
        pd.DataFrame(
            {
                "kind": ["a", "b ", "c", "b", "a", "c"],
                "sex": list("fmfmfm"),
                "size": pd.Categorical(list("SLMSLM"), list("SML"), ordered=True),
                "day": pd.date_range("1970-01-02", periods=6),
                "date": [datetime.date(1970, 1, day) for day in range(1, 7)],
                "wait": pd.to_timedelta(range(6), unit="D"),
            }
        ),
        "x",
    )
    assert table.layout.names[:5] == ["kind[a]", "kind[b]", "kind[c]", "sex[m]", "size"]
    assert_array_equal(table.values[1], [0, 1, 0, 1, 2, 2, 1, 1])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{i % 7},5" for i in range(200)], "numbers as text"),
        (["n/a", *(f"{i % 4}.2" for i in range(199))], "numbers as text, such as 'n/a'"),
        ([f"${i % 9},000" for i in range(200)], "numbers as text"),
        ([f"{i % 30} kg" for i in range(200)], "numbers as text"),
        ([1.5, "two"] * 99 + [2.5, 3.5], "numbers as text"),
        ([f"2024-01-{i % 28 + 1:02}" for i in range(200)], "dates"),
        ([f"patient {i}" for i in range(200)], "identifier"),
        (["male", "Male", "female", "female"] * 50, "only in case"),
        (["yes", "no", "?", "no"] * 50, "missing value"),
        ([[1, 2]] * 200, "one value"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(pair, cells, cause):
    with pytest.raises(ValueError, match=f"'field'.*{cause}"):
        smi_test(pd.DataFrame({"field": cells}), pair[1])


def test_declared_categories_are_taken_as_they_are(pair):
    codes = pd.Series(np.where(pair[0] > 0, "1", "2")).astype("category")
    assert smi_test(codes, pair[1], **QUICK).pvalue == 0.01


def test_a_spreadsheet_export_gives_the_clean_result(weak_pair):
    x, y = weak_pair
    text = pd.DataFrame(x).to_csv(sep=";", decimal=",", index=False)
    with pytest.raises(ValueError, match="decimal="):
        smi_test(pd.read_csv(io.StringIO(text), sep=";"), y)
    assert figures(pd.read_csv(io.StringIO(text), sep=";", decimal=","), y) == approx(figures(x, y))


def test_more_columns_than_rows_and_x_is_y(rng):
    x = rng.standard_normal((20, 300))
    assert np.isfinite(figures(x, x)).all()
    assert smi_test(x, x, **QUICK).pvalue == 0.01
    for estimator in "ksg", "kl", "kde", "gaussian":
        assert np.isfinite(smi(x[:, 0], x[:, 0], estimator=estimator).estimate)


def test_duplicated_rows_count_once(rng):
    x, y = rng.standard_normal((2, 40))
    tripled = np.repeat([x, y], 3, axis=1)
    found = smi_test(*tripled, **QUICK)
    assert tuple(found) == tuple(smi_test(x, y, **QUICK))
    assert "40 used, 0 dropped, 80 set aside" in str(found.summary())
    assert "duplicates" in found.design
    assert smi_test(*tripled, clusters=np.arange(120) // 3, **QUICK).nobs == 120


def test_dated_rows_are_a_time_series(rng):
    noise = pd.DataFrame(rng.standard_normal((200, 2)), pd.date_range("2020", periods=200))
    x, y = (side for _, side in noise.ewm(alpha=0.3).mean().items())
    found, shuffled = smi_test(x, y, **QUICK), rng.permutation(200)
    assert found.design.startswith("time series")
    assert tuple(found) == tuple(smi_test(x, y, time_series=True, **QUICK))
    assert tuple(found) == tuple(smi_test(x.iloc[shuffled], y.iloc[shuffled], **QUICK))
    assert smi_test(x, y, time_series=False, **QUICK).design == "independent rows"
    assert smi_test(x, noise[1], **QUICK).design == found.design


def test_entropy_of_rounded_data(pair):
    with pytest.raises(ValueError, match="ties"):
        sliced_entropy(pair[0].round(1))
    assert sliced_entropy(pair[0].round(1), estimator="kde", rng=0).estimate == approx(
        1.42, abs=0.15
    )


@pytest.mark.parametrize(
    "make",
    [int, np.random.default_rng, np.random.SeedSequence, np.random.RandomState],
)
def test_the_same_rng_gives_the_same_result_on_any_number_of_cores(weak_pair, make):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (smi_test(*weak_pair, rng=make(5), n_jobs=jobs) for jobs in (1, 2))
    assert_array_equal(first.null_distribution, second.null_distribution)
    first, second = (smi(*weak_pair, rng=make(5), n_jobs=jobs) for jobs in (1, 2))
    assert first.estimate == second.estimate
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_slices": 0}, "n_slices must be from 1"),
        ({"method": "gama"}, "'permutation', 'gamma'.*Did you mean 'gamma'"),
        ({"n_resamples": 10**12}, "from 1 to 10,000,000"),
        ({"n_resamples": 9.5}, "whole number"),
        ({"standardize": "no"}, "True or False"),
        ({"slice_dim": 2}, "ksg"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"rng": 1.5}, "rng"),
        ({"missing": "omit"}, "'raise', 'drop'"),
    ],
)
def test_bad_options(pair, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smi_test(*pair, **options)


@pytest.mark.parametrize("kind", [pd.ArrowDtype(pa.string()), "string", "category", object])
def test_text_is_tidied_whatever_holds_it(kind):
    spellings = ["caf\xe9", " cafe\u0301", "\uff21\uff11", "A1 ", "10\xb2", "102 ", " ", None]
    codes = read_labels(pd.Series(spellings, dtype=kind), "clusters").values
    assert_array_equal(codes[:, 0], [3, 3, 2, 2, 1, 0, np.nan, np.nan])
    table = read_table(pd.Series(spellings[:4] * 2, dtype=kind), "x")
    assert table.layout.names == ["x[caf\xe9]"]


def test_ordered_levels_keep_their_order():
    sizes = pd.Categorical(list("SLMSLM"), list("SML"), ordered=True)
    arrow = pa.array(sizes)
    for column in (
        pd.arrays.ArrowExtensionArray(arrow),
        pl.Series(list(sizes), dtype=pl.Enum(list("SML"))),
    ):
        assert_array_equal(read_table(column, "x").values[:, 0], sizes.codes)


@every_function
def test_distances_and_empty_columns_are_refused_by_name(pair, function):
    x, y = pair
    with pytest.raises(ValueError, match=r"looks like distances.*MDS"):
        function(np.abs(x[:, None] - x), y)
    with pytest.raises(ValueError, match=r"'notes' of .* wholly missing"):
        function(pd.DataFrame({"dose": x, "notes": None}), y, missing="drop")


def test_the_memory_limit_is_on_all_the_indicators_together(rng):
    labels = pd.DataFrame(rng.integers(2000, size=(100_000, 4))).astype("category")
    with pytest.raises(ValueError, match="8,000 indicators"):
        smi_test(labels, rng.random(100_000))


def test_a_discrete_covariate_needs_no_indicators(rng):
    z = pd.Series(rng.integers(5000, size=200_000)).astype("category")
    x, y = rng.standard_normal((2, 200_000))
    assert smi_test(x, y + x, given=z, n_resamples=9, rng=0).design == "within 5,000 values of z"
