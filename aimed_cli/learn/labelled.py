"""Images or vectors with their labels and groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows, Selection
from aimed_cli.errors import AimedError
from aimed_cli.wording import counted


@dataclass(frozen=True)
class Labelled:
    values: Rows
    labels: Array  # of str; "" where unknown
    groups: Array | None

    def part(self, indices: Array) -> Labelled:
        groups = None if self.groups is None else self.groups[indices]
        return Labelled(Selection(self.values, indices), self.labels[indices], groups)

    def known(self) -> Labelled:
        """Leave out the images that have no label."""
        is_known = self.labels != ""
        return self if is_known.all() else self.part(np.flatnonzero(is_known))


def one_each(values: Array, noun: str, n_images: int) -> Array:
    """Return `values`, having checked that they are one label, or group, for each image."""
    if values.shape != (n_images,):
        raise AimedError(
            f"Expected a {noun} for each of {counted(n_images, 'image')}, but the {noun}s have "
            f"shape {values.shape}."
        )
    return values
