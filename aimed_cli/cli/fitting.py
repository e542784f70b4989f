"""Fitting as `fit` and `run` do it: read, warn of a long wait, fit, and report."""

from dataclasses import replace

from aimed_cli.choices import Metric
from aimed_cli.cli import console
from aimed_cli.cli.inputs import announce
from aimed_cli.cli.options import Reading, Sizing
from aimed_cli.compute.device import on_gpu
from aimed_cli.compute.memory import format_bytes
from aimed_cli.io.dataset import Dataset
from aimed_cli.io.sources import read_pixels
from aimed_cli.learn.cost import fit_bytes, fit_seconds, needs_small_images, require_feasible
from aimed_cli.learn.fitting import fit_pixels
from aimed_cli.learn.settings import Settings
from aimed_cli.metric.model import Model
from aimed_cli.metric.parameters import in_words
from aimed_cli.metric.preprocessing import Preprocessing
from aimed_cli.wording import counted

LONG_SECONDS = 5
LEAST_MASS = 1.001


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
    n_pixels, n_samples = preprocessing.n_pixels, len(dataset) * preprocessing.n_channels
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


def with_rivals(model: Model, dataset: Dataset, settings: Settings) -> list[Model]:
    """Return the model among AIMED-D and AIMED-C at its σ and mass, as the paper draws them."""
    if not model.metric.has_kernel:
        return [model]
    other = Metric.AIMED_D if model.metric is Metric.AIMED_C else Metric.AIMED_C
    mass = max(model.mass or 0, LEAST_MASS)
    alike = replace(settings, metric=other, sigma=model.sigma, eta=None, mass=mass)
    rival = fit_pixels(dataset.values, model.preprocessing, alike, preview=True)
    return [rival, model] if other is Metric.AIMED_D else [model, rival]
