"""Scoring the nearest-neighbour rule on images that it has not seen."""

import numpy as np

from aimed_cli.compute.device import Array, array_module, to_device, to_host
from aimed_cli.compute.rows import rows_per_block, spans
from aimed_cli.compute.workers import map_threads
from aimed_cli.learn.fitting.sample import Sample
from aimed_cli.learn.folds import stratified_folds
from aimed_cli.wording import counted

# Sample sizes and their numbers of folds. Small samples can afford many, and need them.
FOLDS = ((200, 10), (600, 5), (np.inf, 3))

# Squared distances from float32 products mean nothing below this share of the squared lengths.
ROUNDING = 1e-7


class Validation:
    """A sample cut into parts. An image is compared only with images of other parts.

    Metrics that ignore labels need no refitting, so for them each group can be a part.
    """

    def __init__(self, sample: Sample, seed: int, *, refits: bool) -> None:
        self.sample, self.parts = sample, sample.groups
        n_groups = len(np.unique(sample.groups))
        grouped = n_groups < len(sample)
        method = "leave-one-group-out" if grouped else "leave-one-out"
        if refits and n_groups > 1:
            n_folds = min(n_groups, next(folds for size, folds in FOLDS if len(sample) <= size))
            folds = stratified_folds(sample.classes, n_folds, seed, self.parts if grouped else None)
            self.parts = np.empty(len(sample), int)
            for part, (_, held) in enumerate(folds):
                self.parts[held] = part
            method = f"grouped {n_folds}-fold" if grouped else f"{n_folds}-fold"
        self.scheme = f"{method} cross-validation on {counted(len(sample), 'image')}"
        everything = np.arange(len(sample))
        self.whole = Judge(self, everything, everything)

    def folds(self) -> list["Judge"]:
        return [
            Judge(self, np.flatnonzero(self.parts == part), np.flatnonzero(self.parts != part))
            for part in np.unique(self.parts)
        ]


class Judge:
    """Turns the inner products of some queries with a gallery into margins.

    A margin is the logarithm of the distance to the nearest classmate over that to the nearest
    rival, so the rule is right where it is negative. Queries that lack either are left out.
    """

    def __init__(self, validation: Validation, queries: Array, gallery: Array) -> None:
        classes, parts = validation.sample.classes, validation.parts
        visible = parts[queries, None] != parts[gallery]
        is_classmate = classes[queries, None] == classes[gallery]
        kinds = (visible & is_classmate, visible & ~is_classmate)
        self.queries, self.gallery = queries, gallery
        self.is_scored = kinds[0].any(axis=1) & kinds[1].any(axis=1)
        # Adding a barrier is several times faster than selecting by a mask.
        self._barriers = [to_device(np.where(kind, 0, np.float32(np.inf))) for kind in kinds]

    @property
    def scored(self) -> Array:
        scored: Array = self.queries[self.is_scored]
        return scored

    def margins(self, products: Array, query_squares: Array, gallery_squares: Array) -> Array:
        xp = array_module(products)
        halves = gallery_squares / 2

        def nearest(span: slice) -> Array:
            farness = halves - products[span]
            found = xp.stack([(farness + barrier[span]).min(axis=1) for barrier in self._barriers])
            return to_host(query_squares[span] + 2 * found)

        blocks = spans(len(products), rows_per_block(64 * len(halves)))
        squares = np.concatenate(list(map_threads(nearest, blocks)), axis=1)[:, self.is_scored]
        own, rival = np.maximum(squares, ROUNDING * float(halves.mean()) or ROUNDING)
        margins: Array = np.log(own / rival) / 2
        return margins

    def margins_within(self, gram: Array) -> Array:
        """Return the margins from the square matrix of a set's products with itself."""
        squares = gram.diagonal().copy()
        return self.margins(gram, squares, squares)
