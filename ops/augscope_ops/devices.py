"""Find out whether a GPU can be used, and move arrays to it and back."""

import ctypes
import os
import re
import sys
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ._arrays import Array, array_module, as_array, as_host_array, is_device_array
from ._cuda import cp, import_cupy
from ._self_check import find_faults
from ._threads import thread_count

__all__ = [
    "GpuStatus",
    "array_module",
    "cupy_extra",
    "current_gpu",
    "gpu_status",
    "is_device_array",
    "is_out_of_memory",
    "may_have_gpu",
    "synchronize",
    "thread_count",
    "to_gpu",
    "to_host",
]

_REQUIREMENTS = {
    "cuda12": ("cupy-cuda12x>=14.2", "nvidia-cuda-nvrtc-cu12", "nvidia-cuda-runtime-cu12"),
    "cuda13": ("cupy-cuda13x>=14.2", "nvidia-cuda-nvrtc==13.*", "nvidia-cuda-runtime==13.*"),
}
_OLDEST_CUPY = (14, 2)
"""Earlier ones compile our kernels anew in every process, and 14.0 sorts wrongly when memory runs out."""
_OLDEST_FOR_CUDA13 = (7, 5)
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation and CUDA_ERROR_OUT_OF_MEMORY


@dataclass(frozen=True)
class GpuStatus:
    """What `gpu_status` found.

    Attributes
    ----------
    usable : bool
        There is a GPU, and every operator gave the CPU's result on it.
    name : str or None
        The GPU's name, where CuPy reached one.
    reason : str or None
        Why the GPU is not used, in words fit to show. None when it is usable.
    checks : dict of str to bool
        Whether each operator passed the self-check. Empty where that could not start.
    faults : dict of str to str
        What went wrong with each that did not.
    details : dict
        The versions of the driver and the compiler, and the card's compute capability and memory.
    """

    usable: bool
    name: str | None = None
    reason: str | None = None
    checks: dict[str, bool] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


_status: GpuStatus | None = None
_status_lock = threading.Lock()


def gpu_status() -> GpuStatus:
    """Say whether the operators work on a GPU here, and why not.

    The first call launches every kernel on a small input and compares the result with the CPU's; later calls return
    the same answer. Without an NVIDIA driver nothing is imported or compiled.
    """
    global _status
    with _status_lock:
        if _status is None:
            _status = _examine()
        return _status


def may_have_gpu() -> bool:
    """Whether a GPU is usable or has yet to be checked. Unlike `gpu_status`, this never waits for the self-check."""
    return (_status is None and bool(_driver_version())) or gpu_status().usable


def cupy_extra() -> str | None:
    """The extra that installs the CuPy for this machine: ``"cuda12"``, ``"cuda13"``, or None if there is none."""
    major = (_driver_version() or 0) // 1000
    if major < 12:
        return None
    # Drivers for CUDA 13 still run older cards, but its compiler no longer builds for them.
    return "cuda13" if major >= 13 and (_capability() or _OLDEST_FOR_CUDA13) >= _OLDEST_FOR_CUDA13 else "cuda12"


def current_gpu() -> AbstractContextManager[Any]:
    """A context in which CuPy uses this process's GPU. That is PyTorch's current one if it uses any, or else CuPy's."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    number = cuda.current_device() if cuda is not None and cuda.is_initialized() else cp.cuda.runtime.getDevice()
    device: AbstractContextManager[Any] = cp.cuda.Device(number)
    return device


def to_gpu(array: Any) -> Array:
    """Return `array` as a CuPy array, on the `current_gpu`. One that is already on a GPU is not copied."""
    array = as_array("array", array)
    if is_device_array(array):
        return array
    with current_gpu():
        return cp.asarray(array)


def to_host(array: Any) -> NDArray[Any]:
    """Return `array` as a NumPy array. One that is already on the host is not copied."""
    return as_host_array("array", array)


def synchronize() -> None:
    """Wait until the GPU has done what is queued on the current stream."""
    cp.cuda.get_current_stream().synchronize()


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` says that the GPU's memory ran out, so that the same work may succeed on the CPU."""
    cuda = getattr(sys.modules.get("cupy"), "cuda", None)
    if cuda is None:
        return False
    if isinstance(error, cuda.runtime.CUDARuntimeError | cuda.driver.CUDADriverError):
        return bool(error.status == _OUT_OF_MEMORY)
    # CuPy's sort raises a plain MemoryError. When the host's memory runs out, NumPy raises a subclass of its own.
    return isinstance(error, cuda.memory.OutOfMemoryError) or type(error) is MemoryError


def _examine() -> GpuStatus:
    version = _driver_version()
    if version is None:
        return GpuStatus(False, reason="No NVIDIA driver was found.")
    extra = cupy_extra()
    if extra is None:
        found = f"{version // 1000}.{version % 1000 // 10}"
        return GpuStatus(False, reason=f"The NVIDIA driver supports CUDA {found}, and 12.0 or later is needed.")
    remedy = "To use the GPU, run: pip install " + " ".join(f'"{package}"' for package in _REQUIREMENTS[extra])
    try:
        found = import_cupy().__version__
        if tuple(map(int, re.findall(r"\d+", found))) < _OLDEST_CUPY:
            return GpuStatus(False, reason=f"CuPy {found} is too old. {remedy}")
        with current_gpu():
            card = cp.cuda.runtime.getDeviceProperties(cp.cuda.runtime.getDevice())
        details = {key: card[key] for key in ("major", "minor", "multiProcessorCount", "totalGlobalMem")}
        details |= {"driver": version, "nvrtc": cp.cuda.nvrtc.getVersion()}
    except Exception as error:  # A broken installation can raise anything, and the CPU still works.
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return GpuStatus(False, reason=f"CuPy is not installed. {remedy}")
        return GpuStatus(False, reason=f"CuPy could not reach a GPU: {error}")

    with current_gpu():
        outcomes = find_faults()
    faults = {operator: fault for operator, fault in outcomes.items() if fault}
    reason = next((f"The GPU failed its self-check: {fault}" for fault in faults.values()), None)
    checks = {operator: operator not in faults for operator in outcomes}
    return GpuStatus(reason is None, card["name"].decode(), reason, checks, faults, details)


def _forget_gpu() -> None:
    """A forked child cannot use the CUDA context that it inherits, and its lock may have been held."""
    global _status, _status_lock
    _status_lock = threading.Lock()
    if _status is not None and _status.usable:
        _status = GpuStatus(False, _status.name, "This process was forked from one that had used the GPU.")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_gpu)


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _driver_version() -> int | None:
    """The newest CUDA that the driver supports, as 1000 * major + 10 * minor."""
    driver, version = _driver(), ctypes.c_int()
    return version.value if driver and driver.cuDriverGetVersion(ctypes.byref(version)) == 0 else None


def _capability() -> tuple[int, int] | None:
    """The compute capability of the first GPU."""
    driver, device, major, minor = _driver(), ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if not driver or driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    for number, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        if driver.cuDeviceGetAttribute(ctypes.byref(number), attribute, device):
            return None
    return major.value, minor.value
