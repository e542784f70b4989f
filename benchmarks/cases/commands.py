"""Each remaining command as a whole process, beside the same job scripted by hand."""

import subprocess

from benchmarks.data import made_up_images, write_folder
from benchmarks.harness import Race, aimed, case, script


def by_hand(*arguments):
    return {"script": script("by_hand.py", *arguments)}


def stage(data, name, *arguments):
    """Return the output of an aimed command, made once."""

    def make(path):
        subprocess.run(aimed(*arguments, "-o", path, "--quiet").commands[0], check=True)

    return data.cached(name, make)


def model_of(data, name):
    train, _ = data.folders(name)
    return stage(data, f"{name}-model.h5", "fit", train, "--sigma", 1, "--mass", 2)


def stored(data, name, side):
    folder = data.folders(name)[side]
    return stage(data, f"{name}-{folder.name}.h5", "transform", model_of(data, name), folder)


def gender_matrix(data, suffix):
    return stage(data, f"matrix.{suffix}", "distances", stored(data, "ar_gender", 0))


@case("`aimed --help`")
def show_help(data):
    return Race(aimed("--help"), {"bare typer program": script("bare_typer.py", "--help")})


@case("`aimed info`")
def info(data):
    model = model_of(data, "umist")
    return Race(aimed("info", model), by_hand("info", model))


def transform(data, name, side, output):
    arguments = (model_of(data, name), data.folders(name)[side])
    return Race(
        aimed("transform", *arguments, "-o", output), by_hand("transform", *arguments, output)
    )


case("`aimed transform`, 200 PNG files to .npy")(lambda d: transform(d, "umist", 0, "t.npy"))
case("`aimed transform`, 60,000 PNG files to .npy")(lambda d: transform(d, "mnist", 0, "t.npy"))
case("`aimed transform`, 10,000 PNG files to LIBSVM")(
    lambda d: transform(d, "mnist", 1, "t.libsvm")
)


def distances(data, name, side, output):
    vectors = stored(data, name, side)
    return Race(aimed("distances", vectors, "-o", output), by_hand("distances", vectors, output))


case("`aimed distances`, 10,000 stored images to .npy")(lambda d: distances(d, "mnist", 1, "d.npy"))
case("`aimed distances`, 1,040 stored images to TSV")(
    lambda d: distances(d, "ar_gender", 0, "d.tsv")
)


@case("`aimed neighbors`, one query against 60,000 stored images")
def one_query(data):
    model, gallery = model_of(data, "mnist"), stored(data, "mnist", 0)
    image = min(data.folders("mnist")[1].rglob("*.png"))
    ours = aimed("neighbors", image, "--against", gallery, "--model", model)
    return Race(ours, by_hand("query", model, image, gallery))


def classify(model, train, test, classifier):
    ours = aimed("classify", test, "--against", train, "--model", model, "--classifier", classifier)
    return Race(ours, by_hand("classify", model, train, test, classifier))


@case("`aimed classify`, 2,000 against 8,000 PNG files in 1,000 classes")
def many_classes(data):
    def make(path):
        images, labels = made_up_images(10_000, (23, 19), 1_000)
        write_folder(path / "train", images[:8_000], labels[:8_000])
        write_folder(path / "test", images[8_000:], labels[8_000:])

    root = data.cached("many-classes", make)
    model = stage(data, "many-classes.h5", "fit", root / "train", "--no-labels")
    return classify(model, root / "train", root / "test", "knn")


@case("`aimed classify --classifier svm`, ar_gender")
def svm(data):
    return classify(model_of(data, "ar_gender"), *data.folders("ar_gender"), "svm")


@case("`aimed evaluate`, two metrics on 5 folds of 375 × 28×23")
def evaluate(data):
    _, folder = data.folders("umist")
    options = ("--metric", "imed", "--metric", "aimed-c", "--sigma", 1, "--eta", 256)
    return Race(aimed("evaluate", folder, *options), by_hand("evaluate", folder, 256))


@case("`aimed features`, 300 RGB images of 150×200")
def features(data):
    folder = data.cached(
        "rgb", lambda path: write_folder(path, *made_up_images(300, (150, 200, 3)))
    )
    return Race(aimed("features", folder, "-o", "f.h5"), by_hand("features", folder, "f.npy"))


@case("`aimed embed`, 1,040 × 1,040")
def embed(data):
    matrix = gender_matrix(data, "npy")
    return Race(aimed("embed", matrix, "-o", "e.h5"), by_hand("embed", matrix, "e.npy"))


@case("`aimed masks`")
def masks(data):
    model = model_of(data, "ar_gender")
    return Race(aimed("masks", model, "-o", "f.png"), by_hand("masks", model, "f.png"))


@case("`aimed explain`")
def explain(data):
    files = (model_of(data, "umist"), *sorted(data.folders("umist")[0].rglob("*.png"))[:2])
    return Race(aimed("explain", *files, "-o", "f.png"), by_hand("explain", *files, "f.png"))


@case("`aimed plot`, 10,000 × 10,000 distances")
def plot(data):
    matrix = stage(data, "large-matrix.h5", "distances", stored(data, "mnist", 1))
    return Race(aimed("plot", matrix, "-o", "f.png"), by_hand("plot", matrix, "f.png"))


@case("`aimed run`, ar_gender (1,040 × 60×43)")
def run(data):
    train, test = data.folders("ar_gender")
    given = ("--sigma", 1, "--eta", 256)
    peer = script(data.literal, train, test, "o.npz", *given)
    peer += script("by_hand.py", "masks", model_of(data, "ar_gender"), "f.png")
    peer += script("by_hand.py", "plot", gender_matrix(data, "h5"), "g.png")
    return Race(
        aimed("run", train, "-o", "out", *given), {"scripts, with 2 of the 5 figures": peer}
    )
