import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import accuracy_score, precision_score
from sklearn.neighbors import KNeighborsClassifier

from tests import oracles


@pytest.fixture
def digits(aimed):
    data = load_digits()
    images = (data.images[:500] * 15).astype(np.uint8)
    np.savez("a.npz", images=images[:150], labels=data.target[:150])
    np.savez("b.npz", images=images[150:], labels=data.target[150:500])
    return images / 255, data.target[:500]


def test_scores_are_scikit_learns_on_the_literal_transform(aimed, digits):
    images, labels = digits
    aimed("evaluate a.npz --test b.npz --metric aimed-d --sigma 1 --eta 5000 --pca 5 -o out")
    vectors = oracles.samples(images) @ oracles.transform_matrix("aimed-d", images[:150], 1, 5000).T
    reduced = PCA(5).fit(vectors[:150]).transform(vectors)
    results = json.loads(Path("out/results.json").read_text())["results"]
    for result, points in zip(results, (vectors, reduced), strict=True):
        predicted = KNeighborsClassifier(1).fit(points[:150], labels[:150]).predict(points[150:])
        (run,) = result["runs"]
        assert run["accuracy"] == pytest.approx(accuracy_score(labels[150:], predicted))
        precision = precision_score(labels[150:], predicted, average="macro")
        assert run["macro_precision"] == pytest.approx(precision)


def test_the_papers_experiments_in_one_command(aimed, digits):
    rows = aimed.table("evaluate a.npz --train-per-class 5 --repeats 2 --paper -o out")
    files = ["components.png", "metrics.png", "results.json", "sampling.png"]
    assert sorted(path.name for path in Path("out").glob("[a-z]*")) == files
    assert {row["measure"] for row in rows} == {"euclidean", "cosine", "l3", "tangent"}
    assert all(float(row["accuracy"]) > 0.5 and row["deviation"] for row in rows)
    assert all(bool(row["support_vectors"]) == (row["classifier"] == "svm") for row in rows)
    assert sum(bool(row["sample_ratio"]) for row in rows) == 20


def test_increments_are_reported_with_and_without(aimed, train):
    aimed("features train -o features.h5")
    rows = aimed.table("evaluate features.h5 --classifier did --folds 2")
    assert [(row["measure"], row["increments"]) for row in rows] == [
        ("l1", "True"),
        ("l1", "False"),
    ]
    assert all(float(row["accuracy"]) > 0.9 for row in rows)


def test_shuffled_labels_stay_at_chance(aimed):
    random = np.random.default_rng(0)
    np.savez("noise.npz", images=load_digits().images[:400], labels=random.permutation(400) % 4)
    metrics = "--metric aimed-c --metric aimed-w --metric auto"
    for row in aimed.table(f"evaluate noise.npz --folds 3 {metrics} --pca 8"):
        assert float(row["accuracy"]) == pytest.approx(0.25, abs=3 * np.sqrt(0.25 * 0.75 / 400))


def test_no_group_is_on_both_sides(aimed):
    """Each group is five near copies of one random image, so only a leak can predict its label."""
    random = np.random.default_rng(0)
    images = np.repeat(random.random((60, 5, 5)), 5, axis=0) + 0.01 * random.random((300, 5, 5))
    groups = np.repeat(np.arange(60), 5)
    np.savez("leaky.npz", images=images, labels=groups % 2)
    np.savez("grouped.npz", images=images, labels=groups % 2, groups=groups)
    leaky, grouped = (
        aimed.table(f"evaluate {n}.npz --metric imed")[0] for n in ("leaky", "grouped")
    )
    assert float(leaky["accuracy"]) == 1
    assert float(grouped["accuracy"]) < 0.7


def test_what_does_not_apply_is_left_out_and_named(aimed, train):
    rows = aimed.table("evaluate train --measure chi-square --folds 2")
    assert [(row["metric"], row["measure"]) for row in rows] == [("euclidean", "chi-square")]
    said = aimed("evaluate train --metric euclidean --folds 2 --repeats 3 --sample-ratio .5").stderr
    assert "Nothing compared here uses --sample-ratio or --repeats." in said


def test_one_training_image_for_each_class(aimed, train):
    rows = aimed.table("evaluate train --train-per-class 1 --repeats 2")
    assert [row["metric"] for row in rows] == ["euclidean", "imed", "aimed-d", "aimed-c"]
    said = aimed("evaluate train --train-per-class 1 --repeats 2 --metric imed").stderr
    assert "In the first split: The labels are too few to tune" in said
