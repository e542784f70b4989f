"""Folders of results, which may be replaced only while they hold nothing of the user's."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aimed_cli.errors import AimedError
from aimed_cli.io.output import BROWSER_FILES, staged
from aimed_cli.io.output_checks import check_output

LISTING = ".aimed-results"


def check_results_folder(path: Path, inputs: Iterable[str | Path | None], overwrite: bool) -> None:
    check_output(path, inputs, overwrite, _require_only_results)


@contextmanager
def results_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill with files, which then takes the place of `path` as a whole."""
    with staged(path) as draft:
        draft.mkdir()
        yield draft
        (draft / LISTING).write_text("".join(f"{file.name}\n" for file in sorted(draft.iterdir())))
        _require_only_results(path)  # the user may have put something there meanwhile


def _require_only_results(path: Path) -> None:
    listing = path / LISTING
    ours = {LISTING, *listing.read_text().splitlines()} if listing.is_file() else set()
    for entry in sorted(path.iterdir()) if path.is_dir() else ():
        if entry.name not in ours | BROWSER_FILES or not entry.is_file():
            raise AimedError(
                f"{path} holds {entry.name}, which is not among the results that aimed wrote "
                "there, so it will not be replaced. Move that away, or choose another -o."
            )
