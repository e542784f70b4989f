"""What a user may ask of the reader."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aimed_cli.choices import Color, Precision, Resize
from aimed_cli.metric.preprocessing import Preprocessing


@dataclass(frozen=True)
class ReadOptions:
    size: tuple[int, int] | Literal["native"] | None = None  # height, width
    color: Color = Color.GRAY
    resize: Resize = Resize.STRETCH
    capped: bool = True  # whether large images of one size are shrunk to a working size
    precision: Precision = Precision.FLOAT32
    skip_bad: bool = False
    null: bool = False  # whether paths on standard input end in NUL
    labels: Path | None = None
    no_labels: bool = False
    groups: str | None = None  # a column of the `labels` table
    # Features are defined at one size, so resizing is no news, and on each set's own scale.
    for_features: bool = False

    def chooses_size(self, like: Preprocessing | None) -> bool:
        return like is None and self.size is None
