"""Streaming a distance matrix as text: a table, one column, or PHYLIP's format."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from io import StringIO
from itertools import chain
from pathlib import Path

from aimed_cli.choices import TableFormat
from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.io.tables import DELIMITERS, Table, numbers_as_text, started, text_output

# PHYLIP's own programs read exactly ten characters of name; later ones read up to a space.
PHYLIP_NAME_WIDTH = 10
NOT_IN_TREE_NAMES = re.compile(r"[\s\x00-\x1f()\[\]:;,']")


def write_matrix_table(
    table: Table, row_names: Sequence[str], column_names: Sequence[str], strips: Iterable[Array]
) -> None:
    rows = zip(table.names(row_names), chain.from_iterable(started(strips)), strict=True)
    if table.format is TableFormat.JSON:
        table.stream.write(f'{{"rows": {json.dumps(list(row_names))},\n')
        table.stream.write(f'"columns": {json.dumps(list(column_names))},\n"distances": ')
        table.write_json_list(f"[{numbers_as_text(row)}]" for _, row in rows)
        table.stream.write("}\n")
        return
    header = ["image", *table.names(column_names)]
    delimiter = DELIMITERS[table.format]
    if table.is_aligned:
        table.write(header, ([name, *row.tolist()] for name, row in rows))
        return
    table.write(header, [])
    for name, row in rows:
        cell = _quoted(name, delimiter)
        table.stream.write(f"{cell}{delimiter}{numbers_as_text(row, delimiter)}\n")


def write_column(table: Table, pieces: Iterable[Array]) -> None:
    filled = started(piece for piece in pieces if len(piece))
    if table.format is TableFormat.JSON:
        table.write_json_list(map(numbers_as_text, filled))
    else:
        table.stream.write("distance\n")
        table.stream.writelines(numbers_as_text(piece, "\n") + "\n" for piece in filled)


def _phylip_names(names: Sequence[str]) -> list[str]:
    """Return the names with `_` for spaces and for the punctuation of tree files."""
    originals: dict[str, str] = {}
    for name in names:
        plain = NOT_IN_TREE_NAMES.sub("_", name)
        if plain in originals:
            raise AimedError(
                f"{originals[plain]!r} and {name!r} would both be {plain!r} in a PHYLIP file. "
                "Rename one, or write .tsv."
            )
        originals[plain] = name
    return list(originals)


def write_phylip(path: Path, names: Sequence[str], strips: Iterable[Array]) -> None:
    with text_output(path) as stream:
        stream.write(f"{len(names)}\n")
        for name, row in zip(_phylip_names(names), chain.from_iterable(strips), strict=True):
            stream.write(f"{name:{PHYLIP_NAME_WIDTH}} {numbers_as_text(row, ' ')}\n")


def _quoted(name: str, delimiter: str) -> str:
    line = StringIO()
    csv.writer(line, delimiter=delimiter).writerow([name])
    return line.getvalue().removesuffix("\r\n")
