"""Where operators run. A `Device` decides that, and carries arrays between the host and the GPU."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from augscope.core import workers
from augscope.core.cache import ByteCache, size_of
from augscope.core.errors import AugscopeError
from augscope_ops import devices, grid_mask, multi_paste, nms_overlaps, random_mask_pixel

T = TypeVar("T")

OUT_OF_MEMORY = "The GPU ran out of memory, so the CPU computed this. The result is the same."

LARGE_BYTES = 1_000_000
"""The CPU is through less input than this in about the time that launches, copies and waiting for them take."""

_AS_FAST_AS_A_COPY = (grid_mask, multi_paste, nms_overlaps, random_mask_pixel)
"""These finish on the CPU before their arrays could have gone to the GPU and back."""


@dataclass
class Device:
    """Runs operators on the CPU or the GPU, and keeps account of it.

    Attributes
    ----------
    gpu : bool
        Turns False if the GPU runs out of memory, with a line in `notices`.
    cache : ByteCache or None
        Where what is derived from read-only arrays, their copies on the GPU among it, waits for the next call.
    seconds : float
        Time spent in operators so far, transfers included.
    auto : bool
        Whether work that is too small to gain from the GPU stays on the CPU.
    """

    gpu: bool = False
    cache: ByteCache | None = None
    seconds: float = 0.0
    notices: list[str] = field(default_factory=list)
    auto: bool = False
    _has_uploaded: bool = field(default=False, init=False, repr=False, compare=False)

    @classmethod
    def named(cls, name: str, cache: ByteCache | None = None) -> Device:
        """Return the device for "cpu", "gpu" or "auto".

        "auto" does not touch the GPU before there is large work, and never in a worker: each would open a CUDA
        context of its own and repeat the self-check. The processes of distributed training are no workers.
        """
        if name not in ("auto", "cpu", "gpu"):
            raise AugscopeError(f"device must be auto, cpu or gpu, got {name!r}")
        if name == "auto":
            return cls(not _is_worker() and devices.may_have_gpu(), cache, auto=True)
        if name == "gpu" and not devices.gpu_status().usable:
            raise AugscopeError(f"The GPU cannot be used: {devices.gpu_status().reason}")
        return cls(name == "gpu", cache)

    @property
    def choice(self) -> str:
        """The name for which `named` gives a device like this one."""
        return "cpu" if not self.gpu else "auto" if self.auto else "gpu"

    @property
    def name(self) -> str:
        """What to call the device that did the work in a caption."""
        return f"GPU ({devices.gpu_status().name})" if self.gpu and (self._has_uploaded or not self.auto) else "CPU"

    def derived(self, array: np.ndarray, key: Hashable, make: Callable[[], T]) -> T:
        """Compute something from an array, or find it in the cache. That holds only what comes from the host."""
        return make() if self.cache is None or devices.is_device_array(array) else self.cache.derived(array, key, make)

    def prefers_gpu(self, size: int) -> bool:
        """Whether computing on `size` bytes is worth taking them to the GPU. 0 stands for a mere copy of any size."""
        return self.gpu and (not self.auto or (size >= LARGE_BYTES and devices.gpu_status().usable))

    def run(self, operator: Callable[..., T], *arrays: Any, **options: Any) -> T:
        """Call an operator, and return its result on the side that `arrays` are on.

        From the host, they and the option ``labels`` visit the GPU if this device prefers it.
        """
        with self.timing():
            if self.gpu and not any(map(_is_on_gpu, arrays)):
                size = 0 if operator in _AS_FAST_AS_A_COPY else size_of((arrays, options))
                if self.prefers_gpu(size):
                    with self.falling_back():
                        labels = {name: self._there(options[name]) for name in {"labels"} & options.keys()}
                        return _back(operator(*map(self._there, arrays), **options | labels))
            return operator(*arrays, **options)

    def moved(self, array: Any, to_gpu: bool) -> Any:
        """Return an array on the GPU or on the host. It is copied only if it is on the other side."""
        if array is None or devices.is_device_array(array) == to_gpu:
            return array
        with self.timing():
            return self._there(array) if to_gpu else devices.to_host(array)

    @contextmanager
    def falling_back(self) -> Iterator[None]:
        """If the GPU's memory runs out, abandon the block and leave all further work to the CPU."""
        try:
            yield
        except Exception as error:
            if not devices.is_out_of_memory(error):
                raise
            self.gpu = False
            self.notices.append(OUT_OF_MEMORY)

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Count a block among the `seconds` that operators took."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start

    def _there(self, value: Any) -> Any:
        self._has_uploaded = True
        if isinstance(value, list):
            return [self._there(item) for item in value]
        if isinstance(value, np.ndarray):
            return self.derived(value, "on the GPU", lambda: devices.to_gpu(value))
        return value


def _is_worker() -> bool:
    """The workers of a DataLoader, a Pool and a Dask cluster are daemons. Those of `run_chunks` say so themselves."""
    return multiprocessing.current_process().daemon or workers.is_local_worker()


def _is_on_gpu(value: Any) -> bool:
    return any(map(_is_on_gpu, value)) if isinstance(value, list) else devices.is_device_array(value)


def _back(result: Any) -> Any:
    if hasattr(result, "_make"):
        return result._make(map(_back, result))
    if isinstance(result, list | tuple):
        return type(result)(map(_back, result))
    return devices.to_host(result)
