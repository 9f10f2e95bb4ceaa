"""Each kernel against its twin in naive.py."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import chisquare, rankdata

from smitest.estimators import measures
from smitest.estimators.neighbours import kl, ksg, ksg_information
from smitest.estimators.search import climbing
from smitest.estimators.search.space import Space
from smitest.estimators.slices import SortedSlices
from smitest.inputs.canonical import signatures
from smitest.inputs.labels import Groups, crossed
from smitest.inputs.ranking import min_ranks, sort_columns, untie
from smitest.inputs.scaling import rescale
from smitest.kernels import cells, evidence, scanning, sines
from smitest.kernels.autoregression import prediction_errors
from smitest.kernels.distances import distance_products
from smitest.kernels.flipping import swapped_squares, unit_products
from smitest.kernels.matrices import inner_products, paired_sums
from smitest.kernels.rows import padded
from smitest.kernels.shuffling import induce_orders, relate_orders, shuffle_groups
from smitest.kernels.signatures import reorder_table
from smitest.kernels.sorting import padded_columns, sort_projections
from smitest.resampling.flips import Flipped, Products, Signs, Swaps
from smitest.resampling.schemes import WithinGroups

generators = st.integers(0, 2**32).map(np.random.default_rng)
LAWS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "clustered": lambda rng, shape: rng.integers(0, 3, shape) + 1e-9 * rng.random(shape),
    "line": lambda rng, shape: rng.random(shape[-1]) + 1e-4 * rng.random(shape),
    "tied": lambda rng, shape: rng.integers(0, 9, shape).astype(float),
}
any_law = st.sampled_from(sorted(LAWS))
untied_law = st.sampled_from(sorted(set(LAWS) - {"tied"}))


def one_slice(coordinates):
    ranks = coordinates.argsort(axis=1).argsort(axis=1).astype(np.int32)
    return SortedSlices(np.sort(coordinates)[:, None], ranks[:, None], np.ones((len(ranks), 1)))


def some_orders(rng, n):
    return np.array([np.arange(n), rng.permutation(n), rng.permutation(n)], np.int32)


@given(generators, any_law, st.integers(2, 300) | st.just(20_000), st.integers(1, 20))
def test_projections_are_sorted_scaled_and_ranked(rng, law, n, d):
    data, directions = LAWS[law](rng, (d, n)).T, rng.standard_normal((3, d))
    values, ranks, scales = np.empty((3, n)), np.empty((3, n), np.int32), np.ones(3)
    sort_projections(padded_columns(data), directions, np.zeros((2, n)), 0, scales, values, ranks)
    assert (np.diff(values) >= 0).all()
    assert (np.sort(ranks) == np.arange(n)).all()
    error = np.take_along_axis(values, ranks, axis=1) * scales[:, None] - directions @ data.T
    assert (np.abs(error) <= 1e-13 * (np.abs(directions) @ np.abs(data.T))).all()


@given(generators, any_law, st.integers(2, 500), st.integers(1, 40), st.sampled_from([1, 1, 2, 3]))
def test_ksg_under_any_order(rng, law, n, k, dims):
    k, points = min(k, n - 1), LAWS[law](rng, (2 * dims, n))
    orders = some_orders(rng, n)
    expected = [naive.ksg(points[:dims].T, points[dims:].T[order], k) for order in orders]
    assert_allclose(ksg_information(one_slice(points), dims, orders, k)[:, 0], expected, atol=1e-11)


@settings(max_examples=12)
@given(generators, any_law, st.integers(130, 700), st.integers(129, 400), st.integers(1, 2))
def test_ksg_with_many_neighbours(rng, law, n, k, dims):
    k, points = min(k, n - 1), LAWS[law](rng, (2 * dims, n))
    found = ksg_information(one_slice(points), dims, some_orders(rng, n)[:1], k)
    assert found.item() == pytest.approx(naive.ksg(points[:dims].T, points[dims:].T, k), abs=1e-11)


@given(generators, untied_law, st.integers(5, 300), st.integers(1, 4))
def test_conditional_ksg(rng, law, n, k):
    points = LAWS[law](rng, (3, n))
    found = ksg(one_slice(points), measures.CONDITIONAL_SMI.coordinate_terms(1), k)
    assert found[0] == pytest.approx(naive.conditional_ksg(*points, k), abs=1e-11)


@given(generators, untied_law, st.integers(2, 300), st.integers(1, 12), st.integers(1, 4))
def test_kl_entropy(rng, law, n, k, dims):
    k, points = min(k, n - 1), LAWS[law](rng, (dims, n))
    found = kl(one_slice(points), [(1, list(range(dims)))], k)
    assert found[0] == pytest.approx(naive.kl_entropy(points.T, k), abs=1e-10)


@given(generators, any_law, st.integers(2, 120), st.integers(1, 2))
def test_cell_sums(rng, law, n, dims):
    points, halves = LAWS[law](rng, (dims, n)), rng.integers(0, 2, n, np.int32)
    terms, out = rng.random((2, 2, n + 1)) * (np.arange(n + 1) > 0), np.empty(1)
    slices = one_slice(points)
    cells.cell_sums(slices.values, slices.ranks, halves, 0.7, terms, 2.5, out)
    assert out[0] == pytest.approx(naive.cell_sum(points, halves, 0.7, terms, 2.5, cells.SHIFTS))


@given(generators, st.integers(1, 40))
def test_inner_products(rng, n):
    a, b = (matrix + matrix.T for matrix in rng.standard_normal((2, n, n)))
    orders, out = some_orders(rng, n), np.empty(3)
    inner_products(a, b, orders, out)
    assert_allclose(out, [naive.mantel(a, b, order) for order in orders], atol=1e-10)


@given(generators, st.integers(1, 50))
def test_shuffles(rng, n):
    seeds, orders = rng.bit_generator.random_raw(3), np.empty((3, n), np.int32)
    shuffle_groups(np.arange(n, dtype=np.int32), np.zeros(n, np.int32), seeds, orders)
    assert_array_equal(orders, [naive.shuffle(int(seed), n) for seed in seeds])


def test_every_order_is_as_likely(rng):
    orders = WithinGroups(np.array([0, 1, 0, 1, 0, 1, 1]), 7).draw(rng, 100_000)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 6 * 24
    assert chisquare(counts).pvalue > 0.01


@given(generators, any_law, st.integers(2, 60), st.sampled_from([1e-300, 1, 1e290]))
def test_robust_scales(rng, law, n, unit):
    data = np.vstack([LAWS[law](rng, (2, n)).T, [10, 10]])
    assert_allclose(rescale(data * unit, True).values, naive.rescaled(data), rtol=1e-5, atol=1e-6)


@given(generators, st.integers(2, 200), st.integers(1, 14))
def test_waves(rng, n, count):
    rows = 2 * rng.standard_normal((3, n))
    assert_allclose(climbing.waves(rows, count), naive.waves(rows, count), atol=5e-3)


@given(generators, st.integers(100, 300), st.integers(2, 5), st.integers(0, 3))
def test_climbing(rng, n, d, steps):
    x, y = rng.standard_normal((2, d, n))
    y[0] += 3 * np.sin(2 * x[0])
    x, y = Space.of(naive.unit(x.T).T), Space.of(naive.unit(y.T).T)
    theta, phi = np.eye(d)[:1] + 0.05 * rng.standard_normal((2, 1, d))
    (found,) = climbing.climb(x, y, [(climbing.Starts(theta, phi, (6, 2), 0), steps)])
    curves = naive.climb(
        [theta[0] @ x.columns, phi[0] @ y.columns], [x.white, y.white], (6, 2), steps
    )
    for end, space, curve in zip((found.x, found.y), (x, y), curves, strict=True):
        assert abs(end.shaped(space.columns) @ curve) / n**0.5 == pytest.approx(1, abs=2e-3)


def test_ksg_counts_do_not_overflow_past_65535_rows(rng):
    from scipy.spatial import KDTree
    from scipy.special import digamma

    n = 70_000
    points = rng.standard_normal((2, n))
    points[0, 0] = 1e6  # its margin in y holds every other point
    within = KDTree(points.T).query(points.T, 4, p=np.inf)[0][:, 3] * (1 - 1e-9)
    counts = [
        np.sort(u).searchsorted(u + within) - np.sort(u).searchsorted(u - within) for u in points
    ]
    expected = digamma(3) + digamma(n) - digamma(counts).mean(axis=1).sum()
    found = ksg(one_slice(points), measures.SMI.coordinate_terms(1), 3)
    assert found[0] == pytest.approx(expected, abs=1e-7)


@given(generators, st.integers(20, 90), st.integers(1, 5))
def test_odd_directions(rng, n, d):
    white, found, means = rng.uniform(-2, 2, (d, n)), rng.standard_normal((2, d)), np.empty(2)
    expected = np.array([naive.odd_step(row, white, sines.ODD) for row in found])
    sines.find_odd(padded(white), n, 1, found, means)
    assert_allclose(found, expected, atol=2e-3)
    assert_allclose(means, np.cos(sines.ODD * found @ white).mean(axis=1), atol=1e-4)


@given(generators, st.integers(1, 90) | st.just(5000), st.integers(1, 5))
def test_unit_products(rng, n, count):
    x, y = rng.standard_normal((2, 3, 2, n))
    units, pairs = crossed(rng.integers(5, size=n)), rng.integers(3, size=(count, 2))
    terms, totals = np.zeros((count, units.max() + 1)), np.zeros((count, 2))
    unit_products(x, y, pairs, units, terms, totals)
    for (i, j), *found in zip(pairs, terms, totals, strict=True):
        expected = naive.unit_products(x[i], y[j], units)
        assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-9)


@given(generators, st.integers(1, 150), st.integers(1, 150), st.integers(1, 9))
def test_flipped_squares(rng, n, count, resamples):
    class Squares(Flipped):
        def _score(self, squares, unit):
            return squares * unit

    terms, words = rng.standard_normal((count, n)), Signs(n).draw(rng, resamples)
    found = Squares(Products(np.zeros(count), terms)).evaluate(words)
    assert_allclose(np.sqrt(found), np.abs(terms @ naive.signs(words, n).T), atol=1e-4)


@given(generators, st.integers(1, 40), st.integers(0, 20))
def test_reorder_table(rng, n, d):
    values, rows, columns = rng.standard_normal((n, d)), rng.permutation(n), rng.permutation(d)
    reorder_table(values, rows, columns, out := np.empty((n, d)))
    assert_array_equal(out, values[rows][:, columns])


@given(generators, st.integers(1, 90), st.integers(1, 40), st.integers(1, 12))
def test_swapped_squares(rng, n, count, most_clusters):
    x, y = rng.standard_normal((2, n, count), np.float32)
    clusters, orders = Groups(crossed(rng.integers(most_clusters, size=n))), some_orders(rng, n)
    out = np.empty((count, 3), np.float32)
    swaps = Swaps.of(x.T, y.T, clusters)
    swapped_squares(swaps.x, swaps.y, clusters.rows, clusters.edges, orders, out)
    expected = [naive.swapped_squares(x.astype(float), y, clusters.codes, o) for o in orders]
    assert_allclose(out.T, expected, 1e-3, 1e-4)


@given(
    generators,
    st.lists(st.integers(1, 60), max_size=4),
    st.integers(1, 8),
    st.sampled_from([(1,), (1, -0.7), (1, -1), (1, -1.2, 0.6), (1, 0, 0, 0, -0.8)]),
)
def test_prediction_errors(rng, lengths, most_order, memory):
    places = np.concatenate([np.arange(n, dtype=np.int32) for n in (*lengths, 20)])
    rows = lfilter([1], memory, rng.standard_normal((3, len(places))))
    rows[2] = 0
    expected = [naive.prediction_errors(row, places, most_order) for row in rows]
    prediction_errors(places, most_order, rows)
    assert_allclose(rows, expected, atol=1e-8)


def test_prediction_errors_are_an_autoregression_s_shocks(rng):
    shocks = rng.standard_normal((1, 5000))
    rows = lfilter([1], [1, -1.2, 0.6], shocks)
    prediction_errors(np.arange(5000, dtype=np.int32), 10, rows)
    assert np.std(rows - shocks) < 0.06


@given(generators, st.integers(1, 300), st.sampled_from([8, 24]))
def test_scan_slices(rng, n, width):
    steps = rng.integers(-20, scanning.STEPS + 20, (2, n))
    slices = np.float32(scanning.REACH * ((2 * steps + 1) / scanning.STEPS - 1))
    cell_of = np.sort(rng.integers(scanning.CELLS, size=scanning.STEPS, dtype=np.uint8))
    features, out = rng.standard_normal((n, width), np.float32), np.empty((2, width), np.float32)
    scanning.scan_slices(slices, cell_of, features, out)
    for found, cells_of_rows in zip(out, cell_of.take(steps, mode="clip"), strict=True):
        assert_allclose(found, naive.scan(cells_of_rows, features, scanning.CELLS), 1e-3, 1e-4)


@given(generators, st.integers(1, 60))
def test_induced_orders(rng, n):
    rows, places = np.flatnonzero(rng.random(n) < 0.4), np.full(n, -1, np.int32)
    places[rows], orders = np.arange(len(rows)), some_orders(rng, n)
    out = np.empty((3, len(rows)), np.int32)
    induce_orders(rows, places, orders, out)
    assert out.tolist() == [naive.induced_order(rows, order) for order in orders]


@given(generators, st.integers(1, 40))
def test_paired_sums(rng, n):
    (f, g), orders, out = rng.standard_normal((2, n)), some_orders(rng, n), np.empty(3)
    paired_sums(f, g, orders, out)
    assert_allclose(out, g[orders] @ f, atol=1e-12)


@given(generators, any_law, st.integers(1, 70))
def test_distance_products(rng, law, n):
    (x, y), orders, out = LAWS[law](rng, (2, n)).clip(-99, 99), some_orders(rng, n), np.empty(3)
    rows, ranks = x.argsort().astype(np.int32), y.argsort().argsort().astype(np.int32)
    distance_products(np.sort(x), rows, np.sort(y), ranks, orders, out)
    a, b = naive.euclidean(x[:, None]), naive.euclidean(y[:, None])
    assert_allclose(out, [naive.mantel(a, b, order) for order in orders], atol=1e-7)


@given(generators, st.integers(1, 40))
def test_related_orders(rng, n):
    x, y, (_, first, last) = (some_orders(rng, n) for _ in range(3))
    out = np.empty((3, n), np.int32)
    relate_orders(x, y, first, last, out)
    assert_array_equal(out, [last[places[rows[first]]] for rows, places in zip(x, y, strict=True)])


@given(generators, st.integers(1, 40), st.integers(1, 60))
def test_ties_are_broken_alike_in_any_order_of_rows_or_sides(rng, n, levels):
    def ranks_met(x, y):
        x_ranks, y_ranks = min_ranks(x[:, None]), min_ranks(y[:, None])
        assert_array_equal(x_ranks, rankdata(x, "min") - 1)
        (x_rows,), (y_places,) = untie(x_ranks[None], y_ranks[None])
        assert_array_equal(x[x_rows], np.sort(x))
        assert_array_equal(y, np.sort(y)[y_places])
        return y_places[x_rows]

    (x, y), rows = rng.integers(levels, size=(2, n)), rng.permutation(n)
    assert_array_equal(ranks_met(x, y), ranks_met(x[rows], y[rows]))
    assert_array_equal(np.sort(ranks_met(x, y)), np.arange(n))


def test_broken_ties_leave_independent_sides_independent(rng):
    x, y = (sort_columns(rng.integers(2, size=(2000, 30)))[1] for _ in "xy")
    x_rows, y_places = untie(x, y, np.arange(2000, dtype=np.int32).repeat(2).reshape(-1, 2))
    met = np.take_along_axis(y_places, x_rows, axis=1)
    assert np.mean(np.abs(np.diff(met)) == 1) == pytest.approx(2 / 30, abs=0.004)
    assert np.corrcoef(np.tile(np.arange(30), 2000), met.ravel())[0, 1] == pytest.approx(
        0, abs=0.015
    )


@given(generators, st.integers(2, 30), st.integers(1, 9))
def test_signatures(rng, n, d):
    values = rng.standard_normal((n, d))
    places = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    rows = np.mean(places**2, axis=1)
    expected = rows, np.mean(places * (places + rows[:, None]) + np.sqrt(places + 0.1), axis=0)
    for found, wanted in zip(signatures(values * 1e300), expected, strict=True):
        assert_allclose(found, wanted, atol=1e-9)


@given(generators, st.integers(1, 70), st.sampled_from([1e-3, 1, 30, 1e6]))
def test_gamma_surprises(rng, n, spread):
    z, skews = spread * rng.standard_normal(n), rng.uniform(0.05, 5, n)
    evidence.gamma_surprises(z, skews, out := np.empty(n))
    assert_allclose(out, naive.gamma_surprises(z, skews), 1e-9, 6e-3)


@given(generators, st.integers(1, 70), st.sampled_from([1, 30, 1e6]))
def test_log_sums(rng, n, spread):
    terms = spread * rng.standard_normal((7, n))
    evidence.log_sums(terms, np.array([0, 1, 5, 7]), out := np.empty((4, n)))
    parts = terms[:1], terms[1:5], terms[5:], terms
    assert_allclose(out, [np.logaddexp.reduce(part) for part in parts], 1e-12, 1e-9)


def test_a_nan_is_never_pooled_into_a_number():
    evidence.gamma_surprises(np.array([np.nan, 1]), np.ones(2), terms := np.empty(2))
    evidence.log_sums(terms[:, None], np.array([0, 2]), out := np.empty((2, 1)))
    assert np.isnan(out).all()
