"""Whatever a command takes as IMAGES: pictures, arrays, or an earlier stage's file."""

import os
from pathlib import Path
from typing import NamedTuple

from aimed_cli.choices import Color, Resize
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows
from aimed_cli.errors import AimedError
from aimed_cli.io.array_files import open_array, origin_of, row_names
from aimed_cli.io.dataset import Content, Dataset
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.images.reader import read_image_set
from aimed_cli.io.labels.assign import relabel
from aimed_cli.io.suffixes import suffix_of
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import Preprocessing

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_stage_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE or suffix_of(path) == ".h5"


def read_set(
    source: str | Path, options: ReadOptions, like: Preprocessing | None = None
) -> Dataset:
    path = Path(source)
    if is_stage_file(path):
        from aimed_cli.io.stages.vectors import read_vectors

        return relabel(read_vectors(path), options)
    if path.is_file() and (origin := origin_of(path)):
        return relabel(as_transformed(path, open_array(path), *origin), options)
    return read_image_set(source, options, like)


def as_transformed(path: Path, values: Rows, metric: str, fingerprint: str) -> Dataset:
    names = row_names(path, len(values))
    return Dataset(
        str(path), Content.TRANSFORMED, names, values, fingerprint=fingerprint, metric=metric
    )


def read_pixels(
    source: str | Path, options: ReadOptions, like: Preprocessing | None = None
) -> tuple[Dataset, Preprocessing]:
    """Read original images, refusing the output of a stage."""
    dataset = read_set(source, options, like)
    if dataset.content is not Content.PIXELS or not dataset.preprocessing:
        raise AimedError(
            f"{source} already holds {dataset.content}; this needs the original images."
        )
    return dataset, dataset.preprocessing


class Images(NamedTuple):
    images: Array
    labels: Array | None
    names: list[str]


def read_images(
    source: str | os.PathLike[str],
    *,
    like: Model | None = None,
    size: tuple[int, int] | None = None,
    color: str = "gray",
    resize: str = "stretch",
    labels: str | os.PathLike[str] | None = None,
) -> Images:
    """Read a folder, an image or an array file as the commands do: (images, labels, names).

    The images are ready for `fit` or, when read `like` a model, for its `transform`.
    """
    table = Path(labels) if labels else None
    options = ReadOptions(size, Color(color), Resize(resize), labels=table)
    dataset, used = read_pixels(Path(source), options, like.preprocessing if like else None)
    pixels = dataset.values[:]
    if pixels.dtype.kind == "f" and used.levels:
        pixels = used.levels.undo(pixels)
    return Images(pixels, dataset.labels, list(dataset.names))
