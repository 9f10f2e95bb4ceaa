"""Generated formulas and frames, read by smitest, by statsmodels and by formulaic."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from smitest.inputs.formulas import model_matrices, read_sides

ROWS = 60
# Parts of one another, of functions' names, or no identifiers at all.
NAMES = ["age", "wage", "g", "og", "n", "a b", "a_b", "Sepal.Length", "2021", "class", "mass (g)"]
NUMERIC = ["{}", "{}", "np.log({})", "I({} ** 2)", "abs({})", "I({}.fillna(0))", "I({} > 2)"]
CATEGORICAL = ["{}", "C({})", "C({}, Sum)"]
ROLES = ["y", "u", "v", "w", "codes", "text", "unused"]


def generate(rng):
    """A frame whose columns are the roles, and an odd name for each."""
    frame = pd.DataFrame(rng.uniform(1, 3, (ROWS, len(ROLES))), columns=ROLES)
    frame["text"] = rng.choice(["north", "south", "west"], ROWS)
    frame["codes"] = rng.integers(3, size=ROWS)
    for role in "y", "u", "w", "text", "unused":
        frame[role] = frame[role].mask(rng.random(ROWS) < rng.choice([0, 0.1]))
    indexes = rng.permutation(ROWS), rng.integers(20, size=ROWS), rng.permutation(ROWS).astype(str)
    names = dict(zip(ROLES, rng.permutation(NAMES).tolist(), strict=False))
    return frame.set_axis(indexes[rng.integers(3)]), names


def draw_terms(rng):
    """Distinct terms, with each column as ``{role}``."""
    factors = [str(rng.choice(NUMERIC)).format(f"{{{role}}}") for role in "uvw"]
    factors += [str(rng.choice(CATEGORICAL)).format("{text}"), "C({codes})"]
    chosen = {frozenset(rng.choice(5, rng.integers(1, 3), replace=False)) for _ in range(3)}
    return [":".join(factors[j] for j in term) for term in sorted(map(sorted, chosen))]


def plain(template):
    return template.format(**{role: role for role in ROLES})


def quoted(template, names):
    return template.format(**{role: f"`{name}`" for role, name in names.items()})


@pytest.mark.parametrize("seed", range(200))
def test_model_matrices_are_those_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    frame, names = generate(rng)
    right = " + ".join(rng.permutation(draw_terms(rng))) + rng.choice(["", "", " - 1", " + 0"])
    template = rng.choice(["{y}", "np.log({y})"]) + " ~ " + right
    model = smf.ols(plain(template), frame.reset_index(drop=True))

    endog, exog = model_matrices(quoted(template, names), frame.rename(columns=names))
    assert endog.index.equals(frame.index)
    assert exog.index.equals(frame.index)
    complete = endog.notna().all(axis=1).to_numpy() & exog.notna().all(axis=1).to_numpy()
    assert np.flatnonzero(complete).tolist() == model.data.row_labels.tolist()
    assert_allclose(endog[complete].iloc[:, 0], model.endog)
    found = exog[complete].to_numpy()
    assert found.shape == model.exog.shape
    # The engines code a full-rank Sum contrast differently, but must span the same space.
    ranks = map(np.linalg.matrix_rank, (found, model.exog, np.hstack([found, model.exog])))
    assert len(set(ranks)) == 1
    if "Sum" not in template:
        assert_allclose(found, model.exog)


def encoded(frame):
    """Labels as indicators, as formulaic gives them."""
    parts = [pd.get_dummies(c) if c.dtype.kind == "O" else c for _, c in frame.items()]
    return pd.concat(parts, axis=1).to_numpy(float)


@pytest.mark.parametrize("seed", range(200))
def test_sides_are_those_of_formulaic(seed):
    rng = np.random.default_rng(seed)
    frame, names = generate(rng)
    terms = draw_terms(rng)
    left = str(rng.choice(["{y}", "np.log({y})"]))
    data = frame.rename(columns=names)

    x, y, _ = read_sides(quoted(f"{left} ~ {' + '.join(terms)}", names), data, {}, ())
    rows = frame.reset_index(drop=True)
    matrices = [formulaic.model_matrix(plain(f"{term} - 1"), rows) for term in (left, *terms)]
    expected = pd.concat([pd.DataFrame(matrix) for matrix in matrices], axis=1, join="inner")
    assert x.index.equals(frame.index)
    found = pd.concat([side.reset_index(drop=True) for side in (y, x)], axis=1).dropna()
    assert found.index.tolist() == expected.index.tolist()
    assert_allclose(encoded(found), expected.to_numpy(float))

    x = read_sides(quoted(f"{left} ~ . - {{unused}} | {terms[0]}", names), data, {}, ())[0]
    used = formulaic.Formula(plain(f"{left} + {{unused}} + {terms[0]}")).required_variables
    assert x.equals(data[[names[role] for role in ROLES if role not in used]])
