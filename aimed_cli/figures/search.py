"""The settings that tuning tried, as a table of errors."""

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from aimed_cli.choices import Metric
from aimed_cli.figures.style import (
    INK,
    SIGNED,
    add_color_bar,
    blank,
    clipped_ends,
    figure_of,
    styled,
    with_heading,
    write_in_cell,
)
from aimed_cli.figures.text import number
from aimed_cli.metric.model import Search

CELL_WIDTH, CELL_HEIGHT = 0.52, 0.2

# η follows from σ and the mass. Any other column is a parameter, and tells rows apart.
NOT_IN_ROWS = ("metric", "error", "sigma", "eta")
SYMBOLS = {"ridge": "λ ="}
SWITCHES = ("unit_length",)

# Errors within this many points of Euclidean's never take the strongest colours.
LEAST_RANGE = 1.0


@styled
def draw_search(search: Search) -> Figure:
    """Draw a column for each σ and a row for each metric and value of its other parameters."""
    table = search.table
    settings = [_setting(search, trial) for trial in range(len(table["error"]))]
    parameters = [values for name, values in table.items() if name not in NOT_IN_ROWS]
    _, first_trial, metric_of = np.unique(table["metric"], return_index=True, return_inverse=True)
    order = np.lexsort([*parameters, first_trial[metric_of]])
    rows = list(dict.fromkeys(settings[trial] for trial in order))
    sigmas, column_of = np.unique(np.nan_to_num(table["sigma"]), return_inverse=True)
    row_of = [rows.index(setting) for setting in settings]
    errors = np.full((len(rows), len(sigmas)), np.nan)
    errors[row_of, column_of] = 100 * table["error"]

    euclidean = 100 * search.euclidean_error
    gain = max(euclidean - np.nanmin(errors), LEAST_RANGE)
    axes = blank(CELL_WIDTH * len(sigmas), CELL_HEIGHT * len(rows))
    norm = CenteredNorm(euclidean, gain)
    picture = axes.imshow(errors, SIGNED, norm, aspect="auto", interpolation="none")
    for (row, column), error in np.ndenumerate(errors):
        if not np.isnan(error):
            write_in_cell(picture, column, row, error, f"{error:.1f}")
    corner = column_of[search.chosen] - 0.5, row_of[search.chosen] - 0.5
    for color, width in (("white", 3.5), (INK, 1.5)):
        frame = Rectangle(corner, 1, 1, fill=False, ec=color, lw=width, clip_on=False, zorder=4)
        axes.add_artist(frame)

    axes.set_xticks(range(len(sigmas)), [number(sigma) if sigma else "none" for sigma in sigmas])
    axes.set_yticks(range(len(rows)), [", ".join(row) for row in rows])
    axes.set_xlabel("σ (pixels)")
    axes.tick_params(length=0, pad=5)
    axes.spines[:].set_visible(False)
    for row in range(1, len(rows)):
        if rows[row][0] != rows[row - 1][0]:
            axes.axhline(row - 0.5, color=INK, lw=0.6)

    figure = figure_of(axes)
    bar = add_color_bar(
        figure, picture, "error (%), with Euclidean's marked", extend=clipped_ends(picture)
    )
    bar.ax.axhline(euclidean, color=INK, lw=1)
    bar.ax.set_ylim(bottom=max(0, euclidean - gain))
    metric, *others = settings[search.chosen]
    sigma = sigmas[column_of[search.chosen]]
    chosen = ", ".join([metric, *([f"σ = {number(sigma)}"] if sigma else []), *others])
    return with_heading(
        figure,
        "The search for parameters",
        f"The framed choice is {chosen}: {search.error:.1%} error, against",
        f"{search.euclidean_error:.1%} for Euclidean distance. Blue is better than that, and red",
        f"worse. Errors are from {search.scheme}.",
    )


def _setting(search: Search, trial: int) -> tuple[str, ...]:
    """Return the trial's metric, and its parameters other than σ, in words."""
    words = [Metric(search.table["metric"][trial]).caption]
    for name, values in search.table.items():
        if name in NOT_IN_ROWS or np.isnan(values[trial]) or not values[trial]:
            continue
        phrase = SYMBOLS.get(name, name.replace("_", " "))
        words.append(phrase if name in SWITCHES else f"{phrase} {number(values[trial])}")
    return tuple(words)
