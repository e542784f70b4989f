"""Li and Lu's experiments: metrics and measures under classifiers, on splits of labelled images.

Everything is fitted and tuned on each split's training part alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aimed_cli.choices import Classifier, Measure, Metric
from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import progress
from aimed_cli.compute.rows import Rows
from aimed_cli.learn.classifiers import classify
from aimed_cli.learn.did.model import DIDModel
from aimed_cli.learn.evaluation.splits import Trial
from aimed_cli.learn.fitting.fit import fit_pixels
from aimed_cli.learn.fitting.settings import Settings
from aimed_cli.learn.pca import principal_axes
from aimed_cli.learn.vectors import standardized, vectors_of, with_twins_unified
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import Preprocessing

# The others give the same result after any rotation of the vectors, so a fit may skip its root.
NEED_IMAGES = set(Measure) - {Measure.EUCLIDEAN, Measure.COSINE}


@dataclass(frozen=True)
class Method:
    """One row of the results. Without a `metric`, the input is vectors already."""

    classifier: Classifier
    metric: Metric | None
    measure: Measure
    components: int | None = None
    sample_ratio: float | None = None
    increments: bool | None = None


@dataclass(frozen=True)
class Score:
    accuracy: float
    macro_precision: float
    details: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # of the fit


@dataclass(frozen=True)
class Experiment:
    methods: Sequence[Method]
    settings: Settings
    preprocessing: Preprocessing | None  # None unless the input is pixels
    standardize: bool = False
    k: int = 1
    draws: int = 10  # of the images that a fit with a sample ratio sees

    def run(self, trials: Sequence[Trial]) -> dict[Method, list[Score]]:
        """Return each method's score on each trial or, with a sample ratio, on each draw.

        The draws are all from the first trial, so that their spread is that of sampling alone.
        """
        results: dict[Method, list[Score]] = {method: [] for method in self.methods}
        metrics = dict.fromkeys(method.metric for method in self.methods)
        with progress("Evaluating", len(trials) * len(metrics)) as advance:
            for trial in trials:
                for metric in metrics:
                    methods = [method for method in results if method.metric is metric]
                    for method, score in self._under_metric(methods, trial, trial is trials[0]):
                        results[method].append(score)
                    advance(1)
        return results

    def _under_metric(
        self, methods: list[Method], trial: Trial, with_draws: bool
    ) -> Iterator[tuple[Method, Score]]:
        settings = replace(self.settings, metric=methods[0].metric or Metric.EUCLIDEAN)
        model = self._fit(settings, trial, methods)
        yield from self._under_model(model, [m for m in methods if not m.sample_ratio], trial)
        for method in methods:
            if model and method.sample_ratio and with_draws:
                tuned = replace(settings, sigma=model.sigma, sample_ratio=method.sample_ratio)
                tuned = tuned if tuned.eta or tuned.mass else replace(tuned, mass=model.mass)
                for draw in range(self.draws):
                    sampled = self._fit(replace(tuned, seed=tuned.seed + draw), trial, [method])
                    yield from self._under_model(sampled, [method], trial)

    def _fit(self, settings: Settings, trial: Trial, methods: list[Method]) -> Model | None:
        if not self.preprocessing or settings.metric is Metric.EUCLIDEAN:
            return None
        preview = NEED_IMAGES.isdisjoint(method.measure for method in methods)
        labelled = (trial.train_labels, trial.train_groups)
        return fit_pixels(trial.train, self.preprocessing, settings, *labelled, preview=preview)

    def _under_model(
        self, model: Model | None, methods: list[Method], trial: Trial
    ) -> Iterator[tuple[Method, Score]]:
        sides = [trial.train, trial.test]
        if self.standardize:
            sides = standardized(sides)
        else:
            sides = with_twins_unified([vectors_of(side, model) for side in sides])
        if most := max((method.components or 0 for method in methods), default=0):
            axes = principal_axes(sides[0], most)
            projected = [axes.project(side) for side in sides]
        for method in methods:
            if method.increments is not False:  # those come with their twins
                n = method.components
                train, test = [side[:, :n] for side in projected] if n else sides
                for variant, score in self._scores(method, train, test, trial):
                    details, notes = (
                        _parameters(model) | score.details,
                        model.notes if model else (),
                    )
                    yield variant, replace(score, details=details, notes=notes)

    def _scores(
        self, method: Method, train: Rows, test: Rows, trial: Trial
    ) -> Iterator[tuple[Method, Score]]:
        labels, seed = trial.train_labels, self.settings.seed
        if method.classifier is Classifier.DID:
            both = DIDModel.fit(train, labels, measure=method.measure, seed=seed).predict(test)
            for increments, predicted in zip((True, False), both, strict=True):
                yield replace(method, increments=increments), score_of(predicted, trial.test_labels)
            return
        prediction = classify(
            train,
            labels,
            test,
            method.classifier,
            measure=method.measure,
            k=self.k,
            seed=seed,
            groups=trial.train_groups,
        )
        score = score_of(prediction.labels, trial.test_labels)
        yield method, replace(score, details=dict(prediction.details))


def score_of(predicted: Array, truth: Array) -> Score:
    """Score as scikit-learn does: a class that is never predicted has a precision of 0."""
    classes, codes = np.unique(np.concatenate([predicted, truth]), return_inverse=True)
    guesses, right = codes[: len(predicted)], predicted == truth
    hits, claims = (np.bincount(guesses, w, len(classes)) for w in (right, None))
    return Score(float(right.mean()), float(np.mean(hits / np.maximum(claims, 1))))


def _parameters(model: Model | None) -> dict[str, Any]:
    return {"fitted": model.metric.value, **model.parameters} if model else {}
