"""Which array of a file holds the images, and which of its axes is which."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.io.array_files import archived_arrays
from aimed_cli.io.images.picture import Size
from aimed_cli.wording import size_text

CHANNEL_COUNTS = (1, 2, 3, 4)

# As a word of an array's name: images, x_train, test_images.
IMAGES_WORD = re.compile(r"(?<![a-z])(images?|imgs?|x|data)(?![a-z])", re.IGNORECASE)
LABELS_WORDS = ("labels", "label", "y", "targets", "target", "classes")
GROUPS_WORDS = ("groups", "group")

# An array of shape (H, W, 3) with a W above this is one colour image, not H thin gray ones.
TINY_SIDE = 8


@dataclass(frozen=True)
class ArrayLayout:
    size: Size
    n_channels: int = 1
    has_channels_first: bool = False
    is_single: bool = False
    notes: tuple[str, ...] = ()

    def samples(self, block: Array) -> Array:
        """Return stored rows in the shape (n, H, W, C)."""
        if self.has_channels_first:
            return block.transpose(0, 2, 3, 1)
        return block.reshape(len(block), *self.size, self.n_channels)


def choose_arrays(path: Path, key: str | None) -> tuple[str | None, str | None, str | None]:
    """Return the names of a .npz file's images, labels and groups; none for another file."""
    shapes = {name: header.shape for name, header in archived_arrays(path).items()}
    if not shapes:
        return None, None, None
    if key is None:
        stacks = [name for name, shape in shapes.items() if len(shape) >= 3]
        candidates = stacks or [name for name, shape in shapes.items() if len(shape) == 2]
        candidates = [name for name in candidates if IMAGES_WORD.search(name)] or candidates
        key = candidates[0] if len(candidates) == 1 else None
    if key is None or key not in shapes:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        largest = max(shapes, key=lambda name: math.prod(shapes[name]))
        raise AimedError(
            f"{path} holds the arrays {listed}. Name the one with the images, "
            f"as in '{path}#{largest}'."
        )
    others = {name.lower(): name for name in shapes if name != key}
    pattern = key if IMAGES_WORD.search(key) else "images"

    def beside(words: tuple[str, ...]) -> str | None:
        names = (IMAGES_WORD.sub(word, pattern).lower() for word in words)
        return next((others[name] for name in names if name in others), None)

    return key, beside(LABELS_WORDS), beside(GROUPS_WORDS)


def layout_of(source: str, shape: tuple[int, ...], expected: Size | None) -> ArrayLayout:
    """Work out the axes of an array. The `expected` size of its images settles any doubt."""
    match shape:
        case (height, width) if (height, width) == expected:
            return ArrayLayout((height, width), is_single=True)
        case (count, length):
            return _flat_layout(source, count, length, expected)
        case (height, width, channels) if (
            channels in CHANNEL_COUNTS
            and (width, channels) != expected
            and (width > TINY_SIDE or (height, width) == expected)
        ):
            note = f"Read {source}, of shape {shape}, as one image."
            return ArrayLayout((height, width), channels, is_single=True, notes=(note,))
        case (_, height, width):
            return ArrayLayout((height, width))
        case (_, channels, height, width) if channels in CHANNEL_COUNTS and (
            width not in CHANNEL_COUNTS or (height, width) == expected != (channels, height)
        ):
            return ArrayLayout((height, width), channels, has_channels_first=True)
        case (_, height, width, channels) if channels in CHANNEL_COUNTS:
            return ArrayLayout((height, width), channels)
    raise AimedError(
        f"{source} has the shape {shape}, but images need (N, H, W), (N, H, W, C) or "
        "(N, C, H, W), with at most 4 channels."
        + (" If it holds labels, give it as --labels." if len(shape) == 1 else "")
    )


def _flat_layout(source: str, count: int, length: int, expected: Size | None) -> ArrayLayout:
    side = math.isqrt(length)
    size = expected or (side, side)
    if length != math.prod(size) or not (expected or count != length):
        advice = "save" if expected else "give --size HxW for flattened gray images, or save"
        raise AimedError(
            f"{source} has the shape {(count, length)}, which could be one image or {count:,} "
            f"flattened ones. To tell which, {advice} it with the shape (N, H, W)."
        )
    note = f"Read each row of {source} as a flattened image of {size_text(size)}."
    return ArrayLayout(size, notes=(note,))
