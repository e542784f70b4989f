"""The exact search of one block of a gallery: rule out what can be, and measure the rest."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aimed_cli.choices import Measure
from aimed_cli.compare.bounds import Bounds, lower_bounds
from aimed_cli.compare.measures import BY_PRODUCT, all_distances, listed_distances, unit_vectors
from aimed_cli.compare.pairs import Goal, Pairs
from aimed_cli.compare.products import TOLERANCE
from aimed_cli.compare.tiles import tile_shape
from aimed_cli.compare.vectors import Comparison, Vectors
from aimed_cli.compute.device import Array, array_module, on_gpu, to_device, to_host
from aimed_cli.compute.resources import current
from aimed_cli.compute.rows import rows_per_block, spans
from aimed_cli.compute.workers import map_threads

# Bounds are computed for this many groups of this many rows at a time, and each group's least
# is noted while they are in the cache. Most groups need never be looked at again.
GROUPS, GROUP_SIZE = 250, 16

# Queries for each product: more keep it efficient, fewer keep its result in the cache.
FEWEST_QUERIES, MOST_QUERIES = 128, 512
TERMWISE_QUERIES = 16

# If bounds leave more than one pair in this many, tiles are faster than direct differences.
CROWDED = 40

# Fewer queries than this do not pay for a tile of their own.
QUERIES_PER_CLUSTER = 3

# Beyond every distance that has a bound, and with a square that float32 holds.
LARGEST_BOUNDED = 1e18

# Rows that tie with the k-th within the tolerance are measured only up to this many.
MOST_TIES = 64

# How far rounding unit vectors to float32 may move a distance.
UNIT_ROUNDING = 2e-6


def search(
    comparison: Comparison,
    goal: Goal,
    queries: Vectors,
    gallery: Vectors,
    advance: Callable[[int], None] = lambda pairs: None,
) -> Pairs:
    """Return the pairs that meet `goal`, sorted, calling `advance` with the pairs covered."""
    bounds = _bounds(comparison, goal, queries, gallery)
    if bounds:
        wanted = min(max(2 * bounds.gallery.shape[1], FEWEST_QUERIES), MOST_QUERIES)
        step = rows_per_block(12 * len(gallery), at_least=wanted)
    else:
        wanted = MOST_QUERIES // 2 if comparison.measure in BY_PRODUCT else TERMWISE_QUERIES
        step = rows_per_block(4 * comparison.dtype.itemsize * len(gallery), at_least=wanted)
    workers = 1 if on_gpu() or (bounds and len(queries) < FEWEST_QUERIES) else current().jobs
    rounds = -(-len(queries) // (step * workers))
    blocks = spans(len(queries), -(-len(queries) // (rounds * workers)))

    def search_block(span: slice) -> Pairs:
        if bounds:
            found = _within_bounds(comparison, goal, queries[span], gallery, bounds, span)
        else:
            found = _within_tiles(comparison, goal, queries[span], gallery)
        return found.best(goal.k).shifted(queries=span.start)

    def report(span: slice, found: Pairs) -> Pairs:
        advance((span.stop - span.start) * len(gallery))
        return found

    found = map(report, blocks, map_threads(search_block, blocks))
    return Pairs.joined(goal.capped(found))


def _n_seeds(k: int) -> int:
    """Return how many promising rows to measure, for a close limit on the k-th distance."""
    return 2 * k + 2


def _bounds(
    comparison: Comparison, goal: Goal, queries: Vectors, gallery: Vectors
) -> Bounds | None:
    if comparison.measure not in BY_PRODUCT or len(gallery) < CROWDED * _n_seeds(goal.k):
        return None
    if comparison.measure is Measure.COSINE:
        queries, gallery = Vectors.of(unit_vectors(queries)), Vectors.of(unit_vectors(gallery))
    return lower_bounds(queries, gallery, goal.k, _as_euclidean(comparison, goal.radius))


def _as_euclidean(comparison: Comparison, distance: Any) -> Any:
    """Return a distance between the bounds' vectors that is surely no less than `distance`."""
    if comparison.measure is Measure.COSINE:
        distance = (2 * distance) ** 0.5 + UNIT_ROUNDING
    return distance * (1 + TOLERANCE[4])


def _within_bounds(
    comparison: Comparison,
    goal: Goal,
    queries: Vectors,
    gallery: Vectors,
    bounds: Bounds,
    span: slice,
) -> Pairs:
    xp = array_module(queries.values)
    lower, least = _scan(bounds, span, max(GROUPS, 4 * _n_seeds(goal.k)))
    _, group_size, n_groups, _ = lower.shape
    limits = xp.full(len(queries), min(goal.radius, LARGEST_BOUNDED), comparison.dtype)
    parts = []
    if goal.k:
        seeds = tiles, members, groups, rows = _seeds(lower, least, _n_seeds(goal.k))
        columns = (tiles * group_size + members) * n_groups + groups
        distances = listed_distances(comparison, queries, gallery, rows, columns)
        limits = xp.sort(distances.reshape(len(queries), -1), axis=1)[:, goal.k - 1]
        parts.append(_kept(rows, columns, distances, limits))
        seed_bounds, lower[seeds] = lower[seeds], np.inf

    ceilings = _as_euclidean(comparison, limits) ** 2 - bounds.query_terms[span]
    ceilings = ceilings.astype(np.float32)
    tiles, groups, rows = xp.unravel_index(xp.flatnonzero(least <= ceilings), least.shape)
    hopeful = lower[tiles, :, groups, rows] <= ceilings[rows, None]
    if xp.count_nonzero(hopeful) * CROWDED > len(queries) * len(gallery):
        if goal.k:
            lower[seeds] = seed_bounds
        left = (lower <= ceilings).reshape(-1, len(queries))
        return Pairs.joined(_by_clusters(comparison, goal, queries, gallery, left))
    index, members = xp.divmod(xp.flatnonzero(hopeful), group_size)
    rows, columns = rows[index], (tiles[index] * group_size + members) * n_groups + groups[index]
    distances = listed_distances(comparison, queries, gallery, rows, columns)
    return Pairs.joined([*parts, _kept(rows, columns, distances, limits)])


def _by_clusters(
    comparison: Comparison, goal: Goal, queries: Vectors, gallery: Vectors, left: Array
) -> Iterator[Pairs]:
    """Search the many pairs `left` [row, query] in tiles, one for each cluster if there are few."""
    xp = array_module(left)
    _, cluster_of = np.unique(to_host(left.argmax(axis=0)), return_inverse=True)
    if cluster_of.max() * QUERIES_PER_CLUSTER > len(queries):
        cluster_of[:] = 0
    for cluster in range(cluster_of.max() + 1):
        members = np.flatnonzero(cluster_of == cluster)
        own = to_device(members)
        among = xp.flatnonzero(left[:, own].any(axis=1))
        if len(among):
            found = _within_tiles(comparison, goal, queries[own], gallery, among)
            yield found._replace(queries=members[found.queries])


def _scan(bounds: Bounds, span: slice, n_groups: int) -> tuple[Array, Array]:
    """Return the bounds as (tile, member, group, query), and each group's least of them."""
    queries, xp = bounds.queries[span], array_module(bounds.queries)
    n_rows = len(bounds.gallery)
    n_groups = min(n_groups, n_rows)
    n_tiles = -(-n_rows // (n_groups * GROUP_SIZE))
    group_size = -(-n_rows // (n_groups * n_tiles))
    lower = xp.empty((n_tiles, group_size, n_groups, len(queries)), np.float32)
    least = xp.empty((n_tiles, n_groups, len(queries)), np.float32)
    flat = lower.reshape(-1, len(queries))
    flat[n_rows:] = np.inf
    for tile, rows in enumerate(spans(n_rows, group_size * n_groups)):
        xp.matmul(bounds.gallery[rows], queries.T, out=flat[rows])
        if bounds.gallery_terms is not None:
            flat[rows] += bounds.gallery_terms[rows, None]
        lower[tile].min(axis=0, out=least[tile])
    return lower, least


def _seeds(lower: Array, least: Array, count: int) -> tuple[Array, Array, Array, Array]:
    """Return the places in `lower` of `count` low bounds for each query, query by query."""
    xp = array_module(lower)
    groups = xp.argpartition(least.min(axis=0).T, count - 1, axis=1)[:, :count].ravel()
    rows = xp.arange(len(groups)) // count
    tiles = least[:, groups, rows].argmin(axis=0)
    return tiles, lower[tiles, :, groups, rows].argmin(axis=1), groups, rows


def _within_tiles(
    comparison: Comparison,
    goal: Goal,
    queries: Vectors,
    gallery: Vectors,
    among: Array | None = None,
) -> Pairs:
    """Search by computing every distance, to all of `gallery` or to the rows `among` it."""
    xp = array_module(queries.values)
    n_columns = len(gallery if among is None else among)
    matrix = xp.empty((len(queries), n_columns), comparison.dtype)
    for span in spans(n_columns, tile_shape(comparison, len(queries), n_columns)[1]):
        part = gallery[span if among is None else among[span]]
        matrix[:, span] = all_distances(comparison, queries, part)

    tolerance = TOLERANCE[matrix.itemsize]
    if goal.k:
        last = min(goal.k, n_columns) - 1
        kth = xp.partition(matrix, last, axis=1)[:, last, None]
        hopeful = matrix <= kth * (1 + tolerance / 2)
        if xp.count_nonzero(hopeful) > len(queries) * (goal.k + MOST_TIES):
            early = xp.cumsum(hopeful, axis=1, dtype=np.int32) <= goal.k + MOST_TIES
            hopeful &= early | (matrix < kth * (1 - tolerance / 2))
    else:
        hopeful = matrix <= min(goal.radius * (1 + tolerance), float(np.finfo(matrix.dtype).max))
    rows, columns = xp.divmod(xp.flatnonzero(hopeful), n_columns)
    columns = columns if among is None else among[columns]
    distances = listed_distances(comparison, queries, gallery, rows, columns)
    return _kept(rows, columns, distances, xp.full(len(queries), goal.radius))


def _kept(rows: Array, columns: Array, distances: Array, limits: Array) -> Pairs:
    within = distances <= limits[rows]
    return Pairs(*(to_host(values[within]) for values in (rows, columns, distances)))
