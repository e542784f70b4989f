"""The 428 features, an image at a time, with scikit-image and PyWavelets."""

import numpy as np
import pywt
from scipy import ndimage
from skimage import color, feature, filters

CELLS = [slice(0, 26), slice(26, 52), slice(52, 77), slice(77, 103), slice(103, 128)]
CORNERS = [(0, 0), (0, 64), (64, 0), (64, 64), (32, 32)]


def color_moments(lab):
    values = []
    for rows in CELLS:
        for columns in CELLS:
            cell = lab[rows, columns].reshape(-1, 3).T.copy()
            mean = cell.mean(axis=1)
            centred = cell - mean[:, None]
            squares = centred * centred
            third = (squares * centred).mean(axis=1)
            values.append(np.column_stack([mean, np.sqrt(squares.mean(axis=1)), np.cbrt(third)]))
    return np.ravel(values)


def wavelet_texture(gray):
    pyramid, tree, parents = [], [], [gray]
    for _ in range(3):
        level, children = [], []
        for parent in parents:
            bands = pywt.dwtn(parent, "db4", "periodization")
            sizes = [np.abs(bands[key]) for key in ("aa", "ad", "da", "dd")]
            level += [(size.mean(), size.std()) for size in sizes]
            children += [bands[key] for key in ("aa", "ad", "da")]
        pyramid += level[:4]
        tree += level
        parents = children
    return np.ravel(pyramid + tree)


def edge_histograms(gray):
    edges = feature.canny(gray, sigma=1, low_threshold=0.1, high_threshold=0.2)
    smooth = filters.gaussian(gray, 1, mode="constant")
    smooth /= filters.gaussian(np.ones_like(gray), 1, mode="constant")
    angles = np.arctan2(ndimage.sobel(smooth, 0)[edges], ndimage.sobel(smooth, 1)[edges])
    bins = np.full(gray.shape, 14)
    bins[edges] = np.rint(angles / np.pi * 14) % 14
    regions = [bins[top : top + 64, left : left + 64] for top, left in CORNERS]
    return np.ravel([np.bincount(region.ravel(), minlength=15) / region.size for region in regions])


def describe(image):
    lab = color.rgb2lab(image)
    gray = lab[..., 0] / 100
    return np.concatenate([color_moments(lab), wavelet_texture(gray), edge_histograms(gray)])


def describe_all(images):
    return np.array([describe(image) for image in images])
