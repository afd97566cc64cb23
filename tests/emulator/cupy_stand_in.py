"""Stands in for the ``cupy`` module. It has only what is listed here, so a launcher cannot lean on NumPy by mistake."""

import time
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.emulator import arrays
from tests.emulator.arrays import allocate, computed, ndarray, read, rearranged, store, upload
from tests.emulator.launch import RawModule
from tests.emulator.state import GPU, OutOfMemoryError

LEGACY_STREAM = 1  # what DLPack calls the stream that CuPy uses by default
DEVICE_NAME = "Emulated GPU"
PROPERTIES = {"major": 9, "minor": 0, "multiProcessorCount": 1, "totalGlobalMem": 1 << 33}

COMPUTING = "abs all any arange clip cumsum full isfinite isnan max maximum min minimum ones pad rint sum where zeros"
REARRANGING = "broadcast_to expand_dims moveaxis reshape"


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)
    return upload(np.asarray(a, dtype))


def ascontiguousarray(a, dtype=None):
    if not isinstance(a, ndarray):
        raise TypeError(f"Unsupported type {type(a)}")
    return asarray(a if a.ndim else a.reshape(1), dtype, "C")


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def from_dlpack(x):
    return x.__dlpack__(stream=LEGACY_STREAM)


def empty_like(a, dtype=None, order="K"):
    if order != "C" and not a.flags.c_contiguous:
        raise NotImplementedError("the emulator allocates in C order only")
    return allocate(a.shape, a.dtype if dtype is None else dtype)


def copyto(dst, src):
    dst[...] = src


def take(a, indices, axis=None):
    return store(np.take(read(a), read(indices), axis))


def stack(tup, axis=0):
    return store(np.stack([read(a) for a in tup], axis))


def concatenate(tup, axis=0):
    return store(np.concatenate([read(a) for a in tup], axis))


def sort(a):
    result = a.copy()
    result.sort()
    return result


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return store(np.argsort(read(a), axis, kind="stable"))


def may_share_memory(a, b):
    return np.may_share_memory(a._values, b._values)


def get_default_memory_pool():
    """A pool keeps all that it has ever needed at once, until it is told to free what is unused."""

    def free_all_blocks():
        GPU.peak_memory = GPU.memory_in_use

    return SimpleNamespace(free_all_blocks=free_all_blocks, total_bytes=lambda: GPU.peak_memory)


class Event:
    """Launches are synchronous here, so an event is a reading of the host's clock."""

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


def _assemble():
    module = ModuleType("cupy")
    module.__version__ = "14.2.0+emulated"
    module.ndarray, module.RawModule, module.empty = ndarray, RawModule, allocate
    for function in (
        *(asarray, ascontiguousarray, asnumpy, from_dlpack, empty_like, copyto, may_share_memory),
        *(take, stack, concatenate, sort, argsort, get_default_memory_pool),
    ):
        setattr(module, function.__name__, function)
    for names, adapt in ((COMPUTING, computed), (REARRANGING, rearranged)):
        vars(module).update({name: adapt(getattr(np, name)) for name in names.split()})
    module.cuda = SimpleNamespace(
        Device=arrays.Device,
        Event=Event,
        get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
        get_current_stream=lambda: SimpleNamespace(synchronize=lambda: setattr(GPU, "is_busy", False)),
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
        driver=SimpleNamespace(CUDADriverError=CUDARuntimeError),
        runtime=SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: {"name": DEVICE_NAME.encode(), **PROPERTIES},
        ),
    )
    return module


cupy = _assemble()
