"""The classifiers of the paper's experiments."""

from dataclasses import dataclass

import numpy as np

from aimed_cli.choices import Classifier
from aimed_cli.compare.neighbors import nearest_neighbors
from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows
from aimed_cli.learn.pca import principal_axes


@dataclass(frozen=True)
class Prediction:
    labels: Array
    details: dict[str, float | int]


def classify(
    train: Rows,
    labels: Array,
    queries: Rows,
    classifier: str = "knn",
    *,
    measure: str = "euclidean",
    k: int = 1,
    pca: int | None = None,
    seed: int = 0,
    groups: Array | None = None,
) -> Prediction:
    """Predict a label for each row of `queries`."""
    if pca:
        axes = principal_axes(train, pca)
        train, queries = axes.project(train), axes.project(queries)
    if Classifier(classifier) is Classifier.SVM:
        from sklearn.svm import SVC

        machine = SVC(C=10).fit(np.reshape(train[:], (len(train), -1)), labels)
        return Prediction(machine.predict(np.reshape(queries[:], (len(queries), -1))), {})
    votes = np.asarray(labels)[nearest_neighbors(queries, train, k, measure)[1]]
    winners = (votes[:, :, None] == votes[:, None, :]).sum(axis=2).argmax(axis=1)
    return Prediction(votes[np.arange(len(votes)), winners], {})
