"""Checking the two sets of a comparison, and loading their blocks as floats."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aimed_cli.choices import Measure
from aimed_cli.compute.arrays import float_type
from aimed_cli.compute.device import Array, array_module, to_device
from aimed_cli.compute.resources import require_memory
from aimed_cli.compute.rows import LazyRows, Rows, row_size
from aimed_cli.errors import AimedError

# Squared lengths at which float32 holds the cubes of differences, large and small.
FLOAT32_SQUARES = (1e-8, 1e20)

# The longest row whose distances the result can hold, by the size of the float in bytes.
LONGEST_ROW = {4: 1e30, 8: 1e100}

# A float32 sum of more terms than this, added one by one, rounds too much.
LONGEST_CHAIN = 1_024


@dataclass(frozen=True)
class Vectors:
    """A block of rows on the device, flat and finite, with each one's squared length."""

    values: Array
    squares: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: slice | Array) -> Vectors:
        return Vectors(self.values[index], self.squares[index])

    @classmethod
    def of(cls, values: Array) -> Vectors:
        return cls(values, row_dots(values, values))

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def widened(self) -> Vectors:
        return self if self.values.dtype == np.float64 else self.of(self.values.astype(np.float64))


@dataclass(frozen=True)
class Comparison:
    """What is the same for every pair of rows."""

    measure: Measure
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def width(self) -> int:
        return math.prod(self.row_shape)

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    @property
    def least_bytes(self) -> int:
        """The memory that one pair takes: both rows as read and in float64, and working space."""
        return 2 * self.row_bytes + 4 * 8 * self.width

    def load(self, rows: Array) -> Vectors:
        """Return `rows` as vectors: in float64 if asked for, or if float32 would not do."""
        values = to_device(rows).astype(self.dtype, order="C", copy=False).reshape(len(rows), -1)
        with np.errstate(over="ignore", invalid="ignore"):
            vectors = Vectors.of(values)
            if self.dtype == np.float32 and not _suits_float32(vectors):
                vectors = vectors.widened()
        longest = LONGEST_ROW[self.dtype.itemsize]
        if not float(vectors.squares.max()) < longest**2:
            raise AimedError(
                f"The input has values that are NaN or infinite, or rows of length beyond "
                f"{longest:g}. Replace them, or leave those rows out."
            )
        if self.measure is Measure.CHI_SQUARE and (lowest := float(values.min())) < 0:
            raise AimedError(
                f"The chi-square measure needs values that are not negative, and the input has "
                f"{lowest:.3g}. Compare pixels or histograms as they are, or use another measure."
            )
        return vectors


def as_rows(rows: Rows | ArrayLike, name: str) -> Rows:
    """Return `rows` as a set of at least one row of real numbers."""
    try:
        checked = rows if isinstance(rows, LazyRows) else np.asarray(rows)
    except ValueError as error:
        raise AimedError(f"The rows of {name} differ in shape; give them all one.") from error
    if checked.dtype.kind not in "biuf":
        raise AimedError(f"Expected real numbers in {name}, but found type {checked.dtype}.")
    if 0 in checked.shape:
        raise AimedError(f"There is nothing to compare in {name}: the shape is {checked.shape}.")
    if len(checked.shape) < 2:
        raise AimedError(
            f"Expected a row for each image or vector in {name}, but the shape is "
            f"{checked.shape}. Put a single vector in a list."
        )
    return checked


def comparison_of(a: Rows, b: Rows, measure: str = Measure.EUCLIDEAN) -> Comparison:
    """Check that the rows of `a` and `b` can be compared by `measure`."""
    flatter, shape = sorted((a.shape[1:], b.shape[1:]), key=len)
    if flatter not in (shape, (row_size(a),)) or row_size(a) != row_size(b):
        raise AimedError(
            f"Rows of shape {a.shape[1:]} cannot be compared with rows of shape {b.shape[1:]}. "
            "Bring both sets to one size."
        )
    if Measure(measure) is Measure.TANGENT and (len(shape) < 2 or shape[2:] not in ((), (3,))):
        raise AimedError(
            f"Tangent distance needs images, as rows of shape (H, W) or (H, W, 3), not {shape}. "
            "Use another measure for vectors."
        )
    comparison = Comparison(Measure(measure), shape, float_type(a, b))
    job = f"Comparing two rows of {comparison.width:,} values"
    require_memory(comparison.least_bytes, job, "Use a smaller --size")
    return comparison


def row_dots(a: Array, b: Array) -> Array:
    """Return the inner products along the last axis."""
    if array_module(a) is not np:
        dots: Array = (a * b).sum(axis=-1)
    elif a.strides[-1] == a.itemsize:
        dots = np.vecdot(a, b)
    else:
        dots = np.einsum("...i,...i->...", a, b)
    return dots


def longest_chain(values: Array) -> int:
    """Return how many terms a matrix product over these rows may add up one by one."""
    width = int(values.shape[1])
    # A processor's BLAS sums stretches of 256 to 512 terms, and then adds those sums.
    return min(width, 512) + width // 256 if array_module(values) is np else width


def _suits_float32(vectors: Vectors) -> bool:
    low, high = FLOAT32_SQUARES
    squares = vectors.squares
    if longest_chain(vectors.values) > LONGEST_CHAIN or not squares.max() < high:
        return False
    return bool(squares.min() > low or not vectors.values[squares <= low].any())
