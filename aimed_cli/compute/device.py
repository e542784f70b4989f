"""The array module: NumPy, or CuPy on a GPU.

Public functions take and return NumPy arrays. A kernel moves its blocks with `to_device`, works
with `xp = array_module(block)`, and hands results back with `to_host`.
"""

import weakref
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aimed_cli.choices import Device
from aimed_cli.compute.resources import current
from aimed_cli.errors import AimedError

Array = NDArray[Any]

_device_copies: dict[int, Array] = {}


@cache
def cuda_module() -> Any:
    """Return CuPy, having checked that it can reach a GPU."""
    try:
        import cupy
    except ImportError as error:
        raise AimedError(
            '--device cuda needs CuPy; install it with pip install ".[gpu]" in the aimed source '
            "folder, or use --device cpu."
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise AimedError(
            f"--device cuda found no usable GPU ({error}); use --device cpu."
        ) from error
    return cupy


def on_gpu() -> bool:
    return current().device is Device.CUDA


def device_module() -> Any:
    return cuda_module() if on_gpu() else np


def array_module(array: Array) -> Any:
    return np if isinstance(array, np.ndarray | np.generic) else cuda_module()


def to_device(array: Array) -> Array:
    return cuda_module().asarray(array) if on_gpu() else array


def to_host(array: Array) -> Array:
    return array if array_module(array) is np else cuda_module().asnumpy(array)


def kept_on_device(constant: Array) -> Array:
    """Like `to_device`, but copy an array that never changes only once in its life."""
    if not on_gpu():
        return constant
    if id(constant) not in _device_copies:
        _device_copies[id(constant)] = to_device(constant)
        weakref.finalize(constant, _device_copies.pop, id(constant), None)
    return _device_copies[id(constant)]
