import pickle

import numpy as np
import pytest
from scipy import stats

from smitest import power


def pearson(x, y):
    return stats.pearsonr(x[:, 0], y[:, 0])


def table(study):
    return study.summary_frame().drop(columns="seconds")


def test_power_size_and_auc_match_theory():
    study = power.power_study(
        "coordinates",
        nobs=[20, 47],
        grid={"effect": [0, 0.436]},
        tests=[pearson],
        n_trials=600,
        rng=0,
    )
    frame = study.summary_frame().set_index(["nobs", "effect"])
    assert (
        frame.loc[(47, 0.436), "power_low"] < 0.81 < frame.loc[(47, 0.436), "power_high"]
    )  # r = 0.4
    assert frame["size"].between(0.025, 0.08).all()
    assert frame.loc[(20, 0), "auc"] == pytest.approx(0.5, abs=0.06)
    assert frame.loc[(47, 0.436), "auc"] > 0.9
    assert "pearson" in study.summary().as_latex()
    assert len(study.plot().axes) == 2


def test_tests_see_the_same_data_on_any_number_of_cores():
    options = {"nobs": 30, "tests": {"a": "smi", "b": "smi", "c": "dcor"}, "n_trials": 30, "rng": 1}
    one, two = (power.power_study(power.scenario("sine", d=2), n_jobs=j, **options) for j in (1, 2))
    assert np.array_equal(one.pvalues, two.pvalues)
    assert np.array_equal(one.pvalues[0], one.pvalues[1])


def test_a_draw_can_carry_a_design():
    def draw(nobs, rng):
        labels = np.arange(nobs) % 2
        return *(rng.standard_normal((2, nobs)) + 5 * labels), {"strata": labels}

    assert (
        table(power.power_study(draw, nobs=30, tests="dcor", n_trials=60, rng=0))["power"][0] < 0.15
    )


def test_sample_size():
    analysis = power.SimulatedPower(pearson, power.scenario("coordinates", effect=0.3145), rng=0)
    found = analysis.solve_power(power=0.8)  # r = 0.3 needs 84
    low, high = found.conf_int(0.01)
    assert 70 < low <= 84 <= high < 100
    assert analysis.power(found) == pytest.approx(0.8, abs=0.06)
    assert len(analysis.plot_power([10, 20]).axes[0].lines[0].get_xdata()) == 2
    with pytest.raises(ValueError, match="does not reach"):
        power.SimulatedPower(pearson, "independent", rng=0).solve_power(max_nobs=100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tests": ["dcorr"]}, "Did you mean 'dcor'"),
        ({"tests": [lambda x, y: 7.0]}, "must return a p-value"),
        ({"alpha": 0.001}, "no p-value can reach"),
        ({"nobs": []}, "no values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        power.power_study("sine", **{"nobs": 20} | options)


def test_the_smallest_detectable_effect():
    def draw(nobs, rng, r=0.0):
        x, noise = rng.standard_normal((2, nobs, 1))
        return x, r * x + np.sqrt(1 - r * r) * noise

    analysis = power.SimulatedPower(pearson, draw, rng=0)
    low, high = analysis.solve_power(nobs=84, parameter="r", max_effect=0.99).conf_int(0.01)
    assert 0.27 < low < 0.3 < high < 0.33
    assert analysis.solve_power(effect_size=0.5, parameter="r") == pytest.approx(29, abs=3)
    with pytest.raises(TypeError, match="no keyword 'effect'"):
        analysis.solve_power(nobs=84)


def with_curve(curve, **options):
    """An analysis whose power is exactly ``curve(nobs, effect)``."""

    def draw(nobs, rng, effect=1.0):
        return np.full(nobs, rng.random() < curve(nobs, effect)), np.zeros(nobs)

    return power.SimulatedPower(lambda x, y: 1.0 - x[0], draw, n_jobs=1, rng=0, **options)


@pytest.mark.parametrize("plateau", [1, 0.95])
@pytest.mark.parametrize("jump", [5, 6, 20, 333])
def test_a_size_at_which_the_power_jumps(jump, plateau):
    found = with_curve(lambda nobs, _: plateau if nobs >= jump else 0.05).solve_power()
    low, high = pickle.loads(pickle.dumps(found)).conf_int()
    assert max(0.95 * jump - 1, 5) <= low <= jump <= found <= high <= 1.05 * jump


def test_an_effect_at_which_the_power_jumps():
    low, high = with_curve(lambda _, effect: effect >= 0.3).solve_power(nobs=20).conf_int()
    assert 0.29 < low < 0.3 <= high < 0.31
    low, high = with_curve(lambda *_: 1).solve_power(nobs=20).conf_int()
    assert low == 0 < high < 1e-9


def test_a_power_that_levels_off_at_the_target_has_no_upper_end():
    found = with_curve(lambda nobs, _: 0.805 if nobs >= 10 else 0.05).solve_power()
    low, high = found.conf_int()
    assert 7 <= low <= 10
    assert high == np.inf
    assert "no size tried clearly has the power" in repr(found)


def confounded(option, levels):
    def draw(nobs, rng, effect=0.5):
        z = rng.integers(levels, size=nobs) if levels else rng.standard_normal(nobs)
        x, noise = rng.standard_normal((2, nobs, 1))
        return x + 2 * z[:, None], effect * x + noise + 2 * z[:, None], {option: z}

    return draw


@pytest.mark.parametrize("option", ["given", "strata"])
def test_size_is_under_the_null_of_the_design(option):
    options = {"nobs": 60, "tests": [pearson, "dcor"], "n_trials": 60, "rng": 0}
    study = power.power_study(confounded(option, 3), **options)
    assert table(study)["size"][0] == 1
    assert list(table(study)["size_inflated"]) == [True, False]
    assert f"pearson takes no {option}" in str(study.summary())
    assert "1.000!" in str(study.summary())


def test_size_is_blank_unless_its_null_is_known():
    draw, options = confounded("given", 0), {"nobs": 60, "tests": pearson, "n_trials": 20, "rng": 0}
    assert table(power.power_study(draw, **options))[["size", "auc"]].isna().all(axis=None)
    study = power.power_study(draw, null=lambda nobs, rng: draw(nobs, rng, 0), **options)
    assert table(study)["size"][0] == 1


def test_size_with_a_fixed_x_and_with_series():
    def doses(nobs, rng):
        x = np.linspace(0, 3, nobs)[:, None]
        return x, x + rng.standard_normal((nobs, 1))

    def walks(nobs, rng):
        return *rng.standard_normal((2, nobs, 1)).cumsum(axis=1), {"time_series": True}

    sizes = table(power.power_study([doses, walks], nobs=50, tests=pearson, rng=0))["size"]
    assert sizes[0] < 0.08 < 0.5 < sizes[1]


def test_failed_trials_are_counted_and_the_rest_kept():
    def fragile(x, y):
        if x[0] > 1:
            raise ZeroDivisionError("no luck")
        return np.nan if x[0] < -1 else 0.0

    study = power.power_study("sine", nobs=20, tests=[fragile, pearson], n_trials=50, rng=0)
    failed = table(study)["n_failed"]
    assert failed[1] == 0 < failed[0] == round(50 * (1 - table(study)["power"][0]))
    assert any("of nobs=20: ZeroDivisionError: no luck" in note for note in study.notes)
    with pytest.raises(ValueError, match=r"No trial.*division by zero"):
        power.power_study("sine", nobs=20, tests=lambda x, y: 1 / 0, n_trials=5)


def test_rows_may_vary_and_tests_get_the_data_untouched():
    def draw(nobs, rng):
        return power.scenario("coordinates")(rng.integers(nobs, 2 * nobs), rng)

    def vandal(x, y):
        y.sort(axis=0)
        return 1.0

    frame = table(power.power_study(draw, nobs=40, tests=[vandal, pearson], n_trials=60, rng=0))
    assert frame["power"][1] == 1
    assert frame["size"][1] < 0.15


@pytest.mark.parametrize("suite", power.SUITES)
def test_a_whole_suite_in_one_call(suite):
    nobs = {"shapes": 160, "hidden": 600, "designs": 320}[suite]
    study = power.power_study(suite, nobs=nobs, tests=["smi", pearson], n_trials=6, rng=0)
    ours = table(study).query("test == 'smi' and scenario != 'independent'")
    assert ours["power"].mean() > 0.75
    assert ours["size"].mean() < 0.15
    assert not study.n_failed.any()
    assert study.size_inflated.any() == (suite == "designs")
    assert [ax.get_title() for ax in study.plot().axes] == list(power.SUITES[suite])
