"""Which methods an evaluation compares."""

from collections.abc import Sequence
from itertools import product

from aimed_cli.choices import Classifier, Measure, Metric
from aimed_cli.learn.evaluation.experiment import Method

DEFAULT_METRICS = (Metric.EUCLIDEAN, Metric.IMED, Metric.AIMED_D, Metric.AIMED_C, Metric.AIMED_W)

PAPER_COMPONENTS = tuple(range(10, 101, 10))
PAPER_RATIOS = tuple(tenths / 10 for tenths in range(1, 11))
PAPER_COMPARISONS = (
    (Metric.EUCLIDEAN, Measure.COSINE),
    (Metric.IMED, Measure.COSINE),
    (Metric.EUCLIDEAN, Measure.L3),
    (Metric.EUCLIDEAN, Measure.TANGENT),
)


def planned_methods(
    metrics: Sequence[Metric | None],
    measures: Sequence[Measure],
    classifiers: Sequence[Classifier],
    components: Sequence[int],
    ratios: Sequence[float],
) -> list[Method]:
    """Return every combination that makes sense. Without `measures`, each classifier's own.

    As in the paper, the SVM is Euclidean, and the sweeps use the nearest-neighbour rule if that
    is among the classifiers.
    """
    methods = []
    for classifier, metric in product(classifiers, metrics):
        own = [classifier.default_measure]
        for measure in own if classifier is Classifier.SVM else measures or own:
            methods += _variants(classifier, metric, measure)
    swept = [Classifier.KNN] if Classifier.KNN in classifiers else classifiers
    for classifier, metric in product(swept, metrics):
        for count in sorted(components):
            methods += _variants(classifier, metric, Measure.EUCLIDEAN, count)
        for ratio in sorted(ratios) if metric and metric.has_kernel else ():
            methods += _variants(classifier, metric, Measure.EUCLIDEAN, None, ratio)
    return list(dict.fromkeys(methods))


def paper_methods(metrics: Sequence[Metric | None]) -> list[Method]:
    """Return the experiments of Figs. 4 to 7 and 9 and of Table 2."""
    classifiers = [Classifier.KNN, Classifier.SVM]
    methods = planned_methods(metrics, [], classifiers, PAPER_COMPONENTS, PAPER_RATIOS)
    rivals = [Method(Classifier.KNN, *pair) for pair in PAPER_COMPARISONS if pair[0] in metrics]
    return [*methods[: len(metrics)], *rivals, *methods[len(metrics) :]]


def _variants(
    classifier: Classifier,
    metric: Metric | None,
    measure: Measure,
    components: int | None = None,
    ratio: float | None = None,
) -> list[Method]:
    increments = (True, False) if classifier is Classifier.DID else (None,)
    return [Method(classifier, metric, measure, components, ratio, each) for each in increments]
