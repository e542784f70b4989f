"""One pass over a batch of files: each is opened once, surveyed, and perhaps decoded."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.memory import format_bytes
from aimed_cli.errors import AimedError
from aimed_cli.io.export.manifest import Stamp
from aimed_cli.io.images.formats import FIRST_READ, open_image
from aimed_cli.io.images.picture import (
    LARGEST_SAMPLE,
    MOST_PIXELS,
    NOT_FINITE,
    TOO_LARGE,
    Header,
    ImageFile,
    Size,
    UnreadableError,
)
from aimed_cli.io.images.prepare import STRIP_PIXELS, Recipe, join
from aimed_cli.io.images.survey import Survey
from aimed_cli.metric.preprocessing import Levels

# A file's name; one of its frames, unless it is not known to have several; and for an exported
# .npy file, which has no room for one, its stamp. A plain tuple, since there may be millions.
Entry = tuple[str, int | None, Stamp | None]


def name_of(entry: Entry) -> str:
    file, frame, _ = entry
    return file if frame is None else f"{file}#{frame}"


@dataclass
class Findings:
    entries: list[Entry] = field(default_factory=list)  # of the images found
    survey: Survey = field(default_factory=Survey)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    exported_shapes: dict[tuple[int, ...], str] = field(default_factory=dict)  # with an example
    unreadable: dict[str, str] = field(default_factory=dict)
    n_other_files: int = 0
    largest_bytes: int = 0  # that one image takes to decode
    found_stack: bool = False  # Its frames are now listed, but were not decoded.
    pixel_types: set[str] = field(default_factory=set)

    def merge(self, later: Findings) -> None:
        self.entries += later.entries
        self.survey.merge(later.survey)
        self.stamps |= later.stamps
        self.exported_shapes |= later.exported_shapes
        self.unreadable |= later.unreadable
        self.n_other_files += later.n_other_files
        self.largest_bytes = max(self.largest_bytes, later.largest_bytes)
        self.found_stack |= later.found_stack
        self.pixel_types |= later.pixel_types


@dataclass(frozen=True)
class Scanner:
    root: str
    memory: int  # the most that decoding one image may take
    wanted: Size  # the size that the images will have, or a guess
    recipe: Recipe | None = None  # None to survey only
    returns_pixels: bool = True

    def following(self, recipe: Recipe) -> Scanner:
        return replace(self, wanted=recipe.preprocessing.size, recipe=recipe)

    def __call__(self, entries: Sequence[Entry]) -> tuple[Findings, Array | None]:
        batch = _Batch(self)
        for _, of_one_file in groupby(entries, itemgetter(0)):
            batch.read(list(of_one_file))
        pixels = batch.finish()
        return batch.findings, pixels if self.returns_pixels else None


class _Batch:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.findings = Findings()
        self.folder = os.path.join(scanner.root, "")  # noqa: PTH118 (pathlib doubles the time)
        self.alike: list[Array] = []  # small images to prepare at once
        self.likeness: tuple[object, ...] = ()
        self.is_stamped = False
        self.prepared: list[Array] = []

    def read(self, entries: list[Entry]) -> None:
        name, frame, _ = entries[0]
        path = name if os.path.isabs(name) else self.folder + name  # noqa: PTH117
        try:
            with open(path, "rb", FIRST_READ) as file:  # noqa: PTH123
                image = open_image(file, name, self.scanner.wanted)
                if image is None:
                    self.findings.n_other_files += 1
                elif frame is not None:
                    for entry in entries:
                        self._read_frame(image, entry, entry[1] or 0)
                elif len(frames := image.frames()) == 1:
                    self._read_frame(image, entries[0], frames[0])
                elif image.stamp:
                    raise UnreadableError("it was exported as one image, and now has several")
                else:
                    self.findings.found_stack = True
                    for frame in frames:
                        self._read_frame(image, (name, frame, None), frame)
        except Exception as error:
            self.findings.unreadable[name] = _reason(error)

    def finish(self) -> Array | None:
        self._prepare()
        if not (self.prepared and self.scanner.recipe):
            return None
        pixels = join(self.prepared, self.scanner.recipe.precision)
        self.findings.pixel_types.add(pixels.dtype.name)
        return pixels

    def _read_frame(self, image: ImageFile, entry: Entry, frame: int) -> None:
        findings = self.findings
        name = name_of(entry)
        keeps = self.scanner.recipe is not None and not findings.found_stack
        try:
            header = image.header(frame)
            self._check_size(name, header)
            stamp = Stamp.parse(image.stamp) if image.stamp else entry[2]
            if keeps or stamp or header.white is None:
                samples = image.samples(frame)
                extremes = None if header.white else _extremes(samples)
        except Exception as error:
            findings.unreadable[name] = _reason(error)
            return

        findings.entries.append(entry)
        findings.survey.add(name, header.size, header.white)
        if stamp:
            findings.stamps[name] = stamp
            findings.exported_shapes.setdefault(samples.shape, name)
            samples = stamp.restore(samples)
        elif header.white is None and extremes:
            findings.survey.cover(*extremes, are_floats=samples.dtype.kind == "f")
        if keeps:
            self._keep(samples, bool(stamp))

    def _check_size(self, name: str, header: Header) -> None:
        height, width = header.size
        if not height * width:
            raise UnreadableError("it has no pixels")
        if height * width > MOST_PIXELS:
            raise UnreadableError(f"it is {height:,}×{width:,}, and {TOO_LARGE}")
        if header.decoded_bytes > self.findings.largest_bytes:
            self.findings.largest_bytes = header.decoded_bytes
        if header.decoded_bytes > self.scanner.memory:
            raise AimedError(
                f"Decoding {name} needs {format_bytes(header.decoded_bytes)} of memory, and the "
                f"budget is {format_bytes(self.scanner.memory)}. Raise --memory."
            )

    def _keep(self, samples: Array, is_stamped: bool) -> None:
        likeness = (samples.shape, samples.dtype, is_stamped)
        if likeness != self.likeness:
            self._prepare()
            self.likeness, self.is_stamped = likeness, is_stamped
        self.alike.append(samples)
        if 2 * len(self.alike) * samples.size > STRIP_PIXELS:
            self._prepare()

    def _prepare(self) -> None:
        if self.alike and (recipe := self.scanner.recipe):
            if self.is_stamped:  # The scale of other files has no bearing on these.
                recipe = replace(recipe, levels=Levels())
            samples = np.array(self.alike) if len(self.alike) > 1 else self.alike[0][None]
            samples = samples if samples.ndim == 4 else samples[..., None]
            self.findings.survey.n_colour_dropped += recipe.count_colour_dropped(samples)
            self.prepared.append(recipe.prepare(samples))
            self.alike = []


def _extremes(samples: Array) -> tuple[float, float]:
    if samples.dtype.kind not in "iuf":
        raise UnreadableError(f"its samples are {samples.dtype}, not real numbers")
    low, high = float(samples.min()), float(samples.max())
    if not -LARGEST_SAMPLE <= low <= high <= LARGEST_SAMPLE:
        raise UnreadableError(NOT_FINITE)
    return low, high


def _reason(error: Exception) -> str:
    """Say why a file failed. Decoders raise all kinds of errors on damaged files."""
    if isinstance(error, AimedError | MemoryError | ImportError):
        raise error
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"it is damaged or cut short ({error})"
