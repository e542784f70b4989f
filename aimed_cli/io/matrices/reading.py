"""Distance matrices made by other programs: NumPy arrays, and tables as text."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import require_memory
from aimed_cli.compute.rows import Rows
from aimed_cli.errors import AimedError
from aimed_cli.io.array_files import archived_arrays, is_array_file, open_array
from aimed_cli.io.matrices.text_reader import read_text_matrix
from aimed_cli.wording import counted


@dataclass(frozen=True)
class Matrix:
    values: Rows  # as found: not yet checked to be square, symmetric or even finite
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    labels: Array | None = None  # of str, one for each row
    measure: str | None = None  # known only of a stage file, as is its model's fingerprint
    fingerprint: str | None = None


def read_matrix(path: Path) -> Matrix:
    """Read a .npy matrix or condensed vector, a .npz file, or a table with or without names."""
    if is_array_file(path):
        return Matrix(_as_matrix(open_array(path), path))
    if arrays := archived_arrays(path):
        return _read_archive(path, list(arrays))
    return Matrix(*read_text_matrix(path))


def _read_archive(path: Path, keys: list[str]) -> Matrix:
    others = [key for key in keys if key not in ("labels", "names")]
    if "distances" not in others and len(others) != 1:
        raise AimedError(
            f"{path} holds the arrays {', '.join(keys)}. Save the matrix as 'distances'."
        )
    values = _as_matrix(open_array(path, "distances" if "distances" in keys else others[0]), path)

    def for_each_row(key: str) -> Array | None:
        if key not in keys:
            return None
        column = open_array(path, key)[:].ravel()
        if len(column) != len(values):
            raise AimedError(f"{path} has {len(column):,} {key} for {counted(len(values), 'row')}.")
        if column.dtype.kind == "S":
            return np.array([os.fsdecode(text) for text in column.tolist()], str)
        return column.astype(str)

    names = for_each_row("names")
    return Matrix(values, None if names is None else names.tolist(), None, for_each_row("labels"))


def _as_matrix(array: Rows, path: Path) -> Rows:
    """Return a matrix as it is, and SciPy's condensed form as a square one."""
    if len(array.shape) > 2 or array.dtype.kind not in "biuf":
        raise AimedError(
            f"{path} holds {array.dtype} of shape {array.shape}, not a matrix of distances. "
            "For images, run aimed distances first."
        )
    if len(array.shape) == 2:
        return array
    count = (1 + math.isqrt(1 + 8 * len(array))) // 2
    if math.comb(count, 2) != len(array):
        raise AimedError(
            f"{path} holds a vector of {len(array):,} values, but a condensed matrix of n items "
            "has n(n - 1)/2. Save a single row with the shape (1, n)."
        )
    require_memory(1.5 * count**2 * array.dtype.itemsize, f"Expanding {path}", "Save it square")
    from scipy.spatial.distance import squareform

    return np.asarray(squareform(array[:].astype(array.dtype.newbyteorder("="), copy=False)))
