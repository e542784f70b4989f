"""Whatever a command takes as IMAGES: pictures, arrays, or an earlier stage's file."""

import os
from pathlib import Path
from typing import NamedTuple

from aimed_cli.choices import Color, Resize
from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.io.dataset import Content, Dataset
from aimed_cli.io.images import reader
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.labels import relabel
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import Preprocessing

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
HDF5_SUFFIXES = (".h5", ".hdf5")


def is_stage_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8) == HDF5_SIGNATURE or path.suffix.lower() in HDF5_SUFFIXES


def read_set(
    source: str | Path, options: ReadOptions, like: Preprocessing | None = None
) -> Dataset:
    if not is_stage_file(Path(source)):
        return reader.read_images(source, options, like)
    from aimed_cli.io.stages.vectors import read_vectors

    return relabel(read_vectors(Path(source)), options)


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
    dataset, _ = read_pixels(Path(source), options, like.preprocessing if like else None)
    pixels = dataset.values[:]
    if like and pixels.dtype.kind == "f" and (levels := like.preprocessing.levels):
        pixels = levels.black + pixels * (levels.white - levels.black)
    return Images(pixels, dataset.labels, list(dataset.names))
