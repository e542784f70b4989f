"""The classifiers of the paper's experiments: nearest neighbours and an RBF SVM."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from aimed_cli.choices import Classifier, Measure
from aimed_cli.compare.neighbors import nearest_neighbors
from aimed_cli.compare.vectors import as_rows, comparison_of, require_count
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows
from aimed_cli.errors import AimedError, counted
from aimed_cli.learn.pca import principal_axes

Details = dict[str, float | int]

# Takes queries and returns their classes as numbers.
Predictor = Callable[[Rows], Array]


@dataclass(frozen=True)
class Prediction:
    """A label for each query, and facts about the classifier.

    `details` always has `fit_seconds` and `predict_seconds`. PCA adds `components`. The SVM adds
    `C`, `gamma`, `support_vectors` and, unless the images were too few to tune on, `cv_error`.
    """

    labels: Array
    details: Details


def classify(
    train: Rows | ArrayLike,
    labels: ArrayLike,
    queries: Rows | ArrayLike,
    classifier: str = "knn",
    *,
    measure: str = "euclidean",
    k: int = 1,
    pca: int | None = None,
    seed: int = 0,
    groups: ArrayLike | None = None,
) -> Prediction:
    """Predict a label for each row of `queries` from the labelled rows of `train`.

    "knn" takes a vote among the `k` nearest by `measure`; a tie goes to the class of the nearest.
    "svm" cross-validates C and γ, keeping each of `groups` within one fold. With `pca`, both work
    on that many principal components of `train`.

    >>> classify([[0], [1], [9]], ["low", "low", "high"], [[2], [7]]).labels.tolist()
    ['low', 'high']
    """
    classifier, measure = Classifier(classifier), Measure(measure)
    train, queries = as_rows(train, "the training set"), as_rows(queries, "the queries")
    comparison_of(train, queries, measure)
    require_count("k", k)
    names, classes = np.unique(_one_each(labels, "label", train), return_inverse=True)
    groups = None if groups is None else _one_each(groups, "group", train)
    if pca is not None and measure in (Measure.TANGENT, Measure.CHI_SQUARE):
        raise AimedError(
            f"The {measure} measure does not apply to principal components; leave out --pca, or "
            "use another measure."
        )
    if classifier is Classifier.SVM and measure is not Measure.EUCLIDEAN:
        raise AimedError(
            f"The SVM's kernel is built on Euclidean distance, not {measure}; leave out --measure, "
            "or use --classifier knn."
        )

    start = perf_counter()
    axes = None if pca is None else principal_axes(train, pca)
    train = axes.project(train) if axes else train
    match classifier:
        case Classifier.KNN:
            predict, details = _fit_knn(train, classes, measure, k)
        case Classifier.SVM:
            predict, details = _fit_svm(train, classes, seed, groups)
        case _:
            raise AimedError(f"The {classifier} classifier is not available here.")
    fitted = perf_counter()
    predicted = names[predict(axes.project(queries) if axes else queries)]
    if axes:
        details["components"] = len(axes.axes)
    details |= {"fit_seconds": fitted - start, "predict_seconds": perf_counter() - fitted}
    return Prediction(predicted, details)


def majority(votes: Array) -> Array:
    """Return the commonest class number in each row. A tie goes to the one that stands first."""
    each = np.arange(len(votes))
    ballots = each[:, None] * (votes.max() + 1) + votes
    _, which, counts = np.unique(ballots, return_inverse=True, return_counts=True)
    return np.asarray(votes[each, counts[which].argmax(axis=1)])


def _one_each(values: ArrayLike, noun: str, train: Rows) -> Array:
    array = np.asarray(values)
    if array.shape != (len(train),):
        raise AimedError(
            f"Expected a {noun} for each of {counted(len(train), 'training image')}, but the "
            f"{noun}s have shape {array.shape}."
        )
    return array


def _fit_knn(train: Rows, classes: Array, measure: Measure, k: int) -> tuple[Predictor, Details]:
    return lambda rows: majority(classes[nearest_neighbors(rows, train, k, measure)[1]]), {}


def _fit_svm(
    train: Rows, classes: Array, seed: int, groups: Array | None
) -> tuple[Predictor, Details]:
    if not classes.any():
        raise AimedError("An SVM needs at least two classes, and the training images have one.")
    from aimed_cli.learn import svm

    setting, error = svm.tune(train, classes, seed, groups)
    machine = svm.train(train, classes, setting, seed)
    details = {
        "C": setting.penalty,
        "gamma": setting.gamma,
        "support_vectors": len(machine.vectors),
    }
    return machine.predict, details if math.isnan(error) else details | {"cv_error": error}
