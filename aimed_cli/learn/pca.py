"""Principal component analysis, fitted on training rows alone."""

from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows


@dataclass(frozen=True)
class PrincipalAxes:
    mean: Array
    axes: Array  # one a row, by falling variance

    def project(self, rows: Rows) -> Array:
        """Return the rows' coordinates. The first n columns are those for n components."""
        return np.asarray((np.reshape(rows[:], (len(rows), -1)) - self.mean) @ self.axes.T)


def principal_axes(train: Rows, n_components: int) -> PrincipalAxes:
    """Return the `n_components` leading axes of `train`, or as many as it has."""
    vectors = np.reshape(train[:], (len(train), -1))
    mean = vectors.mean(axis=0)
    return PrincipalAxes(mean, np.linalg.svd(vectors - mean, full_matrices=False)[2][:n_components])
