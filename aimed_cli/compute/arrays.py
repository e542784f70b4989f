"""Small operations on arrays that several layers need."""

import math
from typing import Any

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import Rows


def ranks(ordered: Array) -> Array:
    """Return how many equal values stand before each one of a sorted array."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def evenly_spaced(values: Array, count: int) -> Array:
    """Return at most `count` rows from all over `values`."""
    return values[:: math.ceil(len(values) / count)]


def float_type(*sets: Rows) -> np.dtype[Any]:
    """Return float32 if it holds every value of these sets' types, and else float64."""
    narrow = all(np.can_cast(rows.dtype, np.float32) for rows in sets)
    return np.dtype(np.float32 if narrow else np.float64)


def codes_of(values: Array) -> Array:
    """Return the numbers 0, 1, 2 and so on in place of the distinct values."""
    return np.unique(values, return_inverse=True)[1]


def members_of(codes: Array) -> list[Array]:
    """Return, for each of the codes 0, 1, 2 and so on, the places where it stands."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
