"""The one loader of CUDA kernels, and the one table of their element types.

A ``gpu.py`` declares its kernels once and reaches CuPy through `cp`, so importing it loads and compiles nothing::

    from augscope_ops._cuda import Kernels, ceil_div, cp, instance, instances

    KERNELS = Kernels(__file__, "scale.cu", instances("scale", [np.uint8, np.float32]))
    KERNELS.launch(instance("scale", x.dtype), ceil_div(x.size, 256), 256, x, np.int64(x.size), np.float32(2))

CuPy checks no launch: pass contiguous arrays, NumPy scalars of the parameter's exact type, and never an empty grid.
"""

import ctypes
import importlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .compiling import announcing_if_slow, spare_cache

# Fused multiply-add rounds once where the CPU rounds twice, which would move pixels and decide ties differently.
OPTIONS = ("--std=c++17", "--fmad=false")

COMMON_HEADER = Path(__file__).with_name("_common.cuh")

C_TYPES = {
    np.dtype(np.bool_): "bool",
    np.dtype(np.int8): "i8",
    np.dtype(np.uint8): "u8",
    np.dtype(np.int16): "i16",
    np.dtype(np.uint16): "u16",
    np.dtype(np.int32): "i32",
    np.dtype(np.uint32): "u32",
    np.dtype(np.int64): "i64",
    np.dtype(np.uint64): "u64",
    np.dtype(np.float16): "f16",
    np.dtype(np.float32): "f32",
    np.dtype(np.float64): "f64",
}
"""The name that `_common.cuh` gives each element type."""

AS_IF_LARGE = ContextVar("as_if_large", default=False)
"""Makes launchers take the kernels for a large input on a small one, so that the self-check reaches them."""


class _LazyCupy:
    """Stands for the ``cupy`` module, which is optional and takes a second to import."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Introspection (doctest, a file watcher) must not cause the import.
            raise AttributeError(name)
        return getattr(sys.modules.get("cupy") or import_cupy(), name)


cp: Any = _LazyCupy()


def import_cupy() -> Any:
    """Import CuPy, with a compiler of its own version and a cache that it can write."""
    if "cupy" not in sys.modules:
        # Beside a PyTorch for CUDA 13, CuPy would take that one's NVRTC, whose output a driver for CUDA 12 refuses.
        with suppress(metadata.PackageNotFoundError):
            metadata.version("cupy-cuda12x")
            for file in metadata.files("nvidia-cuda-nvrtc-cu12") or ():
                if file.name in ("libnvrtc.so.12", "nvrtc64_120_0.dll"):
                    ctypes.CDLL(str(file.locate()))
        if "CUPY_CACHE_DIR" not in os.environ and not _is_home_writable() and (folder := spare_cache()):
            os.environ["CUPY_CACHE_DIR"] = str(folder / "cupy")
    return importlib.import_module("cupy")


def _is_home_writable() -> bool:
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user who has no home)
    return Path(home).is_dir() and os.access(home, os.W_OK)


def ceil_div(a: int, b: int) -> int:
    """How many groups of `b` cover `a` items."""
    return -(-a // b)


def instance(template: str, *arguments: DTypeLike | int) -> str:
    """Spell a template instance: ``instance("scale", np.uint8, 3)`` is ``"scale<u8, 3>"``."""
    spelled = (str(a).lower() if isinstance(a, int) else C_TYPES[np.dtype(a)] for a in arguments)
    return f"{template}<{', '.join(spelled)}>"


def instances(template: str, arguments: Iterable[DTypeLike | int]) -> list[str]:
    """Spell the instances of a template that has one parameter."""
    return [instance(template, argument) for argument in arguments]


class Kernels:
    """The kernels of one ``.cu`` file, compiled together on first use and kept in CuPy's disk cache.

    Parameters
    ----------
    beside : str
        The launcher's ``__file__``.
    filename : str
        The source next to it. It includes nothing: `_common.cuh` is put in front of it.
    names : iterable of str
        Every kernel and template instance that may be launched. Tests compile exactly these.
    headers : iterable of str
        Further headers of this folder, which follow the common one.
    """

    def __init__(self, beside: str, filename: str, names: Iterable[str], headers: Iterable[str] = ()) -> None:
        self.path = Path(beside).with_name(filename)
        self.headers = [COMMON_HEADER, *map(COMMON_HEADER.with_name, headers)]
        self.names = tuple(dict.fromkeys(names))
        self._functions: dict[tuple[type, str], Any] = {}

    def source(self) -> str:
        """The text to compile. Headers are pasted in because CuPy's cache does not see changes to included files."""
        paths = [*self.headers, self.path]
        return "".join(f'#line 1 "{path.name}"\n{path.read_text(encoding="utf-8")}' for path in paths)

    def launch(self, name: str, grid: int | tuple[int, ...], block: int | tuple[int, ...], *arguments: Any) -> None:
        """Queue one kernel on the current stream."""
        key = (cp.RawModule, name)  # Keyed by the class, so that a stand-in for CuPy never meets real kernels.
        if key not in self._functions:
            with announcing_if_slow():
                module = cp.RawModule(code=self.source(), options=OPTIONS, name_expressions=self.names)
                self._functions[key] = module.get_function(name)
        self._functions[key](_dimensions(grid), _dimensions(block), arguments)


def _dimensions(extent: int | tuple[int, ...]) -> tuple[int, ...]:
    return extent if isinstance(extent, tuple) else (int(extent),)
