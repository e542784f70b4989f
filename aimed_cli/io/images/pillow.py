"""JPEG, GIF, BMP, PNM, WebP and the other formats that Pillow decodes."""

import math
import struct
import warnings
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from aimed_cli.compute.device import Array
from aimed_cli.io.images.picture import (
    MOST_PIXELS,
    TOO_LARGE,
    Header,
    ImageFile,
    Size,
    UnreadableError,
    upright,
    upright_size,
)

# A JPEG can be decoded at a half, a quarter or an eighth of its size. Keeping this many pixels
# for each one wanted gives nearly what resampling the whole picture would.
DRAFT_MARGIN = 3

# Pillow holds up to four bytes a pixel, and NumPy gets a copy.
BYTES_PER_PIXEL = 8

# Pillow warns at this size and refuses at twice it.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
# Its other warnings are of damaged metadata that has no bearing on the pixels.
warnings.filterwarnings("ignore", module=r"PIL\.")


class PillowFile(ImageFile):
    def __init__(self, file: BinaryIO, format_name: str, wanted: Size | None = None) -> None:
        """Open `file`. It may be decoded at less than its size if `wanted` is much smaller."""
        if format_name == "HEIF":
            _add_heif()
        try:
            self.image = Image.open(file, formats=[format_name])
        except UnidentifiedImageError:
            raise UnreadableError(f"its {format_name} header is damaged") from None
        except Image.DecompressionBombError:
            raise UnreadableError(f"it is too large; {TOO_LARGE}") from None
        self.stored_size = self.image.height, self.image.width
        if wanted and format_name == "JPEG":
            height, width = upright_size(wanted, self.orientation())
            self.image.draft(None, (DRAFT_MARGIN * width, DRAFT_MARGIN * height))

    def orientation(self) -> int:
        try:
            tag = self.image.getexif().get(ExifTags.Base.Orientation)
        except (SyntaxError, struct.error):  # Viewers show a picture with broken EXIF unturned.
            return 1
        return tag if isinstance(tag, int) else 1

    def frames(self) -> Sequence[int]:
        # The further pictures in a camera's JPEG are previews and depth maps.
        return range(1 if self.image.format == "MPO" else getattr(self.image, "n_frames", 1))

    def header(self, frame: int) -> Header:
        white = {"I": 65535, "F": None}.get(self.image.mode[0], 255)
        decoded = self.image.height * self.image.width * BYTES_PER_PIXEL
        if self.image.info.get("progressive"):  # All its 16-bit coefficients are held at once.
            decoded += 2 * math.prod(self.stored_size) * len(self.image.getbands())
        return Header(upright_size(self.stored_size, self.orientation()), decoded, white)

    def samples(self, frame: int) -> Array:
        if frame != self.image.tell():
            self.image.seek(frame)
        self.image.load()
        # Loading turns a TIFF upright and drops its tag, so the tag is read afterwards.
        return upright(_as_array(self.image), self.orientation())


def _as_array(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # In these formats even 32-bit modes hold 16 bits.
        return np.asarray(image).astype(np.uint16)
    if image.mode not in ("L", "LA", "RGB", "RGBA", "F") or "transparency" in image.info:
        opaque = "L" if image.mode == "1" else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else opaque)
    return np.asarray(image)


@cache
def _add_heif() -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise UnreadableError("HEIC files need a plug-in: pip install pillow-heif") from None
    register_heif_opener()
