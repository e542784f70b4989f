"""The matrix K of AIMED-D and AIMED-C (eqs. 12-22): k = exp(−η·δ/2σ²) / 2πσ²."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from aimed_cli.choices import Metric
from aimed_cli.compute.device import Array, array_module
from aimed_cli.compute.rows import rows_per_block, spans
from aimed_cli.compute.workers import map_threads
from aimed_cli.metric.moments import Moments

# A pixel whose norm is under one gray level of the brightest has no meaningful cosine.
BLANK_BELOW = 1 / 255

# Two pixels this alike, relative to their size, differ only by the rounding of S.
ROUNDING = 1e-13

# e^-40 is below any rounding. Smaller entries would become subnormal, which is slow.
LOWEST_EXPONENT = -40.0

# Relative, and about what float32 sums of affinities can tell apart.
MASS_TOLERANCE = 1e-5


def dissimilarity(
    metric: Metric, products: Array, own: Array, other: Array, largest: float, n_samples: int
) -> Array:
    """Return δ_ij from S_ij, S_ii, S_jj and the largest S_kk (eq. 12, squared, or eq. 19)."""
    xp = array_module(products)
    if metric is Metric.AIMED_D:
        squares = own + other
        apart: Array = squares - 2 * products
        apart *= (apart > ROUNDING * squares) / n_samples**2
        return apart
    # A blank pixel is at 0 from other blank ones and at 1 from the rest.
    floor = max(BLANK_BELOW**2 * largest, float(np.finfo(float).tiny))
    own_blank, other_blank = own < floor, other < floor
    delta: Array = products * (~own_blank / xp.sqrt(xp.maximum(own, floor)))
    delta *= ~other_blank / xp.sqrt(xp.maximum(other, floor))
    xp.subtract(1, delta, out=delta)
    delta *= (delta > ROUNDING) & ~(own_blank & other_blank)
    return delta


def dissimilarity_matrix(metric: Metric, moments: Moments, dtype: DTypeLike) -> Array:
    """Return δ for all pixel pairs, from the moments of the smoothed images."""
    squares = moments.diagonal()
    largest = float(squares.max())
    n_pixels = len(squares)
    delta: Array = array_module(squares).empty((n_pixels, n_pixels), dtype)

    def fill(span: slice) -> None:
        delta[span] = dissimilarity(
            metric, moments.rows(span), squares[span, None], squares, largest, moments.n_samples
        )

    _for_row_blocks(fill, delta)
    return delta


def variance_of(sigma: tuple[float, ...]) -> float:
    """Return σ², with the geometric mean standing for a σ that differs by axis."""
    return math.prod(sigma)


def affinity(delta: Array, eta: float, sigma: tuple[float, ...]) -> Array:
    """Return exp(−η·δ/2σ²)."""
    xp = array_module(delta)
    # Within these limits no product overflows, and an infinite δ stays infinite.
    limit = math.sqrt(np.finfo(delta.dtype).max)
    rate = min(max(eta / (2 * variance_of(sigma)), 1 / limit), limit)
    result: Array = delta * -rate
    xp.maximum(result, LOWEST_EXPONENT, out=result)
    xp.exp(result, out=result)
    return result


def into_kernel(delta: Array, eta: float, sigma: tuple[float, ...]) -> Array:
    """Turn δ into K, in place."""

    def convert(span: slice) -> None:
        delta[span] = affinity(delta[span], eta, sigma) / (2 * math.pi * variance_of(sigma))

    _for_row_blocks(convert, delta)
    return delta


def mass_at(delta: Array, varies: Array, eta: float, sigma: tuple[float, ...]) -> float:
    """Return about how many pixels a mask mixes: the median row sum of the affinities.

    Only the rows marked in `varies` count, lest a wide constant background decide.
    """
    xp = array_module(delta)
    sums = _for_row_blocks(lambda span: affinity(delta[span], eta, sigma).sum(axis=1), delta)
    return float(xp.median(xp.concatenate(sums)[varies]))


def eta_for(mass: float, delta: Array, varies: Array, sigma: tuple[float, ...]) -> float:
    """Return the η that gives this mass or, if none does, one that comes as close as any."""

    def excess(log_eta: float) -> float:
        # Mass less one is close to a power of η, so in logarithms a secant lands well.
        reached = mass_at(delta, varies, math.exp(log_eta), sigma)
        return math.log(max(reached - 1, 1e-9) / (mass - 1))

    sample = delta[:: max(1, len(delta) // 64)]
    typical = float(sample[sample < np.inf].mean()) or 1.0
    return math.exp(_falling_root(excess, math.log(100 * variance_of(sigma) / typical)))


def _falling_root(function: Callable[[float], float], start: float) -> float:
    """Find where a falling function crosses zero: bracket it, then use the Illinois method.

    SciPy's solver would do, but importing it takes longer than most fits.
    """
    old = new = start
    at_old = at_new = function(start)
    stride = math.copysign(2, at_new)
    for _ in range(15):  # e^30 spans δ from ROUNDING to 1
        if at_old * at_new <= 0:
            break
        old = new
        at_old = at_new
        new = new + stride
        at_new = function(new)
    else:
        return new
    for _ in range(50):
        if abs(at_new) < MASS_TOLERANCE or abs(new - old) < MASS_TOLERANCE / 100:
            break
        between = new - at_new * (new - old) / (at_new - at_old)
        at_between = function(between)
        old, at_old = (new, at_new) if at_between * at_new < 0 else (old, at_old / 2)
        new, at_new = between, at_between
    return new


def _for_row_blocks(function: Callable[[slice], Array | None], matrix: Array) -> list[Array | None]:
    return list(map_threads(function, spans(len(matrix), rows_per_block(32 * matrix.shape[1]))))
