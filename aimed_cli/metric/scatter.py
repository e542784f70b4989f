"""What AIMED-W learns: how images differ from their nearest classmates and nearest rivals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array, array_module, to_device
from aimed_cli.compute.linalg import eigen
from aimed_cli.compute.rows import rows_per_block, spans
from aimed_cli.compute.workers import map_threads

NEIGHBOURS = 3

# Directions with less than this share of the largest variance hold only float32 rounding.
NEGLIGIBLE_VARIANCE = 1e-11

# Fewer rows than this in a product leave it waiting on memory.
ROWS_PER_PRODUCT = 256


@dataclass(frozen=True)
class Span:
    """Vectors in coordinates that keep their lengths and angles, no more of them than vectors.

    This is what keeps the work linear in the number of pixels.
    """

    vectors: Array
    coordinates: Array
    weights: Array | None  # make the basis from the vectors; None if they are their own coordinates

    @classmethod
    def of(cls, vectors: Array) -> Span:
        count, length = vectors.shape
        if count >= length:
            return cls(vectors, vectors, None)
        gram = array_module(vectors).zeros((count, count))
        for columns in _column_blocks(vectors):
            block = vectors[:, columns].astype(np.float64)
            gram += block @ block.T
        variances, axes = eigen(gram)
        kept = variances > NEGLIGIBLE_VARIANCE * variances[-1]
        axes, lengths = axes[:, kept], variances[kept] ** 0.5
        return cls(vectors, (axes * lengths).astype(vectors.dtype), axes / lengths)

    def expand(self, rows: Array) -> Array:
        """Return the full vectors that have these coordinates."""
        if self.weights is None:
            return rows.astype(self.vectors.dtype)
        mixtures = rows @ self.weights.T
        full: Array = array_module(rows).empty_like(self.vectors[: len(rows)])
        for columns in _column_blocks(self.vectors):
            full[:, columns] = mixtures @ self.vectors[:, columns].astype(np.float64)
        return full


@dataclass(frozen=True)
class Scatter:
    """S_w and S_b, in the coordinates of S_w's eigenvectors."""

    axes: Array  # those eigenvectors, as columns
    within: Array  # S_w's eigenvalues, over their mean
    between: Array  # S_b

    @classmethod
    def of(cls, points: Array, classes: Array, groups: Array, n_values: int) -> Scatter:
        """Learn from the centred coordinates of images that have `n_values` values each."""
        within, between = _neighbour_scatters(points, to_device(classes), to_device(groups))
        variances, axes = (part.astype(points.dtype) for part in eigen(within))
        mean_variance = float(variances.sum()) / n_values
        return cls(axes, variances / (mean_variance or 1), axes.T @ between @ axes)

    def damping(self, ridge: float) -> Array:
        """Return the gain of (I + S_w / λs)^(−½) on each axis."""
        gains: Array = (1 + self.within / ridge) ** -0.5
        return gains

    def emphasis(self, ridge: float) -> Array:
        """Return S_b after the damping, scaled to add as much as I does to rivals' distances."""
        gains = self.damping(ridge)
        damped = self.between * gains * gains[:, None]
        damped /= float(damped.trace()) or 1
        scaled: Array = damped / (float((damped**2).sum()) or 1)
        return scaled


def _neighbour_scatters(points: Array, classes: Array, groups: Array) -> tuple[Array, Array]:
    """Sum e·eᵀ over the differences e to near images of the same class, and of other classes."""
    xp, (count, length) = array_module(points), points.shape
    half_squares = (points**2).sum(axis=1) / 2

    def differences(span: slice) -> list[Array]:
        farness = half_squares - points[span] @ points.T
        farness[groups[span, None] == groups] = np.inf
        is_classmate = classes[span, None] == classes
        return [
            _to_nearest(points[span], points, xp.where(wanted, farness, np.inf))
            for wanted in (is_classmate, ~is_classmate)
        ]

    within, between = xp.zeros((2, length, length), points.dtype)
    step = rows_per_block(4 * points.itemsize * (count + 4 * length), ROWS_PER_PRODUCT)
    for to_classmates, to_rivals in map_threads(differences, spans(count, step)):
        within += to_classmates.T @ to_classmates
        between += to_rivals.T @ to_rivals
    return within, between


def _to_nearest(starts: Array, points: Array, farness: Array) -> Array:
    xp = array_module(points)
    rows, found = xp.arange(len(starts)), []
    for _ in range(NEIGHBOURS):
        nearest = farness.argmin(axis=1)
        found.append((points[nearest] - starts)[farness[rows, nearest] < np.inf])
        farness[rows, nearest] = np.inf
    differences: Array = xp.concatenate(found)
    return differences


def _column_blocks(vectors: Array) -> list[slice]:
    return spans(vectors.shape[1], rows_per_block(16 * len(vectors), 4 * ROWS_PER_PRODUCT))
