"""Distance matrices made by other programs: NumPy arrays, and tables as text."""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import require_memory
from aimed_cli.compute.rows import Rows
from aimed_cli.errors import AimedError, counted
from aimed_cli.io.array_files import archived_arrays, is_array_file, open_array

# What pandas, R, spreadsheets and aimed put above a column of names.
CORNERS = ("", "image")

# How they write a missing value. It is read as NaN, for the caller's check to report.
MISSING = frozenset({"", "NA", "N/A", "#N/A"})

Line = tuple[int, list[str]]  # its number in the file, and its cells


@dataclass(frozen=True)
class UserMatrix:
    values: Rows  # as found: not yet checked to be square, symmetric or even finite
    row_names: Sequence[str] | None = None
    column_names: Sequence[str] | None = None
    labels: Array | None = None  # of str, one for each row


def read_matrix(path: Path) -> UserMatrix:
    """Read a .npy matrix or condensed vector, a .npz file, or a table with or without names."""
    if is_array_file(path):
        return UserMatrix(_as_matrix(open_array(path), path))
    if arrays := archived_arrays(path):
        return _read_archive(path, list(arrays))
    try:
        return _read_table(path)
    except csv.Error as error:
        raise AimedError(f"Cannot read {path} as a table: {error}.") from error
    except UnicodeDecodeError as error:
        raise AimedError(
            f"{path} is neither a NumPy file nor UTF-8 text. Save it as .npy or as CSV UTF-8."
        ) from error


def _read_archive(path: Path, keys: list[str]) -> UserMatrix:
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
        return np.strings.decode(column) if column.dtype.kind == "S" else column.astype(str)

    names = for_each_row("names")
    return UserMatrix(
        values, None if names is None else names.tolist(), None, for_each_row("labels")
    )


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


def _read_table(path: Path) -> UserMatrix:
    """Set aside the first row and column as text, then decide whether each holds names."""
    lines = _lines(path)
    top_number, top = next(lines, (0, []))
    numbers, left, rows = [], [], list[Array]()
    for number, cells in lines:
        if rows and len(cells) != len(rows[0]) + 1:
            raise _ragged(path, number, len(cells), numbers[0], len(rows[0]) + 1)
        require_memory(16 * len(rows) * len(cells), f"Reading {path}", "Save it as .npy")
        numbers.append(number)
        left.append(cells[0])
        rows.append(_numbers(cells[1:], number, path))
    if not top:
        raise AimedError(f"{path} is empty.")
    width = len(rows[0]) if rows else len(top) - 1
    inner = np.array(rows).reshape(len(rows), width)
    del rows
    if len(top) == width:  # R leaves out the corner.
        top = ["", *top]
    if len(top) != width + 1:
        raise _ragged(path, numbers[0], width + 1, top_number, len(top))

    has_header, has_names = _find_names(top, left, inner, path)
    if not has_header:
        inner = np.vstack([_numbers(top[1:], top_number, path), inner])
        numbers, left = [top_number, *numbers], [top[0], *left]
    if not has_names:
        first = [
            _numbers([cell], number, path)[0] for number, cell in zip(numbers, left, strict=True)
        ]
        inner = np.column_stack([first, inner])
    if not inner.size:
        raise AimedError(f"{path} has names but no distances.")
    return UserMatrix(inner, left if has_names else None, top[has_names:] if has_header else None)


def _find_names(top: list[str], left: list[str], inner: Array, path: Path) -> tuple[bool, bool]:
    """Return whether the first row holds names, and whether the first column does."""
    if top[0] in CORNERS:
        return True, True
    has_header, has_names = _are_words(top[1:]), _are_words(left)
    if not _is_number(top[0]):
        # Names that are numbers show in what is left without them: a square with a zero diagonal.
        if _is_hollow_square(inner.shape, inner.diagonal()) and inner.any():
            return True, True
        return has_header, has_names or not has_header
    if has_header or has_names:
        return has_header, has_names
    rows, columns = inner.shape
    if left and _is_hollow_square((rows, columns + 1), [_value(left[0]), *inner.diagonal(-1)]):
        return True, False
    if columns and _is_hollow_square((rows + 1, columns), [_value(top[1]), *inner.diagonal(1)]):
        return False, True
    if rows != columns and columns > 1 and top == list(map(str, range(columns + 1))):
        raise AimedError(
            f"The first row of {path} is 0, 1, 2 and so on, which could be names or distances. "
            "Add a column of names, or write these distances as 0.0, 1.0, 2.0."
        )
    return False, False


def _is_hollow_square(shape: tuple[int, ...], diagonal: Sequence[float] | Array) -> bool:
    return shape[0] == shape[1] > 1 and np.allclose(diagonal, 0, atol=1e-6)


def _are_words(cells: list[str]) -> bool:
    """Whether most cells are not numbers. A lone one is more likely a slip."""
    return 2 * sum(not _is_number(cell) for cell in cells) > len(cells)


def _lines(path: Path) -> Iterator[Line]:
    """Yield the table's rows, without a title, comments above it, or empty rows and last cells."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        skipped = 0
        for first in file:
            if not _is_title(first):
                break
            skipped += 1
        else:
            return
        delimiter = _delimiter(first)
        reader = csv.reader(chain([first], file), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if delimiter == ";":
                cells = [_with_decimal_point(cell) for cell in cells]
            if cells:
                yield skipped + reader.line_num, cells


def _is_title(line: str) -> bool:
    text = line.strip().rstrip(",;")
    return not text or text.startswith("#")


def _delimiter(line: str) -> str:
    unquoted = "".join(line.split('"')[::2])
    return next((mark for mark in "\t;," if mark in unquoted), " ")


def _with_decimal_point(cell: str) -> str:
    """Spreadsheets separate cells with semicolons where the decimal mark is a comma."""
    changed = cell.replace(",", ".")
    return changed if changed != cell and _is_number(changed) else cell


def _value(cell: str) -> float:
    return math.nan if cell.strip() in MISSING else float(cell)


def _is_number(cell: str) -> bool:
    try:
        _value(cell)
    except ValueError:
        return False
    return True


def _numbers(cells: list[str], line: int, path: Path) -> Array:
    try:
        return np.array(cells, np.float64)
    except ValueError:
        if wrong := [cell for cell in cells if not _is_number(cell)]:
            raise AimedError(
                f"Line {line} of {path} has {wrong[0][:40]!r} where a distance should be. Write "
                "numbers like 1234.5, with at most one row and one column of names."
            ) from None
        return np.array([_value(cell) for cell in cells])


def _ragged(path: Path, line: int, count: int, other_line: int, other_count: int) -> AimedError:
    return AimedError(
        f"Line {line} of {path} has {counted(count, 'cell')}, but line {other_line} has "
        f"{other_count:,}. Give the whole matrix, with nothing above or below it but names."
    )
