"""Undoing a transform, as far as the noise in its output allows."""

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import using
from aimed_cli.metric.imed import unsmoother
from aimed_cli.metric.model import Model
from aimed_cli.metric.preprocessing import as_planes, from_planes

# The typical size of an image's fine detail, in gray levels of 0 to 1. Where a gain leaves
# detail of this size below the noise, Wiener's rule takes the mean image's instead.
DETAIL = 0.05


class Inverse:
    """The regularised inverse of a model's linear part, for outputs with errors of size `noise`."""

    def __init__(self, model: Model, noise: float | None = None) -> None:
        self.model = model
        rounding = np.finfo(model.dtype).eps * np.abs(model.value_range).max()
        noise = max(noise or 0, float(rounding))
        self.steps = []
        with using(device="cpu"):
            self.origin = model.apply(model.mean_image[None]).astype(float)
            if model.adaptation:
                self.steps.append(model.adaptation.inverse(noise / DETAIL))
                noise *= float(self.steps[0](as_planes(self._white_noise(), float)).std())
        if model.sigma:
            self.steps.append(unsmoother(model.preprocessing.size, model.sigma, noise / DETAIL))

    def __call__(self, transformed: Array) -> Array:
        planes = as_planes(transformed - self.origin, float)
        with using(device="cpu"):
            for step in self.steps:
                planes = step(planes)
        restored: Array = from_planes(planes) + self.model.mean_image
        return restored.astype(self.model.dtype)

    def lost_share(self) -> float:
        """Return the share of a random pattern's energy that a round trip fails to bring back."""
        pattern = DETAIL * self._white_noise()
        image = self.model.mean_image + pattern
        return float(np.sum((self(self.model.apply(image)) - image) ** 2) / np.sum(pattern**2))

    def _white_noise(self) -> Array:
        return np.random.default_rng(0).standard_normal((1, *self.model.mean_image.shape))
