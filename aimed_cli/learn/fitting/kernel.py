"""Fitting AIMED-D and AIMED-C with known parameters."""

from dataclasses import replace

import numpy as np

from aimed_cli.compute.device import Array, to_device, to_host
from aimed_cli.compute.linalg import symmetric_root
from aimed_cli.compute.resources import progress
from aimed_cli.compute.rows import Rows
from aimed_cli.learn.fitting.settings import DEFAULT_MASS, DEFAULT_SIGMA, Settings
from aimed_cli.metric.dense import DenseMasks, MaskPreview
from aimed_cli.metric.kernel import dissimilarity_matrix, eta_for, into_kernel, mass_at
from aimed_cli.metric.model import Adaptation, Model
from aimed_cli.metric.moments import Moments
from aimed_cli.metric.windowed import NearPairs


def fit_kernel(
    base: Model, pixels: Rows, varies: Array, settings: Settings, *, preview: bool = False
) -> Model:
    """Add K^½ to an IMED model. A `preview` skips the root."""
    metric = settings.metric
    sigma = base.sigma or DEFAULT_SIGMA
    near = None
    if settings.window:
        near = NearPairs(metric, pixels, sigma, settings.window, base.dtype)
        delta = near.to_centres()
    else:
        delta = dissimilarity_matrix(metric, Moments.of(pixels).smoothed(sigma), base.dtype)

    varies = to_device(varies.ravel())
    wanted = settings.mass or DEFAULT_MASS
    eta = settings.eta or eta_for(wanted, delta, varies, sigma)
    mass = mass_at(delta, varies, eta, sigma)

    adaptation: Adaptation
    if near:
        adaptation = near.masks(eta)
    elif preview:
        adaptation = MaskPreview(to_host(into_kernel(delta, eta, sigma)))
    else:
        with progress("Taking the root of K"):
            adaptation = DenseMasks(to_host(symmetric_root(into_kernel(delta, eta, sigma))))

    model = replace(base, eta=eta, mass=mass, window=settings.window, adaptation=adaptation)
    if not settings.eta and not np.isclose(mass, wanted, rtol=0.01):
        reason = "many pixels are identical" if mass > wanted else "a mask has too few pixels"
        return model.with_notes(
            f"A mass of {wanted:g} cannot be reached, as {reason}; the nearest is {mass:.3g}."
        )
    return model
