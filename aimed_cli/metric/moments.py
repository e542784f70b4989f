"""The sums over training images that AIMED-D and AIMED-C need: S = Σ x xᵀ, or part of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from aimed_cli.compute.device import Array, array_module, device_module, to_device, to_host
from aimed_cli.compute.resources import current, progress
from aimed_cli.compute.rows import Rows, row_size, rows_per_block, spans, stream
from aimed_cli.metric.imed import smooth
from aimed_cli.metric.preprocessing import as_planes

AddBlock = Callable[[Array, Array], None]

# Fewer samples than this in a product leave it waiting on memory.
SAMPLES_PER_PRODUCT = 1_024


@dataclass(frozen=True)
class Moments:
    """S over all pixel pairs, in float64 on the device. Each colour channel is a sample.

    With fewer samples than pixels, `values` holds the samples, from which any row of S is cheap.
    """

    values: Array
    size: tuple[int, int]
    n_samples: int

    @classmethod
    def of(cls, pixels: Rows) -> Moments:
        height, width, *channels = pixels.shape[1:]
        n_pixels, n_samples = height * width, len(pixels) * math.prod(channels)
        if n_samples < n_pixels:
            values = as_planes(to_device(pixels[:]), np.float64).reshape(n_samples, n_pixels)
        else:
            values = sum_over(pixels, _add_products, (n_pixels, n_pixels), SAMPLES_PER_PRODUCT)
        return cls(values, (height, width), n_samples)

    @property
    def holds_samples(self) -> bool:
        return len(self.values) < math.prod(self.size)

    def smoothed(self, sigma: tuple[float, ...]) -> Moments:
        """Return the moments of u = G^½ x, which are G^½ S G^½."""
        values = self.values.copy()
        for side in [values] if self.holds_samples else [values, values.T]:
            for span in spans(len(side), rows_per_block(24 * side.shape[1])):
                block = side[span]
                block[:] = smooth(block.reshape(-1, *self.size), sigma).reshape(block.shape)
        return Moments(values, self.size, self.n_samples)

    def diagonal(self) -> Array:
        if self.holds_samples:
            squares: Array = array_module(self.values).einsum("ij,ij->j", self.values, self.values)
            return squares
        return self.values.diagonal()

    def rows(self, index: slice | Array) -> Array:
        return self.values[:, index].T @ self.values if self.holds_samples else self.values[index]


def sum_over(pixels: Rows, add: AddBlock, shape: tuple[int, ...], step: int) -> Array:
    """Return a float64 total on the device, to which `add(total, planes)` adds each block.

    One machine adds in place, as the total can be most of its memory. A cluster's workers each
    return the partial sum of several blocks.
    """
    step = rows_per_block(24 * row_size(pixels), at_least=step)
    add_up = partial(_add_up, add, shape, step)
    if not current().cluster:
        return add_up(pixels)
    total = np.zeros(shape)
    for part in stream(partial(_on_host, add_up), pixels, 4 * step, "Summing"):
        total += part
    return to_device(total)


def _add_up(add: AddBlock, shape: tuple[int, ...], step: int, pixels: Rows) -> Array:
    total: Array = device_module().zeros(shape)
    with progress("Summing", len(pixels)) as advance:
        for span in spans(len(pixels), step):
            add(total, as_planes(to_device(pixels[span]), np.float64))
            advance(span.stop - span.start)
    return total


def _on_host(function: Callable[[Array], Array], block: Array) -> Array:
    return to_host(function(block))


def _add_products(total: Array, planes: Array) -> None:
    samples = planes.reshape(-1, len(total))
    total += samples.T @ samples
