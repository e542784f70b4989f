"""A matrix as text, with or without names: as pandas, R, NumPy and spreadsheets write it.

Lines become numbers as they are read, since cells kept as text take ten times the memory.
"""

import csv
import json
import math
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import require_memory
from aimed_cli.errors import AimedError
from aimed_cli.io.spreadsheet import refuse_workbook
from aimed_cli.wording import counted

# What aimed puts above the column of names; pandas and R put nothing.
OUR_CORNER = "image"

# How they write a missing value. It is read as NaN, for the caller's check to report.
MISSING = frozenset({"", "NA", "N/A", "#N/A"})

# Enough lines to outvote a title on the delimiter.
SAMPLE_LINES = 8


class _Line(NamedTuple):
    number: int
    cells: list[str]
    numerals: list[str]  # the same, with a point as the decimal mark


def read_text_matrix(path: Path) -> tuple[Array, list[str] | None, list[str] | None]:
    """Return the values, the names of the rows and the names of the columns."""
    try:
        top, left, inner = _split_margins(path)
    except (csv.Error, UnicodeError) as error:
        raise AimedError(f"{path} is neither a NumPy file nor a table: {error}.") from error
    has_header, has_names = _find_names(top.numerals, [x.numerals[0] for x in left], inner, path)
    if not has_header:
        inner = np.vstack([_numbers(top.numerals[1:], top.number, path), inner])
        left = [top, *left]
    if not has_names and left:
        first = np.array([_numbers(line.numerals[:1], line.number, path) for line in left])
        inner = np.hstack([first, inner])
    if not inner.size:
        raise AimedError(f"{path} has names but no distances.")
    row_names = [line.cells[0].strip() for line in left] if has_names else None
    column_names = [cell.strip() for cell in top.cells[has_names:]] if has_header else None
    return inner, row_names, column_names


def _split_margins(path: Path) -> tuple[_Line, list[_Line], Array]:
    """Return the first row and the rest of the first column as text, and all else as numbers."""
    lines = dropwhile(_is_title, _lines(path))
    if (top := next(lines, None)) is None:
        raise AimedError(f"{path} is empty.")
    left: list[_Line] = []
    rows: list[Array] = []
    width = len(top.cells)
    for number, cells, numerals in lines:
        if not rows and len(cells) == width + 1:  # R leaves out the corner.
            top = _Line(top.number, ["", *top.cells], ["", *top.numerals])
            width = width + 1
        if len(cells) != width:
            raise AimedError(
                f"Line {number} of {path} has {counted(len(cells), 'cell')}, but the lines above "
                f"have {width:,}. Give the whole matrix, with no gaps and nothing below it."
            )
        require_memory(16 * len(rows) * width, f"Reading {path}", "Save it as .npy")
        left.append(_Line(number, cells[:1], numerals[:1]))
        rows.append(_numbers(numerals[1:], number, path))
    return top, left, np.array(rows).reshape(len(rows), width - 1)


def _find_names(top: list[str], left: list[str], inner: Array, path: Path) -> tuple[bool, bool]:
    """Return whether the first row holds names, and whether the first column does.

    Serial numbers show as names by their corner, or by what is left without them: a square with
    a zero diagonal.
    """
    corner, *header = top
    rows, columns = inner.shape
    has_header, has_names = _are_words(header), _are_words(left or [corner])
    could_be_both = (has_header or _are_serials(header)) and (has_names or _are_serials(left))
    if corner == OUR_CORNER or (could_be_both and not corner):
        return True, True
    if could_be_both and not _is_number(corner) and _is_hollow(inner.shape, inner.diagonal()):
        return True, True
    if has_header:
        return True, has_names
    if rows and columns and not has_names:
        if _are_serials(top) and _is_hollow(
            (rows, columns + 1), [_value(left[0]), *inner.diagonal(-1)]
        ):
            return True, False
        if _are_serials([corner, *left]):
            has_names = _is_hollow((rows + 1, columns), [_value(header[0]), *inner.diagonal(1)])
    first_row = top[has_names:]
    if len(first_row) not in (1, 2, rows + 1) and first_row == [*map(str, range(len(first_row)))]:
        raise AimedError(
            f"The first row of {path} is 0, 1, 2 and so on, which could be names or distances. "
            "Give both a header and a column of names, with an empty corner."
        )
    return False, has_names


def _is_hollow(shape: tuple[int, ...], diagonal: Sequence[float] | Array) -> bool:
    return shape[0] == shape[1] > 1 and np.allclose(diagonal, 0, atol=1e-6)


def _are_serials(cells: list[str]) -> bool:
    """Whether the cells are distinct, and none is a number with a decimal mark."""
    return len(set(cells)) == len(cells) and not any("." in x and _is_number(x) for x in cells)


def _are_words(cells: list[str]) -> bool:
    """Whether most cells are not numbers. A lone one is more likely a slip."""
    return 2 * sum(not _is_number(cell) for cell in cells) > len(cells)


def _lines(path: Path) -> Iterator[_Line]:
    """Yield the lines that are not empty, without empty cells at their ends."""
    with path.open("rb") as binary:
        start = binary.read(4)
    refuse_workbook(path, start)
    with path.open(
        encoding=json.detect_encoding(start), errors="surrogateescape", newline=""
    ) as file:
        sample = list(islice(file, SAMPLE_LINES))
        delimiter = _delimiter(sample)
        reader = csv.reader(chain(sample, file), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            # Spreadsheets separate cells with semicolons where the decimal mark is a comma.
            numerals = [cell.replace(",", ".") for cell in cells] if delimiter == ";" else cells
            if cells:
                yield _Line(reader.line_num, cells, numerals)


def _delimiter(sample: list[str]) -> str:
    unquoted = ("".join(line.split('"')[::2]) for line in sample if not line.startswith("# "))
    found = [next((mark for mark in "\t;," if mark in line), None) for line in unquoted]
    return mode([mark for mark in found if mark] or " ")


def _is_title(line: _Line) -> bool:
    first = line.numerals[0]
    return first.split(" ")[0] == "#" or (len(line.cells) == 1 and not _is_number(first))


def _value(cell: str) -> float:
    """Return the number in `cell`, or else NaN."""
    return float(cell) if cell.strip() not in MISSING and _is_number(cell) else math.nan


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return cell.strip() in MISSING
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
