"""Everyday studies get the answer of their textbook analysis. Their levels are in test_level.py."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.stats import ttest_ind, zscore

from smitest import compare, dcor_test, granger_test, hsic_test, ksample_test, smi_test

QUICK = {"n_resamples": 99, "rng": 0, "n_jobs": 1}
SUBJECT, VISIT = np.divmod(np.arange(200), 5)
ARM = SUBJECT % 2


def subjects_noise(rng, subject=SUBJECT, spread=2.0):
    return rng.normal(rng.normal(0, spread, subject.max() + 1)[subject])


def pvalues(results):
    return [results[test].pvalue for test in results]


def says(result, words):
    return any(words in note for note in result.notes)


@pytest.mark.parametrize(
    "sizes", [[11, 4, 2, 13, 2, 4, 4, 37, 16, 34, 21, 9, 12, 1, 13], [12] * 15]
)
def test_a_survey_has_one_answer_however_its_rows_are_sorted(rng, sizes):
    district = np.repeat(range(15), sizes)
    meals = subjects_noise(rng, district, 1)
    score = subjects_noise(rng, district, 1) - meals / 4
    data = pd.DataFrame({"score": score, "meals": meals, "district": district})
    first, *others = (
        smi_test("score ~ meals", data=table, clusters="district", rng=0)
        for table in (data, data.sort_values("score"), data.sort_values("meals"), data[::-1])
    )
    assert first.nobs == len(data)
    for found in others:
        assert (*found, found.strength) == pytest.approx((*first, first.strength))


@pytest.mark.parametrize("time", [None, "day"])
def test_a_decline_is_found_over_irregular_visits(rng, time):
    """All are seen on day 0, and then on days of their own. The sicker drop out sooner."""
    health = rng.standard_normal(100)
    visits = rng.poisson(5 * np.exp(health / 3)) + 1
    patient = np.repeat(range(100), visits)
    day = np.concatenate([np.append(0, rng.integers(150, 450, k - 1).cumsum()) for k in visits])
    albumin = rng.normal(3.5 + 0.3 * health[patient] - day / 5000, 0.35).round(2)
    data = pd.DataFrame({"albumin": albumin, "day": day, "id": patient})
    found = smi_test("albumin ~ day", data=data, clusters="id", time=time, **QUICK)
    assert (found.pvalue, found.nobs) == (0.01, len(data))
    assert "falls" in " ".join(found._findings())


@pytest.mark.parametrize("test", [smi_test, ksample_test])
def test_different_growth_is_found_though_it_is_small_beside_the_trees_own_sizes(rng, test):
    tree, visit = np.divmod(np.arange(395), 5)
    ozone, day = tree < 54, np.array([152, 174, 201, 227, 258])[visit]
    found, of_changes = [], []
    for _ in range(9):
        growth = rng.normal(1.4 - 0.23 * ozone[::5], 0.3)[tree] * ((day - 152) / 106) ** 0.8
        size = rng.normal(rng.normal(4.1, 0.6, 79)[tree] + growth, 0.08)
        found.append(test(size, ozone, clusters=tree, time=day, **QUICK).pvalue)
        changes = size[4::5] - size[::5]
        of_changes.append(ttest_ind(changes[:54], changes[54:]).pvalue)
    assert np.median(of_changes) < 0.01
    assert np.median(found) <= 0.02


@pytest.mark.parametrize("time", [None, VISIT])
@pytest.mark.parametrize("seen", [1, 0.8])
def test_a_change_over_time(rng, time, seen):
    rows, y = rng.random(200) < seen, subjects_noise(rng) + 0.3 * VISIT
    options = {"clusters": SUBJECT[rows], "time": None if time is None else time[rows]}
    found = compare(VISIT[rows], y[rows], **options, **QUICK)
    assert max(pvalues(found)) <= 0.02
    assert "adjusted for occasion" not in found["smi"].design


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test])
@pytest.mark.parametrize("seen", [1, 0.8])
def test_different_growth_in_two_arms_whose_means_are_equal(rng, test, seen):
    rows, y = rng.random(200) < seen, subjects_noise(rng) + VISIT + 1.5 * ARM * (VISIT - 2)
    found = test(ARM[rows], y[rows], clusters=SUBJECT[rows], time=VISIT[rows], **QUICK)
    assert found.pvalue <= 0.02
    assert found.exact == (seen == 1)


def test_conditions_within_subjects_are_compared_in_pairs(rng):
    subject, condition = np.divmod(np.arange(60), 3)
    of_alike = []
    for _ in range(5):
        y = subjects_noise(rng, subject, 4) + 2 * (condition == 2)
        found = ksample_test(y, np.array(list("abc"))[condition], clusters=subject, rng=0)
        assert found.pvalue <= 0.01
        assert found.pairwise["differs_in"].tolist()[1:] == ["location", "location"]
        of_alike.append(found.pairwise["pvalue"].iloc[0])
    assert np.median(of_alike) > 0.1


@pytest.mark.parametrize("fixed_effects", [False, True])
def test_difference_in_differences(rng, fixed_effects):
    unit, time = np.divmod(np.arange(240), 8)
    treated, y = (unit < 15) & (time >= 4), subjects_noise(rng, unit) + np.sqrt(time)
    options = {"clusters": unit, "time": time, "strata": unit if fixed_effects else None, **QUICK}
    assert max(pvalues(compare(treated, y + 1.5 * treated, **options))) <= 0.05
    assert smi_test(treated, y, **options).pvalue > 0.05


def test_a_stepped_wedge_tells_the_treatment_from_the_trend(rng):
    site, time = np.divmod(np.arange(300) // 5, 5)
    treated, y = time > site % 4, subjects_noise(rng, site, 0.4) + 0.6 * time
    options = {"clusters": site, "time": time, **QUICK}
    assert max(pvalues(compare(treated, y + 2 * treated, **options))) <= 0.05
    assert smi_test(treated, y, **options).pvalue > 0.05
    assert smi_test(treated, y, clusters=site, **QUICK).pvalue == 0.01


def test_granger_finds_rare_events_that_repeat(rng):
    for _ in range(3):
        x = 1.0 * (rng.random(1003) < 0.02)
        y = np.maximum(x[:-3] * (rng.random(1000) < 0.8), rng.random(1000) < 0.02)
        found = granger_test(x[3:], y, rng=0)
        assert found.pvalue <= 0.05
        assert "carried by x (lag 3)" in str(found.summary())


def test_two_covariates_and_twenty_rows_get_a_linear_adjustment(rng):
    z, (a, b) = rng.standard_normal((20, 2)), rng.standard_normal((2, 20))
    x, y = a + z @ [3, 2], b / 2 + z @ [2, 3]
    found = compare(x, y + a, given=z, **QUICK)
    assert max(pvalues(found)) <= 0.03
    assert says(found["smi"], "on 3 terms")
    partial = np.corrcoef([sm.OLS(side, sm.add_constant(z)).fit().resid for side in (x, y + a)])
    assert found["linear"].strength == pytest.approx(partial[0, 1], abs=0.12)
    assert smi_test(x, y, given=z, **QUICK).pvalue > 0.05


@pytest.mark.parametrize("seen", [1, 0.8])
@pytest.mark.parametrize("where", ["within", "between", "within and between"])
def test_a_note_says_where_in_clusters_the_link_lies(rng, where, seen):
    subject = SUBJECT[rng.random(200) < seen]
    subject = np.unique(subject, return_inverse=True)[1]
    a, b = rng.standard_normal((2, len(subject)))
    a, b = (e - (np.bincount(subject, e) / np.bincount(subject))[subject] for e in (a, b))
    u, v = rng.standard_normal((2, 40))
    v -= u * (u @ v) / (u @ u)  # so that chance adds no link
    b -= a * (a @ b) / (a @ a)
    y = b + a * ("within" in where) + (v + 2 * u * ("between" in where))[subject]
    found = smi_test(a + u[subject], y, clusters=subject, **QUICK)
    assert found.notes[0].startswith(f"The link shows {where} clusters (p-value within")


def test_the_note_needs_no_test_where_a_side_varies_in_one_way_only(rng):
    y = subjects_noise(rng, spread=0.5)
    for x, where in (ARM, "between"), (VISIT / 4, "within"):
        found = smi_test(x, y + 2 * x, clusters=SUBJECT, **QUICK)
        assert found.notes[0].startswith(f"The link is {where} clusters, since only there")
    assert not says(smi_test(ARM, y, clusters=SUBJECT, **QUICK), "The link")


def test_a_note_warns_where_both_sides_follow_the_position_of_the_rows(rng):
    x, y = (subjects_noise(rng) + VISIT for _ in "xy")
    found = smi_test(x, y, clusters=SUBJECT, **QUICK)
    assert found.pvalue == 0.01
    assert says(found, "pass time=")
    rows = rng.permutation(200)
    shuffled = smi_test(x[rows], y[rows], clusters=SUBJECT[rows], **QUICK)
    assert tuple(shuffled) == pytest.approx(tuple(found))
    timed = smi_test(x, y, clusters=SUBJECT, time=VISIT, **QUICK)
    assert timed.pvalue > 0.05
    one_side = smi_test(x, y - VISIT, clusters=SUBJECT, **QUICK)
    assert not any(says(other, "position") for other in (shuffled, timed, one_side))


#: The frequency of the dates, their number, and the part of a date that has an effect.
CALENDARS = {
    "hours": ("h", 120, "hour"),
    "weekdays": ("D", 70, "day_of_week"),
    "business days": ("B", 70, "day_of_week"),
    "months": ("MS", 48, "month"),
    "ends of months": ("ME", 48, "month"),
    "quarters": ("QS", 40, "quarter"),
}


@pytest.mark.parametrize("zone", [None, "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("calendar", CALENDARS)
def test_effects_of_the_calendar_are_no_evidence(rng, calendar, zone):
    frequency, n, part = CALENDARS[calendar]
    dates = pd.date_range("2021-01-04", periods=n, freq=frequency, tz=zone)
    effects, (a, b) = rng.normal(0, 5, 24)[getattr(dates, part)], rng.standard_normal((2, n))
    x, y = pd.Series(a + effects, dates), pd.Series(b + effects, dates)
    found = smi_test(x, y, **QUICK)
    assert "calendar" in found.design
    assert found.pvalue > 0.02
    assert smi_test(x, y + 2 * a, **QUICK).pvalue <= 0.05
    assert smi_test(x, y, time_series=False, **QUICK).pvalue == 0.01


def test_a_yearly_wave_in_weekly_data_is_no_evidence(rng):
    dates = pd.date_range("2021", periods=110, freq="W")
    x, y = rng.normal(4 * np.cos(2 * np.pi * dates.day_of_year / 365), size=(2, 110))
    assert smi_test(x, y, time=dates, **QUICK).pvalue > 0.05
    assert smi_test(x, y, **QUICK).pvalue == 0.01


def test_a_side_that_is_the_calendar_is_tested(rng):
    dates = pd.date_range("2021", periods=140)
    weekend = dates.day_of_week >= 5
    y = lfilter([1], [1, -0.5], rng.standard_normal(140)) + 2 * weekend
    assert smi_test(weekend, y, time=dates, **QUICK).pvalue <= 0.02


def test_a_series_is_tested_against_its_own_time(rng):
    time = np.arange(100)
    y = lfilter([1], [1, -0.5], rng.standard_normal(100)) + time / 20
    assert smi_test(time, y, time=time, **QUICK).pvalue <= 0.05


def test_a_strong_link_between_counts_survives_the_process():
    """Least squares gives it a t statistic of 19. With 20 covariates, the process leaves a purely
    linear statistic little power, so that one is not asked to find it."""
    rng = np.random.default_rng([5, 3])
    z = 0.7**0.5 * rng.standard_normal((300, 20)) + 0.3**0.5 * rng.standard_normal((300, 1))
    x, y = rng.poisson(np.exp(0.8 * zscore(z @ rng.exponential(size=(20, 2))).T))
    assert max(pvalues(compare(x, y + 1.5 * x, given=z, **QUICK))[:3]) <= 0.02


def test_dates_in_the_index_make_a_series_even_of_white_noise(rng):
    x, y = (pd.Series(rng.standard_normal(60), pd.date_range("2021", periods=60)) for _ in "xy")
    found = smi_test(x, y, **QUICK)
    assert found.design.startswith("time series")
    assert says(found, "time_series=False")
    assert not says(smi_test(x, y, time_series=True, **QUICK), "time_series=False")
    plain = smi_test(x, y, time_series=False, **QUICK)
    assert (plain.design, plain.exact) == ("independent rows", True)


def rejection_rate(test, draw, rng, trials=100):
    draws = (draw() for _ in range(trials))
    options = {"n_resamples": 99, "stop_after": 6, "n_jobs": 1, "rng": rng}
    return np.mean([test(x, y, **more, **options).pvalue <= 0.05 for x, y, more in draws])


@pytest.mark.parametrize("drift", [0, 0.5])
def test_granger_on_random_walks(rng, drift):
    def walks(link):
        steps = rng.normal(drift, size=(2, 200))
        steps[1, 1:] += link * steps[0, :-1]
        return *steps.cumsum(axis=1), {}

    assert rejection_rate(granger_test, lambda: walks(0), rng) <= 0.11
    assert rejection_rate(granger_test, lambda: walks(0.35), rng, 20) >= 0.8


def test_seasons_that_grow_with_the_trend_are_no_link(rng):
    months, time = pd.date_range("1990", periods=144, freq="MS"), np.arange(144)

    def passengers():
        mean = time / 100 + rng.normal(0, 0.15, 12)[time % 12]
        x, y = np.exp(mean + lfilter([0.04], [1, -0.5], rng.standard_normal((2, 144))))
        return x, y, {"time": months}

    assert rejection_rate(smi_test, passengers, rng) <= 0.11


def test_a_few_dated_rows_are_still_a_series(rng):
    def trending(n):
        years = pd.date_range("2000", periods=n, freq="YS")
        return *(pd.Series(rng.normal(0.3 * np.arange(n)), years) for _ in "xy"), {}

    assert rejection_rate(smi_test, lambda: trending(15), rng) <= 0.11
    with pytest.raises(ValueError, match=r"at least 12 rows.*time_series=False"):
        smi_test(*trending(11)[:2])


def test_a_link_between_days_is_found_with_several_rows_a_day(rng):
    day = np.arange(500) // 5
    x = rng.normal(rng.standard_normal(100)[day], 0.02)
    assert smi_test(x, rng.normal(x), time=day, **QUICK).pvalue == 0.01


def test_the_date_level_of_a_panel_gives_the_occasions(rng):
    dates = pd.Timestamp("2020") + pd.to_timedelta(VISIT, "D")
    index = pd.MultiIndex.from_arrays([SUBJECT, dates])
    x, y = (pd.Series(subjects_noise(rng) + VISIT, index) for _ in "xy")
    found = smi_test(x, y, clusters=SUBJECT, **QUICK)
    given = smi_test(x.to_numpy(), y.to_numpy(), clusters=SUBJECT, time=dates, **QUICK)
    assert (found.statistic, found.design) == (pytest.approx(given.statistic, 1e-5), given.design)
    with pytest.raises(ValueError, match="panel"):
        smi_test(x, y)


@pytest.mark.parametrize("form", ["%m/%Y", "%YM%m", "%Y %b", "Q1 %Y"])
def test_other_text_dates_in_the_index_are_refused(rng, form):
    labels = pd.date_range("1990", periods=30, freq="YS").strftime(form)
    with pytest.raises(ValueError, match="dates as text"):
        smi_test(*(pd.Series(side, labels) for side in rng.standard_normal((2, 30))))


def test_a_gap_at_baseline_is_a_link_between_clusters_alone(rng):
    treated = ARM * (VISIT > 2)
    outcomes = (subjects_noise(rng, spread=1) + 3 * ARM for _ in range(20))
    found = [smi_test(treated, y, clusters=SUBJECT, time=VISIT, **QUICK) for y in outcomes]
    assert sum(says(result, "The link shows between clusters") for result in found) >= 16


def test_opposite_slopes_within_and_between_clusters_are_both_named(rng):
    level, change = rng.normal(0, 2, 40)[SUBJECT], rng.standard_normal(200)
    found = smi_test(level + change, rng.normal(level - change), clusters=SUBJECT, **QUICK)
    assert says(found, "falling; between")
    assert says(found, "rising)")
    assert "rises" not in str(found.summary())
    assert "falls" not in str(found.summary())


def test_six_subjects_who_all_rise(rng):
    subject, after = np.divmod(np.arange(12), 2)
    y = rng.normal(rng.normal(0, 2, 6)[subject] + 10 * after, 0.5)
    assert smi_test(after, y, clusters=subject, rng=0).pvalue <= 0.05


def test_series_that_never_fall_are_not_taken_for_time(rng):
    def populations():
        return *rng.exponential(size=(2, 100)).cumsum(axis=1), {"time_series": True}

    assert rejection_rate(smi_test, populations, rng) <= 0.11
