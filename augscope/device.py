"""Where operators run. Samples live on the host; a `Device` carries their arrays over and the results back."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from augscope.cache import ByteCache
from augscope.errors import AugscopeError
from augscope_ops import devices

T = TypeVar("T")

OUT_OF_MEMORY = "The GPU ran out of memory, so the CPU computed this. The result is the same."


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
    """

    gpu: bool = False
    cache: ByteCache | None = None
    seconds: float = 0.0
    notices: list[str] = field(default_factory=list)

    @classmethod
    def named(cls, name: str, cache: ByteCache | None = None) -> Device:
        """Return the device for "cpu", "gpu" or "auto", which is the GPU where its self-check passes."""
        if name not in ("auto", "cpu", "gpu"):
            raise AugscopeError(f"device must be auto, cpu or gpu, got {name!r}")
        usable = name != "cpu" and devices.gpu_status().usable
        if name == "gpu" and not usable:
            raise AugscopeError(f"The GPU cannot be used: {devices.gpu_status().reason}")
        return cls(usable, cache)

    @property
    def name(self) -> str:
        """What to call the device in a caption."""
        return f"GPU ({devices.gpu_status().name})" if self.gpu else "CPU"

    def derived(self, array: np.ndarray, key: Hashable, make: Callable[[], T]) -> T:
        """Compute something from an array, or find it in the cache."""
        return make() if self.cache is None else self.cache.derived(array, key, make)

    def run(self, operator: Callable[..., T], *arrays: Any, **options: Any) -> T:
        """Call an operator. On the GPU, `arrays` and the option ``labels`` go there, and the result comes back."""
        start = time.perf_counter()
        try:
            if self.gpu:
                try:
                    moved = {**options, **{name: self._there(options[name]) for name in {"labels"} & options.keys()}}
                    return _back(operator(*map(self._there, arrays), **moved))
                except Exception as error:
                    if not devices.is_out_of_memory(error):
                        raise
                    self.gpu = False
                    self.notices.append(OUT_OF_MEMORY)
            return operator(*arrays, **options)
        finally:
            self.seconds += time.perf_counter() - start

    def _there(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._there(item) for item in value]
        if isinstance(value, np.ndarray):
            return self.derived(value, "on the GPU", lambda: devices.to_gpu(value))
        return value


def _back(result: Any) -> Any:
    if hasattr(result, "_make"):
        return result._make(map(_back, result))
    if isinstance(result, list | tuple):
        return type(result)(map(_back, result))
    return devices.to_host(result)
