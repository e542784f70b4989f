"""A second array module, to run the GPU path on a machine without a GPU.

It computes with NumPy but keeps CuPy's rules: its arrays never mix with NumPy's or turn into
them unasked, reductions return arrays, and what CuPy lacks is missing here too.
"""

import operator
from types import SimpleNamespace

import numpy as np

# In NumPy 2.4 but not in CuPy 13.
MISSING = {
    "block", "errstate", "geomspace", "insert", "ma", "matvec", "nanquantile", "ndenumerate",
    "seterr", "unique_all", "unique_counts", "unique_inverse", "unique_values", "unstack",
    "vecdot", "vecmat", "void",
}  # fmt: skip
MISSING_ARGUMENTS = {"where", "initial", "stable", "mode", "sorted"}

uploads = []


class ndarray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, values):
        self._values = np.asarray(values)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _lifted(getattr(ufunc, method))(*inputs, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._values, name)
        if name in ("item", "tolist", "tobytes"):
            return value
        return _lifted(value) if callable(value) else _wrapped(value)

    def __getitem__(self, index):
        return _wrapped(self._values[_unwrapped(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self._values[_unwrapped(index, host_allowed=True)] = _unwrapped(value)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return map(_wrapped, self._values)

    def __bool__(self):
        return bool(self._values)

    def __float__(self):
        return float(self._values)

    def __int__(self):
        return int(self._values)

    def get(self):
        return self._values.copy()


def _unwrapped(value, host_allowed=False):
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (list, tuple):
        return type(value)(_unwrapped(item, host_allowed) for item in value)
    return value


def _wrapped(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_wrapped, value))
    return value


def _lifted(function):
    def on_device(*arguments, **options):
        unknown = MISSING_ARGUMENTS & set(options) - ({"mode"} if function is np.pad else set())
        if unknown or (function is np.einsum and "out" in options):
            raise TypeError(f"CuPy's {function.__name__} does not take {sorted(options)}")
        options = {name: _unwrapped(value) for name, value in options.items()}
        return _wrapped(function(*_unwrapped(arguments), **options))

    if isinstance(function, np.ufunc):
        on_device.at = _lifted(function.at)
    return on_device


for _name in ["lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"]:
    setattr(ndarray, f"__{_name}__", _lifted(getattr(operator, _name)))
for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or",
              "xor", "lshift", "rshift"]:  # fmt: skip
    for _form in ("", "r", "i"):
        setattr(ndarray, f"__{_form}{_name}__", _lifted(getattr(np.ndarray, f"__{_form}{_name}__")))


def asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return values.astype(dtype or values.dtype, copy=False)
    uploads.append(np.size(values))
    return ndarray(np.array(values, dtype))


def asnumpy(array):
    return array.get() if isinstance(array, ndarray) else np.asarray(array)


linalg = SimpleNamespace(
    **{
        name: _lifted(getattr(np.linalg, name))
        for name in ("cholesky", "eigh", "eigvalsh", "inv", "norm", "qr", "solve", "svd")
    }
)
cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=lambda: 1))


def __getattr__(name):
    if name in MISSING or name.startswith("_"):
        raise AttributeError(f"module 'cupy' has no attribute {name!r}")
    value = getattr(np, name)
    return _lifted(value) if callable(value) and not isinstance(value, type) else value
