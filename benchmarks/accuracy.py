"""Errors of the estimators. Usage: accuracy.py [exact convergence variance coverage ...]"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from measure import FIGURES, heading, repeat, row, run, seconds
from scipy.spatial import KDTree
from scipy.special import digamma

import smitest
from smitest.estimators import kde, measures, neighbours
from smitest.estimators.slices import Slicer, draw_frames
from smitest.inputs.scaling import rescale

CASES = {3: (slice(0, 3), slice(1, 4), 0.168069), 10: (slice(0, 10), slice(4, 15), 0.029817)}
TERMS = measures.SMI.coordinate_terms(1)
smi = partial(smitest.smi, progress=False)


def overlapping(d, n, rng):
    z = rng.standard_normal((n, 15))
    return z[:, CASES[d][0]], z[:, CASES[d][1]]


def plain_mi(x, y, k=3):
    """KSG on the full vectors."""
    radii = KDTree(joint := np.hstack([x, y])).query(joint, k + 1, p=np.inf)[0][:, k] - 1e-12
    counts = (KDTree(s).query_ball_point(s, radii, p=np.inf, return_length=True) for s in (x, y))
    return digamma(k) + digamma(len(x)) - sum(digamma(count).mean() for count in counts)


def rms(errors, axis=0):
    return np.sqrt(np.mean(np.square(errors), axis=axis))


def exact():
    def trial(d, n, rng):
        x, y = overlapping(d, n, rng)
        errors = [
            smi(x, y, estimator=e, rng=rng).estimate for e in ("ksg", "gaussian", "kl", "kde")
        ]
        slicer, halves = Slicer([rescale(x, False), rescale(y, False)]), kde.draw_halves(rng, n)
        gaps = [
            kde.kde(slices, TERMS, halves, plug_in=True) - kde.kde(slices, TERMS, halves)
            for draw in slicer.draws(rng, 200)
            for slices in slicer.sort(draw)
        ]
        return np.array([*errors, errors[3] + np.concatenate(gaps).mean()]) - CASES[d][2]

    heading("mean error (largest of 8)", "ksg", "gaussian", "kl", "kde", "plug-in kde")
    for d, n in (3, 500), (3, 5000), (3, 6000), (10, 5000):
        errors = repeat(partial(trial, d, n), 8)
        row(f"d = {d}, n = {n:,}", *(f"{e.mean():+.4f} ({np.abs(e).max():.4f})" for e in errors.T))


def convergence():
    _, (by_n, by_m, by_d) = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
    sizes, counts = [100, 300, 1000, 3000, 10_000], [30, 100, 300, 1000]

    def error(d, n, rng):
        return smi(*overlapping(d, n, rng), rng=rng).estimate - CASES[d][2]

    def slices_error(x, y, m, rng):
        found = smi(x, y, n_slices=m, rng=rng)
        return found.slice_values.mean(), found.estimate

    heading("slope of log error", "in n", "in m, plain mean", "in m, with control variate")
    for d, colour in (3, "C0"), (10, "C1"):
        in_n = [rms(repeat(partial(error, d, n), 16)) for n in sizes]
        data = overlapping(d, 1000, np.random.default_rng(d))
        limit = smi(*data, n_slices=50_000, rng=0).estimate
        in_m = np.array([rms(repeat(partial(slices_error, *data, m), 96) - limit) for m in counts])
        by_n.loglog(sizes, in_n, "o-", color=colour, label=f"d = {d}")
        by_m.loglog(counts, in_m[:, 0], "o--", color=colour, label=f"d = {d}, plain mean")
        by_m.loglog(counts, in_m[:, 1], "o-", color=colour, label=f"d = {d}, smi")
        curves = (sizes, in_n), (counts, in_m[:, 0]), (counts, in_m[:, 1])
        row(f"d = {d}", *(f"{np.polyfit(np.log(a), np.log(b), 1)[0]:.2f}" for a, b in curves))

    def ratios(d, rng):
        x, noise = rng.standard_normal((2, 1000, d))
        truth = smitest.gaussian_smi(np.eye(d), 2 * np.eye(d), np.eye(d), rng=0).estimate
        return smi(x, x + noise, rng=rng).estimate / truth, plain_mi(x, x + noise) / (
            d * np.log(2) / 2
        )

    dims = [1, 2, 5, 10, 20]
    by_d.plot(
        dims,
        [repeat(partial(ratios, d), 8).mean(axis=0) for d in dims],
        "o-",
        label=["SMI", "plain k-NN MI"],
    )
    by_n.set(xlabel="rows", ylabel="root mean square error, nats", title="1,000 slices")
    by_m.set(xlabel="slices", ylabel="Monte Carlo error, nats", title="1,000 rows")
    by_d.set(
        xlabel="d",
        ylabel="estimate / exact value",
        title="y = x + noise, 1,000 rows",
        ylim=(0, 1.15),
        xticks=dims,
    )
    for ax in by_n, by_m, by_d:
        ax.legend(frameon=False, fontsize="small")
        ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(FIGURES / "convergence.png", dpi=100)


def variance():
    """Against the plain mean of independent slices, at 6,000 rows and 240 slices."""

    def plain(x, y, orthogonal, rng):
        slicer = Slicer([rescale(x, False), rescale(y, False)])
        width = min(slicer.widths) if orthogonal else 1
        frames = [
            draw_frames(rng, 240 // width, width, d).reshape(240, 1, d) for d in slicer.widths
        ]
        return np.concatenate(
            [neighbours.ksg(s, TERMS, 3) for s in slicer.sort(slicer.along(frames, rng))]
        )

    def trial(x, y, rng):
        found = smi(x, y, n_slices=240, rng=rng)
        return (
            found.estimate,
            plain(x, y, True, rng).mean(),
            found.slice_values.var(ddof=1) / 240,
            found.mc_std_error,
        )

    heading(
        "case",
        "variance ratio",
        "time ratio",
        "gain at equal cost",
        "reported / true s.e.",
        "orthogonal frames alone",
    )
    for d in CASES:
        rng = np.random.default_rng(d)
        x, y = overlapping(d, 6000, rng)
        ours, frames, independent, reported = repeat(partial(trial, x, y), 160).T
        cost = seconds(partial(smi, x, y, n_slices=240)) / seconds(partial(plain, x, y, False, rng))
        gain = independent.mean() / ours.var(ddof=1)
        row(
            f"d = {d}",
            gain,
            cost,
            gain / cost,
            rms(reported) / ours.std(ddof=1),
            independent.mean() / frames.var(ddof=1),
        )


def coverage():
    def trial(draw, truth, rng):
        low, high = smi(*draw(rng), rng=rng).conf_int(progress=False)
        return low <= truth <= high, high - low

    def scalar(rho, rng):
        x, noise = rng.standard_normal((2, 500))
        return x, rho * x + np.sqrt(1 - rho**2) * noise

    heading("95% interval, 200 trials", "coverage", "mean width, nats")
    for name, draw, truth in (
        ("d = 1, correlation 0.6, n = 500", partial(scalar, 0.6), -0.5 * np.log(0.64)),
        ("d = 3, n = 300", partial(overlapping, 3, 300), CASES[3][2]),
        ("d = 10, n = 300", partial(overlapping, 10, 300), CASES[10][2]),
    ):
        row(name, *repeat(partial(trial, draw, truth), 200).mean(axis=0))


def features():
    def trial(squared, rng):
        x, y = rng.standard_normal((2, 1500, 12))
        w = rng.standard_normal(12)
        w /= np.linalg.norm(w)
        y[:, 0] += (x @ w) ** (2 if squared else 1)
        bases = [np.linalg.qr(side - side.mean(axis=0)) for side in (x, y)]
        cca = np.linalg.solve(bases[0].R, np.linalg.svd(bases[0].Q.T @ bases[1].Q).U[:, 0])
        cca /= np.linalg.norm(cca)
        found = smitest.max_smi(x, y, rng=rng).x_weights.to_numpy()[:, 0]
        return np.abs([found @ w, cca @ w, found @ cca])

    heading("least cosine in 24 runs", "max_smi and w", "CCA and w", "max_smi and CCA")
    for name, squared in ("squared link", True), ("Gaussian", False):
        row(name, *repeat(partial(trial, squared), 24).min(axis=0))


def strength():
    """Gaussian data with one canonical correlation, in random directions."""

    def trial(rho, d, rng):
        x, y = rng.standard_normal((2, 1000, d))
        y[:, 0] = rho * x[:, 0] + np.sqrt(1 - rho**2) * y[:, 0]
        turns = np.linalg.qr(rng.standard_normal((2, d, d))).Q
        found = smitest.smi_test(x @ turns[0], y @ turns[1], n_resamples=1, rng=rng)
        low, high = found.conf_int()
        return found.strength, abs(found.strength - rho), low <= rho <= high, high - low

    heading("n = 1,000, 200 trials", "mean strength", "mean error", "coverage", "mean width")
    for rho in 0.3, 0.7:
        for d in 1, 10:
            row(f"correlation {rho}, d = {d}", *repeat(partial(trial, rho, d), 200).mean(axis=0))


def slices():
    """The oblique waves of hidden.py."""

    def trial(n, dx, dy, frequency, noise, rng):
        x, y = rng.standard_normal((n, dx)), rng.standard_normal((n, dy))
        theta, phi = draw_frames(rng, 1, 1, dx)[0, 0], draw_frames(rng, 1, 1, dy)[0, 0]
        wave = np.sin(frequency * x @ theta) + noise * y @ phi
        y += np.outer(wave / wave.std() - y @ phi, phi)
        found = smitest.smi_test(x, y, n_resamples=1, rng=rng).slices
        return abs(found.x_weights @ theta), abs(found.y_weights @ phi)

    heading("cosine with the truth, 100 trials", "mean for x", "for y", "share with both over 0.95")
    for n, dx, dy, *wave in (600, 4, 1, 3, 0.7), (1500, 8, 1, 3, 0.5), (600, 3, 3, 5, 0.5):
        cosines = repeat(partial(trial, n, dx, dy, *wave), 100)
        name = f"sin({wave[0]} θᵀx), n = {n:,}, {dx} and {dy} columns"
        row(name, *cosines.mean(axis=0), np.mean(cosines.min(axis=1) > 0.95))


if __name__ == "__main__":
    run(exact, convergence, variance, coverage, features, strength, slices)
