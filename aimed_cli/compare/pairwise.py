"""Matrices of distances."""

from collections.abc import Iterator

import numpy as np

from aimed_cli.choices import Measure
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows


def pairwise_distances(a: Rows, b: Rows | None = None, measure: str = "euclidean") -> Array:
    """Return the distance from each row of `a` to each row of `b`, or of `a` itself."""
    from scipy.spatial.distance import cdist, pdist, squareform

    x = np.asarray(a[:]).reshape(len(a), -1)
    y = x if b is None else np.asarray(b[:]).reshape(len(b), -1)
    dtype = np.result_type(x.dtype, y.dtype, np.float32)
    match Measure(measure):
        case Measure.CHI_SQUARE:
            z = y.astype(float)
            rows = [((row - z) ** 2 / np.maximum(row + z, 1e-300)).sum(1) / 2 for row in x]
            return np.array(rows, dtype)
        case Measure.FRACTIONAL:
            z = y.astype(float)
            return np.array([np.sqrt(abs(row - z)).sum(1) ** 2 for row in x], dtype)
        case Measure.L3:
            return np.asarray(cdist(x, y, "minkowski", p=3), dtype)
    name = {"l1": "cityblock", "cosine": "cosine"}.get(measure, "euclidean")
    return np.asarray(squareform(pdist(x, name)) if b is None else cdist(x, y, name), dtype)


def distance_strips(a: Rows, b: Rows | None = None, measure: str = "euclidean") -> Iterator[Array]:
    """Yield the rows of the matrix in order, some at a time."""
    yield pairwise_distances(a, b, measure)
