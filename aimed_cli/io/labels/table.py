"""A user's table of labels: its header, its columns, and the images that its rows name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aimed_cli.errors import AimedError
from aimed_cli.io.labels.matching import loosely, match_rows, spellings
from aimed_cli.io.spreadsheet import read_table

# In order of preference, once spaces and punctuation are gone.
LABEL_HEADINGS = (
    *("label", "labels", "class", "classname", "labelname", "category"),
    *("target", "classid", "labelid", "y"),
)
NAME_HEADING = re.compile(r"(image|img|file|photo|picture)?(name|path|id|file)?s?")

# Titles and comments may stand above the header.
HEADER_ROWS = 30

# How spreadsheets and data frames write a missing value. "None" and "null" are usual classes.
MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "\\N"})

UNDECODED = re.compile("[\udc80-\udcff]")


class _Fit(NamedTuple):
    """How well a column names the images. Earlier fields count for more."""

    n_files: int
    is_headed_as_names: bool
    n_stems: int
    has_heading: bool


class LabelTable:
    def __init__(self, path: Path, names: Sequence[str], folder: str, groups: str | None) -> None:
        """Read the table at `path` for the images called `names`, which lie in `folder`."""
        self.path, self.names = path, names
        rows = read_table(path)
        self._files = set(map(_base, names))
        self._stems = {loosely(short) for file in self._files for short in spellings(file)}
        self.header, self.rows = self._split_header(rows, groups)
        self.group_column = self._column_headed(groups) if groups else None
        self.name_column = self._find_name_column()
        self.matches = self._match(folder)

    def label_column(self) -> int | None:
        """Return the column of labels, or None in a table that only has groups."""
        headings = [_plain(heading) for heading in self.header]
        taken = (self.name_column, self.group_column)
        free = [
            column
            for column in range(len(headings))
            if column not in taken and any(row[column] for row in self.rows)
        ]
        for heading in LABEL_HEADINGS:
            if found := [
                column
                for column, its in enumerate(headings)
                if its == heading and column != self.name_column
            ]:
                free = found
                break
        if len(free) > 1 and not self.header[free[0]] and any(self.header):
            free.pop(0)  # a data frame's index
        if len(free) == 1 or (not free and self.group_column is not None):
            return free[0] if free else None
        found_columns = ", ".join(filter(None, self.header)) or f"{len(headings)} without a header"
        raise AimedError(
            f"Cannot tell which column of {self.path} holds the labels (it has {found_columns}). "
            "Head exactly one of them 'label'."
        )

    def unusual_heading(self, column: int) -> str:
        """Return the column's heading, unless it is one that says that these are labels."""
        return "" if _plain(self.header[column]) in LABEL_HEADINGS else self.header[column]

    def values(self, column: int) -> list[str]:
        """Return each image's cell in `column`, or "" if it has none."""
        tidied = {cell: _tidy(cell) for cell in {row[column] for row in self.rows}}
        cells = [tidied[row[column]] for row in self.rows]
        values = []
        for name, rows in zip(self.names, self.matches, strict=True):
            value, *others = dict.fromkeys(cells[row] for row in rows if cells[row]) or [""]
            if others:
                raise AimedError(
                    f"{self.path} gives {name} both {value!r} and {others[0]!r}. Keep one row for "
                    "each image, with its path inside the folder."
                )
            values.append(value)
        self._require_unicode(set(values))
        return values

    def unused_names(self) -> list[str]:
        """Return the names in the table that fit no image."""
        if self.name_column is None:
            return []
        used = {row for rows in self.matches for row in rows}
        cells = [row[self.name_column] for i, row in enumerate(self.rows) if i not in used]
        self._require_unicode(cells if not all(self.matches) else [])
        return [cell for cell in cells if cell and not cell.startswith("#")]

    def _split_header(
        self, rows: list[list[str]], groups: str | None
    ) -> tuple[list[str], list[list[str]]]:
        known = {*LABEL_HEADINGS, _plain(groups or "label")}
        header = None
        for index, row in enumerate(rows[:HEADER_ROWS]):
            headings = [_plain(cell) for cell in row if cell]
            names_column = any(it and NAME_HEADING.fullmatch(it) for it in headings)
            if not names_column and any(_base(cell) in self._stems for cell in row):
                break
            if names_column or known.intersection(headings):
                if any(_base(cell) in self._files for cell in row):
                    break
                # A title fills fewer cells than the header below it.
                if header is None or len(headings) > sum(map(bool, rows[header])):
                    header = index
        if header is None:
            header = self._unfamiliar_header(rows)
        if header is None:
            return [""] * len(rows[0]), rows
        return rows[header], [row for row in rows[header + 1 :] if row != rows[header]]

    def _unfamiliar_header(self, rows: list[list[str]]) -> int | None:
        """Return the first row of several cells, if none of them looks like a file or a number."""
        for index, row in enumerate(rows[:HEADER_ROWS]):
            if any(_base(cell) in self._stems or re.search(r"\.\w+\Z|\d", cell) for cell in row):
                if sum(map(bool, row)) > 1:
                    return None
            elif sum(map(bool, row)) > 1:
                return index
        return None

    def _column_headed(self, heading: str) -> int:
        for column, cell in enumerate(self.header):
            if cell and loosely(cell) == loosely(heading):
                return column
        columns = ", ".join(filter(None, self.header))
        raise AimedError(
            f"--groups names the column {heading!r}, but {self.path} has "
            + (f"only {columns}." if columns else "no header.")
        )

    def _find_name_column(self) -> int | None:
        """Return the column that names the most images. Numbers alone may do so by chance."""

        @cache
        def fit(column: int) -> _Fit:
            bases = set(map(_base, {row[column] for row in self.rows}))
            heading = _plain(self.header[column])
            n_stems = len(bases & self._stems)
            is_headed = bool(n_stems and heading and NAME_HEADING.fullmatch(heading))
            return _Fit(len(bases & self._files), is_headed, n_stems, bool(heading))

        columns = [
            column
            for column, heading in enumerate(self.header)
            if _plain(heading) not in LABEL_HEADINGS and column != self.group_column
        ]
        if len(self.header) == 1 and not (columns and fit(0).n_files):
            return None
        best = max(columns, key=fit, default=None)
        if best is None or fit(best).n_files or fit(best).is_headed_as_names:
            return best
        cells = [row[best] for row in self.rows]
        is_a_quantity = all(map(str.isdigit, cells)) and len(set(cells)) < len(cells)
        return None if is_a_quantity else best

    def _match(self, folder: str) -> list[list[int]]:
        if self.name_column is None:
            if len(self.rows) != len(self.names):
                raise AimedError(
                    f"{self.path} names no images, and its {len(self.rows):,} rows are not one "
                    f"for each of the {len(self.names):,} images. Add a column of file names."
                )
            return [[row] for row in range(len(self.rows))]
        cells = [row[self.name_column] for row in self.rows]
        last = len(self.names) - 1
        if self.names[-1].endswith(f"#{last}") and "0" not in cells and str(last + 1) in cells:
            raise AimedError(
                f"{self.path} counts the images from 1, but an array's are numbered from 0. "
                f"Renumber them, or leave that column out."
            )
        matches = match_rows(self.names, cells, folder)
        if not any(matches):
            self._require_unicode(cells)
            found = f"its last row is {', '.join(self.rows[-1])}" if cells else "it has no rows"
            raise AimedError(
                f"{self.path} names none of the images: {found}, and the images have names such "
                f"as {self.names[0]}."
            )
        return self._one_folder_a_row(matches, cells)

    def _one_folder_a_row(self, matches: list[list[int]], cells: list[str]) -> list[list[int]]:
        """Keep 1.png from labelling both cat/1.png and dog/1.png."""
        claimants: dict[int, list[int]] = {}
        for image, rows in enumerate(matches):
            if rows:
                claimants.setdefault(rows[0], []).append(image)
        for row, images in claimants.items():
            if len(images) == 1:
                continue
            in_folder = {self.names[image].rpartition("/")[0]: image for image in images}
            exact = [i for i in images if self.names[i] == cells[row].removeprefix("./")]
            if exact:
                for image in set(images).difference(exact):
                    matches[image] = []
            elif len(in_folder) > 1:
                first, second, *_ = (self.names[image] for image in in_folder.values())
                raise AimedError(
                    f"In {self.path}, {cells[row]} could be {first} or {second}. "
                    "Give each image's path inside the folder."
                )
        return matches

    def _require_unicode(self, cells: Iterable[str]) -> None:
        if cell := next(filter(UNDECODED.search, cells), None):
            shown = UNDECODED.sub("\N{REPLACEMENT CHARACTER}", cell)
            raise AimedError(f"{self.path} is not UTF-8, at {shown!r}. Save it as 'CSV UTF-8'.")


def _tidy(cell: str) -> str:
    """Undo what saving does to a label: 3 becomes 3.0 in a column with a gap."""
    if cell in MISSING:
        return ""
    if whole := re.fullmatch(r"(-?\d+)[.,]0+", cell):
        return whole[1]
    return unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _base(cell: str) -> str:
    return loosely(cell.replace("\\", "/").rpartition("/")[2])
