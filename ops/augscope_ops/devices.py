"""Find out whether a GPU can be used, and move arrays to it and back."""

import ctypes
import importlib
import sys
import threading
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ._arrays import Array, as_array, as_host_array
from ._cuda import cp
from ._threads import thread_count

__all__ = ["GpuStatus", "cupy_extra", "gpu_status", "is_out_of_memory", "thread_count", "to_gpu", "to_host"]

_REQUIREMENTS = {
    "cuda12": ("cupy-cuda12x>=14", "cuda-toolkit[cudart,nvrtc]==12.*"),
    "cuda13": ("cupy-cuda13x>=14", "cuda-toolkit[cudart,nvrtc]==13.0.*"),
}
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
    """

    usable: bool
    name: str | None = None
    reason: str | None = None
    checks: dict[str, bool] = field(default_factory=dict)


_status: GpuStatus | None = None
_status_lock = threading.Lock()


def gpu_status() -> GpuStatus:
    """Say whether the operators work on a GPU here, and why not.

    The first call runs every operator on a small input on both devices, which compiles their kernels; later calls
    return the same answer. Without an NVIDIA driver nothing is imported or compiled.
    """
    global _status
    with _status_lock:
        if _status is None:
            _status = _examine()
        return _status


def cupy_extra() -> str | None:
    """The extra that installs the CuPy for this machine: ``"cuda12"``, ``"cuda13"``, or None if there is none."""
    major = (_driver_version() or 0) // 1000
    if major < 12:
        return None
    # Drivers for CUDA 13 still run older cards, but its compiler no longer builds for them.
    return "cuda13" if major >= 13 and (_capability() or _OLDEST_FOR_CUDA13) >= _OLDEST_FOR_CUDA13 else "cuda12"


def to_gpu(array: Any) -> Array:
    """Return `array` as a CuPy array. One that is already on the GPU is not copied."""
    return cp.asarray(as_array("array", array))


def to_host(array: Any) -> NDArray[Any]:
    """Return `array` as a NumPy array. One that is already on the host is not copied."""
    return as_host_array("array", array)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` says that the GPU's memory ran out, so that the same work may succeed on the CPU."""
    cuda = getattr(sys.modules.get("cupy"), "cuda", None)
    if cuda is None:
        return False
    if isinstance(error, cuda.runtime.CUDARuntimeError | cuda.driver.CUDADriverError):
        return bool(error.status == _OUT_OF_MEMORY)
    return isinstance(error, cuda.memory.OutOfMemoryError)


def _examine() -> GpuStatus:
    version = _driver_version()
    if version is None:
        return GpuStatus(False, reason="No NVIDIA driver was found.")
    extra = cupy_extra()
    if extra is None:
        found = f"{version // 1000}.{version % 1000 // 10}"
        return GpuStatus(False, reason=f"The NVIDIA driver supports CUDA {found}, and 12.0 or later is needed.")
    try:
        importlib.import_module("cupy")
        name = cp.cuda.runtime.getDeviceProperties(cp.cuda.runtime.getDevice())["name"].decode()
    except Exception as error:  # A broken installation can raise anything, and the CPU still works.
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            packages = " ".join(f'"{requirement}"' for requirement in _REQUIREMENTS[extra])
            return GpuStatus(False, reason=f"CuPy is not installed. To use the GPU, run: pip install {packages}")
        return GpuStatus(False, reason=f"CuPy could not reach a GPU: {error}")

    from ._self_check import CHECKS, find_fault  # It imports the operators, and they may import this module.

    faults = {operator: find_fault(operator) for operator in CHECKS}
    reason = next((f"The GPU failed its self-check: {fault}" for fault in faults.values() if fault), None)
    return GpuStatus(reason is None, name, reason, {operator: not fault for operator, fault in faults.items()})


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
