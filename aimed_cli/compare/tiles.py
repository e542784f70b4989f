"""Cutting a matrix of distances into tiles, and computing them on threads or a cluster."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from aimed_cli.choices import Measure
from aimed_cli.compare import tangent
from aimed_cli.compare.measures import BY_PRODUCT, all_distances
from aimed_cli.compare.vectors import Comparison
from aimed_cli.compute.device import Array, array_module, on_gpu, to_host
from aimed_cli.compute.resources import current, progress
from aimed_cli.compute.rows import (
    BLOCK_BYTES,
    LazyRows,
    Rows,
    rows_for_one_worker,
    rows_per_block,
    spans,
)
from aimed_cli.compute.workers import map_blocks, map_threads

# Products reach their full rate on tiles with sides of this length.
PRODUCT_SIDE = 1_400
TANGENT_SIDE = 200

# Smaller products wait on memory, so it is better to compute fewer of this size at once.
SHORTEST_SIDE = 64

# Other tiles hold this many terms, a few milliseconds' work.
TERMS_PER_TILE = 2 * 10**7

# A GPU or a cluster needs more work for each transfer.
REMOTE_GROWTH = 4

# Working floats for each pair of a tile, with its flags and indices.
FLOATS_PER_PAIR = 4


def tile_shape(comparison: Comparison, most_rows: int, most_columns: int) -> tuple[int, int]:
    """Return a height and width that are efficient and within the memory budget."""
    row_bytes = 4 * comparison.row_bytes
    pair_bytes = FLOATS_PER_PAIR * comparison.dtype.itemsize
    if comparison.measure is Measure.TANGENT:
        side = TANGENT_SIDE
        row_bytes = 2 * tangent.frame_bytes(comparison.width)
        pair_bytes = tangent.PAIR_BYTES
    else:
        side = PRODUCT_SIDE
        if comparison.measure not in BY_PRODUCT:
            side = min(side // 2, math.isqrt(TERMS_PER_TILE // comparison.width) + 1)
        side *= REMOTE_GROWTH if on_gpu() or current().cluster else 1
    pairs = min(side**2, rows_per_block(pair_bytes, at_least=side**2))
    longest = rows_per_block(row_bytes, max(side, BLOCK_BYTES // comparison.row_bytes))
    if comparison.measure in BY_PRODUCT and not current().cluster:
        longest = max(longest, min(SHORTEST_SIDE, rows_for_one_worker(comparison.least_bytes)))
    height = min(most_rows, longest, max(math.isqrt(pairs), pairs // most_columns))
    return height, min(most_columns, longest, pairs // height)


class Cell(NamedTuple):
    rows: slice
    columns: slice


@dataclass(frozen=True)
class Grid:
    """The tiles of a matrix. Of a symmetric one, only those on and above the diagonal."""

    comparison: Comparison
    a: Rows
    b: Rows
    symmetric: bool
    height: int
    width: int

    def cells(self) -> Iterator[Cell]:
        for rows in spans(len(self.a), self.height):
            first = rows.stop if self.symmetric else 0
            if self.symmetric:
                yield Cell(rows, rows)
            for start in range(first, len(self.b), self.width):
                yield Cell(rows, slice(start, min(start + self.width, len(self.b))))

    def tiles(self, then: Callable[[Cell, Array], Array]) -> Iterator[tuple[Cell, Array]]:
        """Yield each cell with `then` of its tile. `then` runs on this machine, in any thread."""
        compute = partial(_tile, self.comparison)
        tiles: Iterator[Array]
        if current().cluster:
            tiles = map(then, self.cells(), map_blocks(compute, map(self._parts, self.cells())))
        else:
            tiles = map_threads(
                lambda cell: then(cell, compute(self._parts(cell))),
                self.cells(),
                self.comparison.least_bytes * min(max(self.height, self.width), SHORTEST_SIDE),
            )
        n_pairs = math.comb(len(self.a) + 1, 2) if self.symmetric else len(self.a) * len(self.b)
        with progress("Comparing", n_pairs) as advance:
            for cell, tile in zip(self.cells(), tiles, strict=True):
                yield cell, tile
                advance((tile.size + len(tile)) // 2 if self._on_diagonal(cell) else tile.size)

    def _on_diagonal(self, cell: Cell) -> bool:
        return self.symmetric and cell.rows == cell.columns

    def _parts(self, cell: Cell) -> tuple[Rows, Rows | None]:
        other = None if self._on_diagonal(cell) else _part(self.b, cell.columns)
        return _part(self.a, cell.rows), other


def _part(rows: Rows, span: slice) -> Rows:
    return rows.portable(span) if current().cluster and isinstance(rows, LazyRows) else rows[span]


def _tile(comparison: Comparison, parts: tuple[Rows, Rows | None]) -> Array:
    first, second = parts
    a = comparison.load(first[:])
    if second is not None:
        return to_host(all_distances(comparison, a, comparison.load(second[:])))
    tile = all_distances(comparison, a, a)
    return to_host(array_module(tile).minimum(tile, tile.T))
