"""Labels and groups: from folders, from a table, or from a vector."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.io.array_files import is_array_file, open_array
from aimed_cli.io.dataset import Dataset
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.labels.table import LabelTable
from aimed_cli.wording import counted

SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})


def relabel(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Apply --labels, --groups and --no-labels, and note what is left without its match."""
    if options.labels:
        # A pipe can be read only once, so it is taken for a table.
        is_vector = options.labels.is_file() and is_array_file(options.labels)
        dataset = (_from_vector if is_vector else _from_table)(dataset, options.labels, options)
    elif options.no_labels:
        dataset = replace(dataset, labels=None)
    if options.groups and dataset.groups is None:
        raise AimedError(
            f"--groups names the column {options.groups!r} of a table; "
            "give a table that has it, filled in, as --labels."
        )
    notes = list(dataset.notes)
    for kind, values in (("label", dataset.labels), ("group", dataset.groups)):
        if values is not None and len(rows := np.flatnonzero(values == "")):
            notes.append(
                f"Found no {kind} for {len(rows):,} of {counted(len(dataset), 'image')}, "
                f"such as {dataset.names[rows[0]]}."
            )
    return replace(dataset, notes=tuple(dict.fromkeys(notes)))


def as_labels(values: Sequence[str]) -> Array | None:
    return np.array(values, str) if any(values) else None


def shared_folder(names: Sequence[str]) -> str:
    """Return the deepest folder that holds all `names`, with its final slash."""
    prefix = os.path.commonprefix(names)  # noqa: RUF071 (cut back to a slash below)
    return prefix[: prefix.rfind("/") + 1]


def folder_labels(names: Sequence[str], root: str = "") -> Array | None:
    """Label each image by its top folder under `root`, or the next one under train, test or val."""
    folders = [name[len(root) : name.rfind("/") + 1] for name in names]
    parts_of = {folder: folder.split("/")[:-1] for folder in set(folders)}
    # Beside bus/ and tram/, a train/ with no folders in it is a class.
    has_classes_on_top = any(p and p[0].lower() not in SPLITS for p in parts_of.values())
    label_of = {}
    for folder, parts in parts_of.items():
        is_split = parts and parts[0].lower() in SPLITS and (parts[1:] or not has_classes_on_top)
        label_of[folder] = next(iter(parts[1:] if is_split else parts), "")
    return as_labels([label_of[folder] for folder in folders])


def read_vector(path: Path, count: int, key: str | None = None) -> Array | None:
    """Return as text the `count` labels of an array file: a vector, a column or one-hot rows."""
    source, stored = f"{path}#{key}" if key else str(path), open_array(path, key)
    if len(stored) != count or len(stored.shape) > 2:
        raise AimedError(
            f"{source} has the shape {stored.shape}, not one value for each of "
            f"{counted(count, 'image')}."
        )
    values = stored[:].reshape(count, -1)
    if values.shape[1] == 1:
        values = values[:, 0]
    elif values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all() and all(values.sum(1) == 1):
        values = values.argmax(axis=1)
    else:
        raise AimedError(f"{source} has {values.shape[1]} values for each image; it needs one.")
    distinct, index = np.unique(values, return_inverse=True)
    texts = as_labels([_as_text(value) for value in distinct])
    return None if texts is None else texts[index]


def _as_text(value: object) -> str:
    if isinstance(value, np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


def _from_vector(dataset: Dataset, path: Path, options: ReadOptions) -> Dataset:
    if not dataset.skipped:
        return replace(dataset, labels=read_vector(path, len(dataset)))
    # The rows of an array keep their numbers, and so their labels, when others are skipped.
    files, _, rows = zip(
        *(n.rpartition("#") for n in (*dataset.names, *dataset.skipped)), strict=True
    )
    if len(set(files)) > 1 or set(rows) != set(map(str, range(len(rows)))):
        raise AimedError(
            f"{path} labels images by their order, which skipped images have upset. "
            "Give a table of names and labels."
        )
    labels = read_vector(path, len(rows))
    kept = list(map(int, rows[: len(dataset)]))
    return replace(dataset, labels=None if labels is None else labels[kept])


def _from_table(dataset: Dataset, path: Path, options: ReadOptions) -> Dataset:
    source = Path(dataset.source)
    folder = source.absolute() if source.is_dir() else source.absolute().parent
    table = LabelTable(path, dataset.names, os.path.normpath(folder), options.groups)
    labels = dataset.labels
    groups = dataset.groups
    notes = list(dataset.notes)
    if (column := table.label_column()) is not None:
        labels = as_labels(table.values(column))
        if labels is None:
            raise AimedError(f"{path} has an empty label for every image.")
        if heading := table.unusual_heading(column):
            notes.append(f"Took the column {heading!r} of {path} for the labels.")
    elif options.no_labels:
        labels = None
    if table.group_column is not None:
        groups = as_labels(table.values(table.group_column))
    notes += _lookalikes(labels) + _lookalikes(groups)
    if table.name_column is None:
        notes.append(f"{path} names no images, so its rows were taken in the images' order.")
    unused = tuple(table.unused_names())
    return replace(dataset, labels=labels, groups=groups, notes=tuple(notes), unused_rows=unused)


def _lookalikes(values: Array | None) -> list[str]:
    """Point out two values that may be one, typed in two ways. "A" and "a" may also be two."""
    seen: dict[str, str] = {}
    for value in sorted(set(() if values is None else values.tolist())):
        key = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        if seen.setdefault(key, value) != value:
            return [f"Kept {seen[key]!r} and {value!r} apart; if they are one, spell them alike."]
    return []
