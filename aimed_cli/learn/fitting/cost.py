"""What a fit will take, so that one too large is refused before it starts."""

import math

from aimed_cli.choices import Metric, Precision
from aimed_cli.compute.linalg import LARGEST_ORDER
from aimed_cli.compute.memory import format_bytes
from aimed_cli.compute.resources import current, require_memory
from aimed_cli.errors import AimedError
from aimed_cli.learn.fitting.settings import Settings
from aimed_cli.wording import size_text

# Core-seconds for a root of order 10,000 on a recent server processor, roughly.
ROOT_CORE_SECONDS = {Precision.FLOAT32: 45, Precision.FLOAT64: 150}


def fit_bytes(settings: Settings, n_pixels: int, n_samples: int) -> int:
    """Return the peak size of the matrices of an AIMED-D or AIMED-C fit."""
    itemsize = settings.itemsize
    if settings.window:
        n_offsets = (2 * settings.window - 1) ** 2 // 2 + 1
        return n_pixels * (n_offsets * (8 + itemsize) + 2 * settings.window**2 * itemsize)
    # The moments are held twice while they are smoothed; the solver needs three matrices.
    return max(16 * min(n_samples, n_pixels), 3 * itemsize * n_pixels) * n_pixels


def fit_seconds(settings: Settings, n_pixels: int) -> float:
    """Return a rough time for the root, which is nearly all of a long fit."""
    if settings.window or not settings.metric.has_kernel:
        return 0.0
    # Parts of it are serial or wait on memory, so it gains little from many cores.
    cores = min(current().jobs, 4)
    return ROOT_CORE_SECONDS[settings.precision] * (n_pixels / 10_000) ** 3 / cores


def require_feasible(settings: Settings, size: tuple[int, int], n_samples: int = 2) -> None:
    if not settings.metric.has_kernel:
        return
    n_pixels = math.prod(size)
    needed = fit_bytes(settings, n_pixels, n_samples)
    job = f"{settings.metric.caption} at {size_text(size)}"
    way_out = f"Use --size {_largest_size(settings, size, n_samples)} or smaller"
    if not settings.window:
        way_out += ", --window 7 or --metric imed"
        if n_pixels > LARGEST_ORDER:
            raise AimedError(
                f"{job} would need {format_bytes(needed)} of memory, and has more than the "
                f"{LARGEST_ORDER:,} pixels that the exact metric allows. {way_out}."
            )
    require_memory(needed, job, way_out)


def _largest_size(settings: Settings, size: tuple[int, int], n_samples: int) -> str:
    height, width = map(float, size)
    while height * width > 1 and (
        fit_bytes(settings, int(height * width), n_samples) > current().memory
        or (not settings.window and height * width > LARGEST_ORDER)
    ):
        height, width = max(1, 0.97 * height), max(1, 0.97 * width)
    return f"{int(height)}x{int(width)}"


def needs_small_images(settings: Settings) -> bool:
    """Whether the fit may form a matrix over all pairs of pixels."""
    return not settings.window and (settings.metric.has_kernel or settings.metric is Metric.AUTO)
