"""Links that only a search or a fine view finds, and what a result says of its slice."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.signal import lfilter
from scipy.special import entr, expit

import smitest
from smitest import smi_test

QUICK = {"n_resamples": 99, "rng": 0}


def rotated(rng, side):
    return side @ np.linalg.qr(rng.standard_normal((side.shape[1],) * 2)).Q


def ring(x, y, rng):
    angle = rng.uniform(0, 2 * np.pi, len(x))
    x[:, 0], y[:, 0] = np.cos(angle) + x[:, 0] / 4, np.sin(angle) + y[:, 0] / 4


def spikes(x, y, rng):
    x[:3, 0] = y[:3, 0] = 15


def adding(signal):
    def link(x, y, rng):
        y[:, 0] = (y[:, 0] + signal(x.T)) / np.std(y[:, 0] + signal(x.T))

    return link


HIDDEN = {  # rows, columns of x and of y, the link, and whether both sides are then rotated
    "oblique wave": (600, 5, 2, adding(lambda x: 2 * np.sin(4 * x[0])), True),
    "oblique ring": (900, 8, 8, ring, True),
    "rank one": (400, 30, 30, adding(lambda x: 0.65 * x[0]), True),
    "one pair of many": (300, 80, 80, adding(lambda x: 0.45 * x[0]), False),
    "xor of two": (500, 40, 1, adding(lambda x: np.sign(x[7] * x[31])), False),
    "xor of three": (500, 10, 1, adding(lambda x: np.sign(x[0] * x[3] * x[9])), False),
    "finest scale": (300, 1, 1, adding(lambda x: 2 * np.sin(60 * x[0])), False),
    "joint spikes": (3000, 1, 1, spikes, False),
    "product of waves": (400, 2, 1, adding(lambda x: 2 * np.sin(5 * x).prod(axis=0)), False),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_hidden_links_are_found(rng, name):
    n, dx, dy, link, rotate = HIDDEN[name]
    x, y = rng.standard_normal((n, dx)), rng.standard_normal((n, dy))
    link(x, y, rng)
    x, y = (rotated(rng, side) if rotate else side for side in (x, y))
    assert smi_test(x, y, **QUICK).pvalue == 0.01


@pytest.mark.parametrize("design", ["strata", "clusters"])
def test_the_search_works_under_designs(rng, design):
    x, noise = rng.standard_normal((600, 10)), rng.standard_normal(600)
    options = {design: np.arange(600) // (200 if design == "strata" else 4), **QUICK}
    found = smi_test(x, np.sign(x[:, 2] * x[:, 5]) + noise, **options).components
    assert found.loc["k-NN on slices", ["pvalue", "x_columns"]].tolist() == [0.01, ("x[2]", "x[5]")]


def test_the_statistic_uses_its_neighbours(rng):
    x, y = rng.standard_normal((2, 200, 2))
    assert len({smi_test(x, y, n_neighbors=k, **QUICK).statistic for k in (3, 7)}) == 2


def test_the_slice_is_the_true_one_in_any_units(rng):
    x, truth = rng.standard_normal((800, 4)), np.array([0.8, -0.6, 0, 0])
    y = np.sin(4 * x @ truth) + rng.standard_normal(800) / 2
    frame = pd.DataFrame(x * [1, 1000, 1, 0.01], columns=list("abcd"))
    found = smi_test(frame, y, **QUICK)
    assert found.slices.x_weights.to_dict() == approx(
        dict(zip("abcd", truth, strict=True)), abs=0.05
    )
    assert found.slices.y_weights.to_dict() == {"y": 1}
    assert "carried by a, b in x" in " ".join(str(found.summary()).split())
    assert smitest.max_smi(x, y, rng=0).x_weights["feature 1"] @ truth > 0.99


@pytest.mark.parametrize("d", [1, 10])
@pytest.mark.parametrize("rho", [0, 0.3, 0.7])
def test_strength_is_the_canonical_correlation(rng, d, rho):
    results = []
    for x, y in rng.standard_normal((10, 2, 1000, d)):
        y[:, 0] = rho * x[:, 0] + np.sqrt(1 - rho**2) * y[:, 0]
        results.append(smi_test(rotated(rng, x), rotated(rng, y), n_resamples=1))
    assert np.mean([r.strength for r in results]) == approx(rho, abs=0.05 if rho else 0.12)
    assert sum(r.conf_int()[0] <= rho <= r.conf_int()[1] for r in results) >= 8


@pytest.mark.parametrize("option", ["given", "strata"])
def test_sizes_refer_to_what_was_tested(rng, option):
    z, a, b = rng.standard_normal((3, 500))
    z = z if option == "given" else z.round()
    apart, linked = (smi_test(z + a > 0, z + e > 0, **{option: z}, **QUICK) for e in (b, a + b / 3))
    assert apart.smi == approx(0, abs=0.04)
    assert apart.strength < 0.15
    assert 0.1 < linked.smi < np.log(2)
    assert linked.conf_int()[0] > 0.3


def test_only_carrying_columns_are_named(rng):
    for x in rng.standard_normal((10, 300, 5)):
        found = smi_test(x, x[:, 1] * x[:, 2] + rng.standard_normal(300) / 2, **QUICK)
        assert not {"x[0]", "x[3]", "x[4]"} & set(
            str(found.summary()).split("Main")[1].replace(",", " ").split()
        )


def test_the_summary_gives_the_direction_that_was_tested():
    birds = smitest.datasets.penguins().dropna()
    x, y = birds.bill_length_mm, birds.bill_depth_mm
    pooled, within = smi_test(x, y, **QUICK), smi_test(x, y, strata=birds.species, **QUICK)
    assert "bill_depth_mm rises as" in " ".join(str(within.summary()).split())
    assert within.components.loc["varying link", "pvalue"] > 0.05
    for found, sign in (pooled, -1), (within, 1):
        points = found.plot().axes[1].collections[0].get_offsets()
        assert sign * np.corrcoef(points.T)[0, 1] > 0.2
    ticks = smi_test(birds.species, y, **QUICK).plot().axes[1].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["Adelie", "Chinstrap", "Gentoo"]


def test_a_result_measures_lazily_on_its_own_copy(pair, monkeypatch):
    x, y = pair
    expected = smi_test(x, y, **QUICK).remove_data()
    with monkeypatch.context() as patch:
        patch.setattr("smitest.results.excerpt.measure_strength", None)
        patch.setattr("smitest.results.excerpt.quick_average", None)
        found = smi_test(x, y, **QUICK)
    secret, x[:] = x[17].tobytes(), 0
    assert (found.strength, found.smi) == (expected.strength, expected.smi)
    assert secret in pickle.dumps(found)
    assert secret not in pickle.dumps(expected)
    assert len(pickle.dumps(expected)) < 6000
    assert str(expected.summary()) == str(found.summary())
    assert len(expected.plot().axes) == 1


def test_no_column_of_wide_data_is_left_out(rng):
    x, y = rng.standard_normal((2, 90, 400))
    for column in 3, 222, 399:
        linked = y.copy()
        linked[:, 399 - column] += 2 * x[:, column]
        assert smi_test(x, linked, **QUICK).pvalue == 0.01


def test_max_smi_is_stable_and_ranks_by_standardised_weights():
    birds = smitest.datasets.penguins().dropna()
    x, y = birds[["flipper_length_mm", "body_mass_g"]], birds["bill_depth_mm"]
    first, second = (smitest.max_smi(x, y, rng=seed) for seed in (1, 2))
    assert first.held_out_estimate == approx(second.held_out_estimate, abs=0.05)
    assert 0 < first.conf_int()[0] < first.held_out_estimate < first.conf_int()[1]
    heavy = smitest.max_smi(x, birds["body_mass_g"] + 20 * birds["flipper_length_mm"], rng=0)
    assert heavy.x_weights["feature 1"].idxmax() == "flipper_length_mm"
    assert heavy.summary().tables[1].data[1][1] == "body_mass_g"


@pytest.mark.parametrize("tied", [False, True])
def test_the_direction_given_z_is_not_that_of_the_confounding(rng, tied):
    z, a, b = rng.standard_normal((3, 800))
    x, y = (side > 0 if tied else side for side in (2 * z + a, 2 * z - a + b))
    assert "y falls as x rises" in " ".join(str(smi_test(x, y, given=z, **QUICK).summary()).split())


@pytest.mark.parametrize("design", ["given", "clusters"])
def test_the_search_works_where_signs_are_flipped(rng, design):
    x, (z, noise) = rng.standard_normal((900, 5)), rng.standard_normal((2, 900))
    options = {"given": z} if design == "given" else {"clusters": rng.integers(90, size=900)}
    y = np.sin(4 * x.sum(axis=1) / 5**0.5) + z * (design == "given") + noise / 2
    result = smi_test(x, y, **options, rng=0)
    assert not result.exact
    assert result.components["pvalue"].idxmin() == "k-NN on slices"
    assert result.pvalue == 0.001


def test_the_order_of_many_columns_does_not_decide_what_is_found(rng):
    x, y = rng.standard_normal((2, 100, 30))
    angle, z = rng.uniform(0, 2 * np.pi, 100), rng.standard_normal(100)
    wave = np.cos(2.5 * x[:, 0]) + z + y[:, 0] / 4
    x[:, 1], y[:, 1] = np.cos(angle) + x[:, 1] / 30, np.sin(angle) + y[:, 1] / 30
    for shift in 0, 11, 25:
        moved = np.roll(x, shift, axis=1)
        assert smi_test(moved, np.roll(y, shift, axis=1), **QUICK).pvalue <= 0.02
        assert smi_test(moved, wave, given=z, **QUICK).pvalue <= 0.02


def test_smi_has_an_interval_that_covers(rng):
    draws = rng.standard_normal((30, 2, 200))
    results = [smi_test(x, 0.6 * x + 0.8 * e, method="gamma") for x, e in draws]
    assert np.mean([r.smi_interval[0] < 0.2231 < r.smi_interval[1] for r in results]) >= 0.85
    assert results[0].remove_data().smi_interval == results[0].smi_interval


def test_smi_of_binary_columns_given_a_continuous_z(rng):
    z, e, f = rng.standard_normal((3, 1000))
    assert smi_test(z + e > 0, z + e > 0, given=z, **QUICK).smi == approx(0.5, abs=0.06)
    assert smi_test(z + e > 0, z + f > 0, given=z, **QUICK).smi == approx(0, abs=0.04)


@pytest.mark.parametrize("design", ["none", "strata", "given"])
@pytest.mark.parametrize(("flips", "width"), [(0.02, 1), (0.1, 3), (0.3, 1), (0.42, 1)])
def test_the_strength_of_a_link_between_binary_variables(rng, design, flips, width):
    z = {
        "none": np.zeros(4000),
        "strata": rng.integers(-1, 2, 4000),
        "given": rng.normal(size=4000),
    }[design]
    x = z[:, None] + rng.logistic(size=(4000, width)) > 0
    y = x[:, 0] ^ (rng.random(4000) < flips)
    chance = flips + expit(z) * (1 - 2 * flips)
    nats = np.mean(entr(chance) + entr(1 - chance)) - entr(flips) - entr(1 - flips)
    found = smitest.smi_test(x, y, **{} if design == "none" else {design: z}, n_resamples=1)
    assert found.strength == pytest.approx(np.sqrt(1 - np.exp(-2 * nats)), abs=0.04)


@pytest.mark.parametrize("design", ["series", "residuals"])
def test_the_search_serves_series_and_residuals(rng, design):
    x, noise = lfilter([0.95], [1, -0.3], rng.standard_normal((2, 1200, 8)), axis=1)
    y = np.sin(3 * x.sum(axis=1) / np.sqrt(8)) + noise[:, 0] * 0.6
    if design == "series":
        found = smitest.smi_test(x, y, time_series=True, rng=0)
        assert found.design.startswith("time series")
    else:
        found = smitest.residual_test(sm.OLS(y, sm.add_constant(x)).fit(), rng=0)
    assert found.statistic > 2 * found.null_distribution.max()
    assert found.pvalue == 0.001


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("rho", [0, 0.5])
def test_the_strength_in_matched_sets_is_that_within_them(rng, size, rho):
    sets = np.append(np.arange(3000) // size, np.arange(300) + 3000)  # and some rows alone
    shared, (a, b) = rng.standard_normal(3300)[sets], rng.standard_normal((2, 3300))
    x, y = shared + a, shared + rho * a + np.sqrt(1 - rho**2) * b
    found = smitest.smi_test(x, y, strata=sets, n_resamples=1)
    assert found.strength == pytest.approx(rho, abs=0.06)
    assert found.smi == pytest.approx(-np.log(1 - rho**2) / 2, abs=0.06)  # three standard errors
    assert rho or smitest.smi_test(x > 0, y > 0, strata=sets, n_resamples=1).strength < 0.06
