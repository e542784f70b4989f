"""Each command's job as a user would script it without aimed: by_hand.py JOB ARGUMENT...

Every job imports only what it needs. Models are aimed's files, read with plain h5py.
"""

import sys
from pathlib import Path

import numpy as np
from literal import gaussian_root, read_folder


def load_transform(model):
    import h5py

    with h5py.File(model) as file:
        root, size = file["adaptation/root"][:], file["mean_image"].shape
        sigma = file.attrs["sigma"][0]
    scale = (2 * np.pi * sigma**2) ** 0.25
    down, across = (
        scale * gaussian_root(np.subtract.outer(range(n), range(n)) ** 2, sigma) for n in size
    )
    return lambda images: (down @ images @ across).reshape(len(images), -1) @ root


def classes_in(folder):
    return np.array([file.parent.name for file in sorted(Path(folder).rglob("*.png"))])


def transform(model, folder, output):
    vectors = load_transform(model)(read_folder(folder))
    if output.endswith(".npy"):
        np.save(output, vectors)
    else:
        from sklearn.datasets import dump_svmlight_file

        dump_svmlight_file(vectors, classes_in(folder).astype(int), output, zero_based=False)


def distances(stored, output):
    import h5py
    from sklearn.metrics import pairwise_distances

    with h5py.File(stored) as file:
        matrix = pairwise_distances(file["images"][:].reshape(len(file["images"]), -1))
    if output.endswith(".npy"):
        np.save(output, matrix)
    else:
        np.savetxt(output, matrix, "%.8g", "\t")


def query(model, image, stored):
    import h5py
    from imageio.v3 import imread
    from sklearn.neighbors import NearestNeighbors

    with h5py.File(stored) as file:
        gallery = file["images"][:].reshape(len(file["images"]), -1)
        vector = load_transform(model)(imread(image)[None] / 255).astype(gallery.dtype)
        found, indices = NearestNeighbors(n_neighbors=5).fit(gallery).kneighbors(vector)
        print([file["names"][index] for index in indices[0]], found)


def classify(model, train, test, classifier):
    mapped = load_transform(model)
    if classifier == "svm":
        from sklearn.model_selection import GridSearchCV
        from sklearn.svm import SVC

        vectors = mapped(read_folder(train))
        gammas = np.array([0.25, 1, 4]) / vectors.var(axis=0).sum()
        estimator = GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": gammas}, cv=3, n_jobs=-1)
    else:
        from sklearn.neighbors import KNeighborsClassifier

        vectors, estimator = mapped(read_folder(train)), KNeighborsClassifier(1)
    print(*estimator.fit(vectors, classes_in(train)).predict(mapped(read_folder(test))), sep="\n")


def evaluate(folder, eta):
    import literal
    from sklearn.model_selection import StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier

    images, labels = read_folder(folder), classes_in(folder)
    for metric in ("imed", "aimed-c"):
        for train, test in StratifiedKFold(5).split(images, labels):
            roots = literal.fit_roots(images[train], metric, 1, float(eta))
            vectors = literal.transform(images, roots)
            rule = KNeighborsClassifier(1).fit(vectors[train], labels[train])
            print(rule.score(vectors[test], labels[test]))


def embed(matrix, output):
    from sklearn.decomposition import KernelPCA

    squares = np.load(matrix) ** 2
    np.save(output, KernelPCA(kernel="precomputed").fit_transform(-squares / 2)[:, :200])


def features(folder, output):
    from features_loop import describe_all
    from PIL import Image

    files = sorted(Path(folder).rglob("*.png"))
    np.save(output, describe_all(np.array(Image.open(f).resize((128, 128))) for f in files))


def draw(panels, output):
    import matplotlib.pyplot as plt

    figure, grid = plt.subplots(len(panels), len(panels[0]), squeeze=False, layout="constrained")
    for row, images in zip(grid, panels, strict=True):
        for axes, image in zip(row, images, strict=True):
            shown = axes.imshow(image)
            axes.set(title="panel")
        figure.colorbar(shown, ax=row)
    figure.savefig(output, dpi=200)


def masks(model, output):
    import h5py

    with h5py.File(model) as file:
        root, mean = file["adaptation/root"][:], file["mean_image"][:]
    rows = root[:: len(root) // 6][:6].reshape(6, *mean.shape)
    draw([[mean] * 6, rows, rows], output)


def explain(model, first, second, output):
    from imageio.v3 import imread

    images = np.array([imread(first), imread(second)]) / 255
    pairs = images, load_transform(model)(images).reshape(images.shape)
    draw([[a, b, (a - b) ** 2] for a, b in pairs], output)


def plot(stored, output):
    import h5py

    with h5py.File(stored) as file:
        draw([[file["distances"][:]]], output)


def info(stored):
    import h5py

    with h5py.File(stored) as file:
        print(dict(file.attrs))
        file.visititems(print)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
