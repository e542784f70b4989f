"""Li and Lu's equations, written out with no regard for speed."""

import numpy as np
from scipy.spatial.distance import cdist


def root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors @ np.diag(np.sqrt(values.clip(0))) @ vectors.T


def spatial_matrix(size, sigma):
    """G, eqs. 3 and 4, for a lattice with any number of axes."""
    sigma = np.broadcast_to(sigma, len(size))
    places = np.argwhere(np.ones(size)) / sigma
    return np.exp(-cdist(places, places, "sqeuclidean") / 2) / np.prod(np.sqrt(2 * np.pi) * sigma)


def samples(images):
    """One row for each image and channel."""
    images = np.asarray(images, float)
    planes = images if images.ndim == 3 else np.moveaxis(images, 3, 1)
    return planes.reshape(-1, images.shape[1] * images.shape[2])


def gray_matrix(metric, train, sigma, eta):
    """G_D (eqs. 12 and 13) or G_C (eqs. 19 and 21), with the rule for blank pixels."""
    pixels = (samples(train) @ root(spatial_matrix(train.shape[1:3], sigma))).T
    if metric == "aimed-d":
        delta = (cdist(pixels, pixels) / pixels.shape[1]) ** 2
    else:
        norms = np.linalg.norm(pixels, axis=1)
        blank = norms < norms.max() / 255
        delta = np.ones((len(pixels),) * 2)
        delta[np.ix_(~blank, ~blank)] = cdist(pixels[~blank], pixels[~blank], "cosine")
        delta[np.ix_(blank, blank)] = 0
    variance = np.prod(np.broadcast_to(sigma, 2))
    return np.exp(-eta * delta / (2 * variance)) / (2 * np.pi * variance)


def transform_matrix(metric, train, sigma, eta=None):
    """G^½, or K^½G^½ (eq. 16)."""
    spatial = root(spatial_matrix(train.shape[1:3], sigma))
    return spatial if metric == "imed" else root(gray_matrix(metric, train, sigma, eta)) @ spatial


def distances(metric, train, images, sigma, eta=None):
    """The quadratic forms of eqs. 2, 14 and 20, summed over channels."""
    form = spatial_matrix(train.shape[1:3], sigma)
    if metric != "imed":
        form = root(form) @ gray_matrix(metric, train, sigma, eta) @ root(form)
    flat = samples(images).reshape(len(images), -1, len(form))
    differences = flat[:, None] - flat[None]
    return np.sqrt(np.einsum("abci,abci->ab", differences @ form, differences))


def smooth_images(count, size, seed=0):
    """Random images in [0, 1] whose neighbouring pixels are related, as real ones' are."""
    noise = np.random.default_rng(seed).random((count, *size))
    return (noise + np.roll(noise, 1, 1) + np.roll(noise, 1, 2)) / 3
