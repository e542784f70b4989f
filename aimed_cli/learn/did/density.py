"""The density of dissimilarity increments: the paper's equation 5, corrected.

It is the law of |R1 - R2| for two independent Rayleigh distances, scaled to have the mean λ.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from aimed_cli.compute.device import Array

BETA = 2 - math.sqrt(2)
RATE = math.sqrt(math.pi) * BETA / (2 * math.sqrt(2))

# From here on the two terms of h cancel, and its series is right to 1e-9.
SERIES_FROM = 50.0


def log_density(increments: ArrayLike, mean: ArrayLike) -> Array:
    """Return ln p(w | λ) = ln(a/λ) - 2z² + ln h(z), with z = aw/λ and a = `RATE`.

    h(z) = 2z + √π (1 - 2z²) erfcx(z) stays in range where the density itself underflows.
    """
    from scipy.special import erfcx

    rate = np.divide(RATE, mean, dtype=np.float64)
    z = rate * np.asarray(increments)
    near = np.minimum(z, SERIES_FROM)
    inverse = 1 / np.maximum(z, SERIES_FROM)
    closed_form = 2 * near + math.sqrt(math.pi) * (1 - 2 * near**2) * erfcx(near)
    series = inverse * (2 - inverse**2 * (2 - 4.5 * inverse**2))
    return np.asarray(np.log(rate * np.where(z < SERIES_FROM, closed_form, series)) - 2 * z**2)
