"""Tables of text, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from aimed_cli.errors import AimedError

# In order of preference: where semicolons and commas fit alike, the commas are decimal marks.
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200

# Excel's way to name the delimiter, on a line of its own.
DELIMITER_LINE = re.compile(r'"?sep=(.)"?\W*?[\r\n]')

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: Path) -> list[list[str]]:
    """Return the rows of a CSV or TSV file, or of one with spaces between its columns.

    Cells are stripped, empty rows are dropped, and all rows are as long as the longest. Bytes
    that are not UTF-8 are kept as they are in file names.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise AimedError(f"Cannot read {path}: {error.strerror}.") from error
    refuse_workbook(path, data)
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape").rstrip("\x1a")
        if named := DELIMITER_LINE.match(text):
            delimiter, text = named[1], text[named.end() :]
        else:
            delimiter = _delimiter(text)
        rows = [[cell.strip() for cell in row] for row in _reader(text + "\n\n", delimiter)]
    except (csv.Error, UnicodeError) as error:
        raise AimedError(f"{path} is not a CSV or TSV table: {error}.") from error
    if rows[-1]:  # The empty line at the end went into a cell.
        raise AimedError(f"{path} has a quotation mark in row {len(rows):,} that is never closed.")
    for row in rows:
        while row and not row[-1]:
            row.pop()
    width = max(map(len, rows), default=0)
    if not width:
        raise AimedError(f"{path} is empty.")
    return [row + [""] * (width - len(row)) for row in rows if row]


def refuse_workbook(path: Path, start: bytes) -> None:
    if start.startswith(WORKBOOK_STARTS):
        raise AimedError(f"{path} is a workbook or an archive, not a table. Save it as CSV.")


def _reader(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _delimiter(text: str) -> str:
    """Return the delimiter that cuts the most rows into the same number of cells."""

    def n_even_rows(delimiter: str) -> int:
        widths = Counter(len(row) for row in islice(_reader(text, delimiter), SAMPLE_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(DELIMITERS, key=n_even_rows)
    return " " if n_even_rows(" ") > 2 * n_even_rows(best) + 1 else best
