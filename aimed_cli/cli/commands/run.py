from pathlib import Path
from typing import Annotated

from aimed_cli.choices import Layout, Measure, Metric
from aimed_cli.cli import console, options
from aimed_cli.cli.options import Fitting, Reading, Running, Sizing


def run(
    images: options.Images,
    output: Annotated[Path, options.output("DIR", "The folder to write.")],
    *,
    metric: options.MetricOption = Metric.AIMED_C,
    sample_ratio: options.SampleRatio = 1.0,
    fitting: Fitting,
    sizing: Sizing,
    reading: Reading,
    running: Running,
) -> None:
    """Fit, transform, compute distances and draw, in one go.

    Example: aimed run digits/train -o results
    """
    settings = fitting.settings(metric, running.seed, sample_ratio)
    import numpy as np

    from aimed_cli.cli.drawing import natural_figure, write_figure
    from aimed_cli.cli.fitting import fit_and_report, read_training_set, with_rivals
    from aimed_cli.figures.masks import draw_masks
    from aimed_cli.io.comparison import comparison_of
    from aimed_cli.io.matrices import write_matrix
    from aimed_cli.io.output import require_disk
    from aimed_cli.io.results_folder import check_results_folder, results_folder
    from aimed_cli.io.stages.model import save
    from aimed_cli.io.stages.vectors import read_vectors
    from aimed_cli.io.transforming import write_transforms

    check_results_folder(output, [images, reading.labels], running.overwrite)
    dataset, preprocessing = read_training_set(images, settings, reading, sizing)
    values_per_image = len(dataset) + preprocessing.n_pixels * preprocessing.n_channels
    require_disk(output, np.dtype(settings.precision).itemsize * len(dataset) * values_per_image)
    model = fit_and_report(dataset, preprocessing, settings)

    with results_folder(output) as folder:
        save(model, folder / "model.h5")
        write_transforms(folder / "transformed.h5", dataset, model)
        comparison = comparison_of(read_vectors(folder / "transformed.h5"), None, None)
        write_matrix(folder / "distances.h5", comparison, Measure.EUCLIDEAN)
        models = with_rivals(model, dataset, settings)
        for layout in Layout:
            write_figure(draw_masks(models, layout), folder / f"masks-{layout}.png")
        del models
        for name in ("transformed", "distances"):
            write_figure(natural_figure(folder / f"{name}.h5"), folder / f"{name}.png")
        if model.search:
            from aimed_cli.figures.search import draw_search

            write_figure(draw_search(model.search), folder / "tuning.png")
        written = sorted(path.name for path in folder.iterdir())
    console.say(f"Wrote to {output}: {', '.join(written)}.")
