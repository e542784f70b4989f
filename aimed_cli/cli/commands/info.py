import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aimed_cli.wording import printable


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def info(
    file: Annotated[Path, Argument(metavar="FILE", help="Any .h5 file that aimed wrote.")],
    output_format: Annotated[
        Format, Option("--format", help="For people or programs.")
    ] = Format.TEXT,
) -> None:
    """Tell what a stage file holds and how it was made.

    Example: aimed info model.h5 --format json
    """
    from aimed_cli.io.stages.summary import summary_of

    facts = summary_of(file)
    if output_format is Format.JSON:
        print(json.dumps(facts, indent=2, default=str))
        return
    lines = list(_lines(facts, ""))
    width = max(len(name) for name, _ in lines)
    for name, value in lines:
        print(printable(f"{name:{width}}  {value}".rstrip()))


def _lines(facts: dict[str, Any], indent: str) -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        if isinstance(value, dict) and "dtype" in value:
            yield indent + name, f"{' × '.join(f'{n:,}' for n in value['shape'])} {value['dtype']}"
        elif isinstance(value, dict):
            yield indent + name, ""
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield from (("" if at else indent + name, text) for at, text in enumerate(value))
        else:
            items = value if isinstance(value, list) else [value]
            yield (
                indent + name,
                ", ".join(f"{v:.6g}" if type(v) is float else str(v) for v in items),
            )
