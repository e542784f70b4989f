"""Tuning AIMED-C as a scikit-learn user would: the paper's equations inside `GridSearchCV`."""

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from benchmarks.peers import literal


class LiteralAIMEDC(TransformerMixin, BaseEstimator):
    def __init__(self, sigma=1.0, eta=256.0):
        self.sigma, self.eta = sigma, eta

    def fit(self, images, labels=None):
        self.roots_ = literal.fit_roots(images, "aimed-c", self.sigma, self.eta)
        return self

    def transform(self, images):
        return literal.transform(images, self.roots_)


def tune(images, labels, sigmas_and_etas):
    """Search the pairs with 3 folds, on every core, and refit the best."""
    steps = [("metric", LiteralAIMEDC()), ("rule", KNeighborsClassifier(1))]
    grid = [{"metric__sigma": [sigma], "metric__eta": [eta]} for sigma, eta in sigmas_and_etas]
    search = GridSearchCV(Pipeline(steps), grid, cv=3, n_jobs=-1)
    return search.fit(images / 255, labels)
