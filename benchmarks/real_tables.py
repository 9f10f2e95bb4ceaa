"""Dependence in real tables: columns drawn at random, and rows subsampled until tests differ.

real_tasks.csv lists the tasks. `scenarios()` maps a name to
`draw(rng) -> (x, y)`. Where `paired` is below 1, only that share of the rows keeps its own y.

The folder $DATA holds sachs.csv (Sachs et al. 2005), nutrimouse.csv (Martin et al. 2007) and
light_tunnel.csv (Gamella, Peters and Bühlmann 2025). The other tables ship with scikit-learn.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

HERE = Path(__file__).parent


def tables():
    folder = Path(os.environ["DATA"])
    digits = datasets.load_digits().data
    return {
        "sachs": pd.read_csv(folder / "sachs.csv").iloc[:, :11].to_numpy(),
        "nutrimouse": pd.read_csv(folder / "nutrimouse.csv").iloc[:, 2:].to_numpy(),
        "light tunnel": pd.read_csv(folder / "light_tunnel.csv").to_numpy(),
        "wine": datasets.load_wine().data,
        "breast cancer": datasets.load_breast_cancer().data,
        "digits": digits[:, digits.std(axis=0) > 1],
    }


def draw_rows(table, x_columns, y_columns, nobs, paired, rng):
    rows = rng.choice(len(table), nobs if paired == 1 else 2 * nobs, replace=False)
    partners = np.where(rng.random(nobs) < paired, rows[:nobs], rows[-nobs:])
    return table[rows[:nobs]][:, x_columns], table[partners][:, y_columns]


def scenarios(tasks=HERE / "real_tasks.csv", tables=tables):
    loaded, found = tables(), {}
    for task in pd.read_csv(tasks, dtype={"x": str, "y": str}).itertuples():
        x, y = (list(map(int, side.split())) for side in (task.x, task.y))
        draw = partial(draw_rows, loaded[task.table], x, y, task.nobs, task.paired)
        found[f"{task.Index} {task.table}"] = draw
    return found
