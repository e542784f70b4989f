"""Reading one or two sets as vectors that may be compared with each other."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np

from aimed_cli.compute.rows import Rows
from aimed_cli.errors import AimedError, UsageError
from aimed_cli.io.array_files import is_array_file
from aimed_cli.io.dataset import Content, Dataset
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.labels.assign import relabel
from aimed_cli.io.sources import read_set
from aimed_cli.learn.vectors import VectorSet, standardized, vectors_of, with_twins_unified
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import Preprocessing


@dataclass(frozen=True)
class ComparedSets:
    """The sets as they were read, and their vectors. A set alone has no `gallery_vectors`."""

    queries: Dataset
    gallery: Dataset
    query_vectors: Rows
    gallery_vectors: Rows | None
    metric: str | None
    fingerprint: str | None

    @property
    def reference_vectors(self) -> Rows:
        return self.query_vectors if self.gallery_vectors is None else self.gallery_vectors

    @property
    def dtype(self) -> np.dtype[np.floating]:
        sets = (self.query_vectors, self.gallery_vectors)
        return np.result_type(*(rows.dtype for rows in sets if rows is not None))


def read_pair(
    reference: str,
    other: str | None,
    options: ReadOptions,
    other_labels: Path | None = None,
    like: Preprocessing | None = None,
) -> tuple[Dataset, Dataset | None]:
    """Read a reference set, which `options.labels` describes, and another in the same way."""
    if reference == other == "-":
        raise UsageError("Only one of the two sets can come from standard input.")
    if other_labels and other is None:
        raise UsageError("--test-labels is for a second set; with one set, give --labels.")
    first = read_set(reference, options, like)
    if options.size and first.content is not Content.PIXELS:
        raise AimedError(f"{reference} holds {first.content}, to which no --size applies.")
    if other is None:
        return first, None
    own_options = replace(options, labels=other_labels, groups=None)
    second = read_set(other, own_options, like or first.preprocessing)
    # One table may label both sets, unless a row could mean an image of either.
    is_table = options.labels and options.labels.is_file() and not is_array_file(options.labels)
    if is_table and not other_labels and _stems(first).isdisjoint(_stems(second)):
        with suppress(AimedError):
            second = relabel(second, replace(options, groups=None))
            unused = tuple(filter(set(second.unused_rows).__contains__, first.unused_rows))
            return replace(first, unused_rows=unused), replace(second, unused_rows=())
    return first, second


def compared_sets(gallery: Dataset, queries: Dataset | None, model: Model | None) -> ComparedSets:
    sets = [gallery] if queries is None else [gallery, queries]
    require_comparable(sets, model)
    if gallery.content is Content.FEATURES:
        vectors = standardized([dataset.values for dataset in sets])
    else:
        vectors = with_twins_unified([_vectors(dataset, model) for dataset in sets])
    maker = model or gallery
    against = vectors[0] if queries else None
    return ComparedSets(
        queries or gallery, gallery, vectors[-1], against, maker.metric, maker.fingerprint
    )


def require_comparable(sets: list[Dataset], model: Model | None) -> None:
    first, last = sets[0], sets[-1]
    if model:
        for dataset in sets:
            if dataset.content is Content.FEATURES:
                raise AimedError(f"{dataset.source} holds features, to which no --model applies.")
            if dataset.content is Content.TRANSFORMED:
                require_made_by(dataset, model)
    elif first.content is not last.content:
        has_features = Content.FEATURES in (first.content, last.content)
        way_out = "Run aimed features on both" if has_features else "Name the model with --model"
        raise AimedError(
            f"{last.source} holds {last.content}, but {first.source} holds {first.content}. "
            f"{way_out}."
        )
    elif first.fingerprint != last.fingerprint:
        raise AimedError(
            f"{last.source} and {first.source} were transformed by different models, so their "
            "distances would mean nothing. Transform both with one model."
        )


def require_made_by(dataset: Dataset, model: Model) -> None:
    if dataset.fingerprint != model.fingerprint:
        raise AimedError(
            f"{dataset.source} was transformed by a different model. Give the model that made it, "
            "or the original images."
        )


def _vectors(dataset: Dataset, model: Model | None) -> VectorSet:
    if dataset.content is Content.TRANSFORMED:
        return VectorSet(dataset.values, dataset.digests)
    return vectors_of(dataset.values, model)


def _stems(dataset: Dataset) -> set[str]:
    return {PurePath(name).stem.casefold() for name in dataset.names}
