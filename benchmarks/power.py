"""Power at 0.05 with 199 permutations. Usage: power.py [tuned unseen ablation figure]"""

from functools import partial
from pathlib import Path

import held_out
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from measure import FIGURES, bound, heading, repeat, row, run
from suite import SCENARIOS

import smitest
from smitest.statistics.adaptive.views import COMPONENTS

HERE = Path(__file__).parent
TESTS = {
    "smi": smitest.smi_test,
    "dcor": smitest.dcor_test,
    "hsic": smitest.hsic_test,
    "dcor_standardized": partial(smitest.dcor_test, standardize=True),
    "hsic_standardized": partial(smitest.hsic_test, standardize=True),
}


def powers(draw, names, trials, seed=0):
    def trial(rng):
        x, y = draw(rng)
        options = {"n_resamples": 199, "stop_after": 11, "progress": False, "rng": rng}
        return [TESTS[name](x, y, **options).pvalue <= 0.05 for name in names]

    return pd.Series(repeat(trial, trials, seed).mean(axis=0), names)


def report(table, name):
    table.round(3).rename_axis("scenario").to_csv(HERE / name)
    losses = table[["dcor", "hsic"]].max(axis=1) - table["smi"]
    print(
        table.mean().round(3).to_string(),
        "\nlargest losses:",
        losses.nlargest(4).round(2).to_dict(),
    )


def tuned():
    found = {name: powers(draw, ["smi", "dcor", "hsic"], 400) for name, draw in SCENARIOS.items()}
    report(pd.DataFrame(found).T, "power_tuned.csv")


def unseen():
    """Each scenario takes the first sample size at which the three tests' mean power is a half."""
    found, real = {}, held_out.real()
    for name, draw in (held_out.SIMULATED | real).items():
        sizes = [
            n for n in (10, 15, 22, 33, 50, 75, 110, 170, 250) if n <= getattr(draw, "max_nobs", n)
        ]
        pilots = (
            powers(partial(draw, n), ["smi", "dcor", "hsic"], 32, seed=1).mean() for n in sizes
        )
        nobs = next((n for n, power in zip(sizes, pilots, strict=True) if power >= 0.5), sizes[-1])
        found[name] = {
            "nobs": nobs,
            "real": int(name in real),
            **powers(partial(draw, nobs), list(TESTS), 300),
        }
    table = pd.DataFrame(found).T
    report(table, "power_unseen.csv")
    print(table.groupby("real").mean().round(3).to_string())


def ablation():
    def trial(draw, rng):
        statistic, method = bound(*draw(rng))
        orders = np.vstack([statistic.identity(), method.plan.scheme.draw(rng, 99)])
        parts = np.exp(statistic.evaluate(orders).parts["component"].clip(max=600))
        kept = np.vstack([np.ones(5), 1 - np.eye(5), [1, 1, 1, 0, 0]])
        pools = parts @ kept.T
        return np.mean(pools >= pools[0], axis=0) <= 0.05

    sizes = pd.read_csv(HERE / "power_unseen.csv", index_col=0)["nobs"]
    draws = SCENARIOS | {
        name: partial(draw, int(sizes[name])) for name, draw in held_out.SIMULATED.items()
    }
    table = pd.DataFrame(
        {name: repeat(partial(trial, draw), 96).mean(axis=0) for name, draw in draws.items()}
    )
    heading("dropped", "mean power", "largest loss", "in")
    for dropped, (_, power) in zip(
        ["nothing", *COMPONENTS, "both k-NN"], table.iterrows(), strict=True
    ):
        losses = table.iloc[0] - power
        row(dropped, power.mean(), f"{losses.max():.2f}", losses.idxmax() if losses.max() else "")


def figure():
    suite, peers, apart = (
        pd.read_csv(HERE / f"{name}.csv", index_col=0)
        for name in ("power_tuned", "suite_peers", "power_unseen")
    )
    names = {
        "smi": "smitest",
        "mgc": "MGC",
        "hhg": "HHG",
        "hsic": "HSIC",
        "dcor": "dCor",
        "ksg_smi": "published SMI",
    }
    means = suite.join(peers).mean()[list(names)].rename(names)[::-1]
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    left.bar_label(left.barh(means.index, means, color=["0.7"] * 5 + ["C0"]), fmt="%.2f", padding=3)
    left.set(xlabel="mean power at 0.05", xlim=(0, 0.85), title="52 scenarios used in tuning")
    groups = (
        ("tuning", suite, "0.75"),
        ("unseen, simulated", apart[apart.real == 0], "C0"),
        ("unseen, real data", apart[apart.real == 1], "C1"),
    )
    for label, table, colour in groups:
        right.scatter(
            table[["dcor", "hsic"]].max(axis=1), table["smi"], s=20, color=colour, label=label
        )
    right.axline((0, 0), slope=1, color="0.3", linewidth=0.8)
    right.set(
        xlabel="power of the better of dCor and HSIC",
        ylabel="power of smitest",
        title="Each scenario",
    )
    right.legend(frameon=False, loc="lower right")
    for ax in left, right:
        ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(FIGURES / "power.png", dpi=110)


if __name__ == "__main__":
    run(tuned, unseen, ablation, figure)
