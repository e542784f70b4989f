"""IMED's standardizing transform u = G^½ x (Li and Lu, eqs. 2-6), on the finite lattice.

G is the Kronecker product of one small matrix for each axis, so its root is applied an axis at
a time and G is never formed.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from aimed_cli.compute.device import Array, array_module, kept_on_device
from aimed_cli.compute.linalg import eigen, symmetric_root
from aimed_cli.compute.rows import spans
from aimed_cli.errors import AimedError, require_positive

# Beyond these, 1/2πσ² leaves the range that float32 products can carry.
SIGMA_LIMITS = (1e-3, 1e3)

# Axes up to this long are one product. Longer ones go in tiles along the root's band.
SHORT_AXIS = 128
TILE = 32

Tile = tuple[slice, slice, Array]


def sigma_per_axis(sigma: float | Sequence[float], n_axes: int) -> tuple[float, ...]:
    widths = tuple(float(width) for width in np.atleast_1d(sigma))
    if len(widths) not in (1, n_axes):
        raise AimedError(f"Give one sigma, or one for each of {n_axes} axes, not {len(widths)}.")
    for width in widths:
        require_positive("sigma", width)
        if not SIGMA_LIMITS[0] <= width <= SIGMA_LIMITS[1]:
            raise AimedError("sigma must be from {:g} to {:g} pixels.".format(*SIGMA_LIMITS))
    return widths * (n_axes // len(widths))


def smooth(array: Array, sigma: Sequence[float]) -> Array:
    """Return G^½ applied to the last `len(sigma)` axes of a float array."""
    xp = array_module(array)
    shape = array.shape
    for axis, width in enumerate(sigma, len(shape) - len(sigma)):
        length = shape[axis]
        after = math.prod(shape[axis + 1 :])
        source = array.reshape(-1, length, after)
        array = xp.empty(source.shape, source.dtype)
        for rows, columns, weights in _root_tiles(length, width, source.dtype):
            if after == 1:
                array[:, rows, 0] = source[:, columns, 0] @ kept_on_device(weights).T
            else:
                xp.matmul(kept_on_device(weights), source[:, columns], out=array[:, rows])
    return array.reshape(shape)


def unsmoother(
    size: tuple[int, int], sigma: Sequence[float], damping: float
) -> Callable[..., Array]:
    """Return the inverse of `smooth` for images, sparing gains below `damping` (Tikhonov)."""
    (row_values, down), (column_values, across) = (
        eigen(_axis_matrix(length, width)) for length, width in zip(size, sigma, strict=True)
    )
    squared_gains = np.outer(row_values, column_values)
    factors = np.sqrt(squared_gains) / (squared_gains + damping**2)
    return lambda planes: down @ (down.T @ planes @ across * factors) @ across.T


def _axis_matrix(length: int, sigma: float) -> Array:
    apart = np.subtract.outer(np.arange(length), np.arange(length))
    matrix: Array = np.exp(-0.5 * (apart / sigma) ** 2) / (math.sqrt(2 * math.pi) * sigma)
    return matrix


@lru_cache(maxsize=64)
def _root_tiles(length: int, sigma: float, dtype: np.dtype[np.floating]) -> list[Tile]:
    """Return one axis's root as (rows, columns, weights), covering all that is above rounding.

    Away from its ends the root repeats one row, shifted. So a long axis borrows from the root of
    a short one that is just long enough to show that row.
    """
    # A root magnifies the rounding in G's smallest eigenvalue, which is about e^(-π²σ²/2).
    noise = 1e-15 / max(math.exp(-((math.pi * sigma) ** 2) / 4), 1e-7)
    negligible = max(float(np.finfo(dtype).eps) / 32, noise)
    short = min(length, SHORT_AXIS)
    while True:
        root = symmetric_root(_axis_matrix(short, sigma))
        root[np.abs(root) < negligible * root.max()] = 0
        reach = int(np.abs(np.subtract(*np.nonzero(root))).max())
        if short == length or short >= 4 * reach + 2 * TILE:
            break
        short = min(length, 2 * short)
    if length <= SHORT_AXIS:
        return [(slice(None), slice(None), root.astype(dtype))]

    tiles = []
    for rows in spans(length, TILE):
        columns = slice(max(0, rows.start - reach), min(length, rows.stop + reach))
        shift = min(max(0, rows.start - (short - TILE) // 2), length - short)
        borrowed = tuple(slice(span.start - shift, span.stop - shift) for span in (rows, columns))
        tiles.append((rows, columns, root[borrowed].astype(dtype)))
    return tiles
