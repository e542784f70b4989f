from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import aimed_cli

SAMPLE = Path(__file__).parents[1] / "sample_data"


def read(paths):
    return np.stack([np.asarray(Image.open(path)) for path in paths])


@pytest.mark.parametrize(
    ("settings", "deformed_is_nearer", "reshaded_is_nearer"),
    [
        ({"metric": "euclidean"}, False, False),
        ({"metric": "imed", "sigma": 1.5}, True, False),
        ({"metric": "aimed-d", "sigma": 1.5, "eta": 8}, True, True),
        ({"metric": "aimed-c", "sigma": 1.5, "eta": 8}, True, True),
        ({"metric": "imed"}, True, False),
        ({"metric": "aimed-d"}, True, True),
        ({"metric": "aimed-c"}, True, True),
    ],
)
def test_figure1_shows_the_papers_orderings(settings, deformed_is_nearer, reshaded_is_nearer):
    images = read(SAMPLE / "figure1" / f"{name}.png" for name in "abcd")
    vectors = aimed_cli.fit(images, **settings).transform(images).reshape(4, -1)
    other_digit, deformed, reshaded = np.linalg.norm(vectors[1:] - vectors[0], axis=1)
    assert (deformed < other_digit) == deformed_is_nearer
    assert (reshaded < other_digit) == reshaded_is_nearer


@pytest.mark.parametrize(("part", "per_class"), [("train", 40), ("test", 20)])
def test_digit_classes_are_balanced(part, per_class):
    labels = Counter(path.parent.name for path in (SAMPLE / "digits" / part).glob("*/*.png"))
    assert labels == dict.fromkeys("0123456789", per_class)


def test_no_digit_appears_twice():
    images = read((SAMPLE / "digits").rglob("*.png"))
    assert np.unique(images, axis=0).shape == (600, 28, 28)


def test_the_sample_is_under_a_megabyte():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) < 10**6
