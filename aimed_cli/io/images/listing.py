"""Which files to read, under which names and in which order."""

import os
import re
import stat
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from aimed_cli.errors import AimedError
from aimed_cli.io.export.manifest import MANIFEST
from aimed_cli.io.labels.assign import shared_folder
from aimed_cli.wording import counted, natural_key

HIDDEN = re.compile(r"(?:\A|/)(?:\.(?!\.?/)|(?:__MACOSX|@eaDir)(?:/|\Z))")


@dataclass
class Listing:
    root: str  # absolute; `os.path.join(root, name)` is a file's path
    names: list[str] = field(default_factory=list)
    is_folder: bool = False
    unreadable: dict[str, str] = field(default_factory=dict)
    n_hidden: int = 0
    notes: list[str] = field(default_factory=list)


def list_file(path: Path) -> Listing:
    return Listing(str(path.parent.resolve()), [path.name])


def list_folder(root: Path) -> Listing:
    """List a tree. Links are followed, but no folder is entered twice."""
    listing = Listing(str(root.resolve()), is_folder=True)
    files: dict[str, list[str]] = {}
    entered = set(Path(listing.root).parents)
    waiting = deque([""])
    n_repeated = 0
    while waiting:
        prefix = waiting.popleft()
        folder = Path(listing.root, prefix).resolve()
        if folder in entered:
            n_repeated += 1
            continue
        entered.add(folder)
        try:
            files[prefix], subfolders = _look_into(folder, listing)
        except OSError as error:
            listing.unreadable[prefix or "."] = error.strerror or str(error)
            continue
        for entry in sorted(subfolders, key=lambda entry: entry.name):
            # Links wait until last, so that a folder goes by its own name if it has one here.
            (waiting.append if entry.is_symlink() else waiting.appendleft)(f"{prefix}{entry.name}/")

    for prefix in sorted(files, key=lambda prefix: [*map(natural_key, prefix.split("/"))]):
        listing.names += [prefix + name for name in sorted(files[prefix], key=natural_key)]
    if n_repeated:
        listing.notes.append(f"Skipped {counted(n_repeated, 'link')} to folders already read.")
    return listing


def list_standard_input(null: bool) -> Listing:
    """List the paths on standard input in the order given. Folders among them are passed over."""
    if sys.stdin.isatty():
        raise AimedError("- reads paths from a pipe, as in: find photos -print0 | aimed ... -0 -")
    data = sys.stdin.buffer.read()
    if b"\0" in data and not null:
        raise AimedError("The paths on standard input are separated by NUL; add -0.")
    if null and b"\n" in data and b"\0" not in data:
        raise AimedError("The paths on standard input are on lines, not NUL-separated; drop -0.")
    paths = data.split(b"\0") if null else data.removeprefix(b"\xef\xbb\xbf").splitlines()
    given = [os.fsdecode(path).replace(os.sep, "/").removeprefix("./") for path in paths if path]
    names = [name for name in dict.fromkeys(given) if not _is_passed_over(name)]

    listing = Listing(str(Path.cwd()))
    start = len(shared_folder(names))
    listing.names = [name for name in names if not HIDDEN.search(name[start:])]
    listing.n_hidden = len(names) - len(listing.names)
    if n_repeated := len(given) - len(set(given)):
        listing.notes.append(f"Skipped {counted(n_repeated, 'repeated path')}.")
    return listing


def _look_into(folder: Path, listing: Listing) -> tuple[list[str], list[os.DirEntry[str]]]:
    files, subfolders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] in "._@" and HIDDEN.match(entry.name):
                listing.n_hidden += 1
            elif entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
                files.append(entry.name)  # to be reported by name when it fails to open
            elif entry.is_dir():
                subfolders.append(entry)
            elif entry.is_file() and entry.name != MANIFEST:
                files.append(entry.name)
    return files, subfolders


def _is_passed_over(name: str) -> bool:
    """Whether `name` is a folder, a pipe, a device or a manifest. A missing file is reported."""
    try:
        return not stat.S_ISREG(os.stat(name).st_mode) or name.endswith(MANIFEST)  # noqa: PTH116
    except OSError:
        return False
