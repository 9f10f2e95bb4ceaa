"""A first analysis of real data. Run it with ``python -m smitest.demo``."""

import smitest


def main() -> None:
    birds = smitest.datasets.penguins()
    bill = birds[["bill_length_mm", "bill_depth_mm"]]
    body = birds[["flipper_length_mm", "body_mass_g"]]
    print("Within a species, does a penguin's bill depend on its body size?")
    print("(The first run compiles the kernels, which takes about 10 seconds.)\n", flush=True)
    print(smitest.smi_test(bill, body, strata=birds["species"], missing="drop", rng=0).summary())


if __name__ == "__main__":
    main()
