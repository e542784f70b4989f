"""Two-sided tangent distance (Simard, LeCun and Denker, 1993), in float64 on the processor.

Each image spans a plane with its seven tangents. The distance is the least between two planes.
"""

import math
from typing import NamedTuple

import numpy as np

from aimed_cli.compare.pairs import Pairs
from aimed_cli.compare.vectors import Comparison
from aimed_cli.compute.arrays import ranks
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows, rows_per_block, spans
from aimed_cli.compute.workers import map_threads

N_TANGENTS = 7

# A direction is spanned only by rounding if its eigenvalue, among unit tangents, is below this.
NEGLIGIBLE = 1e-12

# Keeps the system solvable when two planes share a direction, as those of equal images do.
RIDGE = 1e-12

# Frames are built from this many pixels at a time, to stay in the cache.
CACHED_PIXELS = 2**15

# The working space for one pair's 8×8 products and 7×7 system.
PAIR_BYTES = 2_500


def frame_bytes(width: int) -> int:
    return 8 * (N_TANGENTS + 1) * width


class Frames(NamedTuple):
    rows: Array  # (n, 8, P): for each image seven orthonormal or zero tangents, and then itself
    coordinates: Array  # (n, 7): each image along its own tangents


def frames(images: Array, image_shape: tuple[int, ...]) -> Frames:
    count = len(images)
    width = math.prod(image_shape)
    rows = np.empty((count, N_TANGENTS + 1, width))
    rows[:, -1] = images.reshape(count, width)

    def fill(span: slice) -> None:
        tangents = _tangents(rows[span, -1].reshape(-1, *image_shape))
        # The second pass removes the rounding of the first.
        rows[span, :-1] = _orthonormal(_orthonormal(tangents))

    list(map_threads(fill, spans(count, math.ceil(CACHED_PIXELS / width))))
    return Frames(rows, np.vecdot(rows[:, :-1], rows[:, -1:]))


def all_distances(a: Frames, b: Frames, squares: Array) -> Array:
    """Return the distances between all pairs of frames, given their squared Euclidean ones."""
    count, size, width = a.rows.shape
    products = a.rows.reshape(-1, width) @ b.rows.reshape(-1, width).T
    products = products.reshape(count, size, -1, size).swapaxes(1, 2)
    return _between_planes(products, a.coordinates[:, None], b.coordinates, squares)


def reranked(comparison: Comparison, found: Pairs, queries: Array, gallery: Rows) -> Pairs:
    """Replace Euclidean distances by tangent ones, taking each gallery row's tangents once."""
    a = frames(queries, comparison.row_shape)
    found = found.take(np.argsort(found.gallery, kind="stable"))
    needed, starts = np.unique(found.gallery, return_index=True)
    starts = np.append(starts, found.size)
    step = rows_per_block(frame_bytes(comparison.width) + PAIR_BYTES * found.size / len(needed))

    def rerank(span: slice) -> Array:
        b = frames(gallery[needed[span]], comparison.row_shape)
        pairs = found.take(np.arange(starts[span.start], starts[span.stop]))
        columns = np.searchsorted(needed[span], pairs.gallery)
        products = np.empty((pairs.size, N_TANGENTS + 1, N_TANGENTS + 1))
        # Each product takes one gallery row and a limited run of its queries.
        cuts = [*np.flatnonzero(ranks(columns) % step == 0).tolist(), pairs.size]
        for run in map(slice, cuts, cuts[1:]):
            np.matmul(a.rows[pairs.queries[run]], b.rows[columns[run.start]].T, out=products[run])
        squares = pairs.distances**2
        return _between_planes(
            products, a.coordinates[pairs.queries], b.coordinates[columns], squares
        )

    distances = np.concatenate(list(map_threads(rerank, spans(len(needed), step))))
    return found._replace(distances=distances.astype(comparison.dtype))


def _tangents(images: Array) -> Array:
    """Return two shifts, rotation, scale, two hyperbolic deformations and thickness."""
    count, height, width = images.shape[:3]
    images = images.reshape(count, height, width, -1)
    y = (np.arange(height) - (height - 1) / 2)[:, None, None]
    x = (np.arange(width) - (width - 1) / 2)[:, None]
    dy, dx = (
        np.gradient(images, axis=axis) if images.shape[axis] > 1 else np.zeros_like(images)
        for axis in (1, 2)
    )
    # These four span the same space as rotation, scale and the two hyperbolic deformations.
    linear = (x * dx, y * dx, x * dy, y * dy)
    return np.stack((dx, dy, *linear, dx**2 + dy**2), axis=1).reshape(count, N_TANGENTS, -1)


def _orthonormal(tangents: Array) -> Array:
    gram = np.vecdot(tangents[:, :, None], tangents[:, None])
    lengths = np.sqrt(np.einsum("nii->ni", gram))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh(gram / lengths[:, :, None] / lengths[:, None])
    values[values < NEGLIGIBLE] = np.inf
    mixing = vectors / np.sqrt(values)[:, None] / lengths[:, :, None]
    return np.asarray(mixing.mT @ tangents)


def _between_planes(products: Array, a_on_a: Array, b_on_b: Array, squares: Array) -> Array:
    """Take from |a − b|² what a's tangents explain, and then what b's explain of the rest."""
    overlap = np.ascontiguousarray(products[..., :-1, :-1])
    along_a = a_on_a - products[..., :-1, -1]
    along_b = products[..., -1, :-1] - b_on_b - np.einsum("...ij,...i->...j", overlap, along_a)
    system = (1 + RIDGE) * np.eye(N_TANGENTS) - overlap.mT.copy() @ overlap
    solution = np.linalg.solve(system, along_b[..., None])[..., 0]
    explained = np.vecdot(along_a, along_a) + np.vecdot(along_b, solution)
    return np.asarray(np.sqrt(np.clip(squares - explained, 0, squares)))
