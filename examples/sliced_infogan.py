"""Train sliced InfoGAN beside ordinary InfoGAN on MNIST, and draw what each code controls.

The generator takes noise, one of ten classes and two styles in [-2, 2]. InfoGAN also maximises the
likelihood of the codes, read from the discriminator's features. Sliced InfoGAN maximises the SMI
between the pixels and the codes instead. Neither sees a label.

    python examples/sliced_infogan.py
"""

import time
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from mnist import SIDE, example_parser, load_mnist
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, softplus
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from smitest.neural import SlicedMI

NOISE, CLASSES, STYLES = 24, 10, 2
STYLE_LIMIT = 2.0
FEATURES = 128
BATCH = 64
TITLES = {"sliced": "Sliced InfoGAN", "infogan": "InfoGAN", "plain": "GAN with no code term"}


class CodeSMI(nn.Module):
    """Sliced InfoGAN's term: a bound on the SMI between an image and its codes."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.smi = SlicedMI(
            SIDE**2, CLASSES + STYLES, slice_dim=8, n_slices=12, hidden=32, rng=seed
        )

    def forward(self, images: Tensor, features: Tensor, classes: Tensor, styles: Tensor) -> Tensor:
        # SMI weighs columns by their spread; this brings the styles' near the class indicators'.
        return self.smi(images, torch.cat([classes, 0.3 * styles], dim=1))


class CodeLikelihood(nn.Module):
    """InfoGAN's term: a bound on the mutual information, up to a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.reader = nn.Sequential(
            nn.Linear(FEATURES, 64), nn.BatchNorm1d(64), nn.LeakyReLU(0.1),
            nn.Linear(64, CLASSES + STYLES),
        )  # fmt: skip

    def forward(self, images: Tensor, features: Tensor, classes: Tensor, styles: Tensor) -> Tensor:
        logits, means = self.reader(features).split([CLASSES, STYLES], dim=1)
        return -cross_entropy(logits, classes) - 0.1 * mse_loss(means, styles)


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pixels = nn.Conv2d(16, 4, 3, padding=1, bias=True)
        assert pixels.bias is not None
        nn.init.constant_(pixels.bias, -2.0)  # most of a digit's picture is black
        self.layers = nn.Sequential(
            nn.Linear(NOISE + CLASSES + STYLES, 128), nn.BatchNorm1d(128), nn.ReLU(),
            nn.Linear(128, 32 * 7 * 7), nn.BatchNorm1d(32 * 7 * 7), nn.ReLU(),
            nn.Unflatten(1, (32, 7, 7)),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1), nn.BatchNorm2d(16), nn.ReLU(),
            pixels, nn.PixelShuffle(2), nn.Sigmoid(), nn.Flatten(),
        )  # fmt: skip

    def forward(self, noise: Tensor, classes: Tensor, styles: Tensor) -> Tensor:
        # At full size the 26 continuous inputs drown the class, and take over the choice of digit.
        return self.layers(torch.cat([0.3 * noise, classes, 0.25 * styles], dim=1))


def feature_network() -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, SIDE, SIDE)),
        nn.Conv2d(1, 16, 4, stride=2, padding=1), nn.LeakyReLU(0.1),
        nn.Conv2d(16, 32, 4, stride=2, padding=1), nn.BatchNorm2d(32), nn.LeakyReLU(0.1),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, FEATURES), nn.BatchNorm1d(FEATURES), nn.LeakyReLU(0.1),
    )  # fmt: skip


def draw_inputs(size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Noise, one-hot classes and styles."""
    classes = torch.eye(CLASSES)[torch.randint(CLASSES, (size,))]
    styles = torch.empty(size, STYLES).uniform_(-STYLE_LIMIT, STYLE_LIMIT)
    return torch.empty(size, NOISE).uniform_(-1, 1), classes, styles


def train_gan(images: Tensor, model: str, n_steps: int, seed: int) -> nn.Module:
    """Return the running average of a generator's weights, which is steadier than the last."""
    torch.manual_seed(seed)
    generator, features, judge = Generator(), feature_network(), nn.Linear(FEATURES, 1)
    average = AveragedModel(generator, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    term = {"sliced": CodeSMI(seed), "infogan": CodeLikelihood(), "plain": None}[model]
    generating = [*generator.parameters()]
    groups = [{"params": [*features.parameters(), *judge.parameters()], "lr": 5e-4}]
    groups += [{"params": [*term.parameters()], "lr": 1e-3}] if term else []
    judge_optimizer = torch.optim.Adam(groups, betas=(0.5, 0.99), fused=True)
    generator_optimizer = torch.optim.Adam(generating, lr=5e-4, betas=(0.5, 0.99), fused=True)

    def assess(fake: Tensor, codes: list[Tensor]) -> tuple[Tensor, Tensor | float]:
        """The discriminator's log odds that images are real, and the code term."""
        seen = features(fake)
        return judge(seen), term(fake, seen, *codes) if term else 0.0

    for _ in range(n_steps):
        noise, *codes = draw_inputs(BATCH)
        fake, real = generator(noise, *codes), images[torch.randint(len(images), (BATCH,))]

        odds, information = assess(fake.detach(), codes)
        judge_optimizer.zero_grad()
        ((softplus(odds) + softplus(-judge(features(real)))).mean() - information).backward()
        judge_optimizer.step()

        odds, information = assess(fake, codes)
        generator_optimizer.zero_grad()
        (softplus(-odds).mean() - information).backward(inputs=generating)
        generator_optimizer.step()
        average.update_parameters(generator)
    return average.eval()


def train_classifier(images: Tensor, labels: Tensor, n_steps: int) -> tuple[nn.Module, float]:
    """Return a digit classifier, and its accuracy on the last fifth of the images."""
    classifier = nn.Sequential(feature_network(), nn.Dropout(0.3), nn.Linear(FEATURES, CLASSES))
    optimizer = torch.optim.Adam(classifier.parameters(), lr=2e-3, fused=True)
    n_training = len(images) * 4 // 5
    for _ in range(n_steps):
        rows = torch.randint(n_training, (BATCH,))
        optimizer.zero_grad()
        cross_entropy(classifier(images[rows]), labels[rows]).backward()
        optimizer.step()
    with torch.no_grad():
        hits = classifier.eval()(images[n_training:]).argmax(dim=1) == labels[n_training:]
    return classifier, hits.float().mean().item()


def spread_within(images: Tensor, classes: Tensor) -> float:
    """The pixels' total variance within a class. It is near 0 if a class is one picture."""
    return float(np.mean([images[members > 0].var(dim=0).sum() for members in classes.T]))


@torch.no_grad()
def score(generator: nn.Module, classifier: nn.Module) -> tuple[float, float, np.ndarray]:
    """Pair class codes one-to-one with digits. Return the agreement, spread and digits' codes."""
    noise, classes, styles = draw_inputs(5000)
    images = generator(noise, classes, styles)
    counts = (torch.eye(CLASSES)[classifier(images).argmax(dim=1)].T @ classes).numpy()
    digits, codes = linear_sum_assignment(counts, maximize=True)
    return float(counts[digits, codes].sum() / len(images)), spread_within(images, classes), codes


@torch.no_grad()
def code_grids(generator: nn.Module, codes: np.ndarray, n_columns: int = 8) -> list[np.ndarray]:
    """Mosaics with a row a class code. Along a row the noise varies, then each style in turn."""
    classes = torch.eye(CLASSES)[codes].repeat_interleave(n_columns, dim=0)
    noise = draw_inputs(n_columns)[0].repeat(CLASSES, 1)
    sweep = torch.linspace(-STYLE_LIMIT, STYLE_LIMIT, n_columns).repeat(CLASSES)
    settings = [(noise, torch.zeros(len(classes), STYLES))]
    settings += [(noise[:1].expand_as(noise), sweep.outer(axis)) for axis in torch.eye(STYLES)]
    grids = [generator(fixed, classes, styles) for fixed, styles in settings]
    shape = CLASSES, n_columns, SIDE, SIDE
    return [g.reshape(shape).transpose(1, 2).reshape(CLASSES * SIDE, -1).numpy() for g in grids]


def draw(rows: dict[str, list[np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(7.2, 3.4 * len(rows)), layout="constrained")
    panels = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for panel, (title, grids) in zip(panels, rows.items(), strict=True):
        panel.suptitle(title)
        labels = "noise", "first style, -2 to 2", "second style, -2 to 2"
        for axes, grid, label in zip(panel.subplots(1, 3), grids, labels, strict=True):
            axes.imshow(grid, cmap="gray_r", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], xlabel=label)
        panel.axes[0].set_ylabel("class code")
    figure.savefig(path, dpi=100)


def main(arguments: list[str] | None = None) -> dict[str, dict[str, float]]:
    parser = example_parser(__doc__, "neural_infogan.png")
    parser.add_argument("--steps", type=int, default=5000, help="training steps for each GAN")
    parser.add_argument("--models", nargs="+", choices=TITLES, default=["sliced", "infogan"])
    options = parser.parse_args(arguments)
    images, labels = map(torch.from_numpy, load_mnist(options.mnist))
    torch.manual_seed(options.seed)
    classifier, accuracy = train_classifier(images, labels, min(600, options.steps))
    real_spread = spread_within(images, torch.eye(CLASSES)[labels])
    print(f"The classifier labels {accuracy:.1%} of held-out real digits correctly.")
    rows, figures = {}, {}
    for model in options.models:
        print(f"Training {TITLES[model]} for {options.steps:,} steps", flush=True)
        began = time.process_time()
        generator = train_gan(images, model, options.steps, options.seed)
        seconds = time.process_time() - began
        agreement, spread, codes = score(generator, classifier)
        figures[model] = {"agreement": agreement, "variety": spread / real_spread}
        title = f"{TITLES[model]}: the class code predicts {agreement:.1%} of the labels"
        print(f"{title}; variety {spread / real_spread:.2f} of real; {seconds:.0f} CPU seconds")
        rows[title] = code_grids(generator, codes)
        draw(rows, options.output)
    print(f"Wrote {options.output}")
    return figures


if __name__ == "__main__":
    main()
