"""The results of a neighbour search, and what it looks for."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aimed_cli.compute.device import Array


class Pairs(NamedTuple):
    queries: Array
    gallery: Array
    distances: Array

    @classmethod
    def joined(cls, parts: Iterable[Pairs]) -> Pairs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.distances)

    def take(self, index: Array) -> Pairs:
        return Pairs(self.queries[index], self.gallery[index], self.distances[index])

    def shifted(self, queries: int = 0, gallery: int = 0) -> Pairs:
        return Pairs(self.queries + queries, self.gallery + gallery, self.distances)

    def best(self, k: int = 0) -> Pairs:
        """Sort by query, distance and gallery index; given `k`, keep as many for each query."""
        ordered = self.take(np.lexsort((self.gallery, self.distances, self.queries)))
        return ordered.take(ranks(ordered.queries) < k) if k else ordered


def ranks(ordered: Array) -> Array:
    """Return how many equal values stand before each one of a sorted array."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


class TooManyPairsError(Exception):
    """A batch of queries found more pairs than may be held, and must be split."""


@dataclass(frozen=True)
class Goal:
    """The `k` nearest rows, or if `k` is 0 all within `radius`."""

    k: int = 0
    radius: float = math.inf
    most_pairs: float = math.inf

    def merged(self, parts: Iterable[Pairs]) -> Pairs:
        """Join the results for parts of a search, holding no more than is needed."""
        held: list[Pairs] = []
        size = settled = 0
        for part in parts:
            held.append(part)
            size += part.size
            if size > self.most_pairs:
                raise TooManyPairsError
            if self.k and size > 4 * settled:
                held = [Pairs.joined(held).best(self.k)]
                size = settled = held[0].size
        return Pairs.joined(held)
