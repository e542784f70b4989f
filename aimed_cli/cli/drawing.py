"""Drawing stage files, and writing figures."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aimed_cli.choices import Layout, Metric
from aimed_cli.figures.saving import save_figure
from aimed_cli.io.output import staged
from aimed_cli.io.suffixes import suffix_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_figure(figure: "Figure", path: Path) -> None:
    with staged(path) as draft:
        save_figure(figure, draft, suffix_of(path)[1:])


def natural_figure(path: Path) -> "Figure":
    from aimed_cli.io.stages.container import Kind, kind_of

    painters = {
        Kind.MODEL: _model,
        Kind.TRANSFORMED: _transformed,
        Kind.FEATURES: _features,
        Kind.DISTANCES: _distances,
        Kind.NEIGHBORS: _neighbors,
        Kind.EMBEDDING: _embedding,
    }
    return painters[kind_of(path)](path)


def _model(path: Path) -> "Figure":
    from aimed_cli.figures.masks import draw_masks
    from aimed_cli.figures.search import draw_search
    from aimed_cli.io.stages.model import load

    model = load(path)
    return draw_search(model.search) if model.search else draw_masks([model], Layout.GRID)


def _transformed(path: Path) -> "Figure":
    from aimed_cli.figures.sheets import draw_before_after
    from aimed_cli.io.stages.vectors import read_originals, read_vectors

    dataset = read_vectors(path)
    indices, originals = read_originals(path)
    names = [dataset.names[index] for index in indices]
    title = Metric(str(dataset.metric)).caption
    return draw_before_after(originals, dataset.values[indices], names, title)


def _features(path: Path) -> "Figure":
    from aimed_cli.figures.features import draw_features
    from aimed_cli.io.stages.vectors import read_feature_names, read_vectors

    dataset = read_vectors(path)
    return draw_features(dataset.values, read_feature_names(path), dataset.labels)


def _distances(path: Path) -> "Figure":
    from aimed_cli.figures.heatmap import draw_matrix
    from aimed_cli.io.stages.distances import read_distances

    matrix = read_distances(path)
    return draw_matrix(
        matrix.values,
        matrix.row_names,
        matrix.column_names,
        matrix.row_labels,
        matrix.column_labels,
        matrix.caption,
    )


def _neighbors(path: Path) -> "Figure":
    from aimed_cli.figures.sheets import draw_neighbors
    from aimed_cli.io.stages.neighbors import read_sheet

    sheet = read_sheet(path)
    queries, found = sheet.queries, sheet.neighbors
    rows = [np.flatnonzero(sheet.query_of == query) for query in range(len(queries.names))]
    return draw_neighbors(
        queries.images,
        queries.names,
        [found.images[row] for row in rows],
        [[found.names[index] for index in row] for row in rows],
        [sheet.distances[row] for row in rows],
        queries.labels,
        None if found.labels is None else [found.labels[row] for row in rows],
    )


def _embedding(path: Path) -> "Figure":
    from aimed_cli.figures.embedding import draw_embedding
    from aimed_cli.io.stages.embedding import read_embedding

    items = read_embedding(path)
    space = items.space
    return draw_embedding(
        space.eigenvalues,
        items.coordinates,
        items.labels,
        space.signature,
        space.negative_eigenfraction,
    )
