"""Closed-form permutation moments, and the invariants that feed them."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import rankdata, skew

from smitest.inputs.scaling import mid_ranks
from smitest.resampling.tails import fitted_exponential_tail, fitted_gamma_tail
from smitest.statistics.adaptive.neighbourhoods import build_windows
from smitest.statistics.adaptive.templates import NO_TEMPLATE, choose_templates, template_values
from smitest.statistics.mantel import invariants
from smitest.statistics.mantel.moments import mantel_moments

generators = st.integers(0, 2**32).map(np.random.default_rng)


@settings(max_examples=10)
@given(generators, st.integers(4, 7))
def test_moments_equal_those_over_all_permutations(rng, n):
    a, b = (naive.centred(f @ f.T) for f in rng.exponential(size=(2, n, 3)))
    null = naive.mantel_null(a, b)
    found = mantel_moments(naive.invariants(a), naive.invariants(b), n)
    assert_allclose([found.mean, found.std, found.skew], [null.mean(), null.std(), skew(null)])


@given(generators, st.integers(5, 60), st.integers(1, 5))
def test_invariants_of_features_and_matrices(rng, n, width):
    features = rng.exponential(size=(n, width))
    features -= features.mean(axis=0)
    expected = naive.invariants(features @ features.T)
    assert_allclose(invariants.of_features(features.T), expected, rtol=1e-4, atol=1e-6)
    assert_allclose(invariants.of_matrix(features @ features.T, rng), expected)


def test_invariants_of_windows(rng):
    cells = rng.integers(0, 16, (3, 50), np.uint8)
    found = build_windows(cells, 16, (4, 2))
    for scale, run in enumerate((4, 2)):
        shared = [naive.centred((m := naive.memberships(row, 16, run)) @ m.T) for row in cells]
        assert_allclose(found.each[scale], [naive.invariants(matrix) for matrix in shared])


def test_trace_of_cube_of_a_large_matrix_is_close(rng):
    matrix = naive.centred(-naive.euclidean(rng.standard_normal((600, 10))))
    assert_allclose(invariants.of_matrix(matrix, rng), naive.invariants(matrix), rtol=0.02)


@given(generators, st.integers(1, 80))
def test_mid_ranks(rng, n):
    rows = rng.integers(0, 9, (3, n)).astype(float)
    assert_allclose(mid_ranks(rows), (rankdata(rows, axis=1) - 0.5) / n, atol=1e-6)


def test_a_negative_skewness_does_not_give_zero(rng):
    assert 0 < fitted_gamma_tail(3.0, -rng.exponential(size=159)) < 0.01


@pytest.mark.parametrize("law", ["normal", "gamma", "evidence"])
def test_a_fitted_tail_allows_for_its_noise(rng, law):
    """Beyond the fitted 0.001 point lies at most 0.002 of the true law, on average."""
    from scipy import optimize, stats

    true = {"normal": stats.norm(), "gamma": stats.gamma(4), "evidence": stats.expon(scale=1.5)}[
        law
    ]
    sizes, tail = [], fitted_exponential_tail if law == "evidence" else fitted_gamma_tail
    for null in true.rvs((100, 159), random_state=rng):
        start = np.quantile(null, 0.95)
        point = optimize.brentq(lambda t, null=null: tail(t, null) - 0.001, start, 100)
        sizes.append(true.sf(point))
    assert 0.0002 < np.mean(sizes) < 0.002


def test_templates_keep_what_the_views_need(rng):
    z = np.sort(rng.standard_normal((200, 500)))
    for columns in z, np.exp(z / 2), z.round(1), np.sort(rng.random((200, 500))):
        codes = choose_templates(columns)
        assert np.mean(codes != NO_TEMPLATE) > 0.9
        assert len(set(codes)) < 25
    spiked = np.r_[z[0, :-3], 15, 15.1, 15.2]
    code = choose_templates(spiked[None]).item()
    assert code == NO_TEMPLATE or np.corrcoef(spiked, template_values(code, 500)[1])[0, 1] > 0.89
    for column in z[0].round(), z[0].clip(0), z[0] + 9 * (z[0] > 1), z[0, :99]:
        assert choose_templates(column[None]).item() == NO_TEMPLATE
