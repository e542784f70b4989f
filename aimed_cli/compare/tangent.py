"""Two-sided tangent distance (Simard, LeCun and Denker, 1993), in float64 on the processor.

Each image spans a plane with its seven tangents. The distance is the least between two planes.
"""

import numpy as np

from aimed_cli.compare.pairs import Pairs
from aimed_cli.compare.vectors import Comparison
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows, rows_per_block, spans
from aimed_cli.compute.workers import map_threads

N_TANGENTS = 7

# A direction is spanned only by rounding if its eigenvalue, among unit tangents, is below this.
NEGLIGIBLE = 1e-12

# Keeps the system solvable when two planes share a direction, as those of equal images do.
RIDGE = 1e-12

# Frames are built from this many pixels at a time, to stay in the cache.
CACHED_PIXELS = 2**14


def frame_bytes(width: int) -> int:
    return 8 * (N_TANGENTS + 1) * width


def frames(vectors: Array, image_shape: tuple[int, ...]) -> Array:
    """Return (n, 8, P): for each image seven orthonormal or zero tangents, and then itself."""
    count, width = vectors.shape
    result = np.empty((count, N_TANGENTS + 1, width))
    result[:, -1] = vectors
    for span in spans(count, -(-CACHED_PIXELS // width)):
        tangents = _tangents(result[span, -1].reshape(-1, *image_shape))
        # The second pass removes the rounding of the first.
        result[span, :-1] = _orthonormal(_orthonormal(tangents))
    return result


def all_distances(a: Array, b: Array, squares: Array) -> Array:
    """Return the distances between all pairs of frames, given their squared Euclidean ones."""
    size, width = a.shape[1:]
    products = (a.reshape(-1, width) @ b.reshape(-1, width).T).reshape(len(a), size, len(b), size)
    return _between_planes(products.swapaxes(1, 2), _own(a)[:, None], _own(b), squares)


def reranked(comparison: Comparison, found: Pairs, queries: Array, gallery: Rows) -> Pairs:
    """Replace Euclidean distances by tangent ones, taking each gallery row's tangents once."""
    shape = comparison.row_shape
    own_frames = frames(queries.reshape(len(queries), -1), shape)
    found = found.take(np.argsort(found.gallery, kind="stable"))
    needed, starts, columns = np.unique(found.gallery, return_index=True, return_inverse=True)
    starts = np.append(starts, found.size)

    def rerank(span: slice) -> Array:
        pairs = slice(starts[span.start], starts[span.stop])
        others = frames(gallery[needed[span]].reshape(-1, comparison.width), shape)
        squares = found.distances[pairs].astype(np.float64) ** 2
        return _listed_distances(
            own_frames, others, found.queries[pairs], columns[pairs] - span.start, squares
        )

    blocks = spans(len(needed), rows_per_block(frame_bytes(comparison.width)))
    distances = np.concatenate(list(map_threads(rerank, blocks)))
    return found._replace(distances=distances.astype(comparison.dtype))


def _listed_distances(a: Array, b: Array, rows: Array, columns: Array, squares: Array) -> Array:
    """Return the distance from frame a[row] to frame b[column] for each listed pair."""
    products = np.empty((len(rows), N_TANGENTS + 1, N_TANGENTS + 1))
    for product, row, column in zip(products, rows.tolist(), columns.tolist(), strict=True):
        np.dot(a[row], b[column].T, out=product)
    return _between_planes(products, _own(a)[rows], _own(b)[columns], squares)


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


def _own(frames: Array) -> Array:
    """Return each image's coordinates along its own tangents."""
    return np.asarray(np.vecdot(frames[:, :-1], frames[:, -1:]))


def _between_planes(products: Array, own_a: Array, own_b: Array, squares: Array) -> Array:
    """Take from |a − b|² what a's tangents explain, and then what b's explain of the rest."""
    overlap = np.ascontiguousarray(products[..., :-1, :-1])
    along_a = own_a - products[..., :-1, -1]
    along_b = products[..., -1, :-1] - own_b - np.einsum("...ij,...i->...j", overlap, along_a)
    system = (1 + RIDGE) * np.eye(N_TANGENTS) - overlap.mT.copy() @ overlap
    solution = np.linalg.solve(system, along_b[..., None])[..., 0]
    explained = np.vecdot(along_a, along_a) + np.vecdot(along_b, solution)
    return np.asarray(np.sqrt(np.clip(squares - explained, 0, squares)))
