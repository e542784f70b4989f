"""The `aimed` command. It takes charge of signals before it imports anything slow."""

import gc
import os
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typer import Typer

PANELS = {
    "The main job": ("run", "fit", "transform", "distances", "masks"),
    "Search and classify": ("neighbors", "classify", "evaluate"),
    "Dissimilarity spaces": ("features", "embed"),
    "Look closer": ("explain", "plot", "info"),
}
COMMANDS = {name: panel for panel, names in PANELS.items() for name in names}

STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def build_app(names: Iterable[str] = COMMANDS) -> "Typer":
    from typer import Typer

    from aimed_cli.cli.root import root
    from aimed_cli.cli.wiring import as_command

    app = Typer(
        name="aimed",
        callback=root,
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
    for number in STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)  # unwinds, and so removes unfinished output
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with 2>&-
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    # Imports make many objects and no garbage; collecting that often slows start-up by a fifth.
    gc.set_threshold(100_000)
    chosen = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_app(chosen or COMMANDS)(prog_name="aimed")
    finally:
        gc.freeze()
