"""Each kernel that scores orders abreast, against the plain sums that it stands for."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from smitest.kernels import products
from smitest.kernels.abreast import PAIR, PROGRESS
from smitest.kernels.graphs import edge_products, nearest_rows
from smitest.kernels.matrices import stacked_products
from smitest.kernels.overlaps import OVERLAP_RUNS, SIDE, window_overlaps
from smitest.kernels.windows import window_sums
from smitest.statistics.adaptive.boards import Batch
from smitest.statistics.adaptive.features import as_quads
from smitest.statistics.adaptive.neighbourhoods import build_windows
from smitest.statistics.adaptive.sides import cell_words

generators = st.integers(0, 2**32).map(np.random.default_rng)
sizes, widths = st.integers(2, 300) | st.just(4500), st.integers(1, 9)
COUNT = 19  # orders: more than one group of them


def some_orders(rng, n):
    rows = np.arange(n, dtype=np.int32)
    return Batch.of(np.array([rows, *(rng.permutation(n) for _ in range(COUNT - 1))]), rows, rows)


def check(rng, batch, expected, write):
    """`expected` is shaped (orders, views, pairs). Random scales let any pair lead."""
    expected = np.reshape(expected, (COUNT, len(expected[0]), -1))
    scales = np.ones((*expected.shape[1:], 4), np.float32)
    scales[..., 0], scales[..., 1] = 0, rng.uniform(0.2, 1, expected.shape[1:])
    write(scales, board := batch.blank_board(len(scales)))
    progress, found = (expected * scales[..., 1]).transpose(1, 2, 0), board[:, :, :COUNT]
    close = {"rtol": 2e-4, "atol": 1e-4 * (1 + np.abs(progress).max())}
    assert_allclose(found[:, PROGRESS], progress.max(axis=1), **close)
    named = np.take_along_axis(progress, found[:, PAIR, None].astype(int), axis=1)[:, 0]
    assert_allclose(named, progress.max(axis=1), **close)


@given(generators, st.integers(1, 50))
def test_interleave(rng, n):
    (x_rows, y_places) = some_orders(rng, n).orders[1:3].astype(np.int32)
    orders = some_orders(rng, n).orders
    batch, expected = Batch.of(orders, x_rows, y_places), y_places[orders[:, x_rows]]
    assert_array_equal(batch.forward.mT.reshape(-1, n)[:COUNT], expected)
    assert_array_equal(batch.backward.mT.reshape(-1, n)[:COUNT], expected.argsort(axis=1))


@given(generators, sizes, widths, widths)
def test_products(rng, n, dx, dy):
    x, y = (rng.standard_normal((d, n), np.float32) for d in (dx, dy))
    batch, a, b = some_orders(rng, n), as_quads(x), as_quads(y)
    matrices = np.array([x.astype(float) @ y[:, order].T for order in batch.orders])
    check(
        rng,
        batch,
        matrices[:, None] ** 2,
        lambda *to: products.single_products(a, b, dx, dy, batch.forward, *to),
    )

    u, v = (rng.random((2, 4 * len(q)), np.float32).round(1) for q in (a, b))
    summed = np.einsum("vi,bij,vj->bv", u[:, :dx], matrices**2, v[:, :dy])
    check(rng, batch, summed, lambda *to: products.summed_products(a, b, u, v, batch.forward, *to))

    out = np.empty(batch.forward[:, 0].size, np.float32)
    products.top_singular_values(a, b, dx + dx % 2, batch.forward, out)
    squares = np.linalg.svd(matrices, compute_uv=False) ** 2
    powers = (squares / squares[:, :1]) ** 16
    assert_allclose(out[:COUNT], np.sum(squares * powers, axis=1) / powers.sum(axis=1), 2e-3, 1e-4)


@given(generators, st.integers(2, 70))
def test_stacked_products(rng, n):
    a, b = rng.standard_normal((2, n, n, 8), np.float32)
    a = np.pad(a * np.tri(n, dtype=np.float32)[:, :, None], ((0, 0), (0, 3), (0, 0)))
    batch = some_orders(rng, n)
    expected = [np.sum(a[:, :n] * b[order][:, order], axis=(0, 1))[:7] for order in batch.orders]
    check(
        rng, batch, expected, lambda *to: stacked_products(a, b, batch.forward, batch.backward, *to)
    )


@given(generators, st.integers(4, 300))
def test_stratum_products(rng, n):
    (x, y), batch = rng.standard_normal((2, 3, n), np.float32), some_orders(rng, n)
    edges, weights = np.array([0, 1, n // 2, n]), rng.random(4, np.float32)
    parts = [slice(a, b) for a, b in zip([*edges[:-1], 0], [*edges[1:], n], strict=True)]
    squares = [[np.sum((x[:, p] @ y[:, o[p]].T) ** 2) for p in parts] for o in batch.orders]
    expected = np.array(squares) @ (weights * [1, 1, 1, -1])
    arrays = as_quads(x), as_quads(y), edges, weights, batch.forward
    check(rng, batch, expected[:, None], lambda *to: products.stratum_products(*arrays, *to))


@settings(max_examples=20)
@given(generators, sizes, widths)
def test_window_sums(rng, n, width):
    cells = rng.integers(0, 32, (2, n), np.uint8)
    features = rng.standard_normal((width, n), np.float32)
    batch, windows = some_orders(rng, n), build_windows(cells, 32, (5, 2))
    flags = [[naive.memberships(row, 32, run) for row in cells] for run in (5, 2)]
    expected = [
        [[np.sum((features[:, o] @ f) ** 2, 1) for f in both] for both in flags]
        for o in batch.orders
    ]
    arrays = windows.members, windows.bounds, 5, as_quads(features), width, batch.forward
    check(rng, batch, expected, lambda *to: window_sums(*arrays, *to))


@settings(max_examples=20)
@given(generators, sizes, st.integers(1, 3), st.sampled_from([2, SIDE]))
def test_window_overlaps(rng, n, width, levels):
    x, batch = rng.integers(0, levels, (2, n), np.uint8), some_orders(rng, n)
    y = np.vstack([x[:1], rng.integers(0, SIDE, (width - 1, n), np.uint8)])  # a copy fills a cell
    u, v = (
        [[naive.memberships(row, SIDE, run) for row in side] for run in OVERLAP_RUNS]
        for side in (x, y)
    )
    expected = [
        [[np.sum(((a - a.mean(axis=0)).T @ b[o]) ** 2) for a in u[r] for b in v[r]] for r in (0, 1)]
        for o in batch.orders
    ]
    a, b = (build_windows(side, SIDE, OVERLAP_RUNS) for side in (x, y))
    arrays = a.members, a.bounds, np.float32(a.sizes / n), cell_words(y), np.float32(b.sizes)
    check(rng, batch, expected, lambda *to: window_overlaps(*arrays, batch.forward, *to))


@given(generators, st.integers(1, 100))
def test_edge_products(rng, n):
    edges, features = rng.integers(n, size=(50, 2), dtype=np.int32), rng.random((8, n), np.float32)
    batch, expected = some_orders(rng, n), np.zeros((COUNT, 2, 24))
    for found, order in zip(expected, batch.orders, strict=True):
        parts = np.split(features.T[order][edges].prod(axis=1), [20, 20])
        found[0], found[1, 0] = np.ravel([part.sum(axis=0) for part in parts]), parts[0].sum()
    arrays = edges, np.array([0, 20, 20, 50]), as_quads(features), batch.forward
    check(rng, batch, expected, lambda *to: edge_products(*arrays, *to))


@given(generators, st.integers(5, 64), widths, st.integers(1, 4))
def test_nearest_rows(rng, n, d, k):
    columns, out = np.full((d, 64), 1e15, np.float32), np.empty((n, k), np.int64)
    columns[:, :n] = rng.standard_normal((d, n))
    nearest_rows.alone(columns, out)
    distances = naive.euclidean(columns[:, :n].T)
    assert np.take_along_axis(distances, out, 1) == pytest.approx(
        np.sort(distances)[:, 1 : k + 1], 1e-5
    )
