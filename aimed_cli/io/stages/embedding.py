"""Embedding files: coordinates, and what it takes to place new items."""

from dataclasses import dataclass
from pathlib import Path

from aimed_cli.compute.device import Array
from aimed_cli.io.stages.container import Kind, creating, reading
from aimed_cli.io.stages.records import read_record, write_record
from aimed_cli.learn.did.embedding import Embedding


@dataclass(frozen=True)
class EmbeddedItems:
    coordinates: Array
    names: list[str]
    labels: Array | None
    space: Embedding
    reference_names: list[str] | None  # None if the matrix had no names
    measure: str | None
    fingerprint: str | None


def write_embedding(path: Path, items: EmbeddedItems) -> None:
    space = items.space
    about = {"signature": space.signature, "negative_eigenfraction": space.negative_eigenfraction}
    with creating(path, Kind.EMBEDDING, **about) as file:
        write_record(file, items)


def read_embedding(path: Path) -> EmbeddedItems:
    with reading(path, Kind.EMBEDDING) as file:
        return read_record(file, EmbeddedItems)
