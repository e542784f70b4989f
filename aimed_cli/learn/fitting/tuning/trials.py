"""The settings that were tried, and the choice among them."""

import math
from dataclasses import asdict, dataclass, fields

import numpy as np

from aimed_cli.choices import Metric
from aimed_cli.compute.device import Array
from aimed_cli.learn.fitting.whitening import WhiteningRecipe

# The width of the step from right to wrong, in standard deviations of the margins.
SOFTNESS = 0.25


@dataclass(frozen=True, eq=False)
class Trial:
    metric: Metric
    margins: Array  # one for each scored image, negative where the rule is right
    sigma: tuple[float, ...] | None = None
    mass: float | None = None
    eta: float | None = None
    recipe: WhiteningRecipe | None = None

    @property
    def error(self) -> float:
        return float(np.mean(self.margins >= 0))

    @property
    def losses(self) -> Array:
        """Each image's error, with near misses and narrow wins counting in part."""
        width = SOFTNESS * float(self.margins.std()) or 1.0
        losses: Array = (1 + np.tanh(self.margins / (2 * width))) / 2
        return losses


def best_of(trials: list[Trial], euclidean: Trial) -> Trial:
    """Return the trial whose gain over Euclidean distance is largest, less its standard error.

    A count of errors among few images is too noisy to choose by, and often tied.
    """
    baseline = euclidean.losses

    def cautious_change(trial: Trial) -> float:
        changes = trial.losses - baseline
        return float(changes.mean() + changes.std() / math.sqrt(len(changes)))

    return min(trials, key=cautious_change)


def table_of(trials: list[Trial]) -> dict[str, Array]:
    """Return a column for the metric, the error and each parameter, NaN where it has no value."""
    names = ["error", "sigma", "mass", "eta"]
    if any(trial.recipe for trial in trials):
        names += [item.name for item in fields(WhiteningRecipe)]
    rows = [
        {
            "error": trial.error,
            "sigma": trial.sigma and math.sqrt(math.prod(trial.sigma)),
            "mass": trial.mass,
            "eta": trial.eta,
            **(asdict(trial.recipe) if trial.recipe else {}),
        }
        for trial in trials
    ]
    columns = {name: np.array([row.get(name) for row in rows], float) for name in names}
    return {"metric": np.array([trial.metric.value for trial in trials]), **columns}
