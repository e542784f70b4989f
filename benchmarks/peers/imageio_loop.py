"""The usual way to read and write folders of images: a loop over imageio and scikit-image."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.color import rgb2gray
from skimage.transform import resize


def read_folder(folder, size=None):
    images = []
    for path in sorted(Path(folder).rglob("*.*")):
        image = iio.imread(path)
        if image.ndim == 3:
            image = rgb2gray(image)
        if size and image.shape != size:
            image = resize(image, size)
        images.append(image)
    return np.stack(images)


def write_folder(folder, names, images, low, high):
    paths = [Path(folder, name) for name in names]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True)
    levels = np.rint((images - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    for path, image in zip(paths, levels, strict=True):
        iio.imwrite(path, image)
