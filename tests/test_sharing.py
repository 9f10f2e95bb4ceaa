"""What a pickle or a repr gives away of the rows."""

import pickle

import pytest

import smitest
from smitest import power


def test_an_estimate_without_its_rows_keeps_its_figures(weak_pair):
    result = smitest.smi(*weak_pair, n_slices=50, rng=0)
    shared = pickle.loads(pickle.dumps(result.remove_data()))
    assert shared.summary_frame().equals(result.summary_frame())
    with pytest.raises(ValueError, match="remove_data"):
        shared.conf_int()
    low, high = result.conf_int()
    assert low < result.estimate < high


@pytest.mark.parametrize(
    "analyse",
    [
        lambda x, y: smitest.smi(x, y, rng=0).remove_data(),
        lambda x, y: smitest.max_smi(x, y, rng=0),
        lambda x, y: power.power_study((x, y), nobs=20, tests="dcor", n_trials=5, n_jobs=1, rng=0),
        lambda x, y: power.SimulatedPower(
            lambda x, y: 0, (x, y), n_trials=5, n_jobs=1
        ).solve_power(),
    ],
)
def test_a_pickle_does_not_grow_with_the_rows(rng, analyse):
    x, noise = rng.standard_normal((2, 400))
    few, many = (len(pickle.dumps(analyse(x[:n], (x + noise)[:n]))) for n in (100, 400))
    assert many - few < 100
