"""A classifier's predictions as a table."""

from pathlib import Path

from aimed_cli.choices import TableFormat
from aimed_cli.io.dataset import Dataset
from aimed_cli.io.tables import short_floats, table_output
from aimed_cli.learn.classifiers import Prediction


def write_predictions(
    path: Path | None, queries: Dataset, prediction: Prediction, table_format: TableFormat | None
) -> None:
    with table_output(path, table_format) as table:
        columns: dict[str, list[str] | list[float]] = {
            "image": table.names(queries.names),
            "predicted": table.labels(prediction.labels),
        }
        if queries.labels is not None:
            columns["label"] = table.labels(queries.labels)
        if prediction.probabilities is not None:
            columns["probability"] = short_floats(prediction.probabilities.round(4))
        table.write(list(columns), zip(*columns.values(), strict=True))
