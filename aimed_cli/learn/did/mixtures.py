"""A mixture of Gaussians for each class (the paper's equation 8).

Components are found on a few leading axes, where a class has enough members to support them.
They are then fitted on all axes, with Σ = (1 - γ)((1 - b) S + b W) + γ (tr W / m) I, where S is a
component's own covariance and W is pooled over all components.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.resources import progress
from aimed_cli.compute.workers import map_threads
from aimed_cli.learn.did.components import find_components

# On more axes, a class of a usual size could not support two components.
SEARCH_AXES = 10
SEARCH_RIDGE = 1e-3  # of the mean variance of those axes

POOLING = 0.8  # b
SHRINKAGE = 0.1  # γ

# The least variance within components, as a share of the whole set's. It gives a scale to sets
# whose classes are single points.
LEAST_SPREAD = 1e-6


@dataclass(frozen=True)
class Component:
    """A Gaussian, in axes where the shared part of every covariance is the identity.

    Its precision is I - FᵀF, and F has no more rows than the component has points. So the
    whole model is never larger than the coordinates, however many classes there are.
    """

    mean: Array
    factor: Array  # F
    log_scale: float  # ln(share of the reference set) - ½ ln det(2πΣ)

    def log_density(self, whitened: Array) -> Array:
        centred = whitened - self.mean
        along = centred @ self.factor.T
        squares = np.vecdot(centred, centred) - np.vecdot(along, along)
        return np.asarray(self.log_scale - 0.5 * squares)


@dataclass(frozen=True)
class Mixtures:
    whitening: Array
    components: Sequence[Sequence[Component]]  # of each class

    @classmethod
    def fit(
        cls, points: Array, classes: Sequence[Array], seed: int, shrinkage: float = SHRINKAGE
    ) -> Mixtures:
        """Fit to `points` (n, axes), given the indices of each class's members."""
        groups = _split_classes(points[:, :SEARCH_AXES], classes, seed)
        root = np.linalg.cholesky(_shared_covariance(points, groups, shrinkage))
        whitening = np.linalg.inv(root).T
        log_scale = -np.log(math.sqrt(2 * math.pi) * root.diagonal()).sum() - math.log(len(points))
        own_share = (1 - shrinkage) * (1 - POOLING)

        def fit_class(parts: list[Array]) -> list[Component]:
            return [_component(points[part] @ whitening, own_share, log_scale) for part in parts]

        return cls(whitening, list(map_threads(fit_class, groups)))

    def whiten(self, points: Array) -> Array:
        return np.asarray(points @ self.whitening)

    def log_joint(self, index: int, whitened: Array) -> Array:
        """Return ln(prior × density) for one class."""
        terms = [component.log_density(whitened) for component in self.components[index]]
        return np.asarray(np.logaddexp.reduce(terms))


def _split_classes(leading: Array, classes: Sequence[Array], seed: int) -> list[list[Array]]:
    """Return, for each class, the indices of each component's members."""
    if not leading.size:
        return [[members] for members in classes]
    ridge = SEARCH_RIDGE * float(leading.var(axis=0).mean())

    def split(members: Array) -> list[Array]:
        assignment = find_components(leading[members], ridge, np.random.default_rng(seed))
        return [members[assignment == number] for number in np.unique(assignment)]

    groups = []
    with progress("Fitting mixtures", len(classes)) as advance:
        for parts in map_threads(split, classes):
            groups.append(parts)
            advance(1)
    return groups


def _shared_covariance(points: Array, groups: list[list[Array]], shrinkage: float) -> Array:
    """Return the part of Σ that is the same for every component."""
    count, axes = points.shape
    pooled = np.zeros((axes, axes))
    for parts in groups:
        centred = np.concatenate([points[part] - points[part].mean(axis=0) for part in parts])
        pooled += centred.T @ centred / count
    spread = max(pooled.trace(), LEAST_SPREAD * points.var(axis=0).sum())
    return np.asarray(
        (1 - shrinkage) * POOLING * pooled + shrinkage * spread * np.eye(axes) / max(axes, 1)
    )


def _component(whitened: Array, own_share: float, log_scale: float) -> Component:
    """Invert I + RᵀR, where RᵀR is the own part of the covariance, by Woodbury's identity."""
    count, axes = whitened.shape
    mean = whitened.mean(axis=0)
    rows = (whitened - mean) * math.sqrt(own_share / count)
    if count > axes:
        rows = np.linalg.qr(rows, mode="r")
    root = np.linalg.cholesky(np.eye(len(rows)) + rows @ rows.T)
    log_scale += math.log(count) - np.log(root.diagonal()).sum()
    return Component(mean, np.linalg.solve(root, rows), log_scale)
