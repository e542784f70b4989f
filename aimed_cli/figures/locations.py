"""Where masks are worth looking at, judged from the mean image."""

import numpy as np
from scipy.ndimage import gaussian_filter

from aimed_cli.compute.device import Array

Location = tuple[int, int]

# Features are judged on a copy with about this many pixels a side.
WORKING_SIDE = 64

# As shares of the image's side: the width of a feature such as the lips, the border that is
# avoided, and the least distance between two locations.
FEATURE_WIDTH = 0.03
BORDER = 0.12
SEPARATION = 0.17


def telling_locations(mean_image: Array) -> list[Location]:
    """Return up to six places that differ in kind: lines, a spot, a slanted edge and a flat.

    On aligned faces these tend to be the lips, a brow, the nose, an eye, the jaw and a cheek.
    """
    steps = [max(1, length // WORKING_SIDE) for length in mean_image.shape[:2]]
    gray = np.atleast_3d(mean_image[:: steps[0], :: steps[1]]).mean(axis=2)
    side = gray.size**0.5
    rows, cols = np.indices(gray.shape)
    free = np.zeros(gray.shape, bool)
    top, left = (int(BORDER * length) for length in gray.shape)
    free[top : len(gray) - top, left : gray.shape[1] - left] = True

    locations = []
    for score in _scores(gray, max(1.0, FEATURE_WIDTH * side)):
        if free.any():
            row, col = divmod(int(np.where(free, score, -np.inf).argmax()), gray.shape[1])
            locations.append((row * steps[0], col * steps[1]))
            free &= np.hypot(rows - row, cols - col) > SEPARATION * side
    return sorted(locations)


def _scores(gray: Array, width: float) -> list[Array]:
    """Return a map for each kind of place, from the image's derivatives."""
    down, across, down_twice, across_twice, twist = (
        gaussian_filter(gray, width, order) for order in [(1, 0), (0, 1), (2, 0), (0, 2), (1, 1)]
    )
    slope = np.hypot(down, across)
    # A line curves one way only, and slope over curvature is the distance from its middle.
    bend = np.abs(down_twice) - np.abs(across_twice)
    bend *= np.exp(-slope / (width * np.abs(bend) + 1e-12))
    spot = down_twice * across_twice - twist**2
    slanted_edge = np.abs(down * across)
    flat = -gaussian_filter(slope, width)
    return [-bend, spot, bend, bend, slanted_edge, flat]
