"""Reading a set of images that is one array."""

import math
from pathlib import Path

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import current
from aimed_cli.compute.rows import (
    LazyRows,
    Rows,
    Selection,
    collect,
    row_size,
    rows_per_block,
    stream,
)
from aimed_cli.errors import AimedError
from aimed_cli.io.array_files import open_array, row_names
from aimed_cli.io.dataset import Content, Dataset
from aimed_cli.io.images.array_layout import ArrayLayout, choose_arrays, layout_of
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.images.picture import LARGEST_SAMPLE, NOT_FINITE
from aimed_cli.io.images.prepare import STRIP_PIXELS, Recipe
from aimed_cli.io.images.survey import Survey, refuse_unreadable
from aimed_cli.io.labels.assign import read_vector
from aimed_cli.metric.preprocessing import Preprocessing, as_unit, white_of

# A sample as stored and as a float, with copies of both.
WORKING_BYTES_PER_SAMPLE = 32


class PreparedRows(LazyRows):
    """Stored rows that become pixels as they are read."""

    def __init__(self, stored: Rows, layout: ArrayLayout, recipe: Recipe) -> None:
        self.stored, self.layout, self.recipe = stored, layout, recipe
        self.shape = (len(stored), *recipe.preprocessing.image_shape)
        self.is_resized = layout.size != recipe.preprocessing.size
        self.is_exact = bool(
            white_of(stored.dtype)
            and not self.is_resized
            and layout.n_channels in (1, recipe.n_planes)
        )
        self.dtype = stored.dtype.newbyteorder("=") if self.is_exact else np.dtype(recipe.precision)

    def read(self, start: int, stop: int) -> Array:
        return self.prepare(self.stored[start:stop])

    def prepare(self, block: Array) -> Array:
        samples = self.layout.samples(block)
        if self.is_exact:
            return self.recipe.prepare(samples)
        pixels = np.empty((len(block), *self.shape[1:]), self.dtype)
        step = max(1, STRIP_PIXELS // math.prod(self.layout.size))
        for start in range(0, len(block), step):
            part = slice(start, start + step)
            pixels[part] = as_unit(self.recipe.prepare(samples[part]), self.dtype)
        return pixels

    def portable(self, span: slice) -> Rows:
        stored = self.stored
        part = stored.portable(span) if isinstance(stored, LazyRows) else stored[span]
        return PreparedRows(part, self.layout, self.recipe)


def read_array(
    source: str, path: Path, key: str | None, options: ReadOptions, like: Preprocessing | None
) -> Dataset:
    """Read a .npy or IDX file, or an array of a .npz file with the labels and groups beside it."""
    key, labels_key, groups_key = choose_arrays(path, key)
    stored = open_array(path, key)
    if stored.dtype.kind not in "biuf":
        raise AimedError(f"{source} holds values of type {stored.dtype}; images are real numbers.")
    expected = like.size if like else options.size if isinstance(options.size, tuple) else None
    layout = layout_of(source, stored.shape, expected)
    if layout.is_single:
        stored = stored[:][None]
        names = [path.name]
    else:
        names = row_names(path, len(stored))
    labels, groups = (
        read_vector(path, len(names), beside) if beside else None
        for beside in (labels_key, groups_key)
    )

    survey = Survey()
    skipped: dict[str, str] = {}
    step = rows_per_block(row_size(stored) * WORKING_BYTES_PER_SAMPLE)
    if white_of(stored.dtype) is None:
        kept = _survey_scale(stored, step, survey)
        skipped = {names[row]: NOT_FINITE for row in np.flatnonzero(~kept)}
        refuse_unreadable(skipped, options)
        if not kept.any():
            raise AimedError(f"Every image in {source} has values that are NaN or infinite.")
        if skipped:
            rows = np.flatnonzero(kept)
            stored = Selection(stored, rows)
            names = [names[row] for row in rows]
            labels, groups = (None if given is None else given[rows] for given in (labels, groups))
    survey.add(names[0], layout.size, white_of(stored.dtype), len(names))
    recipe = survey.recipe(source, options, like)
    if recipe.count_colour_dropped(layout.samples(stored[:step])):
        survey.n_colour_dropped = len(names)

    return Dataset(
        source,
        Content.PIXELS,
        names,
        _pixels(PreparedRows(stored, layout, recipe), step),
        recipe.preprocessing,
        labels,
        groups,
        skipped=skipped,
        notes=(*layout.notes, *survey.notes(recipe, options, like)),
    )


def _survey_scale(stored: Rows, step: int, survey: Survey) -> Array:
    """Let `survey` cover the values of the finite images, and return which those are."""
    lows, highs = np.hstack(list(stream(_row_extremes, stored, step, "Looking at images")))
    is_finite: Array = (lows >= -LARGEST_SAMPLE) & (highs <= LARGEST_SAMPLE)
    if is_finite.any():
        low, high = float(lows[is_finite].min()), float(highs[is_finite].max())
        survey.cover(low, high, are_floats=stored.dtype.kind == "f")
    return is_finite


def _row_extremes(block: Array) -> Array:
    axes = tuple(range(1, block.ndim))
    return np.array([block.min(axes), block.max(axes)], np.float64)


def _pixels(lazy: PreparedRows, step: int) -> Rows:
    """Prepare the images now, unless doing so at each reading is as cheap as keeping them."""
    stored = lazy.stored
    if isinstance(stored, LazyRows) and (current().cluster or not lazy.is_resized):
        return lazy
    if lazy.is_exact and lazy.layout.n_channels == lazy.recipe.n_planes:
        return lazy[:]
    step = min(step, rows_per_block(lazy.recipe.bytes_per_image))
    # The function must not carry the whole set to each worker.
    prepare = PreparedRows(stored[:0], lazy.layout, lazy.recipe).prepare
    return collect(stream(prepare, stored, step, "Reading images"), lazy.shape, lazy.dtype)
