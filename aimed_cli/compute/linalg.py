"""Square roots of symmetric positive semidefinite matrices."""

import numpy as np

from aimed_cli.compute.device import Array, array_module
from aimed_cli.compute.large_root import large_root

# Up to this order NumPy's float64 solver is done before SciPy could be imported.
SMALL_ORDER = 1_024

# From this order on, a matrix no longer fits any cache, and `large_root` is the faster.
LARGE_ORDER = 5_000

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
    is_large = array_module(matrix) is np and len(matrix) >= LARGE_ORDER
    if is_large and matrix.dtype == np.float32 and (found := large_root(matrix)) is not None:
        return found
    values, vectors = eigen(matrix)
    vectors *= values**0.25
    root: Array = vectors @ vectors.T
    return root.astype(matrix.dtype, copy=False)
