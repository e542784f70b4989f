"""The measures written out in float64, and sets that are hard on fast ways to compute them."""

import numpy as np
from scipy.spatial.distance import cdist

from aimed_cli.compute.rows import Spool

VECTOR_MEASURES = ["euclidean", "cosine", "l1", "l3", "fractional", "chi-square"]
TOLERANCE = {np.dtype("float32"): 1e-4, np.dtype("float64"): 1e-9}

# 1 − cos is known only to the rounding of the unit vectors.
COSINE_FLOOR = {np.dtype("float32"): 1e-14, np.dtype("float64"): 1e-20}


def distances(a, b, measure="euclidean"):
    if measure == "tangent":
        return np.array([[tangent_distance(x, y) for y in b] for x in a])
    a, b = (np.asarray(rows, float).reshape(len(rows), -1) for rows in (a, b))
    if measure == "cosine":
        blank_a, blank_b = ~a.any(axis=1, keepdims=True), ~b.any(axis=1, keepdims=True)
        a = a / (np.linalg.norm(a, axis=1, keepdims=True) + blank_a)
        b = b / (np.linalg.norm(b, axis=1, keepdims=True) + blank_b)
        return np.where(blank_a != blank_b.T, 1, cdist(a, b, "sqeuclidean") / 2)
    if measure == "euclidean":
        return cdist(a, b)
    formula = {
        "l1": lambda x: abs(x - b).sum(axis=1),
        "l3": lambda x: (abs(x - b) ** 3).sum(axis=1) ** (1 / 3),
        "fractional": lambda x: np.sqrt(abs(x - b)).sum(axis=1) ** 2,
        "chi-square": lambda x: ((x - b) ** 2 / np.where(x + b, x + b, 1)).sum(axis=1) / 2,
    }[measure]
    return np.array([formula(x) for x in a])


def tangents(image):
    image = np.atleast_3d(np.asarray(image, float))
    y, x, _ = np.indices(image.shape)
    y, x = y - y.mean(), x - x.mean()
    dy, dx = np.gradient(image, axis=(0, 1))
    rotation, scale = y * dx - x * dy, x * dx + y * dy
    parallel, diagonal = x * dx - y * dy, y * dx + x * dy
    return np.reshape([dx, dy, rotation, scale, parallel, diagonal, dx**2 + dy**2], (7, -1))


def tangent_distance(a, b):
    directions = np.vstack([tangents(a), tangents(b)]).T
    difference = np.subtract(a, b, dtype=float).ravel()
    return np.linalg.norm(difference - directions @ np.linalg.lstsq(directions, difference)[0])


def assert_close(found, expected, measure="euclidean"):
    floor = COSINE_FLOOR[found.dtype] if measure == "cosine" else 0
    np.testing.assert_allclose(found, expected, rtol=TOLERANCE[found.dtype], atol=floor)


def _smooth(random, n, width):
    weights = random.standard_normal((n, 12)) / np.arange(1, 13)
    return abs(20 + weights @ random.standard_normal((12, width))) + random.random((n, width)) / 20


def _clusters(random, n, width, spread):
    centres = 100 * random.random((4, width))
    return centres[random.integers(4, size=n)] + spread * random.random((n, width))


KINDS = {
    "noise": lambda random, n, width: random.random((n, width)),
    "smooth": _smooth,
    "offset": lambda random, n, width: 1e4 + random.random((n, width)),
    "constant": lambda random, n, width: np.tile(random.integers(256, size=(n, 1)) / 255, width),
    "duplicates": lambda random, n, width: _clusters(random, n, width, 0),
    "clusters": lambda random, n, width: _clusters(random, n, width, 1e-3),
    "sparse": lambda random, n, width: 1.0 * (random.random((n, width)) < 2 / width),
    "scales": lambda random, n, width: (
        random.random((n, width)) * 10 ** random.uniform(-3, 3, (n, 1))
    ),
    "tiny": lambda random, n, width: 1e-25 * random.random((n, width)),
    "huge": lambda random, n, width: 1e25 * random.random((n, width)),
}


def vectors(kind, n, width, dtype="float32", seed=0):
    """Return rows that are not negative. The last is a copy of the first."""
    rows = KINDS[kind](np.random.default_rng(seed), n, width).astype(dtype)
    rows[-1] = rows[0]
    return rows


def on_disk(rows):
    spool = Spool(rows.shape[1:], rows.dtype)
    spool.append(rows)
    return spool
