"""TIFF files. Pillow misreads deep, float and planar ones, so it gets only the rare colours."""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from aimed_cli.compute.device import Array
from aimed_cli.io.export.manifest import STAMP_START
from aimed_cli.io.images.picture import Header, ImageFile, UnreadableError, upright, upright_size
from aimed_cli.metric.preprocessing import white_of

GRAYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
DESCRIPTION = 270  # the tag that holds an export's stamp


class TiffFile(ImageFile):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.tiff: Any = tifffile.TiffFile(file)
        if not self.tiff.pages:
            raise UnreadableError("it is cut short before its first page")
        if self._lacks_description():
            raise UnreadableError("it is cut short in its description")
        description = self.tiff.pages.first.description
        self.stamp = description if description.startswith(STAMP_START) else None

    def frames(self) -> Sequence[int]:
        if self._n_packed > 1:
            return range(self._n_packed)
        n_pages = len(self.tiff.pages)  # Unlike iteration, this ends if the pages form a circle.
        if self._is_cut_short():
            raise UnreadableError("its chain of pages is damaged or cut short")
        pages = map(self._page, range(n_pages))
        frames = [i for i, page in enumerate(pages) if not (page.is_reduced or page.is_mask)]
        if not frames:
            raise UnreadableError("its pages are only previews, as in a camera's raw file")
        return frames

    def header(self, frame: int) -> Header:
        page = self._page(frame)
        size = upright_size((page.imagelength, page.imagewidth), _orientation(page))
        if page.dtype is None:
            raise UnreadableError(f"its {page.bitspersample}-bit samples are of an unknown type")
        white = 255 if page.dtype == bool or _needs_pillow(page) else white_of(page.dtype)
        return Header(size, 2 * page.nbytes, white)

    def samples(self, frame: int) -> Array:
        page = self._page(frame)
        if _needs_pillow(page):
            from aimed_cli.io.images.pillow import PillowFile

            return PillowFile(self.file, "TIFF").samples(frame)
        if page.imagedepth > 1:
            raise UnreadableError("it is a volume; save its slices as pages")
        if frame and self._n_packed > 1:
            self.tiff.filehandle.seek(page.dataoffsets[0] + frame * page.nbytes)
            stored = self.tiff.filehandle.read_array(
                self.tiff.byteorder + page.dtype.char, page.size
            )
        else:
            stored = page.asarray(maxworkers=1)
        planes, _, height, width, interleaved = page.shaped
        samples = np.moveaxis(stored.reshape(planes, height, width, interleaved), 0, -1)
        return upright(_as_shown(samples.reshape(height, width, -1), page), _orientation(page))

    def _page(self, frame: int) -> Any:
        return self.tiff.pages[frame if frame and self._n_packed == 1 else 0].aspage()

    @cached_property
    def _n_packed(self) -> int:
        """The frames stored back to back behind one page, as ImageJ does past 4 GB."""
        tiff = self.tiff
        if tiff.pages.is_multipage or not (tiff.is_imagej or tiff.is_shaped or tiff.is_stk):
            return 1
        claimed = tiff.imagej_metadata.get("images", 1) if tiff.is_imagej else 1
        return int(max(claimed, tiff.series[0].size // tiff.pages.first.size))

    def _lacks_description(self) -> bool:
        """Whether the first page lists a description that tifffile dropped as past the end."""
        page, form, file = self.tiff.pages.first, self.tiff.tiff, self.tiff.filehandle
        file.seek(page.offset)
        (n_tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
        entries = struct.iter_unpack(form.tagheaderformat, file.read(n_tags * form.tagsize))
        return DESCRIPTION not in page.tags and any(code == DESCRIPTION for code, *_ in entries)

    def _is_cut_short(self) -> bool:
        """Whether the last page that tifffile found points to another."""
        self.tiff.filehandle.seek(self.tiff.pages.next_page_offset)
        return any(self.tiff.filehandle.read(self.tiff.tiff.offsetsize))


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _needs_pillow(page: Any) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return bool(page.compression != COMPRESSION.JPEG)
    return page.photometric not in (*GRAYS, PHOTOMETRIC.RGB)


def _as_shown(samples: Array, page: Any) -> Array:
    """Apply the tags that say what the samples mean."""
    n_colours = 1 if page.photometric in GRAYS else 3
    extra = page.extrasamples[0] if page.extrasamples else None
    if n_colours == 1 and samples.shape[2] > 1 + (extra in ALPHAS):
        raise UnreadableError(f"it has {samples.shape[2]} channels; save them as pages or as RGB")
    samples = samples[..., : n_colours + (extra in ALPHAS)]

    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    elif (full := white_of(samples.dtype)) and (top := 2**page.bitspersample - 1) != full:
        samples = np.rint(samples * np.float32(full / top)).astype(samples.dtype)
    white = white_of(samples.dtype) or 1

    colours = samples[..., :n_colours]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        np.subtract(white, colours, out=colours)
    if extra == EXTRASAMPLE.ASSOCALPHA:  # Already multiplied by alpha: add the white behind.
        alpha = samples[..., n_colours:]
        samples = np.minimum(colours, alpha) + (white - alpha)
    return samples
