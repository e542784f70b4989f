"""From decoded samples to a model's pixels. Files and arrays both come this way."""

import math
from dataclasses import dataclass

import numpy as np

from aimed_cli.choices import Color, Precision, Resize
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import spans
from aimed_cli.io.images.picture import Size
from aimed_cli.metric.preprocessing import Levels, Preprocessing, as_unit, white_of

# A large image becomes floats in strips of this many pixels, which stay in the cache.
STRIP_PIXELS = 2**17

# Rows of an image that are looked at to tell the user whether it has colour.
COLOUR_ROWS = 32


@dataclass(frozen=True)
class Recipe:
    preprocessing: Preprocessing
    levels: Levels  # of samples whose type has no scale
    precision: Precision

    def prepare(self, samples: Array) -> Array:
        """Turn samples of shape (n, H, W, C) into pixels: integers if that loses nothing."""
        samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
        _, height, width, _ = samples.shape
        if (height, width) != self.preprocessing.size:
            planes = self._resized(samples)
        elif self._is_exact(samples):
            planes = np.moveaxis(samples, -1, 0)[: min(self.n_planes, _n_colours(samples))]
        else:
            planes = self._planes(samples)
        if self.n_planes == 1:
            return np.ascontiguousarray(planes[0])
        return np.stack(list(np.broadcast_to(planes, (3, *planes.shape[1:]))), axis=-1)

    @property
    def n_planes(self) -> int:
        return self.preprocessing.n_channels

    @property
    def bytes_per_image(self) -> int:
        """The memory that a prepared image takes at most, with one copy."""
        return 2 * math.prod(self.preprocessing.image_shape) * np.dtype(self.precision).itemsize

    def count_colour_dropped(self, samples: Array) -> int:
        if self.preprocessing.color is Color.RGB or _n_colours(samples) == 1:
            return 0
        return int(_is_coloured(samples[:, :: max(1, samples.shape[1] // COLOUR_ROWS)]).sum())

    def _is_exact(self, samples: Array) -> bool:
        white = white_of(samples.dtype)
        n_colours = _n_colours(samples)
        return bool(
            white
            and (samples[..., n_colours:] == white).all()
            and (n_colours <= self.n_planes or not _is_coloured(samples).any())
        )

    def _planes(self, samples: Array) -> Array:
        """Return floats from 0 to 1 over a white background, with the channels first."""
        stored = np.ascontiguousarray(np.moveaxis(samples, -1, 0))
        if white_of(stored.dtype):
            unit = as_unit(stored, self.precision)
        else:
            unit = self.levels.apply(stored, self.precision)
        planes, alpha = np.split(unit, [_n_colours(samples)])
        if len(planes) > self.n_planes:
            planes = self.preprocessing.gray_of(planes)[None]
        return planes * alpha + (1 - alpha) if len(alpha) else planes

    def _resized(self, samples: Array) -> Array:
        count, height, width, _ = samples.shape
        size, resampling = self.preprocessing.size, self.preprocessing.resampling
        (rows, new_height), (columns, new_width) = _geometry((height, width), self.preprocessing)
        narrowed = [
            _resample(self._planes(samples[:, strip]), columns, new_width, resampling)
            for strip in spans(height, max(1, STRIP_PIXELS // (count * width)))
        ]
        turned = np.concatenate(narrowed, axis=2).swapaxes(2, 3)
        planes = _resample(turned, rows, new_height, resampling).swapaxes(2, 3)
        if resampling != "bilinear":  # Sharper filters ring past black and white.
            planes = planes.clip(0, 1)
        canvas = np.zeros((len(planes), count, *size), self.precision)
        top, left = (size[0] - new_height) // 2, (size[1] - new_width) // 2
        canvas[..., top : top + new_height, left : left + new_width] = planes
        return canvas


def join(blocks: list[Array], precision: Precision) -> Array:
    """Join blocks of pixels, as floats if their types differ."""
    if len({block.dtype for block in blocks}) > 1:
        blocks = [as_unit(block, precision) for block in blocks]
    return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]


def _n_colours(samples: Array) -> int:
    return 3 if samples.shape[-1] >= 3 else 1


def _is_coloured(samples: Array) -> Array:
    red, green, blue = np.moveaxis(samples, -1, 0)[:3]
    return np.asarray(((red != green) | (blue != green)).any(axis=(1, 2)))


def _geometry(size: Size, preprocessing: Preprocessing) -> list[tuple[tuple[float, float], int]]:
    """Return for each axis the stretch of the image to use, and how many pixels it becomes."""
    axes = list(zip(size, preprocessing.size, strict=True))
    ratios = [new / old for old, new in axes]
    if preprocessing.resize is Resize.CROP:
        margins = [max(0, old - new / max(ratios)) / 2 for old, new in axes]
        return [((cut, old - cut), new) for cut, (old, new) in zip(margins, axes, strict=True)]
    if preprocessing.resize is Resize.PAD:
        return [((0, old), max(1, round(old * min(ratios)))) for old, _ in axes]
    return [((0, old), new) for old, new in axes]


def _resample(planes: Array, stretch: tuple[float, float], length: int, resampling: str) -> Array:
    """Resample the last axis, with antialiasing. Pillow gets all the lines as one image."""
    from PIL import Image

    n_lines = math.prod(planes.shape[:-1])
    lines = Image.fromarray(np.ascontiguousarray(planes, np.float32).reshape(n_lines, -1))
    box = (stretch[0], 0, stretch[1], n_lines)
    resized = lines.resize((length, n_lines), Image.Resampling[resampling.upper()], box)
    return np.asarray(resized).reshape(*planes.shape[:-1], length)
