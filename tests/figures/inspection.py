"""What a figure shows, read back from its artists."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text

from aimed_cli.figures.style import styled


def pictures(figure):
    return [np.ma.filled(image.get_array(), np.nan) for image in figure.axes[0].images]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def heading(figure):
    """Return the title, and then the sentences under it."""
    return " ".join(text.get_text() for text in reversed(figure.texts))


def tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@styled
def overlapping_texts(figure):
    """Draw the figure, and return the pairs of texts that cover each other."""
    drawn = {}
    figure.draw_without_rendering()
    # Only drawing tells which tick labels are in use.
    for text in figure.findobj(Text):
        text.draw = lambda renderer, text=text: drawn.update(
            {text: text.get_window_extent(renderer)}
        )
    figure.draw_without_rendering()
    boxes = [
        (text.get_text(), box.padded(-1))
        for text, box in drawn.items()
        if text.get_visible() and text.get_text()
    ]
    return [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
