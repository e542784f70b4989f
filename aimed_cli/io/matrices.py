"""Computing a distance matrix straight into its destination."""

import math
from pathlib import Path

from aimed_cli.choices import Measure, TableFormat
from aimed_cli.compare.pairwise import distance_strips
from aimed_cli.io import exports
from aimed_cli.io.comparison import Comparison
from aimed_cli.io.output import require_disk
from aimed_cli.io.tables import Table, format_of, text_output

TEXT_BYTES_PER_DISTANCE = 9


def write_matrix(
    path: Path | None,
    comparison: Comparison,
    measure: Measure,
    table_format: TableFormat | None = None,
    condensed: bool = False,
) -> None:
    """Write in the format that the suffix of `path` names, or to standard output."""
    rows, columns = comparison.queries.names, comparison.gallery.names
    shape = (math.comb(len(rows), 2),) if condensed else (len(rows), len(columns))
    strips = distance_strips(comparison.query_vectors, comparison.gallery_vectors, measure)
    strips = exports.condensed(strips) if condensed else strips
    suffix = path.suffix.lower() if path else None
    if path and suffix in (".h5", ".hdf5"):
        from aimed_cli.io.stages.distances import write_distances

        return write_distances(path, comparison, measure, strips)
    if path and suffix == ".npy":
        return exports.write_npy(path, shape, comparison.dtype, strips)
    if path:
        require_disk(path, math.prod(shape) * TEXT_BYTES_PER_DISTANCE)
    if path and suffix == ".phy":
        return exports.write_phylip(path, rows, strips)
    with text_output(path) as stream:
        table = Table(stream, format_of(path, table_format))
        if condensed:
            return exports.write_column(table, strips)
        return exports.write_matrix_table(table, rows, columns, strips)
