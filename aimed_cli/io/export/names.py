"""File names for exported images: inside the folder, distinct, and valid on any disk."""

import os
import re
import unicodedata
from collections import Counter
from functools import cache

from aimed_cli.io.dataset import Dataset
from aimed_cli.io.export.manifest import MANIFEST
from aimed_cli.io.images.formats import IMAGE_EXTENSION
from aimed_cli.io.labels.assign import shared_folder

# Characters that Windows refuses; a start that would hide the file; an end that Windows drops.
UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udc7f\udd00-\udfff]|\A\.|[. ]\Z')
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)|(__macosx|@eadir)\Z", re.IGNORECASE)
ARRAY_ROW = re.compile(r"[^/]+#\d+")

# Disks allow 255 bytes for a name; the rest is for a number and an extension.
LONGEST_NAME = 230


def file_names(dataset: Dataset, extension: str) -> list[str]:
    """Return a relative path for each image, as near to its name as can be."""
    names = dataset.names
    if dataset.labels is not None and all(map(ARRAY_ROW.fullmatch, names)):
        # An array has no tree to mirror, and other programs look for a folder a class.
        labels = (label.replace("/", "_") for label in dataset.labels.tolist())
        names = [f"{label}/{name}" for label, name in zip(labels, names, strict=True)]
    elif any(name.startswith(("/", "../")) or name[1:3] == ":/" for name in names):
        start = len(shared_folder(names))
        names = [name[start:] for name in names]

    taken = _Taken()
    taken.claim("", *os.path.splitext(MANIFEST))  # noqa: PTH122

    @cache
    def folder_for(original: str) -> str:
        parent, _, last = original.rpartition("/")
        above = folder_for(parent) if parent else ""
        return above if last in ("", ".", "..") else taken.claim(above, _safe(last), "") + "/"

    places = [(folder_for(f), base) for f, _, base in (name.rpartition("/") for name in names)]
    stems = [
        (folder, _safe(IMAGE_EXTENSION.sub("", base.removesuffix(".npy"))))
        for folder, base in places
    ]
    # a.png and a.jpg both keep their old extension, so that either can be told by its name.
    n_sharing = Counter(stems)
    return [
        taken.claim(folder, stem if n_sharing[folder, stem] == 1 else _safe(base), extension)
        for (folder, base), (_, stem) in zip(places, stems, strict=True)
    ]


class _Taken:
    """The paths given out so far, as a disk that ignores case and accents' spelling sees them."""

    def __init__(self) -> None:
        self._n_claims: dict[str, int] = {}

    def claim(self, folder: str, stem: str, extension: str) -> str:
        path = folder + stem + extension
        key = unicodedata.normalize("NFC", path.upper().casefold())
        self._n_claims[key] = count = self._n_claims.get(key, 0) + 1
        return path if count == 1 else self.claim(folder, f"{stem}~{count}", extension)


def _safe(part: str) -> str:
    if len(part) > LONGEST_NAME // 4:
        part = os.fsencode(UNSAFE.sub("_", part))[:LONGEST_NAME].decode(errors="ignore")
    part = UNSAFE.sub("_", part)
    return f"_{part}" if not part or RESERVED.match(part) else part
