from pathlib import Path
from typing import Annotated

from typer import Argument

from aimed_cli.cli import console, options
from aimed_cli.cli.options import Running


def plot(
    file: Annotated[Path, Argument(metavar="FILE", help="Any .h5 file that aimed wrote.")],
    output: options.FigureOutput,
    running: Running,
) -> None:
    """Draw the natural picture of a stage file.

    A model's tuning, images before and after, a heat map of distances, a contact sheet of
    neighbours, features by class, or an embedding's spectrum and first axes.

    Example: aimed plot distances.h5 -o distances.png
    """
    running.check(output, [file], *options.FIGURES)
    from aimed_cli.cli.drawing import natural_figure, write_figure

    write_figure(natural_figure(file), output)
    console.say(f"Wrote {output}.")
