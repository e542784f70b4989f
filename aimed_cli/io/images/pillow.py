"""JPEG, GIF, BMP, PNM, WebP and the other formats that Pillow decodes."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from aimed_cli.compute.device import Array
from aimed_cli.io.images.picture import (
    Header,
    ImageFile,
    Size,
    UnreadableError,
    upright_size,
)

# A JPEG can be decoded at a half, a quarter or an eighth of its size. Keeping this many pixels
# for each one wanted gives nearly what resampling the whole picture would.
DRAFT_MARGIN = 3

# Pillow holds up to four bytes a pixel, and NumPy gets a copy.
BYTES_PER_PIXEL = 8

# The reader has its own limit on size, which also serves the other decoders.
Image.MAX_IMAGE_PIXELS = None
# Pillow warns of damaged metadata that has no bearing on the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


class PillowFile(ImageFile):
    def __init__(self, file: BinaryIO, format_name: str, wanted: Size | None = None) -> None:
        """Open `file`. It may be decoded at less than its size if `wanted` is much smaller."""
        if format_name == "HEIF":
            _add_heif()
        try:
            self.image = Image.open(file, formats=[format_name])
        except UnidentifiedImageError:
            raise UnreadableError(f"its {format_name} header is damaged") from None
        self.stored_size = self.image.height, self.image.width
        if wanted and format_name == "JPEG":
            height, width = upright_size(wanted, self.orientation())
            self.image.draft(None, (DRAFT_MARGIN * width, DRAFT_MARGIN * height))

    def orientation(self) -> int:
        tag = self.image.getexif().get(ExifTags.Base.Orientation)
        return tag if isinstance(tag, int) else 1

    def frames(self) -> Sequence[int]:
        # The further pictures in a camera's JPEG are previews and depth maps.
        return range(1 if self.image.format == "MPO" else getattr(self.image, "n_frames", 1))

    def header(self, frame: int) -> Header:
        white = {"I": 65535, "F": None}.get(self.image.mode[0], 255)
        decoded = self.image.height * self.image.width * BYTES_PER_PIXEL
        return Header(upright_size(self.stored_size, self.orientation()), decoded, white)

    def samples(self, frame: int) -> Array:
        if frame != self.image.tell():
            self.image.seek(frame)
        image: Image.Image = self.image
        image.load()
        if self.orientation() != 1:
            image = ImageOps.exif_transpose(image)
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
