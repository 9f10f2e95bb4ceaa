"""Tests of groups and of several blocks, beside hyppo's. Usage: groups.py [groups blocks levels]

hyppo's own permutation loop is slow. Its statistics are taken on standardised columns, and judged
against their null pooled over the trials, from one permutation each.
"""

from functools import partial

import numpy as np
import pandas as pd
from hyppo.d_variate import dHsic
from hyppo.ksample import KSample
from measure import heading, repeat, row, run
from scipy.stats import zscore

import smitest

TRIALS = 300
OPTIONS = {"n_resamples": 199, "stop_after": 11, "progress": False}


def differing(sizes, d, change, law="standard_normal"):
    """`change` makes the last group's rows from those of the law."""

    def draw(rng):
        parts = [getattr(rng, law)(size=(size, d)) for size in sizes]
        parts[-1] = change(parts[-1], rng)
        return np.vstack(parts), np.repeat(np.arange(len(sizes)), sizes)

    return draw


def first(change):
    return lambda x, rng: np.column_stack([change(x[:, :1], rng), x[:, 1:]])


def two_humps(x, rng):
    return 0.9 * rng.choice([-1, 1], x.shape) + 0.436 * x


def skewed(x, rng):
    return rng.exponential(size=x.shape) - 1


def long_tails(x, rng):
    return rng.standard_t(3, x.shape) / 3**0.5


GROUPS = {
    "shift: d = 1": differing([40, 40], 1, lambda x, rng: x + 0.6),
    "shift: d = 10": differing([40, 40], 10, lambda x, rng: x + 0.27),
    "shift: 3 unequal groups, d = 3": differing([60, 40, 20], 3, lambda x, rng: x + 0.5),
    "shift: Cauchy, d = 3": differing([50, 50], 3, lambda x, rng: x + 0.8, "standard_cauchy"),
    "spread: d = 1": differing([50, 50], 1, lambda x, rng: 1.6 * x),
    "spread: d = 10": differing([40, 40], 10, lambda x, rng: 1.17 * x),
    "spread: 4 groups, d = 3": differing([30] * 4, 3, lambda x, rng: 1.4 * x),
    "spread: a correlation, d = 2": differing(
        [60, 60], 2, lambda x, rng: x @ [[1, 0.65], [0, 0.76]]
    ),
    "shape: two humps, d = 1": differing([120, 120], 1, two_humps),
    "shape: skew, d = 1": differing([100, 100], 1, skewed),
    "shape: skew, 3 groups, d = 4": differing([70, 50, 70], 4, skewed),
    "shape: tails, d = 3": differing([80, 80], 3, long_tails),
    "sparse: shift in 1 of 50": differing([50, 50], 50, first(lambda x, rng: x + 0.85)),
    "sparse: spread in 1 of 20": differing([60, 60], 20, first(lambda x, rng: 2 * x)),
    "sparse: humps in 1 of 10": differing([200, 200], 10, first(two_humps)),
    "sparse: shift in 1 of 20, 3 groups": differing([40] * 3, 20, first(lambda x, rng: x + 0.85)),
}


def linked(n, count, d, last):
    """`last` gives the first column of the last block, from those of the others and noise."""

    def draw(rng):
        blocks = rng.standard_normal((count, n, d))
        blocks[-1, :, 0] = last(*blocks[:, :, 0])
        return list(blocks)

    return draw


def _common_cause(rng):
    return list(rng.standard_normal((4, 80, 1)) + 0.5 * rng.standard_normal((80, 1)))


def _xor(rng):
    a, b = rng.integers(2, size=(2, 60, 1))
    return [a, b, a ^ b ^ (rng.random((60, 1)) < 0.3)]


def _sum_mod_1(rng):
    a, b = rng.random((2, 80, 1))
    return [a, b, (a + b + 0.12 * rng.standard_normal((80, 1))) % 1]


BLOCKS = {
    "pairwise: linear": linked(80, 3, 1, lambda a, b, e: 0.4 * a + e),
    "pairwise: a sum": linked(80, 3, 1, lambda a, b, e: 0.3 * (a + b) + e),
    "pairwise: a common cause of 4": _common_cause,
    "pairwise: U-shape, 4 blocks": linked(100, 4, 1, lambda a, b, c, e: 0.45 * a * a + e),
    "pairwise: wave": linked(120, 3, 1, lambda a, b, e: np.sin(4 * a) + e),
    "pairwise: linear, d = 3": linked(100, 3, 3, lambda a, b, e: 0.5 * a + e),
    "joint: xor": _xor,
    "joint: signs": linked(100, 3, 1, lambda a, b, e: 0.6 * np.sign(a * b) + e),
    "joint: a sum modulo 1": _sum_mod_1,
    "joint: product, among 4": linked(100, 4, 1, lambda a, b, c, e: 0.55 * a * b + e),
    "joint: parity of 4": linked(150, 4, 1, lambda a, b, c, e: np.sign(a * b * c) + e),
    "joint: product, d = 2": linked(120, 3, 2, lambda a, b, e: 0.55 * a * b + e),
}


def group_trial(draw, rng):
    x, labels = draw(rng)
    ours, x = smitest.ksample_test(x, labels, **OPTIONS, rng=rng).pvalue, zscore(x)
    peers = [
        KSample(name).statistic(*(x[g == label] for label in np.unique(g)))
        for g in (labels, rng.permutation(labels))
        for name in ("Dcorr", "Hsic")
    ]
    return ours, *peers


def block_trial(draw, rng):
    blocks = draw(rng)
    ours = smitest.mutual_independence_test(blocks, n_resamples=99, stop_after=20, rng=rng).pvalue
    blocks = [zscore(block) for block in blocks]
    return ours, dHsic().statistic(*blocks), dHsic().statistic(*map(rng.permutation, blocks))


def powers(trial, draws, peers):
    table = {}
    for name, draw in draws.items():
        found = repeat(partial(trial, draw), TRIALS)
        observed, null = np.hsplit(found[:, 1:], 2)
        rivals = np.mean(observed > np.quantile(null, 0.95, axis=0), axis=0)
        table[name] = np.mean(found[:, 0] <= 0.05), *rivals
    frame = pd.DataFrame(table).T
    heading("power", "smitest", *peers)
    means = frame.groupby(frame.index.str.split(":").str[0], sort=False).mean()
    for name, figures in (*frame.iterrows(), *means.iterrows(), ("mean", frame.mean())):
        row(name, *(f"{figure:.2f}" for figure in figures))


def groups():
    powers(group_trial, GROUPS, ["energy", "MMD"])


def blocks():
    powers(block_trial, BLOCKS, ["dHsic"])


def levels():
    def trial(stratified, law, rng):
        labels = rng.permutation(np.repeat(np.arange(4), [8, 20, 60, 22]))
        strata = (labels + rng.integers(3, size=110)) // 2 * stratified
        options = {"strata": strata} if stratified else {}
        options |= {"progress": False, "rng": rng}
        a, b, c = law(rng, (3, 110, 1)) + 2 * strata[:, None]
        pairs = smitest.ksample_test(a + 9 * (labels == 3)[:, None], labels, **options).pairwise
        return (
            smitest.ksample_test(np.c_[a, b], labels, **OPTIONS | options).pvalue <= 0.05,
            smitest.ksample_test(np.c_[a, b], labels, method="gamma", **options).pvalue <= 0.05,
            (pairs.query("group2 < 3")["pvalue_corrected"] <= 0.05).any(),
            smitest.mutual_independence_test([a, b, c], n_resamples=99, **options).pvalue <= 0.05,
        )

    laws = {
        "normal": lambda rng, shape: rng.standard_normal(shape),
        "skewed counts": lambda rng, shape: rng.geometric(0.5, shape),
    }
    heading(
        "level, 1,000 trials",
        "groups",
        "with the gamma null",
        "pairs, beside a group that differs",
        "three blocks",
    )
    for name, law in laws.items():
        for stratified in False, True:
            rates = repeat(partial(trial, stratified, law), 1000).mean(axis=0)
            row(name + ", in strata" * stratified, *(f"{rate:.3f}" for rate in rates))


if __name__ == "__main__":
    run(groups, blocks, levels)
