"""Power at 0.05 with 199 permutations, with every test on standardised columns.

Usage: power.py [small hidden_links unseen ablation figure]. `real` runs only if named; see real_tables.py.
"""

from functools import partial
from pathlib import Path

import aggregated_hsic
import held_out
import hidden
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import real_tables
import suite
from measure import FIGURES, bound, heading, repeat, row, run

import smitest

FOLDER = Path(__file__).with_name("powers")
NAMES = {"smi": "smitest", "dcor": "dCor", "hsic": "HSIC", "hsicagg": "aggregated HSIC"}
TRIALS = 200
PEER_PAIRS = {"dcor": 3e7, "hsic": 3e7, "hsicagg": 6e6}  # trials times rows², which bounds the time


def rejects(test, draw, rng):
    x, y = draw(rng)
    if test == "hsicagg":
        return aggregated_hsic.pvalue(x, y, 199, rng) <= 0.05
    options = {"n_resamples": 199, "stop_after": 11, "progress": False, "standardize": True}
    return getattr(smitest, f"{test}_test")(x, y, **options, rng=rng).pvalue <= 0.05


def measure(title, draws):
    table = pd.DataFrame(index=pd.Index(draws, name="scenario"), columns=list(NAMES), dtype=float)
    for name, draw in draws.items():
        n = len(draw(np.random.default_rng(0))[0])
        for test in NAMES:
            trials = int(np.clip(PEER_PAIRS.get(test, np.inf) / n**2, 4, TRIALS))
            table.loc[name, test] = repeat(partial(rejects, test, draw), trials).mean()
    table.round(3).to_csv(FOLDER / f"{title}.csv")
    best = table.drop(columns="smi").max(axis=1)
    losses = (best - table["smi"]).nlargest(3).round(2).to_dict()
    heading("suite", *NAMES.values(), "best peer in each", "largest losses")
    row(title, *table.mean(), best.mean(), losses)


def small():
    measure("small", suite.SCENARIOS)


def hidden_links():
    measure("hidden", hidden.SCENARIOS)


def real():
    measure("real", real_tables.scenarios())


def unseen():
    draws = held_out.SIMULATED | held_out.real()
    measure("small_unseen", {name: partial(draws[name], n) for name, n in held_out.SIZES.items()})
    measure("hidden_unseen", hidden.UNSEEN)


def ablation():
    def trial(draw, rng):
        statistic, method = bound(*draw(rng))
        orders = np.vstack([statistic.identity(), method.plan.scheme.draw(rng, 99)])
        parts = np.exp(statistic.evaluate(orders).parts["component"].clip(max=600))
        pools = parts @ np.vstack([np.ones(5), 1 - np.eye(5)]).T
        return np.mean(pools >= pools[0], axis=0) <= 0.05

    tables = [
        pd.DataFrame({name: repeat(partial(trial, d), n).mean(axis=0) for name, d in draws.items()})
        for draws, n in ((suite.SCENARIOS, 48), (hidden.SCENARIOS, 16))
    ]
    heading("dropped", "small samples", "hidden links", "largest loss", "in")
    for place, dropped in enumerate(["nothing", *bound(*np.eye(9)[:2])[0].components]):
        losses = pd.concat([table.iloc[0] - table.iloc[place] for table in tables])
        means = (table.iloc[place].mean() for table in tables)
        row(dropped, *means, f"{losses.max():.2f}", losses.idxmax() if place else "")


def figure():
    titles = {"small": "small samples", "hidden": "hidden links", "real": "real tables"}
    tables = {
        title: pd.read_csv(FOLDER / f"{name}.csv", index_col=0) for name, title in titles.items()
    }
    _, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
    means = pd.DataFrame({title: table.mean() for title, table in tables.items()}).T
    means.rename(columns=NAMES).plot.bar(
        ax=left, rot=0, width=0.85, color=["C0", "0.35", "0.6", "0.8"]
    )
    for bars in left.containers:
        left.bar_label(bars, fmt="%.2f", fontsize="small")
    left.set(ylabel="mean power at 0.05", ylim=(0, 1.25), yticks=np.linspace(0, 1, 6))
    left.legend(frameon=False, ncols=2, loc="upper center")
    for (title, table), colour in zip(tables.items(), ["0.6", "C0", "C1"], strict=True):
        right.scatter(table.drop(columns="smi").max(axis=1), table["smi"], 18, colour, label=title)
    right.axline((0, 0), slope=1, color="0.3", linewidth=0.8)
    right.set(xlabel="power of the best peer in each scenario", ylabel="power of smitest")
    right.legend(frameon=False, loc="lower right")
    for ax in left, right:
        ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(FIGURES / "power.png", dpi=110)


if __name__ == "__main__":
    run(small, hidden_links, unseen, ablation, figure, on_request=[real])
