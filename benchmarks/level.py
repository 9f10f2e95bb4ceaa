"""Rejection rates under independence. Usage: level.py [permutation gamma screens]"""

from dataclasses import replace
from functools import partial

import numpy as np
from measure import bound, heading, repeat, row, run

import smitest
from smitest.nulls import choose_null
from smitest.resampling.batches import resample
from smitest.resampling.schemes import WithinGroups
from smitest.resampling.statistic import Scores, Statistic

LAWS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "3 levels": lambda rng, shape: rng.integers(0, 3, shape),
    "85% zeros": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.15),
}
LEVELS = np.array([0.05, 0.01, 0.001])


def permutation():
    def trial(law, n, rng):
        x, y = law(rng, (2, n, 3))
        options = {"n_resamples": 99, "stop_after": 6, "progress": False, "rng": rng}
        tests = (
            smitest.smi_test,
            partial(smitest.smi_test, estimator="ksg", n_slices=20),
            smitest.hsic_test,
            smitest.dcor_test,
        )
        return [test(x, y, **options).pvalue <= 0.05 for test in tests]

    heading("d = 3, 2,000 trials", "adaptive", "KSG", "HSIC", "dCor")
    for (name, law), n in zip(list(LAWS.items())[:3] * 2, [50] * 3 + [160] * 3, strict=True):
        rates = repeat(partial(trial, law, n), 2000).mean(axis=0)
        row(f"{name}, n = {n}", *(f"{rate:.3f}" for rate in rates))


class Replay(Statistic):
    """Draws a statistic's values from a stored sample of its permutation null.

    Under independence the observed value is one more such draw, so one data set gives many trials.
    """

    def __init__(self, statistic, rng):
        orders = WithinGroups(None, statistic.nobs).draw(rng, 3000)
        self._values, self._law, self._rng = statistic.evaluate(orders).tested, statistic.law(), rng
        self.nobs, self.cost = 1, statistic.cost
        self.rounding, self.tail_beyond = statistic.rounding, statistic.tail_beyond

    def law(self):
        return self._law

    def draw(self, rng, size):
        return np.empty((size, 0))

    def evaluate(self, orders):
        return Scores(self._rng.choice(self._values, len(orders)))


def far_tail():
    """The default test's closed-form law, against 8 million orders of 16 data sets."""

    def trial(law, n, d, rng):
        statistic, method = bound(*law(rng, (2, n, d)))
        null = resample(statistic, method.plan.scheme, rng, 500_000).tested
        return np.mean(statistic.law().tail(null)[:, None] <= levels, axis=0) / levels

    levels = np.array([1e-3, 1e-4, 1e-5])
    heading("rejected over the level", "0.001", "0.0001", "0.00001")
    for name in "normal", "Cauchy":
        for n, d in (100, 1), (200, 3):
            row(
                f"{name}, n = {n}, d = {d}",
                *repeat(partial(trial, LAWS[name], n, d), 16).mean(axis=0),
            )


def gamma():
    def trial(name, law, n, d, rng):
        while True:
            x, y = law(rng, (2, n, d))
            if np.ptp(x, axis=0).any() and np.ptp(y, axis=0).any():
                break
        options = {"n_slices": 8, "n_resamples": 159} if name == "ksg" else {}
        standardize = name in ("adaptive", "ksg")
        statistic, method = bound(
            x, y, estimator=name, method="gamma", standardize=standardize, **options
        )
        replay = Replay(statistic, rng)
        if (found := replay.law()) is not None and not found.needs_counting:
            return np.mean(found.tail(replay._values[:, None]) <= LEVELS, axis=0)
        null, plan = choose_null(method.settings), replace(method.plan, scheme=replay)
        return np.mean(
            [null.pvalue(replay, plan, rng).pvalue <= LEVELS for _ in range(1500)], axis=0
        )

    heading("% rejected at 5%, 1%, 0.1%", "adaptive", "KSG", "HSIC", "dCor")
    for label, law in LAWS.items():
        for n, d in (30, 1), (30, 5), (200, 1), (200, 5):
            rates = (
                repeat(partial(trial, name, law, n, d), 24).mean(axis=0)
                for name in ("adaptive", "ksg", "hsic", "dcor")
            )
            row(
                f"{label}, n = {n}, d = {d}",
                *("{:.1f}, {:.2f}, {:.2f}".format(*100 * rate) for rate in rates),
            )
    rate = repeat(partial(trial, "adaptive", LAWS["normal"], 50, 60), 24).mean(axis=0)
    row("normal, n = 50, d = 60", "{:.1f}, {:.2f}, {:.2f}".format(*100 * rate), "", "", "")


def screens():
    def trial(columns, signals, rng):
        x, noise = rng.standard_normal((200, columns)), rng.standard_normal(200)
        y = np.cos(2 * x[:, 0]) + 0.7 * noise
        x[:, 1:signals] = x[:, :1] + 0.2 * x[:, 1:signals]
        found = np.array(smitest.screen(x, y, n_jobs=1, progress=False, rng=rng).rejected)
        return np.sum(found < signals) / signals, np.sum(found >= signals) / max(len(found), 1)

    heading("n = 200, FDR 0.05", "signals found", "false discovery rate", "its standard error")
    for columns, signals, count in (2000, 1, 8), (30, 3, 304):
        found, false = repeat(partial(trial, columns, signals), count).T
        row(
            f"{signals} of {columns:,} columns, {count} repeats",
            found.mean(),
            false.mean(),
            false.std() / count**0.5,
        )


if __name__ == "__main__":
    run(permutation, far_tail, gamma, screens)
