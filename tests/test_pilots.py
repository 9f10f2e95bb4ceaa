"""Populations built from a pilot, and the sample sizes that they give."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import smitest
from smitest import power


def pearson(x, y):
    return stats.pearsonr(x[:, 0], y[:, 0])


def with_r(r, rng, n=40):
    basis = np.linalg.qr(np.c_[np.ones(n), rng.standard_normal((n, 2))]).Q
    return basis[:, 1], r * basis[:, 1] + math.sqrt(1 - r * r) * basis[:, 2]


def correlation(x, y):
    return np.corrcoef(np.ravel(x), np.ravel(y))[0, 1]


@pytest.mark.parametrize(("r", "needed"), [(0.5, 29), (0.3, 84)])
def test_a_small_pilot_gives_the_size_of_its_model(rng, r, needed):
    analyses = [
        power.SimulatedPower(pearson, with_r(r, rng), n_trials=200, rng=s) for s in range(5)
    ]
    sizes = [analysis.solve_power() for analysis in analyses]
    assert np.median(sizes) == approx(needed, rel=0.2)
    low, high = sizes[0].conf_int()
    assert low < needed / 1.5
    assert math.isinf(high) == (r == 0.3) == ("no upper end" in repr(sizes[0]))
    assert pickle.loads(pickle.dumps(sizes[0])).conf_int() == (low, high)


def test_the_interval_covers_the_size_of_the_population(rng):
    covered = []
    for x, noise in rng.standard_normal((20, 2, 100)):
        analysis = power.SimulatedPower(pearson, (x, 0.436 * x + noise), n_trials=80, rng=0)
        low, high = analysis.solve_power().conf_int()
        covered.append(low <= 47 <= high)
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("d", [1, 4])
def test_noise_and_repeated_rows_are_no_signal(rng, d):
    pilots = [power.from_pilot(*pair) for pair in rng.standard_normal((60, 2, 40, d))]
    assert (
        np.mean([math.isfinite(power.SampleSize(9, 0, p.doubt).conf_int()[1]) for p in pilots])
        < 0.1
    )
    found = [smitest.smi_test(*p(500, rng, effect=0), method="gamma").pvalue for p in pilots]
    assert np.mean(np.less(found, 0.05)) < 0.13
    x, y = rng.standard_normal((2, 30, d))
    with pytest.warns(UserWarning, match="60 pilot rows are exact duplicates"):
        tripled = power.from_pilot(np.tile(x, (3, 1)), np.tile(y, (3, 1)))
    assert tuple(tripled.doubt) == approx(tuple(power.from_pilot(x, y).doubt), rel=1e-9)


def test_margins_ties_and_shape_are_kept(rng):
    x = rng.standard_normal(150)
    dose = np.where(x**2 + rng.normal(0, 0.5, 150) > 0.7, rng.exponential(size=150).round(1), 0)
    labels = rng.choice(list("abc"), 150)
    new_x, new_y = power.from_pilot(x, pd.DataFrame({"dose": dose, "kind": labels}))(20_000, 0)
    assert len(np.unique(new_x)) > 19_000
    assert stats.ks_2samp(new_x[:, 0], x).statistic < 0.03
    assert np.mean(new_y[:, 0] == 0) == approx(np.mean(dose == 0), abs=0.02)
    assert (new_y[:, 0] == new_y[:, 0].round(1)).all()
    assert (new_y[:, 1:].sum(axis=1) == 1).all()
    assert correlation(abs(new_x), new_y[:, 0] > 0) == approx(
        correlation(abs(x), dose > 0), abs=0.12
    )


@pytest.mark.parametrize("count", [3, 60])
def test_strata_keep_their_own_link(rng, count):
    strata, (x, noise) = np.arange(120) % count, rng.standard_normal((2, 120))
    shift = 3 * rng.standard_normal(count)[strata]
    pilot = x + shift, noise + 0.6 * x - shift

    def within(x, y, labels):
        return correlation(
            *(v.ravel() - pd.Series(v.ravel()).groupby(labels).transform("mean") for v in (x, y))
        )

    new_x, new_y, options = power.from_pilot(*pilot, strata=strata)(6000, 0)
    assert correlation(new_x, new_y) == approx(correlation(*pilot), abs=0.08)
    assert within(new_x, new_y, options["strata"]) == approx(within(*pilot, strata), abs=0.12)
    assert len(set(options["strata"])) == (3 if count == 3 else 3000)


def test_clusters_keep_their_likeness_and_their_link(rng):
    x, y, options = power.scenario("clustered", effect=3)(200, rng)
    draw = power.from_pilot(x, y, **options)
    new_x, new_y, new = draw(10_000, 0)
    assert set(np.bincount(new["clusters"])) == {5}
    assert correlation(new_x[::5], new_x[1::5]) == approx(correlation(x[::5], x[1::5]), abs=0.15)
    assert correlation(new_x, new_y) == approx(correlation(x, y), abs=0.08)
    frame = power.power_study(draw, nobs=300, tests="smi", n_trials=40, rng=0).summary_frame()
    assert frame["size"].item() < 0.15 < 0.7 < frame["power"].item()


def test_a_link_in_an_oblique_slice_is_kept(rng):
    x, y = power.from_pilot(*power.scenario("oblique_wave")(600, rng))(600, rng)
    assert smitest.smi_test(x, y, rng=0).pvalue == 0.001


def test_a_pilot_that_shows_nothing_rules_out_little():
    x = np.linspace(-1, 1, 100)
    y = 0.12 * x + np.random.default_rng(5).standard_normal(100)
    size = power.SimulatedPower("smi", (x, y), n_trials=40, rng=0).solve_power()
    assert size > 200
    assert size.conf_int() == (51, np.inf)


@pytest.mark.parametrize("design", [None, "strata", "clusters"])
@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (2.54, 0), (1 / 3, 0), (1.8, 32)])
def test_units_do_not_change_the_population(rng, factor, shift, design):
    x, noise = rng.standard_normal((2, 120, 2))
    x, y = np.c_[x[:, 0].round(1), x[:, 1]], 25 * (4 * (x + noise)).round()
    labels = {design: np.arange(120) // 10} if design else {}
    expected = power.from_pilot(x, y, **labels)(300, 0)
    found = power.from_pilot(factor * x + shift, factor * y + shift, **labels)(300, 0)
    for side in 0, 1:
        assert (found[side] - shift) / factor == approx(expected[side], abs=1e-6)
    assert not (expected[1] % 25).any()


@pytest.mark.parametrize("labels", [{}, {"clusters": np.arange(200) // 5}])
def test_a_pilot_does_not_print_its_values(pair, labels):
    assert repr(power.from_pilot(*pair, **labels)) == "Pilot(200 rows)"
