"""Figures as files."""

from io import BytesIO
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
    drawn = BytesIO()  # The PDF writer hides a full disk behind an error of its own.
    figure.savefig(
        drawn,
        format=file_format,
        metadata=METADATA[file_format],
        bbox_inches="tight",
        pad_inches=GAP,
    )
    path.write_bytes(drawn.getbuffer())
