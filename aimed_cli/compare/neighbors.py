"""Exact neighbours."""

from collections.abc import Iterator

import numpy as np

from aimed_cli.compare.pairwise import pairwise_distances
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows


def nearest_neighbors(
    queries: Rows,
    gallery: Rows | None = None,
    k: int = 1,
    measure: str = "euclidean",
    *,
    shortlist: int = 200,
) -> tuple[Array, Array]:
    """Return the distances to each query's `k` nearest rows of `gallery`, and their indices."""
    matrix = pairwise_distances(queries, gallery, measure)
    if gallery is None:
        np.fill_diagonal(matrix, np.inf)
    indices = np.argsort(matrix, axis=1, kind="stable")
    indices = indices[:, : min(k, matrix.shape[1] - (gallery is None))]
    return np.take_along_axis(matrix, indices, axis=1), indices


def neighbors_within(
    queries: Rows, gallery: Rows | None = None, *, radius: float, measure: str = "euclidean"
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the query indices, gallery indices and distances of the pairs within `radius`."""
    matrix = pairwise_distances(queries, gallery, measure)
    if gallery is None:
        np.fill_diagonal(matrix, np.inf)
    rows, columns = np.nonzero(matrix <= radius)
    order = np.lexsort((matrix[rows, columns], rows))
    yield rows[order], columns[order], matrix[rows, columns][order]
