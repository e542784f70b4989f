"""Whole sets as the float vectors that measures and classifiers take."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from aimed_cli.compute.arrays import float_type
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows, collect, row_size, rows_per_block, stream
from aimed_cli.learn.standardize import Standardizer
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import as_unit
from aimed_cli.metric.twins import unify


class VectorSet(NamedTuple):
    rows: Rows
    digests: Array | None  # of the original images, if rounding may have parted twins


def vectors_of(pixels: Rows, model: Model | None) -> VectorSet:
    """Return prepared pixels after the model's transform or, without one, as gray levels."""
    if model is None:
        if pixels.dtype.kind == "f" and isinstance(pixels, np.ndarray):
            return VectorSet(pixels, None)
        dtype = float_type(pixels)
        return VectorSet(_mapped(partial(as_unit, dtype=dtype), pixels, "Reading"), None)
    digests = []

    def transformed() -> Iterator[Array]:
        for block, block_digests in model.blocks(pixels):
            digests.append(block_digests)
            yield block

    return VectorSet(collect(transformed(), pixels.shape, model.dtype), np.concatenate(digests))


def with_twins_unified(sets: list[VectorSet]) -> list[Rows]:
    """Make identical images identical vectors, within each set and with the first set."""
    unified: list[Rows] = []
    for rows, digests in sets:
        if digests is not None:
            rows = unify(rows, digests, rows, digests)
            if unified and sets[0].digests is not None:
                rows = unify(rows, digests, unified[0], sets[0].digests)
        unified.append(rows)
    return unified


def standardized(sets: list[Rows]) -> list[Rows]:
    """Put sets of features on the scale of the first."""
    standardizer = Standardizer.fit(sets[0])
    return [_mapped(standardizer.apply, rows, "Standardising") for rows in sets]


def _mapped(function: Callable[[Array], Array], rows: Rows, description: str) -> Rows:
    blocks = stream(function, rows, rows_per_block(16 * row_size(rows)), description)
    return collect(blocks, rows.shape, float_type(rows))
