"""Replace a single column's values by those of a standard shape that is nearly the same.

The choice depends on the margin alone, so the test stays exact. Columns of one shape then differ
only in their order, and share one prepared side and one null distribution.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ...inputs.scaling import unit_rows
from ...runtime.caches import memoised

NO_TEMPLATE = -1
TEMPLATE_ROWS = range(100, 20_001)  # with fewer rows, ranks in place of values cost power
_LONGEST_TIE = 0.08  # of the rows; shorter ties are broken by chance
_CLIP = 1.75  # times the range of the middle 80%: 4.5 standard deviations of a normal law
# Correlations with a shape, plus one over the rows: at which a simple one is taken, and the least.
_GOOD_BODY, _FAIR_BODY, _GOOD_TAILS, _FAIR_TAILS = 0.99, 0.975, 0.96, 0.9
_WILDER = 1.35  # than a shape's extremes, that a column's may be
_SKEWS, _KURTOSES = (0.25, 0.5, 0.8, 1.2, 1.8), (0.2, 0.5, 1.0)  # Tukey's g and h
_TAILS = 0.0, 0.15, 0.3, 0.5, 0.8, 1.3, 2.2  # h on either side
_N_BODIES = 2 + 2 * len(_SKEWS) + len(_KURTOSES)


def choose_templates(ordered: NDArray) -> NDArray:
    """For each sorted column a code, which names a shape for its body and one for its tails."""
    m, n = ordered.shape
    run = max(2, int(_LONGEST_TIE * ordered.shape[1]))
    codes = np.full(m, NO_TEMPLATE)
    if n not in TEMPLATE_ROWS:
        return codes
    fit = np.flatnonzero((ordered[:, run:] != ordered[:, :-run]).all(axis=1))
    bodies, wholes = _standardised(ordered[fit])
    body = _choose_bodies(bodies)
    tails = _choose_tails(wholes, body)
    usable = (body != NO_TEMPLATE) & (tails != NO_TEMPLATE)
    codes[fit[usable]] = (tails * _N_BODIES + body)[usable]
    return codes


def _choose_bodies(columns: NDArray) -> NDArray:
    """The simplest shape that is good, or else the best if that is fair."""
    n = columns.shape[1]
    likeness = columns @ _shapes(n)[1].T / n + 1 / n
    good = likeness > _GOOD_BODY
    best = np.where(likeness.max(axis=1) > _FAIR_BODY, likeness.argmax(axis=1), NO_TEMPLATE)
    return np.where(good.any(axis=1), good.argmax(axis=1), best)


def _choose_tails(columns: NDArray, bodies: NDArray) -> NDArray:
    """The body's own if they are good, or else the best that reach as far as the column's."""
    n = columns.shape[1]
    shapes, tails = _shapes(n)[2], bodies.copy()
    reach = _WILDER * shapes[:, [0, -1]] / columns[:, None, [0, -1]]
    reaches = (reach > 1).all(axis=2)
    good = np.vecdot(columns, shapes[bodies]) / n + 1 / n >= _GOOD_TAILS
    wild = ~(good & reaches[np.arange(len(columns)), bodies])
    likeness = (columns[wild] @ shapes.T / n + 1 / n) * reaches[wild]
    tails[wild] = np.where(likeness.max(axis=1) > _FAIR_TAILS, likeness.argmax(axis=1), NO_TEMPLATE)
    return tails


def template_values(code: int, n: int) -> tuple[NDArray, NDArray]:
    """In order: the values for the views that clip, and for those that do not."""
    tails, body = divmod(code, _N_BODIES)
    return _shapes(n)[0][body], _shapes(n)[0][tails]


@memoised
def _shapes(n: int) -> tuple[NDArray, NDArray, NDArray]:
    """The values of every shape, the simplest first; and as `_standardised` gives them."""
    z = ndtri((np.arange(n) + 0.625) / (n + 0.25))
    shapes = [z, ndtr(z), *(np.expm1(sign * g * z) * sign for g in _SKEWS for sign in (1, -1))]
    shapes += [z * np.exp(h * z * z / 2) for h in _KURTOSES]
    shapes += [z * np.exp(np.where(z < 0, a, b) * z * z / 2) for a in _TAILS for b in _TAILS]
    bodies, wholes = _standardised(np.array(shapes))
    return np.array(shapes), bodies[:_N_BODIES], wholes


def _standardised(ordered: NDArray) -> tuple[NDArray, NDArray]:
    """With their outliers pulled in, and as they are."""
    n, halves = ordered.shape[1], ordered * 0.5  # whose differences cannot overflow
    spreads = halves[:, n - 1 - n // 10, None] - halves[:, n // 10, None]
    with np.errstate(over="ignore"):
        values = ((halves - halves[:, n // 2, None]) / spreads).astype(np.float32).clip(-1e15, 1e15)
    return unit_rows(values.clip(-_CLIP, _CLIP)), unit_rows(values)
