"""What AIMED-W learns: how images differ from their nearest classmates and nearest rivals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array, array_module, to_device, to_host
from aimed_cli.compute.linalg import eigen
from aimed_cli.compute.rows import rows_per_block, spans
from aimed_cli.compute.workers import map_threads
from aimed_cli.metric.subspace import Subspace

# Each image is paired with this many classmates, and as many rivals.
NEIGHBOURS = 3

# A pixel's own variance is too noisy to weigh it by, so variances are pooled over Gaussian patches:
# this many along each side, with a deviation of this share of the side.
PATCHES = 32
PATCH_WIDTH = 0.05

# Added to both variances, as a share of their mean, so that quiet regions keep a weight near 1.
VARIANCE_FLOOR = 0.2

# Fewer rows than this in a product leave it waiting on memory.
ROWS_PER_PRODUCT = 256


@dataclass(frozen=True)
class Scatter:
    mean: Array  # shaped as one image's planes
    weights: Array  # likewise
    subspace: Subspace  # of the centred and weighted images
    axes: Array  # S_w's eigenvectors in the subspace's coordinates, as columns
    within: Array  # S_w's eigenvalues, over their mean
    between: Array  # S_b, along those axes

    @classmethod
    def of(cls, planes: Array, classes: Array, n_values: int) -> Scatter:
        """Learn from the first images, one for each of `classes`. `planes` is overwritten.

        Any further images teach nothing, and are only given coordinates. The planes may hold just
        some of each image's `n_values` values.
        """
        xp = array_module(planes)
        vectors = planes.reshape(len(planes), -1)
        mean = planes[: len(classes)].mean(axis=0)
        planes -= mean
        neighbours = _nearest_pairs(vectors[: len(classes)], to_device(classes))
        own, rival = (_regional_variance(planes, pairs) for pairs in neighbours)
        weights = to_device(
            ((rival + VARIANCE_FLOOR) / (own + VARIANCE_FLOOR)).astype(planes.dtype)
        )
        planes *= weights

        subspace = Subspace.of(vectors)
        n_axes = subspace.coordinates.shape[1]
        within, between = totals = xp.zeros((2, n_axes, n_axes), planes.dtype)
        for total, pairs in zip(totals, neighbours, strict=True):
            for block in _differences(subspace.coordinates, pairs, 8 * ROWS_PER_PRODUCT):
                total += block.T @ block
        variances, axes = (part.astype(planes.dtype) for part in eigen(within))
        variances /= float(variances.sum()) / n_values or 1
        return cls(mean, weights, subspace, axes, variances, axes.T @ between @ axes)

    def damping(self, ridge: float) -> Array:
        """Return the gain of (I + S_w / λs)^(−½) on each axis."""
        gains: Array = (1 + self.within / ridge) ** -0.5
        return gains

    def emphasis(self, ridge: float) -> Array:
        """Return S_b after the damping, scaled to add as much as I does to rivals' distances."""
        gains = self.damping(ridge)
        damped = self.between * gains * gains[:, None]
        damped /= float(damped.trace()) or 1
        scaled: Array = damped / (float((damped**2).sum()) or 1)
        return scaled


def _nearest_pairs(vectors: Array, classes: Array) -> list[Array]:
    """Return rows of (image, near image), for classmates and then for rivals."""
    xp = array_module(vectors)
    half_squares = xp.einsum("ij,ij->i", vectors, vectors) / 2

    def find(span: slice) -> list[Array]:
        images = xp.arange(span.start, span.stop)
        farness = half_squares - vectors[span] @ vectors.T
        farness[images - span.start, images] = np.inf
        is_classmate = classes[span, None] == classes
        return [
            _nearest(images, xp.where(wanted, farness, np.inf))
            for wanted in (is_classmate, ~is_classmate)
        ]

    step = rows_per_block(4 * vectors.itemsize * len(vectors), ROWS_PER_PRODUCT)
    found = map_threads(find, spans(len(vectors), step))
    return [xp.concatenate(blocks) for blocks in zip(*found, strict=True)]


def _nearest(images: Array, farness: Array) -> Array:
    xp = array_module(farness)
    rows = xp.arange(len(images))
    found = []
    for _ in range(NEIGHBOURS):
        nearest = farness.argmin(axis=1)
        found.append(xp.stack([images, nearest], axis=1)[farness[rows, nearest] < np.inf])
        farness[rows, nearest] = np.inf
    pairs: Array = xp.concatenate(found)
    return pairs


def _differences(rows: Array, pairs: Array, at_least: int = 1) -> Iterator[Array]:
    for span in spans(len(pairs), rows_per_block(4 * rows[0].nbytes, at_least)):
        block = rows[pairs[span, 0]]
        block -= rows[pairs[span, 1]]
        yield block


def _regional_variance(planes: Array, pairs: Array) -> Array:
    """Return the pairs' squared differences around each pixel, over their mean for all pixels."""
    xp = array_module(planes)
    total = xp.zeros(planes.shape[1:])
    for block in _differences(planes, pairs):
        total += xp.einsum("ncij,ncij->cij", block, block)
    variances = to_host(total) / (float(total.mean()) or 1)
    for _ in ("across", "down"):
        length = variances.shape[2]
        apart = np.subtract.outer((np.arange(length) + 0.5) / length, np.linspace(0, 1, PATCHES))
        patches = np.exp(-0.5 * (apart / PATCH_WIDTH) ** 2)
        pooled = variances @ (patches / patches.sum(axis=0))
        variances = (pooled @ (patches.T / patches.sum(axis=1))).transpose(0, 2, 1)
    return np.ascontiguousarray(variances)
