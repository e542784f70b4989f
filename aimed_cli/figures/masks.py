"""The masks of several metrics side by side, as in Li and Lu's Figs. 2, 3 and 8."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import AsinhNorm, ListedColormap
from matplotlib.figure import Figure

from aimed_cli.choices import Layout, Metric
from aimed_cli.compute.device import Array
from aimed_cli.errors import AimedError
from aimed_cli.figures.gallery import Cell, Gallery, picture_size
from aimed_cli.figures.locations import Location, telling_locations
from aimed_cli.figures.style import INK, ORANGE, SIGNED, add_color_bar, styled, with_heading
from aimed_cli.figures.text import number
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import as_unit

SIDES = {Layout.GRID: 0.85, Layout.OVERLAY: 1.25, Layout.FULL: 1.35}
MOST_LOCATIONS = 40

# The paper's 7×7 masks reach this far from their pixel.
GRID_REACH = 3

# In an image longer than this, a mask of a few pixels would be a speck. The view then closes in
# on the weights above a share of the largest, but keeps some of the surroundings.
LONGEST_UNZOOMED = 128
VISIBLE_SHARE = 0.01
LEAST_REACH = 12

# A mask's own pixel dwarfs the rest, so colours are linear only up to about this share of it.
LINEAR_SHARE = 0.05
TICKS = (-1, -0.3, -0.1, 0, 0.1, 0.3, 1)
UNDERLAY_OPACITY = 0.3
OUTSIDE_COLOR = "#c4c4c4"

PLUS = {"marker": "+", "ms": 8, "mec": ORANGE, "mew": 1.2, "clip_on": False}
RING = {"marker": "o", "ms": 17, "mec": INK, "mew": 0.55, "mfc": "none"}


@dataclass(frozen=True)
class View:
    """The part of the image that is shown for one location. It may pass the image's edge."""

    location: Location
    corner: Location
    shape: tuple[int, int]

    def of(self, image: Array) -> Array:
        """Return this part of an image, NaN outside it."""
        rows, cols = (
            start + np.arange(n) for start, n in zip(self.corner, self.shape, strict=True)
        )
        part = image.take(rows, 0, mode="clip").take(cols, 1, mode="clip").astype(float)
        part[(rows < 0) | (rows >= image.shape[0])] = np.nan
        part[:, (cols < 0) | (cols >= image.shape[1])] = np.nan
        return part


@styled
def draw_masks(
    models: Sequence[Model],
    layout: Layout,
    locations: Sequence[Location] | None = None,
    image: Array | None = None,
) -> Figure:
    """Draw IMED's and each model's masks at the (row, column) `locations`.

    They are marked on `image`, prepared pixels of the models' size, or else on the mean image.
    """
    size = _common_size(models)
    imed = models[0].as_imed()
    models = [imed, *(m for m in models if (m.metric, m.sigma) != (Metric.IMED, imed.sigma))]
    backdrop = imed.mean_image if image is None else as_unit(image, float)
    if not locations:
        corner_and_centre = sorted({(0, 0), (size[0] // 2, size[1] // 2)})
        is_full = layout is Layout.FULL
        locations = corner_and_centre if is_full else telling_locations(imed.mean_image)
    if len(locations) > MOST_LOCATIONS:
        raise AimedError(
            f"A figure holds at most {MOST_LOCATIONS} locations, not {len(locations):,}; "
            "spread them over several figures."
        )

    whole = layout is Layout.OVERLAY
    masks = [[model.mask(*place, whole=whole) for model in models] for place in locations]
    views = [_view(layout, *pair) for pair in zip(locations, masks, strict=True)]
    cells = _cells(layout, size, views, len(models))
    colors = _weight_colors(see_through=whole)
    for (locator, *panels), view, at_location in zip(cells, views, masks, strict=True):
        locator.photograph(backdrop)
        locator.mark(locator.point(*view.location, size), INK, **PLUS)
        for panel, mask in zip(panels, at_location, strict=True):
            if whole:
                panel.photograph(view.of(backdrop), alpha=UNDERLAY_OPACITY)
            _draw_mask(panel, mask, view, colors, circled=layout is not Layout.GRID)

    label_model, label_location = Cell.label_beside, Cell.label_above
    if layout is Layout.FULL:
        label_model, label_location = label_location, label_model
    labels = [["Mean image" if image is None else "Image"]]
    labels += [[model.metric.caption, *parameters_of(model)] for model in models]
    for cell, label in zip(cells[0], labels, strict=True):
        # Above the columns, blank lines keep the names level.
        blanks = max(map(len, labels)) - len(label) if layout is Layout.FULL else 0
        label_model(cell, *label, *[""] * blanks)
    zoomed = layout is not Layout.GRID and any(view.shape != size for view in views)
    for (cell, *_), view in zip(cells, views, strict=True):
        extent = ["{}×{} shown".format(*view.shape)] if zoomed else []
        label_location(cell, "({}, {})".format(*view.location), *extent)

    figure = cells[0][0].gallery.figure
    bar = add_color_bar(figure, _weight_colors(), "weight ÷ the mask's peak")
    bar.set_ticks(TICKS, labels=[number(tick) for tick in TICKS])
    bar.minorticks_off()
    return with_heading(figure, *_heading(layout, zoomed))


def parameters_of(model: Model) -> list[str]:
    """Return the model's parameters as short lines."""
    lines = []
    if model.sigma:
        lines.append("σ = " + " × ".join(map(number, dict.fromkeys(model.sigma))))
    if model.eta:
        lines.append(f"η = {number(model.eta)}")
    if model.mass:
        lines.append(f"mass {number(model.mass)}")
    if model.window:
        lines.append(f"window {model.window}")
    return lines


def _common_size(models: Sequence[Model]) -> tuple[int, int]:
    sizes = list(dict.fromkeys(model.preprocessing.size for model in models))
    if len(sizes) > 1:
        found = " and ".join(f"{height}×{width}" for height, width in sizes)
        raise AimedError(
            f"Masks side by side need models of one size, and these are {found}; "
            "fit them with the same --size."
        )
    return sizes[0]


def _view(layout: Layout, location: Location, masks: list[Array]) -> View:
    row, col = location
    height, width = masks[0].shape
    if layout is Layout.GRID:
        side = 2 * GRID_REACH + 1
        return View(location, (row - GRID_REACH, col - GRID_REACH), (side, side))
    if max(height, width) <= LONGEST_UNZOOMED:
        return View(location, (0, 0), (height, width))
    visible = np.any([np.abs(m) >= VISIBLE_SHARE * np.abs(m).max() for m in masks], axis=0)
    reach = max(LEAST_REACH, int(np.abs(np.argwhere(visible) - location).max()))
    down, across = min(2 * reach + 1, height), min(2 * reach + 1, width)
    corner = min(max(row - reach, 0), height - down), min(max(col - reach, 0), width - across)
    return View(location, corner, (down, across))


def _cells(
    layout: Layout, size: tuple[int, int], views: list[View], n_models: int
) -> list[list[Cell]]:
    """Return, for each location, the place of the image and then of each model's mask."""
    side = SIDES[layout]
    sizes = np.array(
        [[picture_size(shape, side) for shape in [size, *[v.shape] * n_models]] for v in views]
    )
    by_rows = layout is Layout.FULL
    table = sizes if by_rows else sizes.transpose(1, 0, 2)
    widths = np.maximum(table[..., 0].max(axis=0), side)
    # A row is at least as high as the label beside it.
    heights = np.maximum(table[..., 1].max(axis=1), SIDES[Layout.GRID] * 0.7)
    gallery = Gallery(widths.tolist(), heights.tolist(), caption_lines=1)
    return [
        [gallery.cell(*((i, j) if by_rows else (j, i)), tuple(pair)) for j, pair in enumerate(line)]
        for i, line in enumerate(sizes)
    ]


def _weight_colors(*, see_through: bool = False) -> ScalarMappable:
    """Return red for positive and blue for negative weights, fading out near 0 if asked."""
    steps = np.linspace(-1, 1, 255)
    colors = colormaps[SIGNED]((steps + 1) / 2)
    if see_through:
        colors[:, 3] = np.minimum(1, 4 * np.abs(steps))
    return ScalarMappable(
        AsinhNorm(LINEAR_SHARE, -1, 1), ListedColormap(colors).with_extremes(bad=OUTSIDE_COLOR)
    )


def _draw_mask(
    cell: Cell, mask: Array, view: View, colors: ScalarMappable, *, circled: bool
) -> None:
    peak = float(np.abs(mask).max())
    cell.paint(view.of(mask) / (peak or 1), colors)
    cell.outline()
    cell.caption(f"peak {number(peak)}")
    if circled:
        (row, col), (top, left) = view.location, view.corner
        cell.mark(cell.point(row - top, col - left, view.shape), "white", **RING)


def _heading(layout: Layout, zoomed: bool) -> tuple[str, ...]:
    if layout is Layout.GRID:
        return (
            "Masks of each metric's last step",
            "The weights of the 7×7 pixels around each + (row, column).",
        )
    step = "whole transform" if layout is Layout.OVERLAY else "last step"
    return (
        f"Masks of each metric's {step}",
        "The weights with which all pixels make the circled one (row, column).",
        "Views are zoomed to where weights pass 1% of the peak." if zoomed else "",
    )
