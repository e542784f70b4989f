"""The training and test parts on which an evaluation runs."""

from typing import NamedTuple

from aimed_cli.errors import AimedError
from aimed_cli.learn.folds import Fold, per_class_split, stratified_folds
from aimed_cli.learn.labelled import Labelled
from aimed_cli.wording import counted


class Split(NamedTuple):
    train: Labelled
    test: Labelled


def cross_validation(data: Labelled, n_folds: int, seed: int) -> list[Split]:
    return _splits(data, stratified_folds(data.labels, n_folds, seed, data.groups))


def random_splits(data: Labelled, train_per_class: int, repeats: int, seed: int) -> list[Split]:
    folds = [per_class_split(data.labels, train_per_class, seed + i) for i in range(repeats)]
    splits = _splits(data, folds)
    if not len(splits[0].test.labels):
        raise AimedError(
            f"No class has more than {counted(train_per_class, 'image')}, so none is left to "
            "test on. Lower --train-per-class."
        )
    return splits


def _splits(data: Labelled, folds: list[Fold]) -> list[Split]:
    return [Split(data.part(train), data.part(test)) for train, test in folds]
