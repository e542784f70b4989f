"""The `aimed` command."""

import gc
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from io import TextIOWrapper
from types import FrameType
from typing import Annotated

from typer import Exit, Option, Typer

from aimed_cli import __version__
from aimed_cli.cli.wiring import as_command

PANELS = {
    "The main job": ("run", "fit", "transform", "distances", "masks"),
    "Search and classify": ("neighbors", "classify", "evaluate"),
    "Dissimilarity spaces": ("features", "embed"),
    "Look closer": ("explain", "plot", "info"),
}
COMMANDS = {name: panel for panel, names in PANELS.items() for name in names}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"aimed {__version__}")
        raise Exit


def _root(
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


def build_app(names: Iterable[str] = COMMANDS) -> Typer:
    app = Typer(
        name="aimed",
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        function = getattr(import_module(f"aimed_cli.cli.commands.{name}"), name)
        app.command(name, rich_help_panel=COMMANDS[name])(as_command(function))
    return app


def _stop(signal_number: int, frame: FrameType | None) -> None:
    sys.exit(128 + signal_number)


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)  # unwinds, and so removes unfinished output
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    # Imports make many objects and no garbage; collecting that often slows start-up by a fifth.
    gc.set_threshold(100_000)
    chosen = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_app(chosen or COMMANDS)(prog_name="aimed")
    finally:
        gc.freeze()
