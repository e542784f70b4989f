"""Figures as files."""

from pathlib import Path

from matplotlib.figure import Figure

from aimed_cli.errors import AimedError
from aimed_cli.figures.style import GAP, styled

# Dates are left out, so that the same figure gives the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


@styled
def save_figure(figure: Figure, path: Path, file_format: str) -> None:
    """Write the figure, cropped to its content, as "png", "pdf" or "svg"."""
    if file_format not in METADATA:
        raise AimedError(
            f"A figure cannot be saved as {file_format!r}; choose from {', '.join(METADATA)}."
        )
    figure.savefig(
        path,
        format=file_format,
        metadata=METADATA[file_format],
        bbox_inches="tight",
        pad_inches=GAP,
    )
