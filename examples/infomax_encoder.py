"""Train an encoder of MNIST to maximise SI(image; code), and see whether its features collapse.

Each encoder is scored on held-out images, beside PCA and its own untrained self, by a linear probe
and by the effective rank of its features.

    python examples/infomax_encoder.py
"""

import time
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from mnist import SIDE, example_parser, load_mnist
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from smitest.neural import SlicedMI

WIDTH = 16
BATCH = 64


def train_encoder(images: Tensor, slice_dim: int, n_steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    encoder = nn.Sequential(nn.Linear(SIDE**2, 128), nn.ReLU(), nn.Linear(128, WIDTH))
    bound = SlicedMI(SIDE**2, WIDTH, slice_dim=slice_dim, n_slices=16, rng=seed)
    weights = [*encoder.parameters(), *bound.parameters()]
    optimizer = torch.optim.Adam(weights, lr=2e-3, fused=True)
    for _ in range(n_steps):
        batch = images[torch.randperm(len(images))[:BATCH]]
        optimizer.zero_grad()
        (-bound(batch, encoder(batch))).backward()
        optimizer.step()
    return encoder.requires_grad_(False)


def variance_shares(features: np.ndarray) -> np.ndarray:
    """The share of the variance on each principal axis, largest first."""
    variances = np.linalg.svd(features - features.mean(axis=0), compute_uv=False) ** 2
    return variances / variances.sum()


def effective_rank(shares: np.ndarray) -> float:
    """exp(entropy): r if r axes share the variance equally."""
    return float(np.prod(shares**-shares))


def probe_accuracy(features: np.ndarray, labels: np.ndarray, cut: int) -> float:
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    return probe.fit(features[:cut], labels[:cut]).score(features[cut:], labels[cut:])


def draw(spectra: dict[str, np.ndarray], accuracies: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, shares in spectra.items():
        (line,) = left.semilogy(np.arange(1, WIDTH + 1), shares, marker=".")
        bar = right.barh(name, accuracies[name], color=line.get_color())
        right.bar_label(bar, fmt="{:.1%}", padding=3)
    left.set(title="Spectrum of the features", xlabel="principal axis", ylabel="share of variance")
    left.set_xticks([1, *range(4, WIDTH + 1, 4)])
    right.set(title="Linear probe", xlabel="held-out accuracy", xlim=(0, 1.1))
    right.invert_yaxis()
    figure.savefig(path, dpi=100)


def main(arguments: list[str] | None = None) -> dict[str, dict[str, float]]:
    parser = example_parser(__doc__, "neural_infomax.png")
    parser.add_argument("--steps", type=int, default=2000, help="training steps for each encoder")
    parser.add_argument("--slice-dims", type=int, nargs="+", default=[1, 4, WIDTH])
    options = parser.parse_args(arguments)
    images, labels = load_mnist(options.mnist)
    cut = len(images) * 4 // 5
    pixels = torch.from_numpy(images - images[:cut].mean(axis=0))

    features = {
        "PCA": PCA(WIDTH, random_state=options.seed).fit(images[:cut]).transform(images),
        "untrained": train_encoder(pixels[:cut], 1, 0, options.seed)(pixels).numpy(),
    }
    for slice_dim in options.slice_dims:
        began = time.process_time()
        encoder = train_encoder(pixels[:cut], slice_dim, options.steps, options.seed)
        features[f"slice_dim={slice_dim}"] = encoder(pixels).numpy()
        print(f"Trained slice_dim={slice_dim} in {time.process_time() - began:.0f} CPU seconds")

    spectra = {name: variance_shares(values[cut:]) for name, values in features.items()}
    ranks = {name: effective_rank(shares) for name, shares in spectra.items()}
    accuracies = {name: probe_accuracy(values, labels, cut) for name, values in features.items()}
    for name in features:
        print(
            f"{name:13} probe {accuracies[name]:.1%}, effective rank {ranks[name]:.1f} of {WIDTH}"
        )
    draw(spectra, accuracies, options.output)
    print(f"Wrote {options.output}")
    return {"accuracy": accuracies, "rank": ranks}


if __name__ == "__main__":
    main()
