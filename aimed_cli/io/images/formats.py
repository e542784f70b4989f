"""Telling images from other files, by content first and by name second."""

import logging
import re
from typing import BinaryIO

import imagecodecs
import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.io.array_files import NPY_MAGIC, read_header
from aimed_cli.io.export.manifest import STAMP_START
from aimed_cli.io.images import png
from aimed_cli.io.images.picture import Header, ImageFile, Size, UnreadableError
from aimed_cli.metric.preprocessing import white_of

# Under Pillow's names for the formats. Strict enough that no table or note passes for an image.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6f]\s+(?:#|\d+\s+\d)",
    "WEBP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1.{4,20}avif)",
    "HEIF": rb".{4}ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "QOI": rb"qoif\0",
    "SUN": rb"\x59\xa6\x6a\x95",
}
SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in SIGNATURES.items()),
    re.DOTALL,
)
TIFF_STAMP = re.compile(re.escape(STAMP_START.encode()) + rb"[^\0]+")
UNSIGNED_FORMATS = {".tga": "TGA", ".pcx": "PCX", ".sgi": "SGI"}

# A file with one of these extensions is never clutter: if it cannot be read, the user is told.
IMAGE_EXTENSION = re.compile(
    r"\.(png|jpe?g|jpe|jfif|mpo|tiff?|gif|bmp|p[bgpnf]m|webp|avif|hei[cf]|jp2|j2k|qoi|ras|tga|pcx"
    r"|sgi|jxl|exr|dcm|dng|cr[23]|nef|arw|raf)\Z",
    re.IGNORECASE,
)

# Holds the whole of a small file, and costs little on a large one that is no image.
FIRST_READ = 65_536

# Without a handler, the decoders' remarks on odd metadata would go to standard error.
for _decoder in ("imagecodecs", "tifffile", "PIL"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())


class NpyFile(ImageFile):
    """One image as a NumPy array."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.stored = read_header(file)

    def is_image(self) -> bool:
        shape = self.stored.shape
        return len(shape) >= 2 and shape[2:] in ((), (1,), (3,), (4,))

    def header(self, frame: int) -> Header:
        height, width = self.stored.shape[:2]
        return Header((height, width), self.stored.nbytes, white_of(self.stored.dtype))

    def samples(self, frame: int) -> Array:
        self.file.seek(0)
        samples: Array = np.load(self.file, allow_pickle=False)
        return samples


class SmallExportedTiff(ImageFile):
    """A float TIFF that an export wrote. Parsing its tags would take five times as long."""

    def __init__(self, data: bytes, stamp: str) -> None:
        self.stamp = stamp
        self.decoded = imagecodecs.tiff_decode(data)

    def header(self, frame: int) -> Header:
        height, width = self.decoded.shape[:2]
        return Header((height, width), self.decoded.nbytes, white_of(self.decoded.dtype))

    def samples(self, frame: int) -> Array:
        return self.decoded


def open_image(file: BinaryIO, name: str, wanted: Size | None) -> ImageFile | None:
    """Return the decoder for `file`, or None if it is no image and does not claim to be one.

    The image is going to be resized to `wanted`, if that is given.
    """
    start = file.read(FIRST_READ)
    if start.startswith(png.SIGNATURE):
        still = png.PngFile(start + file.read() if len(start) == FIRST_READ else start)
        if not still.is_animated:
            return still
        format_name: str | None = "PNG"
    elif signature := SIGNATURE.match(start):
        format_name = signature.lastgroup
    else:
        format_name = UNSIGNED_FORMATS.get(name[-4:].lower())

    file.seek(0)
    if format_name == "TIFF":
        if len(start) < FIRST_READ and len(stamps := TIFF_STAMP.findall(start)) == 1:
            return SmallExportedTiff(start, stamps[0].decode("latin-1"))
        from aimed_cli.io.images.tiff import TiffFile

        return TiffFile(file)
    if format_name:
        from aimed_cli.io.images.pillow import PillowFile

        return PillowFile(file, format_name, wanted)
    if start.startswith(NPY_MAGIC):
        array = NpyFile(file)
        return array if array.is_image() else None
    if IMAGE_EXTENSION.search(name) or name.endswith(".npy"):
        raise UnreadableError("it is in no format that aimed reads" if start else "it is empty")
    return None
