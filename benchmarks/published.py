"""The published experiment: area under the ROC curve against n, on four models, for several d."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from accuracy import plain_mi
from measure import FIGURES, heading, row

import smitest
from smitest import power

MODELS = "one_feature", "two_features", "low_rank", "coordinates"
SIZES, DIMENSIONS = [10, 30, 100], [5, 10, 30]


def score(statistic, x, y, rng):
    """An ROC curve needs only the order of the statistics, so any falling function will do."""
    return 0.5 - np.arctan(statistic(x, y, rng)) / np.pi


STATISTICS = {
    "default test": lambda x, y, rng: smitest.smi_test(x, y, method="gamma", rng=rng).statistic,
    "published SMI": lambda x, y, rng: smitest.smi(x, y, rng=rng).slice_values.mean(),
    "plain k-NN MI": lambda x, y, rng: plain_mi(x, y),
    "HSIC": lambda x, y, rng: smitest.hsic_test(x, y, n_resamples=1, rng=rng).statistic,
    "dCor": lambda x, y, rng: smitest.dcor_test(x, y, n_resamples=1, rng=rng).statistic,
}

if __name__ == "__main__":
    tests = {name: partial(score, statistic) for name, statistic in STATISTICS.items()}
    _, axes = plt.subplots(3, 4, figsize=(11, 7), sharex=True, sharey=True, layout="constrained")
    heading("mean AUC", *tests)
    for model, column in zip(MODELS, axes.T, strict=True):
        options = {"nobs": SIZES, "grid": {"d": DIMENSIONS}, "n_trials": 60, "n_jobs": -1, "rng": 0}
        frame = power.power_study(model, tests=tests, progress=False, **options).summary_frame()
        row(model, *frame.groupby("test", sort=False)["auc"].mean())
        for ax, (d, panel) in zip(column, frame.groupby("d"), strict=True):
            for name, curve in panel.groupby("test", sort=False):
                ax.semilogx(curve["nobs"], curve["auc"], "o-", markersize=4, label=name)
            ax.set(title=f"{model}, d = {d}", xticks=SIZES, xticklabels=SIZES)
    axes[0, 3].legend(frameon=False)
    axes[1, 0].set_ylabel("area under the ROC curve")
    plt.gcf().supxlabel("rows", fontsize="medium")
    plt.savefig(FIGURES / "auc.png", dpi=90)
