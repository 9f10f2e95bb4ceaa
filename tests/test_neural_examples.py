"""Short runs of the MNIST examples, each of which must learn something."""

import gzip
import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from smitest.neural.training import one_thread


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch, one_thread(), torch.random.fork_rng(devices=[]):
        patch.syspath_prepend(Path(__file__).parents[1] / "examples")
        yield importlib.import_module


@pytest.fixture(scope="module")
def digits(example, tmp_path_factory):
    """The bundled images, saved as a user's own file."""
    images, labels = example("mnist").load_mnist()
    path = tmp_path_factory.mktemp("digits") / "mnist.npz"
    np.savez(path, x_train=(255 * images).round().astype("u1").reshape(-1, 28, 28), y_train=labels)
    return path


@pytest.fixture
def run(example, digits, tmp_path):
    def run(name, options):
        picture = tmp_path / "picture.png"
        paths = ["--mnist", str(digits), "--output", str(picture)]
        figures = example(name).main([*paths, *options.split()])
        assert imread(picture)[..., :3].std() > 0.05
        return figures

    return run


def test_extraction_finds_the_shared_bit(run):
    figures = run("mnist_extraction", "--steps 200")
    assert figures["learnt"] > 0.55
    assert figures["random"] < 0.1


def test_the_infomax_encoder_collapses_on_narrow_slices_and_learns_on_wide_ones(run):
    figures = run("infomax_encoder", "--steps 250 --slice-dims 1 16")
    assert figures["rank"]["slice_dim=1"] < figures["rank"]["untrained"] / 3
    assert figures["accuracy"]["slice_dim=16"] > figures["accuracy"]["untrained"] + 0.05


@pytest.mark.parametrize("model", ["sliced", "infogan"])
def test_a_gan_raises_its_code_term(example, digits, model):
    gan = example("sliced_infogan")
    images = torch.from_numpy(example("mnist").load_mnist(digits)[0])
    terms = []

    def record(module, inputs, output):
        if isinstance(module, gan.CodeSMI | gan.CodeLikelihood):
            terms.append(output.item())

    with torch.nn.modules.module.register_module_forward_hook(record):
        gan.train_gan(images, model, 40, seed=0)
    assert np.mean(terms[-10:]) > np.mean(terms[:10]) + 0.1


def test_an_untrained_generators_class_code_scores_near_chance(run):
    figures = run("sliced_infogan", "--steps 2 --models sliced")
    assert 0.1 <= figures["sliced"]["agreement"] < 0.25


def test_idx_files_are_read_gzipped_or_not(example, tmp_path):
    load_mnist = example("mnist").load_mnist
    with pytest.raises(FileNotFoundError, match="train-images-idx3-ubyte"):
        load_mnist(tmp_path)
    labels = np.arange(10, dtype="u1")
    content = np.array([2051, 10, 28, 28], ">u4").tobytes() + labels.repeat(784).tobytes()
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
    content = np.array([2049, 10], ">u4").tobytes() + labels.tobytes()
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(content)
    images, read = load_mnist(tmp_path)
    assert sorted(read) == list(labels)
    np.testing.assert_allclose(255 * images, np.tile(read[:, None], 784), atol=1e-4)
