"""Inputs for the benchmarks: real sets if a folder of them is given, else made-up stand-ins."""

import compileall
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import aimed_cli
from benchmarks.harness import PEERS

# Name: image size, training images, test images, classes.
SETS = {
    "mnist": ((28, 28), 60_000, 10_000, 10),
    "fashion": ((28, 28), 60_000, 10_000, 10),
    "umist": ((28, 23), 200, 375, 20),
    "umist380": ((112, 92), 80, 300, 20),
    "orl": ((112, 92), 120, 280, 40),
    "ar_gender": ((60, 43), 1_040, 346, 2),
}


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray


def made_up_images(count, size, classes=10, seed=0):
    """Return uint8 images and labels: a smooth pattern for each class, varied and noisy."""
    random = np.random.default_rng(seed)

    def patterns(n):
        noise = random.standard_normal((n, *size), np.float32)
        smooth = gaussian_filter(noise, max(size[:2]) / 14, axes=(1, 2))
        return (smooth / smooth.std()).reshape(n, -1)

    labels = np.arange(count) % classes
    variations = patterns(40)
    weights = random.standard_normal((count, 40), np.float32) / np.arange(2, 42, dtype="f4") ** 0.6
    images = 0.6 * patterns(classes)[labels] + weights @ variations
    images += 0.1 * random.standard_normal(images.shape, np.float32)
    return np.clip(128 + 45 * images, 0, 255).astype(np.uint8).reshape(count, *size), labels


def write_folder(folder, images, labels):
    for label in np.unique(labels):
        (folder / f"{label:03d}").mkdir(parents=True)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(folder / f"{label:03d}" / f"{index:06d}.png")


@dataclass(frozen=True)
class Data:
    real: Path | None
    scratch: Path
    literal: Path

    def is_real(self, name):
        return self.real is not None and (self.real / f"{name}.npz").exists()

    def split(self, name):
        if self.is_real(name):
            with np.load(self.real / f"{name}.npz") as stored:
                images, labels, is_train = stored["images"], stored["labels"], stored["is_train"][0]
        else:
            size, n_train, n_test, classes = SETS[name]
            images, labels = made_up_images(n_train + n_test, size, classes, list(SETS).index(name))
            is_train = np.arange(len(images)) < n_train
        return Split(images[is_train], labels[is_train], images[~is_train], labels[~is_train])

    def cached(self, name, make):
        """Return the path `name` in the scratch folder, calling `make(path)` the first time."""
        path = self.scratch / ("real" if self.real else "made-up") / name
        if not path.exists():
            unfinished = path.with_name(f"unfinished-{np.random.randint(10**9)}-{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            make(unfinished)
            unfinished.rename(path)
        return path

    def folders(self, name):
        """Return a set's training and test folders of PNG files, a subfolder for each class."""

        def make(path):
            split = self.split(name)
            write_folder(path / "train", split.train, split.train_labels)
            write_folder(path / "test", split.test, split.test_labels)

        root = self.cached(name, make)
        return root / "train", root / "test"


def add_data_options(parser):
    parser.add_argument("--data", type=Path, help="folder of real sets; see docs/benchmarks.md")
    parser.add_argument("--scratch", type=Path, help="keep the prepared inputs in this folder")
    parser.add_argument(
        "--literal",
        type=Path,
        default=PEERS / "literal.py",
        help="another script of the paper's equations, with the same arguments",
    )


@contextmanager
def data_from(options):
    # Installing does this for every peer, but not for an editable package.
    compileall.compile_dir(Path(aimed_cli.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        yield Data(options.data and options.data.resolve(), scratch, options.literal.resolve())
