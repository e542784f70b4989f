"""The dissimilarity-increments classifier as a scikit-learn estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from aimed_cli.choices import Measure
from aimed_cli.compute.device import Array
from aimed_cli.learn.did.embedding import MAX_LANDMARKS
from aimed_cli.learn.did.model import PRECOMPUTED, PREFILTER, DIDModel
from aimed_cli.learn.seeds import seed_of


class DIDClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Chen and Zhu's classifier for dissimilarities that need not be Euclidean.

    Parameters
    ----------
    measure : "l1", "euclidean", "cosine", "l3", "fractional", "chi-square", "tangent" or
        "precomputed". With the last, `X` holds dissimilarities to the training set. "tangent"
        takes images (n, height, width). Features of unlike units need a `StandardScaler` first.
    increments : whether the score has the paper's increment term.
    prefilter : only the classes of this many nearest training items are considered; the others
        get the probability 0.
    max_landmarks : the embedding is spanned by at most this many random training items.
    saturate : embed 1 - exp(-d²/σ²), not the paper's d².
    prototypes : describe items by their distances to k-means centres of the embedding.
    random_state : seeds the landmarks, the mixtures and the calibration.

    Attributes
    ----------
    classes_ : the distinct labels.
    model_ : the fitted `DIDModel`, with its `embedding` and `notes`.

    Examples
    --------
    >>> DIDClassifier().fit([[0], [1], [3], [20], [22], [25]], list("aaabbb")).predict([[2]])
    array(['a'], dtype='<U1')
    """

    def __init__(
        self,
        measure: str = "l1",
        *,
        increments: bool = True,
        prefilter: int = PREFILTER,
        max_landmarks: int = MAX_LANDMARKS,
        saturate: bool = True,
        prototypes: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.measure = measure
        self.increments = increments
        self.prefilter = prefilter
        self.max_landmarks = max_landmarks
        self.saturate = saturate
        self.prototypes = prototypes
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        reference, labels = validate_data(self, X, y, allow_nd=True)
        check_classification_targets(labels)
        if self.measure == Measure.CHI_SQUARE:
            check_non_negative(reference, "the chi-square measure")
        self.model_ = DIDModel.fit(
            reference,
            labels,
            measure=self.measure,
            seed=seed_of(self.random_state),
            increments=self.increments,
            prefilter=self.prefilter,
            max_landmarks=self.max_landmarks,
            saturate=self.saturate,
            prototypes=self.prototypes,
        )
        self.classes_ = self.model_.classes
        return self

    def predict(self, X: ArrayLike) -> Array:
        queries = self._queries(X)
        return self.model_.predict(queries).labels

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return calibrated probabilities. The first call refits on parts of the training set."""
        queries = self._queries(X)
        if self.model_.temperature is None and len(self.classes_) > 1:
            warnings.warn("No training item could be held out to calibrate on.", stacklevel=2)
        return np.vstack(list(map(self.model_.probabilities, self.model_.score_blocks(queries))))

    def _queries(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, allow_nd=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.measure == PRECOMPUTED
        tags.input_tags.positive_only = self.measure in (PRECOMPUTED, Measure.CHI_SQUARE)
        return tags
