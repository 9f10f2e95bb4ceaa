"""What `make check-wheel` runs beside the demo: calls that lean on the oldest dependencies."""

from causallearn.search.ConstraintBased.PC import pc

import smitest
from smitest.sklearn import SelectSMI


def main():
    birds = smitest.datasets.penguins().dropna().rename(columns={"body_mass_g": "body mass"})
    formula = "np.log(`body mass`) ~ flipper_length_mm"
    assert smitest.smi_test(formula, data=birds, rng=0).pvalue == 0.001

    features = birds[["flipper_length_mm", "sex"]]
    selected = SelectSMI().fit_transform(features, birds["species"])
    assert selected.shape == (len(birds), 1)

    smitest.causal.register()
    data = birds[["flipper_length_mm", "body mass"]].to_numpy()
    assert pc(data, 0.0005, "smi", show_progress=False).G.graph[0, 1] == -1


if __name__ == "__main__":
    main()
