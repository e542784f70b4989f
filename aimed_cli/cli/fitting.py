"""Fitting as `fit` and `run` do it: read, warn of a long wait, fit, and report."""

from dataclasses import replace

from aimed_cli.cli import console
from aimed_cli.cli.inputs import announce
from aimed_cli.cli.options import Reading, Sizing
from aimed_cli.compute.device import on_gpu
from aimed_cli.compute.memory import format_bytes
from aimed_cli.io.dataset import Dataset
from aimed_cli.io.sources import read_pixels
from aimed_cli.learn.fitting.cost import (
    fit_bytes,
    fit_seconds,
    needs_small_images,
    require_feasible,
)
from aimed_cli.learn.fitting.fit import fit_pixels
from aimed_cli.learn.fitting.settings import Settings
from aimed_cli.metric.model import Model
from aimed_cli.metric.parameters import in_words
from aimed_cli.metric.preprocessing import Preprocessing
from aimed_cli.wording import counted

# A longer wait is announced.
LONG_SECONDS = 5


def read_training_set(
    images: str, settings: Settings, reading: Reading, sizing: Sizing
) -> tuple[Dataset, Preprocessing]:
    options = reading.options(
        sizing, capped=needs_small_images(settings), precision=settings.precision
    )
    if isinstance(options.size, tuple):
        require_feasible(settings, options.size)
    dataset, preprocessing = read_pixels(images, options)
    announce(dataset, with_classes=True)
    return dataset, preprocessing


def fit_and_report(dataset: Dataset, preprocessing: Preprocessing, settings: Settings) -> Model:
    n_pixels = preprocessing.n_pixels
    n_samples = len(dataset) * preprocessing.n_channels
    require_feasible(settings, preprocessing.size, n_samples)
    if (seconds := fit_seconds(settings, n_pixels)) > LONG_SECONDS and not on_gpu():
        wait = f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} minutes"
        memory = format_bytes(fit_bytes(settings, n_pixels, n_samples))
        console.say(f"This will take roughly {wait} and {memory}; a smaller --size is quicker.")
    model = fit_pixels(dataset.values, preprocessing, settings, dataset.labels, dataset.groups)

    fitted = ", ".join([model.metric.caption, *in_words(model.parameters)])
    console.say(f"Fitted {fitted}, on {counted(model.n_images, 'image')}.")
    if search := model.search:
        console.say(
            f"Tuned error {search.error:.2%}, against {search.euclidean_error:.2%} for Euclidean "
            f"distance ({search.scheme})."
        )
    if model.window:
        model = model.with_notes(
            f"Masks are confined to {model.window}×{model.window} pixels, which drops the far "
            "couplings of the paper's metric."
        )
    console.note(*model.notes)
    skipped = (f"Skipped {name}: {reason}" for name, reason in dataset.skipped.items())
    return replace(model, notes=(*dataset.notes, *skipped, *model.notes))
