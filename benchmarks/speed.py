"""Every public function beside its fastest peer, in one run, with 999 resamples.

Usage: speed.py [tests designs others screens estimates busy floors agreement energy]
"""

import subprocess
import sys
import tempfile
from functools import partial

import dcor
import ennemi
import numba
import numpy as np
import statsmodels.api as sm
from causallearn.utils.cit import CIT
from hyppo.d_variate import dHsic
from measure import bound, figure, heading, row, run, seconds
from scipy import stats
from scipy.spatial import KDTree
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_regression

import smitest
from smitest.estimators.neighbours import ksg_information
from smitest.estimators.slices import Slicer
from smitest.inputs.scaling import rescale
from smitest.kernels.lanes import WIDE, load_wide, multiply_add, pointer, store
from smitest.runtime.threads import thread_limit
from smitest.statistics.adaptive.boards import Batch

QUIET = {"rng": 0, "progress": False}
LAWS = {"normal": lambda v: v, "tied": np.round, "heavy-tailed": lambda v: v**5}
SHAPES = (30, 1), (100, 3), (200, 10), (1000, 10), (100, 200), (300, 2000)


def dependent(n, d=10, law="normal"):
    x, noise = np.random.default_rng(n).standard_normal((2, n, d))
    return LAWS[law](x), LAWS[law](0.3 * x + noise)


def ms(function, *args, **options):
    """The best of as many runs as fit in half a second, after one that may compile."""
    call = partial(function, *args, **options)
    call()
    first = seconds(call, 1, warm=False)
    return 1e3 * (
        min(first, seconds(call, min(int(0.5 / first), 40), False)) if first < 0.5 else first
    )


def ours(function, *args, **options):
    return ms(function, *args, **QUIET | options)


def permuting(test, *data):
    """A peer's 999 permutations; on many rows, extrapolated from 20 and 80."""
    if len(data[0]) < 1000:
        return ms(test, *data, num_resamples=999)
    few, more = (ms(test, *data, num_resamples=count) for count in (20, 80))
    return few + (more - few) * (999 - 20) / 60


dcor_ms = partial(permuting, dcor.independence.distance_covariance_test)


def versus(name, own, peer_name, peer):
    row(name, own, peer_name, peer, peer / own)


def compared(title):
    heading(title, "ours, ms", "peer", "its ms", "times as fast")


def tests():
    names = "smi_test", "dcor_test", "hsic_test"
    heading(
        "times as fast as dcor's test (and our ms)",
        "dcor, ms",
        *names,
        "gamma null, against its t-test",
    )
    cases = [(*shape, "normal") for shape in SHAPES] + [(500, 1, "normal")]
    for n, d, law in cases + [(n, d, law) for n, d in ((30, 1), (1000, 10)) for law in [*LAWS][1:]]:
        x, y = dependent(n, d, law)
        peer, shortcut = dcor_ms(x, y), ms(dcor.independence.distance_correlation_t_test, x, y)
        times = [(peer, ours(getattr(smitest, name), x, y)) for name in names]
        times.append((shortcut, ours(smitest.smi_test, x, y, method="gamma")))
        cells = (f"{figure(theirs / own)} ({figure(own)})" for theirs, own in times)
        row(f"n = {n:,}, d = {d:,}" + f", {law}" * (law != "normal"), peer, *cells)


ENERGY = """
x <- as.matrix(read.table("{0}/x")); y <- as.matrix(read.table("{0}/y"))
timed <- function() {{ began <- Sys.time(); energy::dcov.test(x, y, R = 999); Sys.time() - began }}
cat(1000 * min(replicate({1}, as.numeric(timed(), units = "secs"))))
"""


def energy():
    """Needs Rscript on the path, with the package energy."""
    compared("smi_test")
    for n, d in SHAPES:
        x, y = dependent(n, d)
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/x", x)
            np.savetxt(f"{folder}/y", y)
            peer = subprocess.check_output(
                ["Rscript", "-e", ENERGY.format(folder, 3 if n > 200 else 20)]
            )
        versus(f"n = {n:,}, d = {d:,}", ours(smitest.smi_test, x, y), "R's energy", float(peer))


def designs():
    compared("smi_test, d = 1")
    for n in 100, 1000:
        (x, y), rng = dependent(n, 1), np.random.default_rng(0)
        z, plain = rng.standard_normal((n, 3)), dcor_ms(x, y)
        for name, options in {
            "strata": {"strata": np.arange(n) % 5},
            "equal clusters": {"clusters": np.arange(n) // 5},
            "unequal clusters": {"clusters": rng.integers(n // 5, size=n)},
            "a series": {"time_series": True},
            "a series at 7 lags": {"time_series": True, "lags": 3},
        }.items():
            versus(
                f"{name}, n = {n:,}",
                ours(smitest.smi_test, x, y, **options),
                "dcor, with no design",
                plain,
            )
    for n in 100, 500:
        (x, y), z = dependent(n, 1), np.random.default_rng(0).standard_normal((n, 3))
        x, y = x + np.sin(z[:, :1]) + z[:, 1:2], y + z[:, :1] ** 2
        peers = {
            name: ms(lambda: CIT(np.hstack([x, y, z]), name)(0, 1, [2, 3, 4]))
            for name in ("kci", "rcit")
        }
        own = ours(smitest.smi_test, x, y, given=z, method="gamma")
        for name, peer in peers.items():
            versus(f"3 columns of z, gamma null, n = {n}", own, name.upper(), peer)


def others():
    compared("other tests")
    x, y = dependent(1000)
    versus(
        "the published test, n = 1,000, d = 10",
        1e3 * seconds(partial(smitest.smi_test, x, y, estimator="ksg", **QUIET), 1, warm=False),
        "dcor",
        dcor_ms(x, y),
    )
    versus(
        "compare, n = 200, d = 10",
        ours(smitest.compare, x[:200], y[:200]),
        "dcor",
        dcor_ms(x[:200], y[:200]),
    )
    u, v = (side[:, 0] for side in dependent(5000, 1))
    fast = 1000 * min(
        ms(dcor.distance_covariance_sqr, u, v, method=m) for m in ("avl", "mergesort")
    )
    versus(
        "dcor_test, n = 5,000, d = 1", ours(smitest.dcor_test, u, v), "dcor's fast statistic", fast
    )
    x, y = x[:, :5], y[:, 0]
    plain = ours(smitest.smi_test, x, y)
    for name, model in (
        ("OLS", sm.OLS(y, sm.add_constant(x))),
        ("Logit", sm.Logit(y > 0, sm.add_constant(x))),
    ):
        fit = model.fit(**{"disp": 0} if name == "Logit" else {})
        versus(
            f"residual_test, {name}, n = 1,000",
            ours(smitest.residual_test, fit),
            "our smi_test",
            plain,
        )
    linear = ms(sm.tsa.stattools.grangercausalitytests, np.c_[y, x[:, 0]], 2)
    versus(
        "granger_test, n = 1,000",
        ours(smitest.granger_test, x[:, 0], y, lags=2),
        "statsmodels, linear",
        linear,
    )
    for n in 60, 600:
        a, b = dependent(n, 3)
        energy = ms(dcor.homogeneity.energy_test, *np.split(a, 3), num_resamples=999)
        versus(
            f"ksample_test, n = {n}, d = 3",
            ours(smitest.ksample_test, a, np.arange(n) * 3 // n),
            "dcor's energy test",
            energy,
        )
        blocks = [a[:, :1], b[:, :1], a[:, 1:2]]
        own = ours(smitest.mutual_independence_test, blocks)
        versus(
            f"mutual_independence_test, n = {n}",
            own,
            "hyppo's dHsic",
            1000 * ms(dHsic().statistic, *blocks),
        )
    study = ours(smitest.power.power_study, "sine", nobs=100, tests="smi", n_trials=100)
    peer = ms(dcor.independence.distance_covariance_test, *dependent(100, 1), num_resamples=199)
    versus("power_study, 100 trials of n = 100", study, "a loop over dcor", 200 * peer)


def screens():
    heading("screen", "tests", "ours, ms a test", "scikit-learn's MI, ms", "times as fast")
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal((500, 10_000)), rng.standard_normal((500, 3))
    y = np.cos(2 * x[:, 0]) + 0.7 * rng.standard_normal(500)
    genes = rng.binomial(2, rng.uniform(0.1, 0.5, 2000), (500, 2000))
    gaps = rng.random((500, 2000)) < 0.02
    for name, columns, target, options in (
        ("n = 500", x, y, {}),
        ("rounded to a tenth", x.round(1), y, {}),
        ("heavy-tailed", rng.standard_t(2, x.shape), y, {}),
        ("genotypes", genes, y, {}),
        ("with missing cells", np.where(gaps, np.nan, x[:, 1:2001]), y, {}),
        ("n = 50", x[:50, 1:2001], y[:50], {}),
        ("all pairs of 1,000 columns", np.c_[y, x[:, :999]], None, {}),
        ("all pairs of 1,000 others", np.c_[y, x[:, :1], x[:, 1000:1998]], None, {}),
        ("in 5 strata", x[:, 1:1001], y, {"strata": np.arange(500) % 5}),
        ("given 3 covariates", x[:, 1:1001], y + z[:, 0], {"given": z}),
    ):
        smitest.screen(columns[:, :40], target, **options, **QUIET)
        width = columns.shape[1]
        count, runs = (width * (width - 1) // 2, 1) if target is None else (width, 3)
        call = partial(smitest.screen, columns, target, **options, **QUIET)
        own = 1e3 * seconds(call, runs, warm=False) / count
        peer = ms(mutual_info_regression, np.nan_to_num(columns[:, :100]), y[: len(columns)]) / 100
        row(name, f"{count:,}", own, peer, peer / own)


def per_slice(estimate_slice, blocks, width, count):
    """A peer's milliseconds for 1,000 slices, projection included."""
    rng = np.random.default_rng(0)

    def loop():
        for _ in range(count):
            frames = [np.linalg.qr(rng.standard_normal((b.shape[1], width))).Q for b in blocks]
            estimate_slice(*(block @ frame for block, frame in zip(blocks, frames, strict=True)))

    return ms(loop) * 1000 / count


def tree_ksg(joint, *margins):
    """Mean digamma counts in each margin, which is all that KSG and its conditional form need."""
    radii = KDTree(joint).query(joint, 4, p=np.inf)[0][:, 3] - 1e-12
    counts = (KDTree(m).query_ball_point(m, radii, p=np.inf, return_length=True) for m in margins)
    return [digamma(count).mean() for count in counts]


def estimates():
    def by_ennemi(u, v):
        return ennemi.estimate_mi(v[:, 0], u[:, 0], k=3)

    def conditional(u, v, w):
        return tree_ksg(np.hstack([u, v, w]), np.hstack([u, w]), np.hstack([v, w]), w)

    compared("d = 10, 1,000 slices")
    for n, law, count in (
        (100, "normal", 100),
        *((1000, law, 100) for law in LAWS),
        (30_000, "normal", 3),
    ):
        x, y = dependent(n, 10, law)
        versus(
            f"smi, n = {n:,}, {law}",
            ours(smitest.smi, x, y),
            "ennemi",
            per_slice(by_ennemi, (x, y), 1, count),
        )
    x, y = dependent(1000)
    z, trees = x + y + np.random.default_rng(0).standard_normal(x.shape), "SciPy's k-d trees"
    peer = per_slice(lambda u, v: tree_ksg(np.hstack([u, v]), u, v), (x, y), 2, 30)
    versus("smi with slice_dim=2, n = 1,000", ours(smitest.smi, x, y, slice_dim=2), trees, peer)
    versus(
        "conditional_smi",
        ours(smitest.conditional_smi, x, y, z),
        trees,
        per_slice(conditional, (x, y, z), 1, 30),
    )
    peer = per_slice(
        lambda u, v, w: tree_ksg(np.hstack([u, v, w]), np.hstack([u, v]), w), (x, z, y), 1, 30
    )
    versus("joint_smi", ours(smitest.joint_smi, [x, z], [y]), trees, peer)
    peer = per_slice(stats.differential_entropy, (x,), 1, 100)
    versus("sliced_entropy", ours(smitest.sliced_entropy, x), "SciPy's differential_entropy", peer)
    versus(
        "max_smi",
        ms(smitest.max_smi, x, y, rng=0),
        "ennemi, on random slices",
        per_slice(by_ennemi, (x, y), 1, 100),
    )


def busy():
    def mean_ms(call, n_jobs):
        count = int(np.clip(1 / seconds(partial(call, n_jobs=n_jobs), 1), 2, 500))
        return (
            1e3
            * seconds(lambda: [call(n_jobs=n_jobs) for _ in range(count)], 1, warm=False)
            / count
        )

    (x, y), wide = dependent(1000), dependent(500, 2000)[0]
    calls = {
        f"smi_test, n = {n:,}": partial(smitest.smi_test, *dependent(n, d), **QUIET)
        for n, d in SHAPES[1:4]
    }
    calls["smi, n = 1,000"] = partial(smitest.smi, x, y, **QUIET)
    calls["a conditional test"] = partial(
        smitest.smi_test, x[:, 0], y[:, 0], given=x[:, 1:4], **QUIET
    )
    calls["screen"] = partial(smitest.screen, wide, y[:500, 0], **QUIET)
    heading(
        "mean time with the default n_jobs, over that with n_jobs=1",
        "idle",
        "beside a busy process",
    )
    idle = [mean_ms(call, None) / mean_ms(call, 1) for call in calls.values()]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            beside = [mean_ms(call, None) / mean_ms(call, 1) for call in calls.values()]
        finally:
            rival.kill()
    for name, *ratios in zip(calls, idle, beside, strict=True):
        row(name, *(f"{ratio:.2f}" for ratio in ratios))


@numba.njit
def multiply_adds(values, count):
    """Eight independent chains, which keep the processor's vector units full."""
    data = pointer(values)
    factor = load_wide(data, 0)
    a, b, c, d = load_wide(data, 1), load_wide(data, 2), load_wide(data, 3), load_wide(data, 4)
    e, f, g, h = load_wide(data, 5), load_wide(data, 6), load_wide(data, 7), load_wide(data, 8)
    for _ in range(count):
        a, b = multiply_add(factor, factor, a), multiply_add(factor, factor, b)
        c, d = multiply_add(factor, factor, c), multiply_add(factor, factor, d)
        e, f = multiply_add(factor, factor, e), multiply_add(factor, factor, f)
        g, h = multiply_add(factor, factor, g), multiply_add(factor, factor, h)
    store(data, 9, a + b + c + d + e + f + g + h)


def floors():
    """A floor is a kernel's vector operations, at the processor's best rate of multiply-adds."""
    n, d, count = 1000, 10, 320
    statistic, method = bound(*dependent(n, d))
    rows = np.arange(n, dtype=np.int32)
    orders = method.plan.scheme.draw(np.random.default_rng(0), count)
    batch, features = Batch.of(orders, rows, rows), 2 * d + 20 + 1
    operations = {  # for one order, in floats
        "products": n * features**2,
        "pairs": n * d * d,
        "x predicts y": d * d * (n + 5 * 64),
        "overlap": d * d * (2 * n + 8 * 19 * 19),
    }
    heading("n = 1,000, d = 10, one core", "µs", "floor, µs")
    with thread_limit(1):
        each = 1e3 * ms(multiply_adds, np.zeros(32, np.float32), 10**6) / (8e6 * WIDE)
        for family, work in operations.items():
            scorer = statistic._scorers[family]
            took = ms(lambda: scorer.write(batch, batch.blank_board(len(scorer.names))))
            row(f"the views of {family}, for one order", 1e3 * took / count, work * each)
        slicer = Slicer([rescale(side, True) for side in dependent(n, d)])
        draw = next(slicer.draws(np.random.default_rng(0), 100))
        slices = next(slicer.sort(draw))
        # 48 candidates of 10 operations each, in float64
        row(
            "KSG, for one slice",
            10 * ms(ksg_information, slices, 1, orders[:1], 3),
            2 * n * 480 * each,
        )
        # A projection, and six scalar passes
        sorting = 5 * ms(lambda: next(slicer.sort(draw)))
        row("projecting and sorting one side", sorting, n * (2 * d + 6 * WIDE) * each)


def agreement():
    """The timed programs compute the same things."""
    x, y = dependent(1000)
    slicer, gaps = Slicer([rescale(x, False), rescale(y, False)]), []
    (slices,) = slicer.sort(next(slicer.draws(np.random.default_rng(0), 50)))
    found = ksg_information(slices, 1, np.arange(1000, dtype=np.int32)[None], 3)[0]
    u, v = np.take_along_axis(slices.values, slices.ranks, axis=2)
    for s, value in enumerate(found):
        gaps.append(abs(value - ennemi.estimate_mi(v[s], u[s], k=3, preprocess=False).item()))
    heading("largest difference", "KSG on 50 slices, from ennemi", "dCor, from dcor")
    gap = abs(smitest.dcor_test(x, y).statistic - dcor.distance_correlation(x, y))
    row("n = 1,000", max(gaps), gap)


if __name__ == "__main__":
    run(tests, designs, others, screens, estimates, busy, floors, agreement, on_request=[energy])
