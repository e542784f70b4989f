"""The one reader behind every command."""

from pathlib import Path

import numpy as np
from PIL import Image

from aimed_cli.choices import Color
from aimed_cli.io.dataset import Content, Dataset
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.metric.preprocessing import Preprocessing

__all__ = ["ReadOptions", "read_images"]


def read_images(
    source: str | Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    like: Preprocessing | None = None,
) -> Dataset:
    root = Path(source)
    files = sorted(p for p in root.rglob("*") if p.is_file()) if root.is_dir() else [root]
    names = [str(p.relative_to(root)) if root.is_dir() else p.name for p in files]
    size = options.size if isinstance(options.size, tuple) else Image.open(files[0]).size[::-1]
    like = like or Preprocessing(size, options.color, options.resize)
    mode = "RGB" if like.color is Color.RGB else "L"
    values = np.stack([Image.open(p).convert(mode).resize(like.size[::-1]) for p in files])
    labels = np.array([name.split("/")[0] if "/" in name else "" for name in names])
    return Dataset(
        str(source), Content.PIXELS, names, values, like, labels if any(labels) else None
    )
