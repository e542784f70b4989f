"""What `aimed` takes and says without a command."""

from typing import Annotated

from typer import Exit, Option

from aimed_cli import __version__


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"aimed {__version__}", flush=True)
        raise Exit


def root(
    version: Annotated[
        bool,
        Option(
            "--version",
            metavar="",
            callback=_print_version,
            is_eager=True,
            help="Print the version.",
        ),
    ] = False,
) -> None:
    """Compare images with adaptive image Euclidean distances.

    Start with: aimed run photos -o results
    """
