"""What the decoders of all formats have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from aimed_cli.compute.device import Array

# Over twice the largest camera sensor. A small file can claim any size, so there must be a limit.
MOST_PIXELS = 500_000_000
TOO_LARGE = f"the limit is {MOST_PIXELS // 10**6} megapixels"

# Larger samples are infinite in single precision.
LARGEST_SAMPLE = 3.4e38
NOT_FINITE = "it has values that are NaN or infinite"

Size = tuple[int, int]


class UnreadableError(Exception):
    """One image cannot be used. The message is a clause that follows its name."""


class Header(NamedTuple):
    """What is known of a frame before it is decoded."""

    size: Size  # upright
    decoded_bytes: int
    white: int | None  # None for samples whose type has no agreed scale


class ImageFile:
    """An open file of one or more frames."""

    stamp: str | None = None  # the text that marks a file of an exported folder

    def frames(self) -> Sequence[int]:
        """Return the numbers of the frames, without previews and thumbnails."""
        return (0,)

    def header(self, frame: int) -> Header:
        raise NotImplementedError

    def samples(self, frame: int) -> Array:
        """Return upright samples of shape (H, W) or (H, W, C).

        The channels are gray or red, green and blue, and perhaps alpha.
        """
        raise NotImplementedError


def upright_size(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in (5, 6, 7, 8) else size


def upright(samples: Array, orientation: int) -> Array:
    """Apply the orientation tag of EXIF and TIFF."""
    if orientation in (2, 3, 7, 8):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 6, 7):
        samples = samples[::-1]
    return samples.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else samples
