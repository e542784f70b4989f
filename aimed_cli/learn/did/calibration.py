"""Probabilities from scores, which on their own are far too sure of themselves."""

import numpy as np

from aimed_cli.compute.device import Array

# Steps of 6%. Never below 1: held-out data may only soften the probabilities.
TEMPERATURES = np.geomspace(1, 1e6, 241)


def softmax(scores: Array, temperature: float) -> Array:
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def fit_temperature(scores: Array, truth: Array) -> float:
    """Return the divisor of held-out `scores` (n, classes) that gives the least log loss.

    Each row needs a finite score for its true class and for one other. As in Platt's scaling, a
    share 1 / (n + 2) of each label goes to the strongest rival, so that a sample without mistakes
    does not give certainty.
    """
    rows = np.arange(len(scores))
    scores = scores - scores.max(axis=1, keepdims=True)
    rivals = scores.copy()
    rivals[rows, truth] = -np.inf
    doubt = 1 / (len(scores) + 2)
    target = ((1 - doubt) * scores[rows, truth] + doubt * rivals.max(axis=1)).sum()
    row_of, column_of = np.nonzero(np.isfinite(scores))
    finite = scores[row_of, column_of]

    def log_loss(temperature: float) -> float:
        totals = np.bincount(row_of, np.exp(finite / temperature))
        return float(np.log(totals).sum() - target / temperature)

    return float(min(TEMPERATURES, key=log_loss))
