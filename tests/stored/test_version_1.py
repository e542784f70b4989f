"""Files of format version 1 open, whole, in every release."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import aimed_cli
from aimed_cli.cli.drawing import natural_figure
from aimed_cli.io.images.options import ReadOptions
from aimed_cli.io.sources import read_set
from aimed_cli.io.stages.container import Kind, kind_of
from aimed_cli.io.stages.distances import read_distances
from aimed_cli.io.stages.embedding import read_embedding
from aimed_cli.io.stages.neighbors import read_sheet
from aimed_cli.learn.did.features import FEATURE_NAMES
from tests import oracles

FOLDER = Path(__file__).parent / "v1"
IMAGES = np.load(FOLDER / "images.npz")["images"] / 255
NAMES = [f"images.npz#{index}" for index in range(10)]
LABELS = [*"aaaaabbbbb"]
VECTORS = oracles.samples(IMAGES) @ oracles.transform_matrix("aimed-c", IMAGES, 1, 20).T
DISTANCES = cdist(VECTORS, VECTORS)


def test_there_is_a_file_of_each_kind_and_each_can_be_drawn():
    files = sorted(FOLDER.glob("*.h5"))
    assert set(map(kind_of, files)) == set(Kind)
    assert all(natural_figure(file).axes for file in files)


@pytest.mark.parametrize(
    ("name", "metric"), [("imed", "imed"), ("dense", "aimed-c"), ("tuned", "aimed-d")]
)
def test_the_papers_models(name, metric):
    model = aimed_cli.load(FOLDER / f"{name}.h5")
    matrix = oracles.transform_matrix(metric, IMAGES, model.sigma, model.eta)
    expected = oracles.samples(IMAGES) @ matrix.T
    np.testing.assert_allclose(model.transform(IMAGES).reshape(10, 12), expected, 1e-4)
    np.testing.assert_allclose(model.mean_image, IMAGES.mean(axis=0))
    assert model.classes == ("a", "b")
    if name == "tuned":
        assert model.search.table["sigma"][model.search.chosen] == model.sigma[0]


@pytest.mark.parametrize("name", ["windowed", "whitening"])
def test_other_models_give_what_they_gave_when_they_were_written(name):
    found = aimed_cli.load(FOLDER / f"{name}.h5").transform(IMAGES)
    np.testing.assert_allclose(found, np.load(FOLDER / f"{name}.npy"), atol=1e-5)


@pytest.mark.parametrize("name", ["transformed.h5", "exported"])
def test_transformed_images(name):
    dataset = read_set(FOLDER / name, ReadOptions())
    np.testing.assert_allclose(dataset.values[:].reshape(10, 12), VECTORS, atol=2e-5)
    assert (list(dataset.names), dataset.labels.tolist()) == (NAMES, LABELS)
    model = aimed_cli.load(FOLDER / "dense.h5")
    assert dataset.fingerprint == model.fingerprint
    _, digests = model.apply_with_digests(np.load(FOLDER / "images.npz")["images"])
    np.testing.assert_array_equal(dataset.digests, digests)


def test_distances():
    matrix = read_distances(FOLDER / "distances.h5")
    np.testing.assert_allclose(matrix.values[:], DISTANCES, 1e-4)
    assert (matrix.row_names, matrix.column_labels.tolist()) == (NAMES, LABELS)


def test_neighbors():
    nearest = np.argsort(DISTANCES)[:, 1:3].ravel()
    with h5py.File(FOLDER / "neighbors.h5") as file:
        np.testing.assert_array_equal(file["neighbor"], nearest)
    sheet = read_sheet(FOLDER / "neighbors.h5")
    assert sheet.neighbors.names == [NAMES[index] for index in nearest]
    np.testing.assert_allclose(sheet.distances, np.sort(DISTANCES)[:, 1:3].ravel(), 1e-4)


def test_embedding():
    items = read_embedding(FOLDER / "embedding.h5")
    assert (items.names, items.space.signature) == (NAMES, (9, 0))
    np.testing.assert_allclose(cdist(items.coordinates, items.coordinates), DISTANCES, 1e-4)
    np.testing.assert_allclose(items.space.project(DISTANCES), items.coordinates, atol=1e-3)


def test_features():
    dataset = read_set(FOLDER / "features.h5", ReadOptions())
    assert (list(dataset.names), dataset.values.shape) == (NAMES, (10, 428))
    edges = [index for index, name in enumerate(FEATURE_NAMES) if name.startswith("edge")]
    np.testing.assert_allclose(dataset.values[:][:, edges].reshape(10, 5, 15).sum(axis=2), 1, 1e-5)
