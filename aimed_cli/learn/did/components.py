"""How many Gaussians a class needs, by Figueiredo and Jain's minimum message length.

M. Figueiredo and A. Jain, "Unsupervised learning of finite mixture models", 2002.
"""

from __future__ import annotations

import math

import numpy as np

from aimed_cli.compute.device import Array

MOST_COMPONENTS = 5
MOST_SWEEPS = 100

# A sweep that changes the cost by less than this for each point is the last.
TOLERANCE = 1e-5


def find_components(points: Array, ridge: float, random: np.random.Generator) -> Array:
    """Return the number of each point's component. `ridge` is added to every variance."""
    count, dimension = points.shape
    start = min(MOST_COMPONENTS, int((count - 1) / (_parameters(dimension) / 2)))
    centred = points - points.mean(axis=0)
    means = spread_out(centred, max(start, 1), random)
    best = np.zeros(count, np.intp)
    lowest_cost = math.inf
    if len(means) == 1:
        return best
    mixture = _Mixture(centred, means, ridge)
    while True:
        cost = mixture.converge()
        if cost < lowest_cost:
            best = mixture.assignment()
            lowest_cost = cost
        if len(mixture.weights) == 1:
            return best
        mixture.delete(int(mixture.weights.argmin()))


def spread_out(points: Array, count: int, random: np.random.Generator) -> Array:
    """Choose `count` of the points by k-means++, or fewer if fewer are distinct."""
    chosen = [int(random.integers(len(points)))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(axis=1))
        if not gaps.any():
            break
        chosen.append(random.choice(len(points), p=gaps / gaps.sum()))
    return points[chosen]


def _parameters(dimension: int) -> int:
    """Return the count of a Gaussian's means and covariances."""
    return dimension + dimension * (dimension + 1) // 2


class _Mixture:
    """Expectation-maximisation that updates one component at a time, and lets the weak die."""

    def __init__(self, points: Array, means: Array, ridge: float) -> None:
        self.points = np.ascontiguousarray(points.T)
        self.ridge = ridge * np.eye(len(self.points))
        self.parameters = _parameters(len(self.points))
        self.weights = np.full(len(means), 1 / len(means))
        covariance = self.points @ points / len(points)
        self.log_densities = np.array(
            [self._log_density(self.points - mean[:, None], covariance) for mean in means]
        )

    def converge(self) -> float:
        """Return the cost, once it has settled."""
        cost = math.inf
        for _ in range(MOST_SWEEPS):
            component = 0
            while component < len(self.weights):
                component += self._update(component)
            previous = cost
            cost = self._cost()
            if len(self.weights) == 1 or abs(previous - cost) < TOLERANCE * self.points.shape[1]:
                break
        return cost

    def assignment(self) -> Array:
        return np.asarray(self._joint()[0].argmax(axis=0))

    def delete(self, component: int) -> None:
        self.log_densities = np.delete(self.log_densities, component, axis=0)
        self.weights = np.delete(self.weights, component)
        self.weights /= self.weights.sum()

    def _update(self, component: int) -> bool:
        """Refit one component. Return whether it survives."""
        responsibilities, _ = self._joint()
        responsibilities /= responsibilities.sum(axis=0)
        totals = responsibilities.sum(axis=1)
        if len(totals) > 1:
            support = np.maximum(totals - self.parameters / 2, 0)
            if not support[component]:
                self.delete(component)
                return False
            self.weights[component] = support[component] / support.sum()
            self.weights /= self.weights.sum()
        shares = responsibilities[component] / totals[component]
        centred = self.points - (self.points @ shares)[:, None]
        self.log_densities[component] = self._log_density(centred, (centred * shares) @ centred.T)
        return True

    def _log_density(self, centred: Array, covariance: Array) -> Array:
        """Return each point's log density, less the constant that all models share."""
        root = np.linalg.cholesky(covariance + self.ridge)
        whitened = np.linalg.inv(root) @ centred
        squares = np.einsum("ij,ij->j", whitened, whitened)
        return np.asarray(-0.5 * squares - np.log(root.diagonal()).sum())

    def _joint(self) -> tuple[Array, Array]:
        """Return weight × density, over each point's largest density, and the logarithm of that."""
        largest = self.log_densities.max(axis=0)
        return np.exp(self.log_densities - largest) * self.weights[:, None], largest

    def _cost(self) -> float:
        joint, largest = self._joint()
        log_likelihood = (np.log(joint.sum(axis=0)) + largest).sum()
        weights = self.parameters / 2 * np.log(self.weights).sum()
        model = len(self.weights) * (self.parameters + 1) / 2 * math.log(len(largest))
        return float(weights + model - log_likelihood)
