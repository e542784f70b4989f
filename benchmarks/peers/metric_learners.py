"""scikit-learn's learned projections, tuned by 3-fold cross-validation on the training images.

Each takes training images, labels and groups, and returns a function from images to vectors.
"""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

MOST_FOR_TUNING = 6_000
MOST_FOR_NCA = 3_000


def pca(images, labels, groups):
    counts = (10, 20, 30, 50, 100, 200, 300)
    steps = [FunctionTransformer(lambda rows, count=count: rows[:, :count]) for count in counts]
    return _after_pca(300, steps, images, labels, groups)


def lda(images, labels, groups):
    shrinkages = (0.001, 0.01, 0.1, 0.3, 0.6, 0.9)
    steps = [LinearDiscriminantAnalysis("eigen", shrinkage) for shrinkage in shrinkages]
    return _after_pca(300, steps, images, labels, groups)


def nca(images, labels, groups):
    chosen = _sample(len(images), MOST_FOR_NCA)
    step = NeighborhoodComponentsAnalysis(random_state=0)
    return _after_pca(100, [step], images[chosen], labels[chosen], None)


def _after_pca(n_components, steps, images, labels, groups):
    """Project on principal axes, then apply whichever of `steps` cross-validates best."""
    axes = PCA(min(n_components, len(images) - 1), random_state=0)
    rows, step = axes.fit_transform(_flat(images)), steps[0]
    if len(steps) > 1:
        folds = StratifiedKFold if groups is None else StratifiedGroupKFold
        pipeline = Pipeline([("step", step), ("rule", KNeighborsClassifier(1))])
        search = GridSearchCV(
            pipeline, {"step": steps}, cv=folds(3, shuffle=True, random_state=0), refit=False
        )
        chosen = _sample(len(rows), MOST_FOR_TUNING)
        search.fit(rows[chosen], labels[chosen], groups=None if groups is None else groups[chosen])
        step = search.best_params_["step"]
    step.fit(rows, labels)
    return lambda others: step.transform(axes.transform(_flat(others)))


def _flat(images):
    return images.reshape(len(images), -1) / (255 if images.dtype == np.uint8 else 1)


def _sample(total, count):
    return np.random.default_rng(0).permutation(total)[:count]


PEERS = {"pca": pca, "lda": lda, "nca": nca}
