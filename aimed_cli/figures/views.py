"""The part of an image in which a mask is shown."""

from dataclasses import dataclass

import numpy as np

from aimed_cli.choices import Layout
from aimed_cli.compute.device import Array
from aimed_cli.figures.locations import Location

# The paper's 7×7 masks reach this far from their pixel.
GRID_REACH = 3

# In a view longer than this, a mask of a few pixels would be a speck. The view then closes in
# on the weights above a share of the largest, but keeps some of the surroundings.
LONGEST_UNZOOMED = 128
VISIBLE_SHARE = 0.01
LEAST_REACH = 12
MARGIN = 1.1

# A view that stays longer is cut into this many blocks a side, each wide enough to see.
BLOCKS = 48


@dataclass(frozen=True)
class View:
    """A window that holds `location`, and may pass the image's edge."""

    location: Location
    corner: Location
    shape: tuple[int, int]

    def of(self, image: Array) -> Array:
        """Return this part of an image, NaN outside it."""
        rows, cols = (self.corner[axis] + np.arange(self.shape[axis]) for axis in (0, 1))
        part = image.take(rows, 0, mode="clip").take(cols, 1, mode="clip").astype(float)
        part[(rows < 0) | (rows >= image.shape[0])] = np.nan
        part[:, (cols < 0) | (cols >= image.shape[1])] = np.nan
        return part


def views_of(masks: list[Array], location: Location, layout: Layout) -> list[View]:
    """Return a view for each model's mask at one location."""
    row, col = location
    height, width = masks[0].shape
    if layout is Layout.GRID:
        side = 2 * GRID_REACH + 1
        return [View(location, (row - GRID_REACH, col - GRID_REACH), (side, side))] * len(masks)
    if max(height, width) <= LONGEST_UNZOOMED:
        return [View(location, (0, 0), (height, width))] * len(masks)

    def within(reach: int) -> View:
        down, across = min(2 * reach + 1, height), min(2 * reach + 1, width)
        corner = min(max(row - reach, 0), height - down), min(max(col - reach, 0), width - across)
        return View(location, corner, (down, across))

    # Compact masks share a zoom, so that they compare. One that reaches far has its own.
    reaches = [_reach(mask, location) for mask in masks]
    shared = max([LEAST_REACH, *(reach for reach in reaches if 2 * reach < BLOCKS)])
    return [within(max(reach, shared)) for reach in reaches]


def legible(weights: Array) -> Array:
    """Return a long view as the strongest weight in each block; a mean would wash out a point."""
    if max(weights.shape) <= LONGEST_UNZOOMED:
        return weights
    block = max(weights.shape) / BLOCKS
    high = low = weights
    for axis, length in enumerate(weights.shape):
        starts = np.linspace(0, length, max(1, round(length / block)), endpoint=False, dtype=int)
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(high >= -low, high, low)


def _reach(mask: Array, location: Location) -> int:
    visible = np.argwhere(np.abs(mask) >= VISIBLE_SHARE * np.abs(mask).max())
    return int(MARGIN * np.abs(visible - location).max())
