"""Streaming arrays, data sets and distance matrices into other programs' formats."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from aimed_cli.choices import TableFormat
from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.io.output import require_disk, staged
from aimed_cli.io.tables import DELIMITERS, Table, numbers_as_text, started, text_output

INTEGER = re.compile(r"[+-]?[0-9]{1,9}")

# PHYLIP's own programs read exactly ten characters of name; later ones read up to a space.
PHYLIP_NAME_WIDTH = 10
NOT_IN_TREE_NAMES = re.compile(r"[\s\x00-\x1f()\[\]:;,']")


def write_npy(
    path: Path, shape: tuple[int, ...], dtype: DTypeLike, blocks: Iterable[Array], origin: str = ""
) -> None:
    require_disk(path, math.prod(shape) * np.dtype(dtype).itemsize)
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with staged(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)
        if origin:
            np.save(file, np.bytes_(origin))


def libsvm_codes(labels: Array, classes: Sequence[str] = ()) -> dict[str, int]:
    """Return an integer for each label: itself if all are integers, else its place from 1.

    `classes`, the model's, keep the numbers the same in a training and a test export. An image
    without a label gets 0, or the first number below that no class has.
    """
    found = [*classes, *sorted(set(labels.tolist()) - set(classes) - {""})]
    numbers = [int(label) for label in found if INTEGER.fullmatch(label)]
    if len(set(numbers)) < len(found):
        numbers = list(range(1, len(found) + 1))
    unlabelled = 0 if 0 not in numbers else min(numbers) - 1
    return {**dict(zip(found, numbers, strict=True)), "": unlabelled}


def write_libsvm(path: Path, codes: Iterable[int], blocks: Iterable[Array]) -> None:
    """Write every value, zeros too, so that all files of one model have the same width."""
    template = ""
    with text_output(path) as stream:
        for code, row in zip(codes, chain.from_iterable(blocks), strict=True):
            template = template or "".join(f" {index + 1}:%s" for index in range(row.size))
            stream.write(f"{code}{template % tuple(numbers_as_text(row).split(','))}\n")


def condensed(strips: Iterable[Array]) -> Iterator[Array]:
    """Yield the rows of a square matrix from just past the diagonal: SciPy's condensed form."""
    for index, row in enumerate(chain.from_iterable(strips)):
        yield row[index + 1 :]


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
    header, delimiter = ["image", *table.names(column_names)], DELIMITERS[table.format]
    if table.is_aligned:
        table.write(header, ([name, *row.tolist()] for name, row in rows))
        return
    table.write(header, [])
    for name, row in rows:
        cell = StringIO()
        csv.writer(cell, delimiter=delimiter).writerow([name])
        table.stream.write(f"{cell.getvalue()[:-2]}{delimiter}{numbers_as_text(row, delimiter)}\n")


def write_column(table: Table, pieces: Iterable[Array]) -> None:
    filled = started(piece for piece in pieces if len(piece))
    if table.format is TableFormat.JSON:
        table.write_json_list(map(numbers_as_text, filled))
    else:
        table.stream.write("distance\n")
        table.stream.writelines(numbers_as_text(piece, "\n") + "\n" for piece in filled)


def phylip_names(names: Sequence[str]) -> list[str]:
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
        for name, row in zip(phylip_names(names), chain.from_iterable(strips), strict=True):
            stream.write(f"{name:{PHYLIP_NAME_WIDTH}} {numbers_as_text(row, ' ')}\n")
