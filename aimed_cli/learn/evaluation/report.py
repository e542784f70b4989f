"""An evaluation's results, arranged as a table and as the series of the paper's figures."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.learn.evaluation.experiment import Method, Score

SVM_COLUMNS = ("support_vectors", "fit_seconds", "predict_seconds")


@dataclass(frozen=True)
class Report:
    results: dict[Method, list[Score]]

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each method, with None in the columns that do not apply to it."""
        rows = [asdict(method) | _summary(scores) for method, scores in self.results.items()]
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        return [{name: row[name] for name in columns} for row in rows]

    def in_full(self) -> list[dict[str, Any]]:
        """Return the rows with each run's scores and the parameters that tuning chose for it."""
        return [
            row | {"runs": [_run(score) for score in scores]}
            for row, scores in zip(self.rows(), self.results.values(), strict=True)
        ]

    def by_classifier(self) -> dict[str, dict[str, Array]]:
        panels: dict[str, dict[str, Array]] = defaultdict(dict)
        for method in self._unswept():
            panels[method.classifier_caption][method.caption] = self._accuracies(method)
        return panels

    def sweep(self, place: Callable[[Method], Any]) -> tuple[list[Any], dict[str, Array]]:
        """Return the places along one sweep, and each metric's accuracies (places, runs)."""
        swept = sorted(filter(place, self.results), key=place)
        series: dict[str, list[Array]] = defaultdict(list)
        for method in swept:
            if method.classifier is swept[0].classifier and method.increments is not False:
                series[method.caption].append(self._accuracies(method))
        return sorted(set(map(place, swept))), {name: np.array(s) for name, s in series.items()}

    def sampling_baselines(self) -> dict[str, float]:
        """Return what the unsampled metrics score on the first split, from which draws are made."""
        sampled = [method for method in self.results if method.sample_ratio]
        return {
            method.caption: self.results[method][0].accuracy
            for method in self._unswept()
            if method.classifier is sampled[0].classifier
            and method.increments is not False
            and not (method.metric and method.metric.has_kernel)
        }

    def _unswept(self) -> list[Method]:
        return [method for method in self.results if not (method.components or method.sample_ratio)]

    def _accuracies(self, method: Method) -> Array:
        return np.array([score.accuracy for score in self.results[method]])


def _run(score: Score) -> dict[str, Any]:
    return {"accuracy": score.accuracy, "macro_precision": score.macro_precision, **score.details}


def _summary(scores: list[Score]) -> dict[str, float | None]:
    accuracies = [score.accuracy for score in scores]
    summary = {
        "accuracy": round(float(np.mean(accuracies)), 4),
        "deviation": round(float(np.std(accuracies, ddof=1)), 4) if len(scores) > 1 else None,
        "macro_precision": round(float(np.mean([score.macro_precision for score in scores])), 4),
    }
    is_svm = "support_vectors" in scores[0].details
    for name in SVM_COLUMNS:
        values = [float(score.details[name]) for score in scores if is_svm]
        summary[name] = round(float(np.mean(values)), 3) if values else None
    return summary
