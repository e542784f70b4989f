from typing import Annotated

from typer import Argument

from aimed_cli.cli import console, options
from aimed_cli.cli.options import Running


def explain(
    model: options.ModelFile,
    first: Annotated[str, Argument(metavar="IMAGE", help="One image.")],
    second: Annotated[str, Argument(metavar="IMAGE", help="The other.")],
    output: options.FigureOutput,
    running: Running,
) -> None:
    """Draw where the distance between two images comes from.

    Example: aimed explain model.h5 figure1/a.png figure1/d.png -o why.png
    """
    running.check(output, [model, first, second], *options.FIGURES)
    import numpy as np

    from aimed_cli.cli.drawing import write_figure
    from aimed_cli.cli.inputs import load_model, read_one_image
    from aimed_cli.figures.explain import draw_explanation
    from aimed_cli.metric.preprocessing import as_unit

    fitted = load_model(model)
    images = np.stack(
        [as_unit(read_one_image(name, fitted), fitted.dtype) for name in (first, second)]
    )
    transformed = np.concatenate([fitted.apply(image[None]) for image in images])
    write_figure(draw_explanation(fitted, images, transformed, (first, second)), output)
    distance = np.linalg.norm(transformed[0] - transformed[1])
    console.say(f"Their {fitted.metric.caption} distance is {distance:.4g}. Wrote {output}.")
