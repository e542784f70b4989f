"""How images become the gray levels in [0, 1] that a model works on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from aimed_cli.choices import Color, Resize
from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError

# The weights of scikit-image's rgb2gray.
GRAY_WEIGHTS = (0.2125, 0.7154, 0.0721)

# Whole images of one size are used as they are up to this many pixels.
LARGEST_NATIVE_PIXELS = 16_384
# Others are resized to about this many, at which an exact fit takes seconds.
WORKING_PIXELS = 4_096

# Resampling and noise carry samples a little past black and white.
OVERSHOOT = 0.1

# The usual whites are at least 255 times apart. Samples that reach this many times further than
# the fitted scale, or this many times less far, are on another one.
TOO_WIDE = 16
TOO_NARROW = 200
# Floats up to this are fractions of white, with some overshoot.
LARGEST_FRACTION = 2


def white_of(dtype: np.dtype[Any]) -> int | None:
    """Return the sample that means white in this type, or None if there is no agreed one."""
    return {"b1": 1, "u1": 255, "u2": 65535}.get(dtype.str[1:])


def as_unit(pixels: Array, dtype: DTypeLike) -> Array:
    """Return prepared pixels (bool, uint8, uint16, or floats already scaled) as floats."""
    white = white_of(pixels.dtype)
    levels = pixels.astype(dtype, copy=False)
    if white:
        levels /= white
    return levels


def as_planes(pixels: Array, dtype: DTypeLike) -> Array:
    """Return prepared images as floats shaped (images, channels, rows, columns)."""
    levels = as_unit(pixels, dtype)
    return levels[:, None] if levels.ndim == 3 else levels.transpose(0, 3, 1, 2)


def from_planes(planes: Array) -> Array:
    return planes[:, 0] if planes.shape[1] == 1 else planes.transpose(0, 2, 3, 1)


@dataclass(frozen=True)
class Levels:
    """The samples that mean black and white, in types that do not say."""

    black: float = 0.0
    white: float = 1.0

    @classmethod
    def covering(cls, low: float, high: float) -> Levels:
        """Choose one scale for a set whose samples run from `low` to `high`.

        Samples that fit 0-1, 0-255 or 0-65535 get that scale, and so agree with the same image
        in an 8-bit or 16-bit type.
        """
        for white in (1.0, 255.0, 65535.0):
            if low >= -OVERSHOOT * high and white / 64 <= high <= (1 + OVERSHOOT) * white:
                return cls(0.0, white)
        black = min(low, 0.0)
        return cls(black, high) if high > black else cls(black, black + 1)

    def check(self, low: float, high: float, source: str) -> None:
        """Refuse a set whose samples, from `low` to `high`, are plainly on another scale."""
        span = self.white - self.black
        too_wide = max(high - self.black, self.white - low) > TOO_WIDE * span
        too_narrow = span > 1 and 0 < max(-low, high) < span / TOO_NARROW
        if too_wide or too_narrow:
            raise AimedError(
                f"{source} has values from {low:g} to {high:g}, but the model was fitted on a "
                f"scale of {self.black:g} to {self.white:g}. Rescale them, or fit a new model."
            )

    def apply(self, samples: Array, dtype: DTypeLike) -> Array:
        if self == Levels():
            return samples.astype(dtype, copy=False)
        wide = np.result_type(samples.dtype, dtype)
        unit = np.subtract(samples, self.black, dtype=wide) / (self.white - self.black)
        return np.asarray(unit, dtype)

    def undo(self, unit: Array) -> Array:
        """Return gray levels of 0 to 1 as samples on this scale."""
        return self.black + unit * (self.white - self.black)


@dataclass(frozen=True)
class Preprocessing:
    """Everything that happens to an image before the transform."""

    size: tuple[int, int]
    color: Color = Color.GRAY
    resize: Resize = Resize.STRETCH
    levels: Levels | None = None  # None when the training images' type gave their scale
    type_white: int = 255  # white in that type
    gray_weights: tuple[float, float, float] = GRAY_WEIGHTS
    resampling: str = "bilinear"

    @property
    def n_channels(self) -> int:
        return 3 if self.color is Color.RGB else 1

    @property
    def n_pixels(self) -> int:
        return math.prod(self.size)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return (*self.size, 3) if self.color is Color.RGB else self.size

    def gray_of(self, channels: Array) -> Array:
        """Return the gray levels of floats whose first axis is red, green and blue."""
        red, green, blue = channels
        weights = self.gray_weights
        # In this form, equal channels give exactly their common value.
        gray: Array = (red - green) * weights[0] + (blue - green) * weights[2]
        gray += green * round(sum(weights), 12)
        return gray

    def levels_for(self, low: float, high: float, source: str, *, are_floats: bool) -> Levels:
        """Return the scale for later samples from `low` to `high` whose type has none."""
        if self.levels:
            levels = self.levels
        elif are_floats and high <= LARGEST_FRACTION:
            levels = Levels()
        else:
            levels = Levels(0.0, self.type_white)  # a copy of such images in another type
            if max(-low, high) <= LARGEST_FRACTION:  # Integers hold no fractions: they are dark.
                return levels
        levels.check(low, high, source)
        return levels
