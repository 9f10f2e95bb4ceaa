"""Adjust the p-values of many tests."""

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_choice

MAX_T = "max_t"


def check_correction(correction: str) -> str:
    """The name as given, but for aliases of the one correction that needs more resamples."""
    from statsmodels.stats.multitest import multitest_alias

    name = check_choice("correction", str(correction).lower(), [MAX_T, *multitest_alias])
    return "fdr_by" if multitest_alias.get(name) == "fdr_by" else name


def correct(pvalues: NDArray, correction: str, alpha: float) -> NDArray:
    """By statsmodels' `multipletests`."""
    from statsmodels.stats.multitest import multipletests

    with np.errstate(divide="ignore"):  # some corrections divide by 1 - p
        return multipletests(pvalues, alpha, method=correction)[1].clip(max=1)


def holm(pvalues: NDArray) -> NDArray:
    """statsmodels' own runs the garbage collector, which can take a second."""
    order = np.argsort(pvalues, kind="stable")
    stepped = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[np.argsort(order)]


def strictest_threshold(n_tests: int, correction: str, alpha: float) -> float:
    return alpha / n_tests / (np.log(n_tests) + 1 if correction == "fdr_by" else 1.0)


def correction_in_words(correction: str) -> str:
    from statsmodels.stats.multitest import multitest_alias, multitest_methods_names

    if correction == MAX_T:
        return "step-down max-T (family-wise error)"
    if multitest_alias[correction] == "lfdr":
        return "support line (local false discovery rate)"
    name = multitest_methods_names[multitest_alias[correction]]
    rate = "false discovery rate" if name.startswith("FDR") else "family-wise error"
    return f"{name.removeprefix('FDR ')} ({rate})"


def step_down_max_t(scores: NDArray) -> NDArray:
    """Westfall and Young's adjustment. A row is a test: its observed score, then shared resamples."""
    order = np.argsort(scores[:, 0], kind="stable")
    largest = np.maximum.accumulate(scores[order], axis=0)
    observed = scores[order, :1]
    shares = np.mean(largest >= observed - 1e-4 * (1 + np.abs(observed)), axis=1)
    return np.maximum.accumulate(shares[::-1])[::-1][np.argsort(order)]
