"""Small samples that played no part in choosing the adaptive test's components and weights.

Each maps to ``draw(nobs, rng)``. Half subsample real data that scikit-learn and statsmodels ship.
"""

import numpy as np
import statsmodels.api as sm
from sklearn import datasets

import smitest
from smitest.inputs.sample import read_sample


def _model(dx, dy, link):
    def draw(nobs, rng):
        x, noise = rng.standard_normal((nobs, dx)), rng.standard_normal((nobs, dy))
        return link(x, noise, rng)

    return draw


def _in_first(noise, signal):
    return np.column_stack([noise[:, 0] + signal, noise[:, 1:]])


def _friedman(x, noise, rng):
    u = rng.random(x.shape)
    signal = 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3]
    return u, signal + 5 * u[:, 4] + 6 * noise[:, 0]


def _student(x, noise, rng):
    scale = np.sqrt(rng.chisquare(8, (len(x), 1)) / 8)
    return x / scale, noise / scale


def _network(x, noise, rng):
    hidden = np.maximum(x @ rng.standard_normal((x.shape[1], 8)), 0)
    return x, hidden @ rng.standard_normal((8, noise.shape[1])) / 8 + noise


def _phases(x, noise, rng):
    t = rng.uniform(0, 2 * np.pi, len(x))
    return np.column_stack([np.cos(t), np.sin(t)]) + 0.2 * x, np.cos(3 * t) + 0.6 * noise[:, 0]


def _subgroup(x, noise, rng):
    return x, np.where(rng.random((len(x), 1)) < 0.25, x + 0.2 * noise, noise)


def _composition(x, noise, rng):
    shares = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    return shares, -(shares * np.log(shares)).sum(axis=1) + 0.4 * noise[:, 0]


SIMULATED = {
    "Friedman's first function": _model(10, 1, _friedman),
    "uncorrelated Student t": _model(3, 3, _student),
    "random ReLU network": _model(6, 3, _network),
    "harmonic of an angle": _model(2, 1, _phases),
    "linear in a quarter of the rows": _model(3, 3, _subgroup),
    "entropy of a composition": _model(5, 1, _composition),
    "dense weak linear": _model(12, 4, lambda x, e, rng: (x, e + x @ rng.normal(0, 0.1, (12, 4)))),
    "maximum of the columns": _model(6, 2, lambda x, e, rng: (x, _in_first(e, x.max(axis=1)))),
    "threshold in the tail": _model(4, 2, lambda x, e, rng: (x, e + 2 * (x[:, :1] > 1.5))),
    "bump": _model(3, 3, lambda x, e, rng: (x, _in_first(e, 2 * np.exp(-4 * x[:, 0] ** 2)))),
    "sawtooth": _model(2, 2, lambda x, e, rng: (x, _in_first(e, 4 * (x[:, 0] % 1)))),
    "oblique wave": _model(
        3, 1, lambda x, e, rng: (x, 1.5 * np.cos(1.5 * x.sum(axis=1)) + e[:, 0])
    ),
    "logistic outcome": _model(8, 1, lambda x, e, rng: (x, x[:, :3].sum(1) / 2 + e[:, 0] > 0.5)),
    "censored survival": _model(
        5,
        1,
        lambda x, e, rng: (x, np.minimum(rng.exponential(np.exp(x[:, 0] - x[:, 1]) ** 0.5), 1.5)),
    ),
}


def subsampled(x, y):
    sample = read_sample({"x": x, "y": y}, missing="raise")

    def draw(nobs, rng):
        rows = rng.choice(sample.nobs, nobs, replace=False)
        return sample["x"].values[rows], sample["y"].values[rows]

    return draw


def real():
    birds = smitest.datasets.penguins().dropna()
    cancer, wine = datasets.load_breast_cancer().data, datasets.load_wine().data
    diabetes, iris = datasets.load_diabetes(scaled=False), datasets.load_iris().data
    digits = datasets.load_digits()
    rand, fair, votes, schools, trips = (
        getattr(sm.datasets, name).load_pandas().data
        for name in ("randhie", "fair", "anes96", "star98", "modechoice")
    )
    pairs = {
        "penguins: bill length, depth": (birds.bill_length_mm, birds.bill_depth_mm),
        "penguins: measurements, sex": (birds.iloc[:, 2:6], birds.sex),
        "iris: sepal length, width": (iris[:, 0], iris[:, 1]),
        "wine: first 4, next 4": (wine[:, :4], wine[:, 4:8]),
        "wine: alcohol, hue": (wine[:, 0], wine[:, 10]),
        "breast cancer: texture, shape": (cancer[:, [1, 11, 21]], cancer[:, 4:10]),
        "breast cancer: radius, fractal dimension": (cancer[:, 0], cancer[:, 9]),
        "diabetes: body, serum": (diabetes.data[:, :4], diabetes.data[:, 4:]),
        "digits: top row, bottom row": (digits.data[:, :8], digits.data[:, -8:]),
        "randhie: visits, plan and health": (rand.iloc[:, 0], rand.iloc[:, 1:]),
        "fair: affairs, background": (fair.affairs, fair.drop(columns="affairs")),
        "anes96: party, background": (votes.PID, votes[["age", "educ", "income", "TVnews"]]),
        "star98: pupils, spending": (schools.iloc[:, 2:6], schools.iloc[:, 8:11]),
        "modechoice: income, costs": (trips.hinc, trips[["ttme", "invc", "invt"]]),
    }
    return {name: subsampled(x, y) for name, (x, y) in pairs.items()}


#: The first size at which the mean power of smitest 0.1.0, dCor and HSIC reached a half.
SIZES = {
    "Friedman's first function": 50,
    "uncorrelated Student t": 250,
    "random ReLU network": 33,
    "harmonic of an angle": 170,
    "linear in a quarter of the rows": 50,
    "entropy of a composition": 110,
    "dense weak linear": 50,
    "maximum of the columns": 75,
    "threshold in the tail": 110,
    "bump": 170,
    "sawtooth": 250,
    "oblique wave": 250,
    "logistic outcome": 50,
    "censored survival": 50,
    "penguins: bill length, depth": 33,
    "penguins: measurements, sex": 22,
    "iris: sepal length, width": 50,
    "wine: first 4, next 4": 33,
    "wine: alcohol, hue": 170,
    "breast cancer: texture, shape": 50,
    "breast cancer: radius, fractal dimension": 50,
    "diabetes: body, serum": 22,
    "digits: top row, bottom row": 10,
    "randhie: visits, plan and health": 110,
    "fair: affairs, background": 110,
    "anes96: party, background": 250,
    "star98: pupils, spending": 75,
    "modechoice: income, costs": 250,
}
