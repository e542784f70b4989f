"""Outputs that appear whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aimed_cli.compute.memory import format_bytes
from aimed_cli.errors import AimedError

UNFINISHED = ".aimed-unfinished-"


def nearest_folder(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if parent.exists())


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
    was and nothing that looks finished.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    workspace = target.with_name(UNFINISHED + secrets.token_hex(6))
    workspace.mkdir()
    try:
        draft = workspace / "new"
        yield draft
        _replace(draft, target, workspace / "old")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AimedError(f"Cannot write {path}: {os.strerror(error.errno)}.") from error
    finally:
        with suppress(OSError):
            shutil.rmtree(workspace)


def _replace(draft: Path, target: Path, aside: Path) -> None:
    if draft.is_dir() and target.is_dir():
        target.rename(aside)
    draft.replace(target)
