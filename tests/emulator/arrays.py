"""Emulated device arrays: opaque, so NumPy cannot read them by accident, and aware of which bytes were written."""

import contextlib
import math
import operator
import weakref
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.emulator.state import GPU, KernelError

ALIGNMENT = 256
CUDA_DLPACK_DEVICE = (2, 0)


class Allocation:
    """One block of device memory, with a flag for each byte that says whether anything has written it."""

    with_address_taken: ClassVar = weakref.WeakSet()
    """A kernel can reach these through a table of addresses, though they are not among its arguments."""

    size = 0

    def __init__(self, size):
        GPU.reserve(size)
        self.size = size
        # The slack keeps an overrun out of the next allocation, where it would pass for a legal access.
        padded = np.full(size + 3 * ALIGNMENT, 0xCD, np.uint8)
        self.bytes = padded[ALIGNMENT + -padded.ctypes.data % ALIGNMENT :][:size]
        self.address = self.bytes.ctypes.data
        self.written = np.zeros(size, np.uint8)
        self.reachable = set()

    def __del__(self):
        GPU.memory_in_use -= self.size


class Device(contextlib.nullcontext):
    """The only device there is."""

    id = 0
    compute_capability = "90"

    def __init__(self, device=None):
        super().__init__(self)

    def __eq__(self, other):
        return isinstance(other, Device)

    def synchronize(self):
        """Every launch has finished by the time it returns."""


class ndarray:
    """Stands in for ``cupy.ndarray``, with only such methods as that has."""

    __array_ufunc__ = None
    __hash__ = None
    device = Device()

    def __init__(self, allocation, values):
        self._allocation = allocation
        self._values = values

    def __repr__(self):
        return f"<emulated {self.dtype} array of shape {self.shape}>"

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __dlpack_device__(self):
        return CUDA_DLPACK_DEVICE

    def __dlpack__(self, **_):
        return self  # Only the stand-in's own from_dlpack can take this.

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        return self._derive(lambda values: values[_host_key(key)])

    def __setitem__(self, key, value):
        GPU.cupy_operations += 1
        key = _host_key(key)
        self._values[key] = read(value) if isinstance(value, ndarray) else as_operand(value)
        self._written()[(*key, slice(None))] = 1

    @property
    def data(self):
        if self.size:
            self._allocation.reachable.add(byte_bounds(self._values))
            Allocation.with_address_taken.add(self._allocation)
        return SimpleNamespace(ptr=self._values.ctypes.data)

    @property
    def flags(self):
        flags = self._values.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def T(self):
        return self.transpose()

    def get(self):
        GPU.downloads += 1
        GPU.bytes_downloaded += self.nbytes
        values = read(self).copy()
        GPU.is_busy = False
        return values

    def set(self, values):
        if values.dtype != self.dtype or values.shape != self.shape:
            raise TypeError(f"cannot set {self!r} from {values.dtype} of shape {values.shape}")
        self[...] = upload(values)

    def fill(self, value):
        self[...] = value

    def sort(self):
        try:
            Allocation(self.nbytes)
        except MemoryError:
            raise MemoryError from None  # Thrust's own, which is none of CuPy's
        read(self).sort()

    def copy(self, order="C"):
        return store(read(self))

    def astype(self, dtype, order="K", copy=True):
        if not copy and self.dtype == dtype and (order == "K" or self.flags.c_contiguous):
            return self
        with np.errstate(all="ignore"):
            return store(_flushed(read(self).astype(dtype)) if self.dtype != dtype else read(self))

    def _derive(self, function):
        """Apply NumPy indexing or reshaping. What NumPy gives as a view is a view here too."""
        result = function(self._values)
        if result.size and not np.may_share_memory(result, self._values):
            return store(function(read(self)))
        return ndarray(self._allocation, result)

    def _written(self):
        """The flags of this view, with one more axis for the bytes of an element."""
        if not self.size:
            return np.empty((*self.shape, self.itemsize), np.uint8)
        offset = self._values.ctypes.data - self._allocation.address
        return np.ndarray((*self.shape, self.itemsize), np.uint8, self._allocation.written, offset, (*self.strides, 1))


def allocate(shape, dtype=float):
    """An array that nothing has written."""
    shape = tuple(shape) if np.iterable(shape) else (shape,)
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufcV":
        raise ValueError(f"Unsupported dtype {dtype}")
    allocation = Allocation(math.prod(map(operator.index, shape)) * dtype.itemsize)
    return ndarray(allocation, allocation.bytes.view(dtype).reshape(shape))


def store(values):
    """A new array that holds what the device has computed."""
    GPU.cupy_operations += 1
    return _holding(values)


def _holding(values):
    values = np.asarray(values)
    array = allocate(values.shape, values.dtype)
    array._values[...] = values
    array._allocation.written[:] = 1
    return array


def upload(values):
    """A new array that holds what the host has sent."""
    array = _holding(values)
    GPU.uploads += 1
    GPU.bytes_uploaded += array.nbytes
    return array


def read(array):
    """The values of a device array, all of which must have been written."""
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    if not array._allocation.written.all() and not array._written().all():
        raise KernelError(f"{array!r} has elements that nothing wrote")
    GPU.is_busy = True
    return array._values


def as_operand(value):
    """What a computing function sees of an argument: as in CuPy, host arrays are refused and denormals are zero."""
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError(f"Unsupported type {type(value)}")
    return _flushed(read(value)) if isinstance(value, ndarray) else value


def computed(function):
    """Make a NumPy function of arrays and scalars one of device arrays and scalars."""

    def on_device(*args, **kwargs):
        if "out" in kwargs:
            raise NotImplementedError("the emulator has no out=")
        with np.errstate(all="ignore"):
            return store(function(*map(as_operand, args), **kwargs))

    return on_device


def rearranged(function):
    """Make a NumPy function that returns a view, where it can, one of a device array."""
    return lambda array, *args, **kwargs: array._derive(lambda values: function(values, *args, **kwargs))


def _flushed(values):
    if values.dtype != np.float32:
        return values
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), values), values)


def _host_key(key):
    """An index for NumPy. The Ellipsis keeps a single element an array, as it is in CuPy."""
    parts = tuple(read(part) if isinstance(part, ndarray) else part for part in (key if type(key) is tuple else (key,)))
    return parts if any(part is Ellipsis for part in parts) else (*parts, ...)


def _downloading(function):
    return lambda array: function(array.get())


for _name in ("shape", "dtype", "size", "ndim", "nbytes", "itemsize", "strides"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_values.{_name}")))
for _name in ("reshape", "ravel", "view", "transpose", "squeeze", "swapaxes"):
    setattr(ndarray, _name, rearranged(getattr(np.ndarray, _name)))
for _name in ("all", "any", "sum", "min", "max", "cumsum", "clip", "repeat", "__neg__", "__abs__", "__invert__"):
    setattr(ndarray, _name, computed(getattr(np.ndarray, _name)))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(ndarray, f"__{_name}__", computed(getattr(np.ndarray, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(ndarray, _method, computed(getattr(np.ndarray, _method)))
    setattr(ndarray, f"__i{_name}__", None)  # Python's fallback would rebind the name and leave the memory unchanged.
for _name in ("__bool__", "__int__", "__float__", "item", "tolist"):
    setattr(ndarray, _name, _downloading(getattr(np.ndarray, _name)))
