"""What a user asks of a fit."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from aimed_cli.choices import Metric, Precision
from aimed_cli.errors import AimedError, require_count, require_positive
from aimed_cli.metric.imed import sigma_per_axis

DEFAULT_SIGMA = (1.0, 1.0)
DEFAULT_MASS = 2.0

# The work for each pixel grows with the sixth power of the window.
LARGEST_WINDOW = 31


@dataclass(frozen=True)
class Settings:
    """A parameter left as None is tuned if there are labels, and otherwise takes its default."""

    metric: Metric = Metric.AIMED_C
    sigma: tuple[float, ...] | None = None
    eta: float | None = None
    mass: float | None = None
    window: int | None = None
    sample_ratio: float = 1.0
    precision: Precision = Precision.FLOAT32
    seed: int = 0

    def __post_init__(self) -> None:
        if self.sigma is not None:
            object.__setattr__(self, "sigma", sigma_per_axis(self.sigma, 2))
        require_positive("eta", self.eta)
        if self.mass is not None and not 1 < self.mass < float("inf"):
            raise AimedError(f"mass must be above 1, which is a pixel alone, not {self.mass:g}.")
        if self.eta is not None and self.mass is not None:
            raise AimedError("Give eta or mass, not both: each decides the other.")
        if self.window is not None:
            require_count("window", self.window)
        if self.window and self.window not in range(3, LARGEST_WINDOW + 1, 2):
            raise AimedError(
                f"window must be an odd number from 3 to {LARGEST_WINDOW}, not {self.window}."
            )
        if not 0 < self.sample_ratio <= 1:
            raise AimedError(
                f"sample ratio must be above 0 and at most 1, not {self.sample_ratio}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise AimedError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")

    @property
    def itemsize(self) -> int:
        return np.dtype(self.precision.value).itemsize

    @property
    def needs_labels(self) -> bool:
        return self.metric in (Metric.AIMED_W, Metric.AUTO)

    @property
    def is_open(self) -> bool:
        """Whether anything is left for tuning to choose."""
        if self.metric.has_kernel and not (self.eta or self.mass):
            return True
        return self.needs_labels or (self.sigma is None and self.metric is not Metric.EUCLIDEAN)

    @property
    def ignored(self) -> list[str]:
        """The options that were given but mean nothing to the metric."""
        names = [] if self.metric.has_kernel else ["eta", "mass", "window"]
        if self.metric is Metric.EUCLIDEAN:
            names.insert(0, "sigma")
        return [f"--{name}" for name in names if getattr(self, name) is not None]
