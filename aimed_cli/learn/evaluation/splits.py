"""The training and test parts on which an evaluation runs."""

from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows, Selection
from aimed_cli.errors import AimedError
from aimed_cli.learn.folds import Split, per_class_split, stratified_folds
from aimed_cli.wording import counted


@dataclass(frozen=True)
class Trial:
    train: Rows
    train_labels: Array
    train_groups: Array | None
    test: Rows
    test_labels: Array


@dataclass(frozen=True)
class Labelled:
    values: Rows
    labels: Array
    groups: Array | None

    @classmethod
    def among(cls, values: Rows, labels: Array, groups: Array | None) -> "Labelled":
        """Leave out the images whose label is empty."""
        whole = cls(values, labels, groups)
        return whole if (labels != "").all() else whole.part(np.flatnonzero(labels != ""))

    def part(self, indices: Array) -> "Labelled":
        groups = None if self.groups is None else self.groups[indices]
        return Labelled(Selection(self.values, indices), self.labels[indices], groups)

    def tested_on(self, test: "Labelled") -> Trial:
        return Trial(self.values, self.labels, self.groups, test.values, test.labels)

    def folds(self, count: int, seed: int) -> list[Trial]:
        return self._trials(stratified_folds(self.labels, count, seed, self.groups))

    def random_splits(self, train_per_class: int, repeats: int, seed: int) -> list[Trial]:
        splits = [per_class_split(self.labels, train_per_class, seed + i) for i in range(repeats)]
        if not len(splits[0][1]):
            raise AimedError(
                f"No class has more than {counted(train_per_class, 'image')}, so none is left to "
                "test on. Lower --train-per-class."
            )
        return self._trials(splits)

    def _trials(self, splits: list[Split]) -> list[Trial]:
        return [self.part(train).tested_on(self.part(test)) for train, test in splits]
