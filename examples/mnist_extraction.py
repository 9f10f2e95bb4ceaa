"""Find what two MNIST images of the same digit, 0 or 1, have in common.

x and y are different images of one class, so they share one bit: log 2 = 0.693 nats. Learn a square
matrix A that maximises SI(Ax; Ay), and score it by the k-NN estimator on images it has not seen.

    python examples/mnist_extraction.py
"""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from mnist import SIDE, example_parser, load_mnist
from sklearn.linear_model import LogisticRegression

import smitest
from smitest.neural import SlicedFeatures

TRAINING_PAIRS = 12_000
SCORING_ROUNDS = 10


def partners(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each image, another of its class. Each image is a partner exactly once."""
    partner = np.empty(len(labels), int)
    for label in np.unique(labels):
        ring = rng.permutation(np.flatnonzero(labels == label))
        partner[ring] = np.roll(ring, 1)
    return partner


def training_pairs(
    images: np.ndarray, labels: np.ndarray, noise: float, rng: np.random.Generator
) -> np.ndarray:
    """x and y, from several pairings. Noise stops A from leaning on pixels that few images use."""
    rounds = range(max(1, TRAINING_PAIRS // len(images)))
    pairs = np.hstack([[images, images[partners(labels, rng)]] for _ in rounds])
    return pairs + noise * rng.standard_normal(pairs.shape)


def paired_smi(features: np.ndarray, labels: np.ndarray, seed: int) -> float:
    """The k-NN estimate of SMI between partners, averaged over several pairings."""
    rng = np.random.default_rng(seed)
    pairings = (features[partners(labels, rng)] for _ in range(SCORING_ROUNDS))
    results = (smitest.smi(features, y, n_slices=100, progress=False, rng=rng) for y in pairings)
    return float(np.mean([result.estimate for result in results]))


def draw(weights: np.ndarray, features: np.ndarray, labels: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(8, 2.5), layout="constrained")
    *panels, histogram = figure.subplots(1, 3, width_ratios=[1, 1, 1.7])
    for row, axes in enumerate(panels):
        limit = np.abs(weights[row]).max()
        axes.imshow(weights[row].reshape(SIDE, SIDE), cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set(title=f"Row {row + 1} of A", xticks=[], yticks=[])
    first = features[:, 0]
    for digit in 0, 1:
        bins = np.histogram_bin_edges(first, 40)
        histogram.hist(first[labels == digit], bins, alpha=0.8, label=f"digit {digit}")
    histogram.set(title="Held-out images", xlabel="first feature", ylabel="images")
    histogram.locator_params(axis="x", nbins=5)
    histogram.legend()
    figure.savefig(path, dpi=100)


def main(arguments: list[str] | None = None) -> dict[str, float]:
    parser = example_parser(__doc__, "neural_extraction.png")
    parser.add_argument("--steps", type=int, default=1000, help="most training steps")
    parser.add_argument("--noise", type=float, default=0.5, help="added to training pixels")
    options = parser.parse_args(arguments)
    images, labels = load_mnist(options.mnist)
    rng = np.random.default_rng(options.seed)
    rows = rng.permutation(np.flatnonzero(labels < 2))
    cut = len(rows) * 3 // 5
    seen, unseen, unseen_labels = images[rows[:cut]], images[rows[cut:]], labels[rows[cut:]]

    x, y = training_pairs(seen, labels[rows[:cut]], options.noise, rng)
    began = time.process_time()
    model = SlicedFeatures(
        n_components=SIDE**2,
        shared=True,
        standardize=False,
        max_steps=options.steps,
        learning_rate=0.005,
        progress=False,
        rng=rng,
    ).fit(x, y)
    print(f"Fitted on {cut:,} images in {time.process_time() - began:.0f} CPU seconds")

    features = {
        "learnt": model.transform(unseen),
        "random": unseen @ rng.standard_normal(model.x_weights_.shape).T,
        # What a linear map reaches on this split when it is told the labels.
        "supervised": unseen @ LogisticRegression(C=0.01).fit(seen, labels[rows[:cut]]).coef_.T,
    }
    figures = {name: paired_smi(f, unseen_labels, options.seed) for name, f in features.items()}
    for name, value in figures.items():
        print(f"SI(Ax; Ay) on {len(unseen):,} held-out images, {name} A: {value:.3f} nats")
    draw(model.x_weights_, features["learnt"], unseen_labels, options.output)
    print(f"Wrote {options.output}")
    return figures


if __name__ == "__main__":
    main()
