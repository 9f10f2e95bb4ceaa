"""Causal discovery and feature selection. Usage: discovery.py [skeletons selection]"""

import time
from functools import partial

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from measure import heading, repeat, row, run
from scipy.stats import zscore
from sklearn.datasets import make_friedman1

import smitest
from smitest.sklearn import SelectSMI

LINKS = lambda v: v, np.tanh, lambda v: np.sin(2 * v), np.abs, lambda v: np.minimum(v * v, 4)


def random_graph(rng, nodes=8, n=1000):
    """Each edge is there with chance 0.3, and adds one of `LINKS`."""
    edges, data = np.triu(rng.random((nodes, nodes)) < 0.3, 1), rng.standard_normal((n, nodes))
    for child in range(nodes):
        for parent in np.flatnonzero(edges[:, child]):
            weight = rng.choice([-1, 1]) * rng.uniform(0.5, 1.2)
            data[:, child] += weight * zscore(LINKS[rng.integers(len(LINKS))](data[:, parent]))
        data[:, child] = zscore(data[:, child])
    return data, edges


def skeleton(tests, rng):
    """For each test, on one core: the false edges, the missed ones, and the seconds."""
    smitest.causal.register()
    (data, edges), rows = random_graph(rng), []
    for columns in 2, 3:  # load the kernels
        pc(data[:200, :1] + data[:200, :columns], indep_test="smi", show_progress=False)
    for test in tests:
        began = time.perf_counter()
        found = np.triu(pc(data, 0.05, test, show_progress=False).G.graph != 0)
        rows.append((np.sum(found & ~edges), np.sum(edges & ~found), time.perf_counter() - began))
    return rows


def skeletons(tests=("smi", "kci", "fisherz")):
    heading("PC at 0.05, mean of 20 graphs", "false edges", "missed edges", "seconds")
    for test, figures in zip(tests, repeat(partial(skeleton, tests), 20).mean(axis=0), strict=True):
        row(test, *figures)


def selection():
    def trial(rng):
        x, y = make_friedman1(500, 98, noise=1, random_state=int(rng.integers(2**31)))
        x, found = np.column_stack([x, x[:, [0, 3]] + 0.02 * rng.standard_normal((500, 2))]), []
        for redundancy in False, True:
            kept = SelectSMI(redundancy=redundancy).fit(x, y).support_
            copies = kept[:5] + np.array([kept[98], 0, 0, kept[99], 0], int)
            found.append(((copies > 0).all(), (copies == 1).all(), kept[5:98].sum()))
        return found

    heading("40 data sets", "all five inputs", "and one of each copy", "noise columns")
    for name, figures in zip(["plain", "redundancy"], repeat(trial, 40).mean(axis=0), strict=True):
        row(name, *figures)


if __name__ == "__main__":
    run(skeletons, selection)
