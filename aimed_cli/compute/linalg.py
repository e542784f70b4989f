"""Square roots of symmetric positive semidefinite matrices."""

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
    if len(matrix) <= SMALL_ORDER:
        values, vectors = xp.linalg.eigh(matrix.astype(np.float64, copy=False))
    elif xp is np:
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
