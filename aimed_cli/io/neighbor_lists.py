"""Finding neighbours, and listing them as a table or a stage file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aimed_cli.choices import Measure, TableFormat
from aimed_cli.compare.neighbors import nearest_neighbors, neighbors_within
from aimed_cli.compare.pairs import Pairs
from aimed_cli.compute.arrays import ranks
from aimed_cli.compute.rows import spans
from aimed_cli.io.compared_sets import ComparedSets
from aimed_cli.io.suffixes import suffix_of
from aimed_cli.io.tables import Table, short_floats, table_output

# As Python objects, this many rows take a few megabytes.
ROWS_AT_A_TIME = 50_000


def find_pairs(
    compared: ComparedSets, measure: Measure, k: int, radius: float | None, shortlist: int
) -> Iterable[Pairs]:
    """Return blocks of pairs in the order of the queries, nearest first."""
    sets = (compared.query_vectors, compared.gallery_vectors)
    if radius is not None:
        return neighbors_within(*sets, radius=radius, measure=measure, shortlist=shortlist)
    distances, indices = nearest_neighbors(*sets, k, measure, shortlist=shortlist)
    queries = np.repeat(np.arange(len(indices)), indices.shape[1])
    return [Pairs(queries, indices.ravel(), distances.ravel())]


def write_pairs(
    path: Path | None,
    compared: ComparedSets,
    measure: Measure,
    blocks: Iterable[Pairs],
    table_format: TableFormat | None,
) -> None:
    if path and suffix_of(path) == ".h5":
        from aimed_cli.io.stages.neighbors import write_neighbors

        write_neighbors(path, compared, measure, blocks)
        return
    with table_output(path, table_format) as table:
        table.write(["image", "rank", "neighbor", "distance"], _rows(table, compared, blocks))


def _rows(
    table: Table, compared: ComparedSets, blocks: Iterable[Pairs]
) -> Iterator[tuple[str, int, str, float]]:
    query_names, gallery_names = compared.queries.names, compared.gallery.names
    for queries, neighbors, distances in blocks:
        places = 1 + ranks(queries)
        for span in spans(len(queries), ROWS_AT_A_TIME):
            yield from zip(
                table.names([query_names[index] for index in queries[span].tolist()]),
                places[span].tolist(),
                table.names([gallery_names[index] for index in neighbors[span].tolist()]),
                short_floats(distances[span]),
                strict=True,
            )
