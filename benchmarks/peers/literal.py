"""Li and Lu's equations as a plain NumPy and scikit-learn script.

Fits on one folder of PNG files, transforms it and a second, and saves their distances or each
test image's nearest training image.
"""

import argparse
from pathlib import Path

import numpy as np


def read_folder(folder):
    from imageio.v3 import imread

    return np.array([imread(file) for file in sorted(Path(folder).rglob("*.png"))]) / 255


def gaussian_root(squared_distances, sigma):
    matrix = np.exp(squared_distances / (-2 * sigma**2)) / (2 * np.pi * sigma**2)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T


def fit_roots(images, metric, sigma, eta):
    """Return the matrices by which flattened images are multiplied, in turn."""
    from sklearn.metrics import pairwise_distances

    places = np.indices(images.shape[1:]).reshape(2, -1).T.astype(float)
    spatial = gaussian_root(pairwise_distances(places, squared=True), sigma)
    if metric == "imed":
        return [spatial]
    pixels = spatial @ images.reshape(len(images), -1).T
    if metric == "aimed-c":
        unlikeness = pairwise_distances(pixels, metric="cosine")
    else:
        unlikeness = pairwise_distances(pixels, squared=True) / len(images) ** 2
    return [spatial, gaussian_root(eta * unlikeness, sigma)]


def transform(images, roots):
    return np.linalg.multi_dot([images.reshape(len(images), -1), *roots])


def main():
    from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=3, metavar="TRAIN TEST OUTPUT")
    parser.add_argument("--metric", default="aimed-c")
    parser.add_argument("--sigma", type=float, default=1)
    parser.add_argument("--eta", type=float, default=256)
    parser.add_argument("--neighbors", action="store_true")
    options = parser.parse_args()

    train, test = map(read_folder, options.paths[:2])
    roots = fit_roots(train, options.metric, options.sigma, options.eta)
    train, test = transform(train, roots), transform(test, roots)
    compare = pairwise_distances_argmin if options.neighbors else pairwise_distances
    np.savez(options.paths[2], train=train, test=test, result=compare(test, train))


if __name__ == "__main__":
    main()
