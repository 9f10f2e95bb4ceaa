"""Draw the manual's two pictures of the penguin data."""

from measure import FIGURES
from scipy import stats

import smitest

birds = smitest.datasets.penguins()
result = smitest.smi_test(birds.iloc[:, 2:4], birds.iloc[:, 4:6], missing="drop", rng=0)
result.plot().savefig(FIGURES / "penguins.png", dpi=90)
smitest.screen(birds, rng=0).plot().savefig(FIGURES / "pairs.png", dpi=80)


def spearman(x, y):
    return stats.spearmanr(x[:, 0], y[:, 0])


study = smitest.power.power_study("designs", tests=["smi", "dcor", spearman], n_trials=100, rng=0)
study.plot().savefig(FIGURES / "suite.png", dpi=100)
