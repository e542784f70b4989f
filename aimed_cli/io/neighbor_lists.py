"""Finding neighbours, and listing them as a table or a stage file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aimed_cli.choices import Measure, TableFormat
from aimed_cli.compare.neighbors import nearest_neighbors, neighbors_within
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import spans
from aimed_cli.io.compared_sets import Comparison
from aimed_cli.io.suffixes import suffix_of
from aimed_cli.io.tables import Table, short_floats, table_output

Pairs = tuple[Array, Array, Array]  # queries, neighbours and distances

ROWS_AT_A_TIME = 50_000


def find_pairs(
    comparison: Comparison, measure: Measure, k: int, radius: float | None, shortlist: int
) -> Iterable[Pairs]:
    """Return blocks of pairs in the order of the queries, nearest first."""
    sets = (comparison.query_vectors, comparison.gallery_vectors)
    if radius is not None:
        return neighbors_within(*sets, radius=radius, measure=measure, shortlist=shortlist)
    distances, indices = nearest_neighbors(*sets, k, measure, shortlist=shortlist)
    queries = np.repeat(np.arange(len(indices)), indices.shape[1])
    return [(queries, indices.ravel(), distances.ravel())]


def write_pairs(
    path: Path | None,
    comparison: Comparison,
    measure: Measure,
    blocks: Iterable[Pairs],
    table_format: TableFormat | None,
) -> None:
    if path and suffix_of(path) == ".h5":
        from aimed_cli.io.stages.neighbors import write_neighbors

        write_neighbors(path, comparison, measure, blocks)
        return
    with table_output(path, table_format) as table:
        table.write(["image", "rank", "neighbor", "distance"], _rows(table, comparison, blocks))


def _rows(
    table: Table, comparison: Comparison, blocks: Iterable[Pairs]
) -> Iterator[tuple[str, int, str, float]]:
    query_name, gallery_name = (
        comparison.queries.names.__getitem__,
        comparison.gallery.names.__getitem__,
    )
    for queries, neighbors, distances in blocks:
        ranks = 1 + np.arange(len(queries)) - np.searchsorted(queries, queries)
        for span in spans(len(queries), ROWS_AT_A_TIME):
            yield from zip(
                table.names(map(query_name, queries[span].tolist())),
                ranks[span].tolist(),
                table.names(map(gallery_name, neighbors[span].tolist())),
                short_floats(distances[span]),
                strict=True,
            )
