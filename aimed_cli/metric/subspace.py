"""Working among a few long vectors at a cost that is linear in their length."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array, array_module
from aimed_cli.compute.rows import rows_per_block, spans

# This share of its trace keeps a singular Gram matrix positive, and is lost in later rounding.
NUDGE = 1e-13

# Fewer columns than this in a product leave it waiting on memory.
COLUMNS_PER_PRODUCT = 1_024


@dataclass(frozen=True)
class Subspace:
    """Vectors in coordinates that keep their lengths and angles, and are no more than they."""

    vectors: Array
    coordinates: Array
    factor: Array | None  # Cholesky's, of the Gram matrix; None if the vectors are short already

    @classmethod
    def of(cls, vectors: Array) -> Subspace:
        xp = array_module(vectors)
        count, length = vectors.shape
        if count >= length:
            return cls(vectors, vectors, None)
        gram = xp.zeros((count, count))
        for columns in _column_blocks(vectors):
            block = vectors[:, columns].astype(np.float64)
            gram += block @ block.T
        gram += NUDGE * (float(gram.trace()) or 1) * xp.eye(count)
        factor = xp.linalg.cholesky(gram)
        return cls(vectors, factor.astype(vectors.dtype), factor)

    def expand(self, rows: Array) -> Array:
        """Return the long vectors that have these coordinates."""
        if self.factor is None:
            return rows
        xp = array_module(rows)
        mixtures = xp.linalg.solve(self.factor.T, rows.T.astype(np.float64)).T
        long: Array = xp.empty_like(self.vectors[: len(rows)])
        for columns in _column_blocks(self.vectors):
            long[:, columns] = mixtures @ self.vectors[:, columns].astype(np.float64)
        return long


def _column_blocks(vectors: Array) -> list[slice]:
    return spans(vectors.shape[1], rows_per_block(16 * len(vectors), COLUMNS_PER_PRODUCT))
