"""Outputs that appear whole or not at all."""

import ctypes
import errno
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from pathlib import Path

from aimed_cli.compute.memory import format_bytes
from aimed_cli.errors import AimedError

UNFINISHED = f".aimed-unfinished-{platform.node()}-"

# File browsers leave these in any folder that they have shown.
BROWSER_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})

# From Linux's renameat2(2).
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def check_output(
    path: Path,
    inputs: Iterable[str | Path | None],
    overwrite: bool,
    check_folder: Callable[[Path], None] | None = None,
) -> None:
    """Refuse, before any work, an output that must not or cannot be written.

    The output is a folder if there is a `check_folder`, which vets an existing one's contents.
    """
    target, inputs = _resolved(path), list(inputs)
    for source in (Path(given) for given in inputs if given and given != "-"):
        if _resolved(source).is_relative_to(target) or (
            target.exists() and source.exists() and target.samefile(source)
        ):
            raise AimedError(f"Writing {path} would replace the input {source}; choose another -o.")
        is_image = check_folder or target.suffix.lower() == ".png"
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


def nearest_folder(path: Path) -> Path:
    target = path.resolve()
    return next((parent for parent in target.parents if parent.exists()), target)


def require_disk(path: Path, size: float) -> None:
    """Refuse at once an output of about `size` bytes that its disk cannot hold."""
    free = shutil.disk_usage(nearest_folder(path)).free
    if size > free:
        raise AimedError(
            f"{path} would take {format_bytes(size)}, and its disk has {format_bytes(free)} free. "
            "Free some space, or write it elsewhere."
        )


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder, which then takes the place of `path`.

    The work happens in a hidden sibling folder, so a killed run leaves the earlier output as it
    was and nothing that looks finished. The next run there clears that folder away.
    """
    target = path.resolve()
    workspace = target.with_name(f"{UNFINISHED}{os.getpid()}-{os.urandom(4).hex()}")
    draft = workspace / "draft"
    try:
        _clear_abandoned(target.parent)
        workspace.mkdir(parents=True)
        yield draft
        if draft.is_dir():
            _replace_folder(draft, target)
        else:
            draft.replace(target)
    except AimedError as error:
        error.args = (str(error).replace(str(draft), str(path)),)
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AimedError(f"Cannot write {path}: {os.strerror(error.errno)}.") from error
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


def _replace_folder(draft: Path, target: Path) -> None:
    try:
        draft.rename(target)
    except OSError:
        if not target.is_dir():
            raise
        if not _exchange(draft, target):
            # Set aside in plain view, where it survives a kill between the two renames.
            aside = target.with_name(f"{target.name}.replaced-{os.urandom(4).hex()}")
            target.rename(aside)
            draft.rename(target)
            aside.rename(draft)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    paths = (AT_FDCWD, bytes(first), AT_FDCWD, bytes(second))
    return rename is not None and not rename(*paths, RENAME_EXCHANGE)


def _clear_abandoned(folder: Path) -> None:
    for workspace in folder.glob(f"{UNFINISHED}*"):
        import psutil

        owner, *rest = workspace.name.removeprefix(UNFINISHED).split("-")
        if owner.isdigit() and len(rest) == 1 and not psutil.pid_exists(int(owner)):
            shutil.rmtree(workspace, ignore_errors=True)
