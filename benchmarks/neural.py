"""Compare the neural estimator and linear feature extraction with exact Gaussian values.

python benchmarks/neural.py [--seeds 3]
"""

import argparse
import time

import numpy as np

import smitest
from smitest.neural import SlicedFeatures

NOBS = 10_000
CANONICAL_CORRELATIONS = 0.9, 0.6, 0.3
WIDTH = 10
EXACT_SMI = {1: 0.168069, 3: 0.0}  # -E log(1 - rho^2) / 2 over pairs of directions, by shift


def overlap_estimate(shift: int, seed: int) -> tuple[float, float]:
    """Estimate and exact SMI for two windows of three normals, `shift` columns apart."""
    z = np.random.default_rng(seed).standard_normal((NOBS, 3 + shift))
    result = smitest.smi(z[:, :3], z[:, shift:], estimator="neural", progress=False, rng=seed)
    return result.estimate, EXACT_SMI[shift]


def extraction_value(slice_dim: int, seed: int) -> tuple[float, float]:
    """The exact SMI of the learnt square maps under the true law, and the max-sliced value."""
    rng = np.random.default_rng(seed)
    rho = np.pad(CANONICAL_CORRELATIONS, (0, WIDTH - len(CANONICAL_CORRELATIONS)))
    u, noise = rng.standard_normal((2, NOBS, WIDTH))
    v = rho * u + np.sqrt(1 - rho**2) * noise
    # Mixing correlates the columns, and hides the canonical directions among them.
    mix_x, mix_y = np.eye(WIDTH) + 0.2 * rng.standard_normal((2, WIDTH, WIDTH))
    model = SlicedFeatures(slice_dim=slice_dim, progress=False, rng=seed)
    model.fit(u @ mix_x.T, v @ mix_y.T)
    a, b = model.x_weights_ @ mix_x, model.y_weights_ @ mix_y
    reached = smitest.gaussian_smi(a @ a.T, b @ b.T, a * rho @ b.T, slice_dim=slice_dim, rng=0)
    return reached.estimate, -0.5 * np.log1p(-(rho[:slice_dim] ** 2)).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    cases = [
        ("estimate, d = 3, two columns shared", overlap_estimate, 1),
        ("estimate, d = 3, independent", overlap_estimate, 3),
        ("extraction, d = 10, slice_dim=1", extraction_value, 1),
        ("extraction, d = 10, slice_dim=2", extraction_value, 2),
    ]
    print("| case | exact | measured, by seed | CPU seconds each |\n|---|---|---|---|")
    for name, measure, setting in cases:
        began = time.process_time()
        measured, exact = np.transpose([measure(setting, seed) for seed in seeds])
        seconds = (time.process_time() - began) / len(seeds)
        values = ", ".join(f"{value:.4f}" for value in measured)
        print(f"| {name} | {exact[0]:.4f} | {values} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
