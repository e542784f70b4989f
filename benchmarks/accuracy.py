"""Print the nearest-neighbour test error of each metric on a folder of sets, as a Markdown table.

Each set is an .npz file with `images` (uint8), `labels`, `is_train` (a boolean row for each split)
and optionally `groups`. Every parameter is chosen on the training images of each split.
"""

import argparse
from pathlib import Path

import numpy as np

import aimed_cli
from benchmarks.peers.metric_learners import PEERS

SETS = ["umist", "umist380", "orl", "yaleb", "coil20", "ar_gender", "mnist", "fashion"]
METRICS = ["euclidean", "imed", "aimed-d", "aimed-c", "aimed-w", "auto"]

# Images of this size are halved, as in Li and Lu's experiments.
HALVED = (112, 92)


def load(path):
    with np.load(path) as stored:
        images, labels, splits = stored["images"], stored["labels"], stored["is_train"]
        groups = stored.get("groups")
    if images.shape[1:] == HALVED:
        images = images.reshape(-1, HALVED[0] // 2, 2, HALVED[1] // 2, 2).mean(axis=(2, 4)) / 255
    return images, labels, groups, splits


def split_error(method, images, labels, groups, is_train):
    train, known = images[is_train], labels[is_train]
    groups = None if groups is None else groups[is_train]
    if method in PEERS:
        vectors = PEERS[method](train, known, groups)(images)
    else:
        vectors = aimed_cli.fit(train, known, method, groups=groups).transform(images)
    _, nearest = aimed_cli.nearest_neighbors(vectors[~is_train], vectors[is_train])
    return 100 * np.mean(known[nearest[:, 0]] != labels[~is_train])


def print_row(name, cells):
    print("|", " | ".join([name, *cells]), "|", flush=True)


def main():
    methods = [*METRICS, *PEERS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    parser.add_argument("--methods", nargs="+", default=methods, choices=methods)
    options = parser.parse_args()
    paths = [options.folder / f"{name}.npz" for name in options.sets]
    if missing := [path.name for path in paths if not path.exists()]:
        parser.error(f"{options.folder} lacks {', '.join(missing)}; name the others with --sets")

    print_row("Set", options.methods)
    print("|---|" + "--:|" * len(options.methods))
    rows = []
    for path in paths:
        *data, splits = load(path)
        errors = [[split_error(m, *data, split) for split in splits] for m in options.methods]
        rows.append(np.mean(errors, axis=1))
        print_row(path.stem, [f"{error:.2f}" for error in rows[-1]])
    means = np.prod(rows, axis=0) ** (1 / len(rows))
    print_row("Geometric mean", [f"{mean:.2f}" for mean in means])


if __name__ == "__main__":
    main()
