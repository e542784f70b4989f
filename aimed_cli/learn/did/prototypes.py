"""The dissimilarity representation: an item as its distances to fixed points of the embedding."""

import numpy as np

from aimed_cli.compare.pairwise import pairwise_distances
from aimed_cli.compute.device import Array
from aimed_cli.learn.did.components import spread_out

MOST_PROTOTYPES = 200

# γ. These coordinates are strongly correlated, and what tells classes apart has little variance.
SHRINKAGE = 0.01


def find(points: Array, seed: int) -> Array:
    """Return k-means centres: at most 200, and no more than half as many as `points`."""
    from scipy.cluster.vq import kmeans

    count = min(MOST_PROTOTYPES, len(points) // 2)
    start = spread_out(points, count, np.random.default_rng(seed))
    # SciPy would read a start of one number as the count of centres.
    centers = kmeans(points, start)[0] if start.size > 1 else start
    return np.asarray(centers)


def represent(points: Array, centers: Array) -> Array:
    return pairwise_distances(points, centers)
