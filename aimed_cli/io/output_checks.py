"""Refusing an output before any work is done for it."""

import os
import sys
from collections.abc import Callable, Iterable
from io import BytesIO, TextIOWrapper
from pathlib import Path

from aimed_cli.errors import AimedError
from aimed_cli.io.output import nearest_folder
from aimed_cli.io.suffixes import suffix_of


def check_output(
    path: Path,
    inputs: Iterable[str | Path | None],
    overwrite: bool,
    check_folder: Callable[[Path], None] | None = None,
) -> None:
    """Refuse, before any work, an output that must not or cannot be written.

    The output is a folder if there is a `check_folder`, which vets an existing one's contents.
    """
    target = _resolved(path)
    inputs = list(inputs)
    for source in (Path(given) for given in inputs if given and given != "-"):
        if _resolved(source).is_relative_to(target) or (
            target.exists() and source.exists() and target.samefile(source)
        ):
            raise AimedError(f"Writing {path} would replace the input {source}; choose another -o.")
        is_image = check_folder or suffix_of(target) == ".png"
        if is_image and target.is_relative_to(_resolved(source)):
            raise AimedError(
                f"{path} is inside the input folder {source}, where later runs would read it as "
                "input; choose an -o outside it."
            )
    parent = nearest_folder(path)
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise AimedError(f"Cannot write {path}: {parent} is not a folder that you may write in.")
    if not target.exists():
        return
    if not (target.is_dir() if check_folder else target.is_file()):
        wanted = "folder" if check_folder else "file"
        raise AimedError(f"{path} exists and is not a {wanted}; choose another -o.")
    if check_folder:
        if target == Path.cwd():
            raise AimedError("The output folder cannot be the current one; choose another -o.")
        if not any(target.iterdir()):
            return
        check_folder(path)
    if not overwrite:
        raise AimedError(f"{path} already exists; add --overwrite to replace it.")
    for piped in _piped_paths() if "-" in inputs else ():
        if Path(os.path.realpath(piped)).is_relative_to(target):
            raise AimedError(f"Writing {path} would replace the input {piped}; choose another -o.")


def _piped_paths() -> list[str]:
    """Look at the paths on standard input, and leave them there for the reader."""
    if sys.stdin.isatty():
        return []
    data = sys.stdin.buffer.read()
    sys.stdin = TextIOWrapper(BytesIO(data))
    paths = data.split(b"\0") if b"\0" in data else data.splitlines()
    return [os.fsdecode(path) for path in paths if path]


def _resolved(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if any(part.is_symlink() for part in (real, *real.parents)):
        raise AimedError(f"{path} leads to a symbolic link that points to itself; remove that.")
    return real
