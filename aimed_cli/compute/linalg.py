"""Square roots of symmetric positive semidefinite matrices."""

from collections.abc import Callable

import numpy as np

from aimed_cli.compute.device import Array, array_module

# Up to this order NumPy's float64 solver is done before SciPy could be imported.
SMALL_ORDER = 1_024

# LAPACK counts its 2n² of workspace in a 32-bit integer.
LARGEST_ORDER = 32_000


def eigen(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, rising and clipped at 0, and the eigenvectors as columns.

    `matrix` may be overwritten.
    """
    xp = array_module(matrix)
    if matrix.shape[-1] <= SMALL_ORDER:
        values, vectors = xp.linalg.eigh(matrix.astype(np.float64, copy=False))
    elif xp is np and matrix.ndim == 2:
        # NumPy would work in float64, on a copy. The transpose is in LAPACK's order.
        from scipy.linalg import eigh

        values, vectors = eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    else:
        values, vectors = xp.linalg.eigh(matrix)
    return xp.maximum(values, 0), vectors


def symmetric_root(matrix: Array) -> Array:
    """Return the symmetric square root. `matrix` may be overwritten."""
    values, vectors = eigen(matrix)
    vectors *= values**0.25
    root: Array = vectors @ vectors.T
    return root.astype(matrix.dtype, copy=False)


def root_times(multiply: Callable[[Array], Array], starts: Array, steps: int) -> Array:
    """Return A^½·b for each unit row b of `starts`, by Lanczos's method, without the root.

    `multiply` takes rows and returns A times each; every row may have an A of its own.
    """
    xp = array_module(starts)
    count, order = starts.shape
    steps = min(steps, order)
    basis = xp.zeros((count, steps, order), starts.dtype)
    projected = xp.zeros((count, steps, steps), starts.dtype)
    vector = starts
    for step in range(steps):
        basis[:, step] = vector
        known = basis[:, : step + 1]
        vector = multiply(vector)
        overlaps = known @ vector[:, :, None]
        projected[:, step, : step + 1] = overlaps[:, :, 0]
        vector = vector - (overlaps.transpose(0, 2, 1) @ known)[:, 0]
        # A second pass removes what rounding left; the basis drifts without it.
        vector -= ((known @ vector[:, :, None]).transpose(0, 2, 1) @ known)[:, 0]
        length = xp.sqrt(xp.einsum("ij,ij->i", vector, vector))
        exhausted = length <= 10 * np.finfo(starts.dtype).eps * projected[:, 0, 0]
        vector /= xp.where(exhausted, np.inf, length)[:, None]
    values, vectors = eigen(projected)
    weights = vectors @ (xp.sqrt(values) * vectors[:, 0])[:, :, None]
    result: Array = (weights.astype(starts.dtype).transpose(0, 2, 1) @ basis)[:, 0]
    return result
