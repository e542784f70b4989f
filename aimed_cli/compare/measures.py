"""Each measure, for all pairs of two blocks and for listed pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aimed_cli.choices import Measure
from aimed_cli.compare import tangent
from aimed_cli.compare.products import listed_squares, pairs_per_step, squared_distances, unbuffered
from aimed_cli.compare.vectors import Comparison, Vectors, row_dots
from aimed_cli.compute.device import Array, array_module, to_host
from aimed_cli.compute.rows import spans

# The measures that one matrix product gives.
BY_PRODUCT = (Measure.EUCLIDEAN, Measure.COSINE)

# Rounding unit vectors to float32 spoils squared distances below this.
SMALLEST_UNIT_SQUARE = 1e-5

# Unit vectors in float64 whose squared distance is below this differ only by rounding.
PARALLEL = 1e-29

# Rows shorter than this are faster with the pairs, not the values, along the inner loop.
SHORT_ROW = 128


class _Termwise(NamedTuple):
    """A measure that is a function of a sum of terms, each the product of two factors.

    `factors(a, b, first, second)` may use the last two as its working space.
    """

    factors: Callable[[Array, Array, Array, Array], tuple[Array, Array]]
    finish: Callable[[Array], Array]


def _absolute(a: Array, b: Array, first: Array, second: Array) -> tuple[Array, Array]:
    xp = array_module(a)
    xp.subtract(a, b, out=first)
    return xp.abs(first, out=first), xp.ones(first.shape[-1], first.dtype)


def _cubed(a: Array, b: Array, first: Array, second: Array) -> tuple[Array, Array]:
    xp = array_module(a)
    xp.subtract(a, b, out=first)
    xp.abs(first, out=second)
    return xp.square(first, out=first), second


def _rooted(a: Array, b: Array, first: Array, second: Array) -> tuple[Array, Array]:
    differences, ones = _absolute(a, b, first, second)
    return array_module(a).sqrt(differences, out=differences), ones


def _relative(a: Array, b: Array, first: Array, second: Array) -> tuple[Array, Array]:
    xp = array_module(a)
    xp.subtract(a, b, out=first)
    xp.add(a + np.finfo(a.dtype).tiny, b, out=second)  # so that 0/0 is 0
    return first, xp.divide(first, second, out=second)


TERMWISE = {
    Measure.L1: _Termwise(_absolute, lambda total: total),
    Measure.L3: _Termwise(_cubed, lambda total: array_module(total).cbrt(total)),
    Measure.FRACTIONAL: _Termwise(_rooted, lambda total: total**2),
    Measure.CHI_SQUARE: _Termwise(_relative, lambda total: total / 2),
}


@unbuffered()
def all_distances(comparison: Comparison, a: Vectors, b: Vectors) -> Array:
    """Return the matrix of distances between two blocks, on their device."""
    a, b = _alike(a, b)
    xp = array_module(a.values)
    match comparison.measure:
        case Measure.EUCLIDEAN:
            distances = squared_distances(a.values, b.values)
            xp.sqrt(distances, out=distances)
        case Measure.COSINE:
            distances = _all_unit_squares(a, b)
            distances /= 2
        case Measure.TANGENT:
            distances = xp.asarray(_all_tangent(a, b, comparison.row_shape))
        case Measure.L1 if xp is np:
            from scipy.spatial.distance import cdist

            distances = cdist(a.values, b.values, "cityblock")
        case termwise:
            distances = _all_termwise(TERMWISE[termwise], a.values, b.values)
    return distances.astype(comparison.dtype, copy=False)


def listed_distances(
    comparison: Comparison, a: Vectors, b: Vectors, rows: Array, columns: Array
) -> Array:
    """Return the distance from a[row] to b[column] for each listed pair, by direct differences.

    Equal pairs get equal distances wherever they stand, which a matrix product does not promise.
    """
    xp = array_module(a.values)
    if comparison.measure is Measure.EUCLIDEAN and a.values.dtype == b.values.dtype:
        distances: Array = xp.sqrt(listed_squares(a.values, b.values, rows, columns))
    else:
        distances = xp.empty(len(rows), comparison.dtype)
        for span in spans(len(rows), pairs_per_step(a.values)):
            distances[span] = _aligned(comparison.measure, *_alike(a[rows[span]], b[columns[span]]))
    return distances.astype(comparison.dtype, copy=False)


@unbuffered()
def unit_vectors(vectors: Vectors) -> Array:
    """Scale rows to length 1, so that 1 − cos is half their squared distance.

    A blank row gets an axis of its own: it is at 0 from other blank rows and at 1 from the rest.
    """
    xp = array_module(vectors.values)
    blank = vectors.squares == 0
    units: Array = xp.empty((len(vectors), vectors.width + 1), vectors.values.dtype)
    xp.divide(vectors.values, xp.sqrt(vectors.squares + blank)[:, None], out=units[:, :-1])
    units[:, -1] = blank
    return units


def _alike(a: Vectors, b: Vectors) -> tuple[Vectors, Vectors]:
    return (a, b) if a.values.dtype == b.values.dtype else (a.widened(), b.widened())


def _aligned(measure: Measure, a: Vectors, b: Vectors) -> Array:
    """Return the distance from each row of `a` to the same row of `b`."""
    xp = array_module(a.values)
    if measure in TERMWISE:
        factors, finish = TERMWISE[measure]
        first, second = xp.empty_like(a.values), xp.empty_like(a.values)
        return finish(row_dots(*factors(a.values, b.values, first, second)))
    if measure is Measure.EUCLIDEAN:
        return xp.sqrt(Vectors.of(a.values - b.values).squares)  # type: ignore[no-any-return]
    squares = Vectors.of(unit_vectors(a) - unit_vectors(b)).squares
    if a.values.dtype == np.float32 and (spoilt := _spoilt(squares)).any():
        squares[spoilt] = 2 * _aligned(measure, a[spoilt].widened(), b[spoilt].widened())
    return _floored(squares) / 2


def _all_unit_squares(a: Vectors, b: Vectors) -> Array:
    xp = array_module(a.values)
    units = unit_vectors(a)
    squares = squared_distances(units, units if b is a else unit_vectors(b))
    if units.dtype == np.float32 and (spoilt := _spoilt(squares)).any():
        rows, columns = xp.flatnonzero(spoilt.any(axis=1)), xp.flatnonzero(spoilt.any(axis=0))
        squares[rows[:, None], columns] = _all_unit_squares(a[rows].widened(), b[columns].widened())
    return _floored(squares)


def _floored(unit_squares: Array) -> Array:
    if unit_squares.dtype == np.float64:
        unit_squares *= unit_squares > PARALLEL
    return unit_squares


def _spoilt(unit_squares: Array) -> Array:
    return (unit_squares < SMALLEST_UNIT_SQUARE) & (unit_squares > 0)


def _all_tangent(a: Vectors, b: Vectors, image_shape: tuple[int, ...]) -> Array:
    squares = to_host(squared_distances(a.widened().values, b.widened().values))
    frames = tangent.frames(to_host(a.values), image_shape)
    others = frames if b is a else tangent.frames(to_host(b.values), image_shape)
    return tangent.all_distances(frames, others, squares)


def _all_termwise(measure: _Termwise, a: Array, b: Array) -> Array:
    if len(a) > len(b):
        return _all_termwise(measure, b, a).T
    xp = array_module(a)
    width = a.shape[1]
    pairs = pairs_per_step(a)
    step = min(len(b), pairs)
    height = min(len(a), math.ceil(pairs / step))
    if width < SHORT_ROW:
        b = xp.asfortranarray(b)
        space = xp.empty((2, width, height, step), a.dtype).transpose(0, 2, 3, 1)
    else:
        space = xp.empty((2, height, step, width), a.dtype)
    totals = xp.empty((len(a), len(b)), a.dtype)
    for columns in spans(len(b), step):
        for rows in spans(len(a), height):
            first, second = space[:, : rows.stop - rows.start, : columns.stop - columns.start]
            factors = measure.factors(a[rows, None], b[columns], first, second)
            totals[rows, columns] = row_dots(*factors)
    return measure.finish(totals)
