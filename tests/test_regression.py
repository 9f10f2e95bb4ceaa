"""The regression on covariates, and the products that are flipped."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from smitest.designs.regression.basis import Basis
from smitest.designs.regression.fitting import Regression, regress
from smitest.designs.regression.material import Material
from smitest.designs.regression.multiplying import Adjustment
from smitest.designs.regression.selection import Selector
from smitest.designs.regression.terms import Candidate, Dictionary
from smitest.inputs.labels import crossed
from smitest.resampling.flips import Signs

SHAPES = {
    "wave": lambda z: 2 * np.sin(6 * z[0]),
    "jump": lambda z: 3.0 * (z[0] > 0.4),
    "product": lambda z: z[1] * z[2],
    "triple": lambda z: z[0] * z[1] * z[2],
    "corner": lambda z: 3.0 * (z[0] > 0.3) * (z[3] < 0),
    "ridge": lambda z: 2 * np.cos(z[0] - 0.5 * z[1] + 0.7 * z[3]),
    "largest": lambda z: 2 * z.max(axis=0),
}


@given(st.integers(0, 2**32).map(np.random.default_rng), st.booleans(), st.booleans())
def test_products_match_their_twin(rng, stratified, clustered):
    x, y, z, w = rng.exponential(size=(4, 60))
    strata = crossed(rng.integers(4, size=60) * stratified)
    units = crossed(rng.integers(15, size=60)) if clustered else np.arange(60)
    design, basis = np.eye(strata.max() + 1)[strata], Basis(strata if stratified else None, 60)
    basis.extend(basis.novel(np.array([z, w])))
    if stratified:
        basis.extend_locally(basis.within_strata(w[None]))
    design = np.column_stack([design, z, design * w[:, None]])
    adjustment = Adjustment(Regression(basis, None, None, None), units, z[:, None])
    sides = adjustment.clean([x[None]]), adjustment.clean([y[None]])
    found = adjustment.products(*sides, np.array([[0, 0]]))
    observed, terms = naive.flipped_products(x, y, design, units)
    assert basis.free == 60 - np.linalg.matrix_rank(design)
    assert_allclose(found.observed.item(), observed)
    assert_allclose(found.terms.ravel(), terms, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shared_mean_is_removed(rng, shape):
    z, noise = rng.standard_normal((4, 600)), rng.standard_normal((2, 600))
    x, y = SHAPES[shape](z) + noise
    fit = regress(x[:, None], y[:, None], z.T, z.T[:, :0], None, None)
    assert np.square(fit.basis.remove(SHAPES[shape](z)[None])).mean() < 0.03
    assert fit.basis.free > 300


def oblique_kinks(rng, n, d):
    z = rng.standard_normal((n, d))
    return z, np.abs(z @ np.linalg.qr(rng.standard_normal((d, 2))).Q).sum(axis=1)


def test_shared_kinks_along_two_oblique_directions_are_removed(rng):
    """What is left of the mean adds its variance, times the root of the rows, to the z-score."""
    biases = []
    for _ in range(5):
        z, mean = oblique_kinks(rng, 1000, 30)
        x, y = mean[:, None] + rng.standard_normal((2, 1000, 1))
        fit = regress(x, y, z, z[:, :0], None)
        biases.append(np.square(fit.basis.remove(mean[None])).sum() / fit.basis.free**0.5)
    assert np.median(biases) < 1.2


def test_one_oblique_curve_among_many_covariates_does_not_bring_in_endless_others(rng):
    z = rng.standard_normal((50, 2000))
    basis, dictionary = Basis(None, 2000), Dictionary(Material(z))
    dictionary.use_indices(z[:0])
    dictionary.note_taken(Candidate(99, 0, ("ridge", 0), None), 10, shared=True)
    selector = Selector(basis, None, serial=False)
    for x, y in rng.standard_normal((4, 2, 1, 2000)):
        selector.grow(dictionary, x, y)
    assert len(selector.interactions) <= 4


def test_noise_takes_few_terms(rng):
    draws = rng.standard_normal((10, 400, 7))
    fits = [regress(d[:, :1], d[:, 1:2], d[:, 2:], d[:, :0], None, None) for d in draws]
    assert np.median([400 - fit.basis.free for fit in fits]) <= 8


def test_signs_are_fair_and_do_not_depend_on_the_batches():
    whole = Signs(70).draw(np.random.default_rng(0), 2000)
    rng = np.random.default_rng(0)
    assert np.array_equal(whole, np.vstack([Signs(70).draw(rng, size) for size in (3, 1997)]))
    signs = naive.signs(whole, 70)
    assert np.abs(signs.T @ signs / 2000 - np.eye(70)).max() < 0.11
