"""Speed against peers. Usage: speed.py [agreement estimate tests gamma trees threads screens]"""

import dcor
import ennemi
import numpy as np
from hyppo.independence import Dcorr
from measure import heading, row, run, seconds
from scipy.spatial import KDTree
from scipy.special import digamma

import smitest
from smitest.estimators.neighbours import ksg_information
from smitest.estimators.slices import Slicer
from smitest.inputs.scaling import rescale

QUIET = {"rng": 0, "progress": False}


def dependent(n, d=10):
    x, noise = np.random.default_rng(n).standard_normal((2, n, d))
    return x, 0.3 * x + noise


def versus(name, ours, peer):
    row(name, ours, peer, f"{peer / ours:.1f}")


def per_slice(estimate_slice, blocks, width, count):
    """A peer's seconds for one slice, projection included."""
    rng = np.random.default_rng(0)

    def loop():
        for _ in range(count):
            frames = [np.linalg.qr(rng.standard_normal((b.shape[1], width))).Q for b in blocks]
            estimate_slice(*(block @ frame for block, frame in zip(blocks, frames, strict=True)))

    return seconds(loop, repeats=2) / count


def dcor_seconds(x, y):
    """For 999 permutations; past n = 1,000, extrapolated from 20 and 60."""

    def timed(count, repeats):
        test = dcor.independence.distance_covariance_test
        return seconds(lambda: test(x, y, num_resamples=count), repeats, warm=False)

    timed(2, 1)
    if len(x) <= 1000:
        return timed(999, 2)
    few, more = timed(20, 1), timed(60, 1)
    return few + (more - few) * (999 - 20) / 40


def agreement():
    """The timed programs compute the same things."""
    x, y = dependent(1000)
    slicer, gaps = Slicer([rescale(x, False), rescale(y, False)]), []
    (slices,) = slicer.sort(next(slicer.draws(np.random.default_rng(0), 50)))
    ours = ksg_information(slices, 1, np.arange(1000, dtype=np.int32)[None], 3)[0]
    u, v = np.take_along_axis(slices.values, slices.ranks, axis=2)
    for s, value in enumerate(ours):
        gaps.append(abs(value - ennemi.estimate_mi(v[s], u[s], k=3, preprocess=False).item()))
    heading("largest difference", "KSG on 50 slices, from ennemi", "dCor, from dcor")
    row(
        "n = 1,000",
        max(gaps),
        abs(smitest.dcor_test(x, y).statistic - dcor.distance_correlation(x, y)),
    )


def estimate():
    heading("smi, d = 10, 1,000 slices", "ours, s", "ennemi loop, s", "ratio")
    for n, count, repeats in (1000, 100, 15), (100_000, 2, 2):
        x, y = dependent(n)
        peer = per_slice(lambda u, v: ennemi.estimate_mi(v[:, 0], u[:, 0], k=3), (x, y), 1, count)
        versus(f"n = {n:,}", seconds(lambda: smitest.smi(x, y, **QUIET), repeats), 1000 * peer)


def tests():
    heading("d = 10, 999 permutations", "ours, s", "peer, s", "ratio")
    for n in 200, 1000, 4000:
        x, y = dependent(n)
        ours, peer = seconds(lambda: smitest.smi_test(x, y, **QUIET)), dcor_seconds(x, y)
        versus(f"smi_test against dcor, n = {n:,}", ours, peer)
        if n == 1000:
            versus(
                "dcor_test against dcor, n = 1,000",
                seconds(lambda: smitest.dcor_test(x, y, **QUIET)),
                peer,
            )
            Dcorr().test(x[:30], y[:30], reps=1000, auto=False)
            peer = seconds(lambda: Dcorr().test(x, y, reps=999, auto=False), 1, warm=False)
            versus("smi_test against hyppo Dcorr, n = 1,000", ours, peer)


def gamma():
    x, y = dependent(1000)
    heading("n = 1,000, d = 10", "gamma, s", "999 permutations, s", "ratio")
    for name, test, options, repeats in (
        ("adaptive", smitest.smi_test, {}, 7),
        ("KSG", smitest.smi_test, {"estimator": "ksg"}, 1),
        ("HSIC", smitest.hsic_test, {}, 7),
        ("dCor", smitest.dcor_test, {}, 7),
    ):
        times = [
            seconds(lambda: test(x, y, method=method, **options, **QUIET), repeats, repeats > 1)
            for method in ("gamma", "permutation")
        ]
        versus(name, *times)
    row("hyppo Dcorr, chi-square shortcut", seconds(lambda: Dcorr().test(x, y, auto=True)), "", "")


def tree_ksg(joint, *margins):
    """Mean digamma counts in each margin, which is all that KSG and its conditional form need."""
    radii = KDTree(joint).query(joint, 4, p=np.inf)[0][:, 3] - 1e-12
    counts = (KDTree(m).query_ball_point(m, radii, p=np.inf, return_length=True) for m in margins)
    return [digamma(count).mean() for count in counts]


def trees():
    x, y = dependent(2000)
    z = x + y + np.random.default_rng(0).standard_normal(x.shape)
    heading("n = 2,000, d = 10, 1,000 slices", "ours, s", "SciPy k-d tree loop, s", "ratio")
    peer = per_slice(lambda u, v: tree_ksg(np.hstack([u, v]), u, v), (x, y), 2, 30)
    versus("slice_dim=2", seconds(lambda: smitest.smi(x, y, slice_dim=2, **QUIET), 3), 1000 * peer)

    def conditional(u, v, w):
        return tree_ksg(np.hstack([u, v, w]), np.hstack([u, w]), np.hstack([v, w]), w)

    peer = per_slice(conditional, (x, y, z), 1, 30)
    versus(
        "conditional_smi",
        seconds(lambda: smitest.conditional_smi(x, y, z, **QUIET), 3),
        1000 * peer,
    )


def threads():
    heading("d = 10", "2 threads, s", "1 thread, s", "ratio")
    for function in smitest.smi, smitest.smi_test:
        for n in 1000, 10_000:
            x, y = dependent(n)
            times = [
                seconds(lambda: function(x, y, n_jobs=j, **QUIET), 20_000 // n // 2 + 2)
                for j in (2, 1)
            ]
            versus(f"{function.__name__}, n = {n:,}", *times)


def screens():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 10_000))
    y = np.cos(2 * x[:, 0]) + 0.7 * rng.standard_normal(500)
    found = []
    ours = seconds(lambda: found.extend(smitest.screen(x, y, **QUIET).rejected), 1, warm=False)
    peer = np.mean([dcor_seconds(x[:, j], y) for j in range(3)]) * x.shape[1]
    heading("10,000 columns, n = 500", "ours, s", "dcor loop, s", "ratio")
    versus(f"screen, which found {found}", ours, peer)


if __name__ == "__main__":
    run(agreement, estimate, tests, gamma, trees, threads, screens)
