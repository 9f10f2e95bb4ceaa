"""Draw the manual's two pictures of the penguin data."""

from measure import FIGURES

import smitest

birds = smitest.datasets.penguins()
result = smitest.smi_test(birds.iloc[:, 2:4], birds.iloc[:, 4:6], missing="drop", rng=0)
result.plot().savefig(FIGURES / "penguins.png", dpi=90)
smitest.screen(birds, rng=0).plot().savefig(FIGURES / "pairs.png", dpi=80)
