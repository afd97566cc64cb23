"""Take arrays from NumPy, CuPy or anything that speaks DLPack, without importing CuPy or PyTorch to find out which."""

from __future__ import annotations

import importlib
import sys
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _copying
from ._launches import finish_queued, is_queueing

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""

_DLPACK_DEVICES = (2, 13)  # kDLCUDA and kDLCUDAManaged


def is_device_array(value: object) -> bool:
    """Whether `value` is a CuPy array. There can be none unless CuPy has been imported."""
    cupy = sys.modules.get("cupy")
    return isinstance(value, getattr(cupy, "ndarray", ()))


def foreign_gpu(value: Any) -> int | None:
    """The number of the GPU that holds another library's array. None for any other value."""
    if not hasattr(value, "__dlpack_device__") or isinstance(value, np.ndarray) or is_device_array(value):
        return None
    kind, number = value.__dlpack_device__()
    return int(number) if kind in _DLPACK_DEVICES else None


def as_array(name: str, value: Any) -> Array:
    """View `value` as a NumPy or CuPy array where it lies. Only nested sequences and swapped bytes are copied."""
    if type(value) is not np.ndarray:
        if is_device_array(value):
            return value
        try:
            value = _from_foreign(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise TypeError(f"{name} must be an array, got {type(value).__name__} ({error})") from error
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))


def _from_foreign(value: Any) -> Array:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    if getattr(value, "requires_grad", False):
        value = value.detach()  # PyTorch exports no tensor that is part of a graph
    if foreign_gpu(value) is not None:
        return importlib.import_module("cupy").from_dlpack(value)
    return np.from_dlpack(value)


def as_host_array(name: str, value: Any) -> NDArray[Any]:
    """Like `as_array`, for small arguments that the host must read: one on the GPU is copied back."""
    array = as_array(name, value)
    if type(array) is np.ndarray:
        return array
    finish_queued()
    return np.asarray(array.get())


def on_gpu(**arrays: Array | None) -> bool:
    """Whether the named results of `as_array` are on the GPU. All must be on one side; None is passed over."""
    sides = {type(array) is not np.ndarray: name for name, array in arrays.items() if array is not None}
    if len(sides) > 1:
        raise ValueError(f"{sides[True]} is on the GPU but {sides[False]} is on the CPU: move both to one device")
    return True in sides


def array_module(array: Array) -> ModuleType:
    """NumPy or CuPy, whichever a result of `as_array` belongs to."""
    return np if isinstance(array, np.ndarray) else sys.modules["cupy"]


def device_of(array: Array | None) -> AbstractContextManager[Any]:
    """A context in which the GPU that holds `array` is the current one. For other values it does nothing."""
    return array.device if array is not None and is_device_array(array) else nullcontext()


def address(array: Array) -> int:
    """Where the first element of a result of `as_array` lies, in the memory of its own device."""
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def contiguous(array: Array) -> Array:
    """A result of `as_array` itself if it is C-contiguous, or else such a copy on the same device."""
    if array.flags.c_contiguous:
        return array
    return copied(array)


def copied(array: Array) -> Array:
    """A C-contiguous copy of a result of `as_array`, on the same device."""
    copy = array_module(array).empty(array.shape, array.dtype)
    copy_into(copy, array)
    return copy


def copy_into(target: Array, source: Array) -> None:
    """``target[...] = source``, for arrays of one type. Inside `launched_together` it takes its turn in the queue."""
    if is_queueing() and is_device_array(target):
        _copying.assign(target, source)
    else:
        target[...] = source


def delivered(computed: Array, dtype: np.dtype[Any], out: Array | None) -> Array:
    """Return what an operator has computed: as `dtype`, or written to `out` if there is one."""
    if computed is out or (out is None and computed.dtype == dtype):
        return computed
    finish_queued()
    if out is None:
        return computed.astype(dtype)
    out[...] = computed
    return out


def frozen(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """A C-contiguous, aligned, read-only view of `array`, or such a copy.

    Numba compiles a kernel anew for each of these traits, so inputs are all given the same ones.
    """
    array = np.asarray(array, dtype, order="C")
    view = array.view() if array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view
