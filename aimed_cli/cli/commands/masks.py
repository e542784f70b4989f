from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aimed_cli.choices import Layout
from aimed_cli.cli import console, options
from aimed_cli.cli.options import Running
from aimed_cli.errors import UsageError


def masks(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="One or more models.")],
    output: options.FigureOutput,
    *,
    layout: Annotated[
        Layout,
        Option(
            metavar="NAME",
            help="grid: 7×7 close-ups of the last step's masks. full: those masks at image "
            "size. overlay: the whole transform's.",
        ),
    ] = Layout.GRID,
    at: Annotated[
        list[str] | None,
        Option(metavar="ROW,COL", help="A location, from 0,0 at the top left. Repeat for more."),
    ] = None,
    image: Annotated[
        Path | None, Option(metavar="FILE", help="Mark locations on this, not on the mean image.")
    ] = None,
    running: Running,
) -> None:
    """Draw the masks with which a metric mixes pixels, beside IMED's.

    Example: aimed masks model.h5 -o masks.png --at 14,14 --at 7,12
    """
    locations = [_location(text) for text in at or []]
    running.check(output, [*models, image], *options.FIGURES)
    from aimed_cli.cli.drawing import write_figure
    from aimed_cli.cli.inputs import load_model, read_one_image
    from aimed_cli.figures.masks import draw_masks

    fitted = [load_model(path) for path in models]
    for path, model in zip(models, fitted, strict=True):
        if model.identity_note:
            console.note(f"{path}: {model.identity_note}")
    background = read_one_image(str(image), fitted[0]) if image else None
    write_figure(draw_masks(fitted, layout, locations or None, background), output)
    console.say(f"Wrote {output}.")


def _location(text: str) -> tuple[int, int]:
    try:
        row, column = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"--at must be a row and a column, like 14,20, not {text!r}.") from None
    return row, column
