"""Adaptive image Euclidean distances. Public names load on first use, to keep start-up quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from aimed_cli.compare.neighbors import nearest_neighbors as nearest_neighbors
    from aimed_cli.compare.neighbors import neighbors_within as neighbors_within
    from aimed_cli.compare.pairwise import pairwise_distances as pairwise_distances
    from aimed_cli.compute.resources import using as using
    from aimed_cli.errors import AimedError as AimedError
    from aimed_cli.io.sources import read_images as read_images
    from aimed_cli.io.stages.model import load as load
    from aimed_cli.io.stages.model import save as save
    from aimed_cli.learn.did.estimator import DIDClassifier as DIDClassifier
    from aimed_cli.learn.fitting.estimator import AIMEDTransformer as AIMEDTransformer
    from aimed_cli.learn.fitting.fit import fit as fit
    from aimed_cli.metric.model import Model as Model
    from aimed_cli.metric.volumes import imed_transform as imed_transform

_HOMES = {
    "AIMEDTransformer": "learn.fitting.estimator",
    "AimedError": "errors",
    "DIDClassifier": "learn.did.estimator",
    "Model": "metric.model",
    "fit": "learn.fitting.fit",
    "imed_transform": "metric.volumes",
    "load": "io.stages.model",
    "nearest_neighbors": "compare.neighbors",
    "neighbors_within": "compare.neighbors",
    "pairwise_distances": "compare.pairwise",
    "read_images": "io.sources",
    "save": "io.stages.model",
    "using": "compute.resources",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
