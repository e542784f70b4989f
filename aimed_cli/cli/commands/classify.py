from pathlib import Path
from typing import Annotated

from typer import Option

from aimed_cli.choices import Classifier, Measure
from aimed_cli.cli import console, options
from aimed_cli.cli.options import Reading, Running, Sizing
from aimed_cli.errors import UsageError, as_usage_errors
from aimed_cli.wording import counted


def classify(
    images: options.Images,
    against: Annotated[str, Option(metavar="TRAIN", help="Labelled images to learn from.")],
    *,
    model: options.WithModel = None,
    classifier: Annotated[
        Classifier,
        Option(
            metavar="knn|svm|did",
            help="Nearest neighbours, an RBF SVM, or mixtures with dissimilarity increments.",
        ),
    ] = Classifier.KNN,
    measure: Annotated[
        Measure | None,
        Option(metavar="NAME", help=f"{', '.join(Measure)}. By default euclidean, or l1 for did."),
    ] = None,
    k: options.Voters = 1,
    pca: Annotated[
        int | None, Option(min=1, metavar="N", help="First keep this many principal components.")
    ] = None,
    probability: Annotated[
        bool, Option("--probability", help="With did, add each prediction's probability.")
    ] = False,
    output: Annotated[
        Path | None, options.output("FILE", "A .tsv, .csv or .json file; else standard output.")
    ] = None,
    table_format: options.FormatOption = None,
    sizing: Sizing,
    reading: Reading,
    test_labels: options.TestLabels = None,
    running: Running,
) -> None:
    """Predict classes and, where they are known, report the accuracy.

    Example: aimed classify digits/test --against digits/train --model model.h5
    """
    if k > 1 and classifier is not Classifier.KNN:
        raise UsageError("-k needs --classifier knn.")
    if output:
        inputs = [images, against, model, reading.labels, test_labels]
        running.check(output, inputs, *options.TABLES, table_format=table_format)
    from dataclasses import replace

    from aimed_cli.cli.inputs import labelled, read_comparison
    from aimed_cli.io.tables import Table, format_of, short_floats, text_output
    from aimed_cli.learn import classifiers

    measure = measure or classifier.default_measure
    with as_usage_errors():
        classifiers.check_choices(classifier, measure, pca, probability)
    comparison = read_comparison(images, against, model, test_labels, reading, sizing, True)
    train = labelled(replace(comparison.gallery, values=comparison.reference_vectors))
    prediction = classifiers.classify(
        train.values,
        train.labels,
        comparison.query_vectors,
        classifier,
        measure=measure,
        k=k,
        pca=pca,
        seed=running.seed,
        groups=train.groups,
        probabilities=probability,
    )
    console.note(*prediction.notes)

    truth = comparison.queries.labels
    with text_output(output) as stream:
        table = Table(stream, format_of(output, table_format))
        columns: dict[str, list[str] | list[float]] = {
            "image": table.names(comparison.queries.names),
            "predicted": table.labels(prediction.labels),
        }
        if truth is not None:
            columns["label"] = table.labels(truth)
        if prediction.probabilities is not None:
            columns["probability"] = short_floats(prediction.probabilities.round(4))
        table.write(list(columns), zip(*columns.values(), strict=True))
    if output:
        console.say(f"Wrote {counted(len(prediction.labels), 'prediction')} to {output}.")

    if truth is not None and (known := int((truth != "").sum())):
        if set(truth.tolist()).isdisjoint(train.labels.tolist()):
            console.note(f"No label of {images} is a class of {against}, so there is no accuracy.")
            return
        right = int((prediction.labels == truth).sum())
        console.say(
            f"Accuracy {right / known:.2%} (error {1 - right / known:.2%}): "
            f"{right:,} right of {counted(known, 'labelled image')}."
        )
