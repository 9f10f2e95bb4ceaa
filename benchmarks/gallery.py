"""Draw the manual's figures of results. Usage: gallery.py [analyses suite]"""

import re
from pathlib import Path

from measure import FIGURES, run
from scipy import stats

from smitest import power


def analyses():
    page, variables = (Path(__file__).parents[1] / "docs" / "analyses.md").read_text("utf-8"), {}
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)
    for name, block in zip(["bills", "species", "grid"], blocks, strict=True):
        exec(block, variables)
        variables["figure"].savefig(FIGURES / f"{name}.png", dpi=90)
    return variables


def spearman(x, y):
    return stats.spearmanr(x[:, 0], y[:, 0])


def suite():
    study = power.power_study("designs", tests=["smi", "dcor", spearman], n_trials=100, rng=0)
    study.plot().savefig(FIGURES / "suite.png", dpi=100)


if __name__ == "__main__":
    run(analyses, suite)
