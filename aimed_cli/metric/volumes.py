"""IMED's transform without a model, for arrays with any number of axes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from aimed_cli.compute.arrays import float_type
from aimed_cli.compute.device import Array, to_device, to_host
from aimed_cli.compute.rows import row_size, rows_per_block, spans
from aimed_cli.compute.workers import map_threads
from aimed_cli.errors import AimedError
from aimed_cli.metric.arrays import as_numbers
from aimed_cli.metric.imed import sigma_per_axis, smooth
from aimed_cli.metric.preprocessing import as_unit


def imed_transform(volume: ArrayLike, sigma: float | Sequence[float] = 1.0) -> Array:
    """Return G^½ applied to a signal, an image or a volume (Li and Lu, eq. 5).

    `sigma` is one width for all axes, or one for each. Axes of width 0 are left alone,
    so `(0, 1, 1)` transforms a stack of images. bool, uint8 and uint16 are scaled to 0-1, and
    other numbers taken as they are. The result is float32, or float64 if the input needs it.

    >>> imed_transform(np.ones((4, 5, 6)), sigma=(1, 1, 2)).shape
    (4, 5, 6)
    """
    array = as_numbers(volume)
    widths = np.ravel(sigma).tolist()
    if not array.ndim or not array.size or len(widths) not in (1, array.ndim):
        raise AimedError(
            f"Cannot transform an array of shape {array.shape} with sigma {sigma}; it must not be "
            "empty, and needs one sigma, or one for each axis."
        )
    if not any(widths):
        raise AimedError("sigma must be positive on at least one axis.")
    widths *= array.ndim // len(widths)
    smoothed = [width for width in widths if width]
    per_axis = sigma_per_axis(smoothed, len(smoothed))

    order = sorted(range(array.ndim), key=lambda axis: bool(widths[axis]))  # smoothed axes last
    moved = array.transpose(order)
    stack = moved.reshape(-1, *moved.shape[-len(smoothed) :])
    result = np.empty(stack.shape, float_type(array))

    def fill(span: slice) -> None:
        if array.dtype.kind == "f" and not np.isfinite(stack[span]).all():
            raise AimedError("The array has values that are NaN or infinite; replace them.")
        result[span] = to_host(smooth(as_unit(to_device(stack[span]), result.dtype), per_axis))

    step = rows_per_block(5 * result.itemsize * row_size(stack))
    list(map_threads(fill, spans(len(stack), step)))
    return result.reshape(moved.shape).transpose([order.index(axis) for axis in range(array.ndim)])
