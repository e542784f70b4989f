"""`pairwise_distances` beside scikit-learn, SciPy and plain NumPy."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import metrics

import aimed_cli
from benchmarks.data import made_up_images
from benchmarks.harness import Race, case


def pixel_rows(images):
    return images.reshape(len(images), -1) / np.float32(255)


def digits(data, count):
    return pixel_rows(data.split("mnist").train[:count])


def scikit_learn(a, b=None, metric="euclidean"):
    return {"scikit-learn": partial(metrics.pairwise_distances, a, b, metric)}


def race(a, b=None, measure="euclidean", *, peers):
    return Race(partial(aimed_cli.pairwise_distances, a, b, measure), peers)


@case("`pairwise_distances`, 15,000 × 784")
def large(data):
    rows = digits(data, 15_000)
    return race(rows, peers=scikit_learn(rows))


@case("`pairwise_distances`, 10 × 784")
def tiny(data):
    rows = digits(data, 10)
    return race(rows, peers=scikit_learn(rows) | {"SciPy": lambda: squareform(pdist(rows))})


@case("`pairwise_distances`, one row against 60,000 × 784")
def one_row(data):
    row, rows = np.split(digits(data, 60_000), [1])
    return race(row, rows, peers=scikit_learn(row, rows) | {"SciPy": partial(cdist, row, rows)})


@case("`pairwise_distances`, 1,237 against 3,001 RGB images of 37×29")
def odd_shape(data):
    a, b = np.split(pixel_rows(made_up_images(4_238, (37, 29, 3))[0]), [1_237])
    return race(a, b, peers=scikit_learn(a, b))


@case("`pairwise_distances`, 6,000 × 784, copies of 20 rows")
def duplicates(data):
    rows = digits(data, 20)[np.random.default_rng(0).integers(20, size=6_000)]
    return race(rows, peers=scikit_learn(rows))


@case("`pairwise_distances`, cosine, 6,000 × 784")
def cosine(data):
    rows = digits(data, 6_000)
    return race(rows, None, "cosine", peers=scikit_learn(rows, metric="cosine"))


@case("`pairwise_distances`, L1, 1,000 against 1,000 × 784")
def l1(data):
    a, b = np.split(digits(data, 2_000), 2)
    return race(a, b, "l1", peers={"SciPy": partial(cdist, a, b, "cityblock")})


@case("`pairwise_distances`, L3, 400 against 400 × 784")
def l3(data):
    a, b = np.split(digits(data, 800), 2)
    return race(a, b, "l3", peers={"SciPy": partial(cdist, a, b, "minkowski", p=3)})


@case("`pairwise_distances`, fractional, 400 against 1,000 × 784")
def fractional(data):
    a, b = np.split(digits(data, 1_400), [400])

    def row_by_row():
        return np.array([np.sqrt(np.abs(row - b)).sum(axis=1) ** 2 for row in a])

    return race(a, b, "fractional", peers={"NumPy": row_by_row})


@case("`pairwise_distances`, chi-square, 400 against 1,000 × 784")
def chi_square(data):
    a, b = np.split(digits(data, 1_400), [400])
    peers = {"scikit-learn": lambda: metrics.pairwise.additive_chi2_kernel(a, b) / -2}
    return race(a, b, "chi-square", peers=peers)
