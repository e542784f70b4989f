"""Computing a distance matrix straight into its destination."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from aimed_cli.choices import Measure, TableFormat
from aimed_cli.compare.pairwise import distance_strips
from aimed_cli.compute.device import Array
from aimed_cli.io.array_files import write_npy
from aimed_cli.io.compared_sets import ComparedSets
from aimed_cli.io.matrices.text_writer import write_column, write_matrix_table, write_phylip
from aimed_cli.io.output import require_disk
from aimed_cli.io.suffixes import suffix_of
from aimed_cli.io.tables import table_output

# A float32's digits, and a delimiter.
TEXT_BYTES_PER_DISTANCE = 9


def write_matrix(
    path: Path | None,
    compared: ComparedSets,
    measure: Measure,
    table_format: TableFormat | None = None,
    condensed: bool = False,
) -> None:
    """Write in the format that the suffix of `path` names, or to standard output."""
    rows, columns = compared.queries.names, compared.gallery.names
    shape = (math.comb(len(rows), 2),) if condensed else (len(rows), len(columns))
    strips = distance_strips(compared.query_vectors, compared.gallery_vectors, measure)
    strips = _past_diagonal(strips) if condensed else strips
    if path and suffix_of(path) == ".h5":
        from aimed_cli.io.stages.distances import write_distances

        write_distances(path, compared, measure, strips)
    elif path and suffix_of(path) == ".npy":
        write_npy(path, shape, compared.dtype, strips)
    else:
        if path:
            require_disk(path, math.prod(shape) * TEXT_BYTES_PER_DISTANCE)
        if path and suffix_of(path) == ".phy":
            write_phylip(path, rows, strips)
            return
        with table_output(path, table_format) as table:
            if condensed:
                write_column(table, strips)
            else:
                write_matrix_table(table, rows, columns, strips)


def _past_diagonal(strips: Iterable[Array]) -> Iterator[Array]:
    """Yield the rows of a square matrix from just past the diagonal: SciPy's condensed form."""
    for index, row in enumerate(chain.from_iterable(strips)):
        yield row[index + 1 :]
