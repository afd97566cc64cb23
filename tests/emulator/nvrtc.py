"""Compile the package's kernels with NVIDIA's own compiler, which needs neither a GPU nor a driver."""

import importlib
import pkgutil
import re
from dataclasses import dataclass

import augscope_ops
from augscope_ops._cuda import OPTIONS, Kernels

ARCHITECTURES = (75, 80, 86, 89, 90, 100, 120)

# CuPy adds these to whatever it is given.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


class CompileError(Exception):
    """NVRTC refused the source. The message is its log."""


@dataclass(frozen=True)
class Resources:
    """What one kernel takes: registers and bytes of stack for a thread, and bytes of shared memory for a block."""

    registers: int
    stack: int
    spilled: int
    shared: int


def shipped_kernels():
    """Every `Kernels` of the package, by the name of its source file."""
    modules = pkgutil.walk_packages(augscope_ops.__path__, "augscope_ops.")
    values = (value for module in modules for value in vars(importlib.import_module(module.name)).values())
    return {value.path.name: value for value in values if isinstance(value, Kernels)}


def compile_kernels(source, names, architecture):
    """Compile to machine code. Returns each kernel's `Resources` by name, and the compiler's log."""
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(source, "kernels.cu", [], [])
    try:
        for name in names:
            nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, [*OPTIONS, *CUPY_OPTIONS, f"-arch=sm_{architecture}", "--ptxas-options=-v"])
        log = nvrtc.getProgramLog(program)
        return {name: _resources(log, nvrtc.getLoweredName(program, name)) for name in names}, log
    except nvrtc.NVRTCError:
        raise CompileError(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)


def _resources(log, symbol):
    report = log.split(f"Compiling entry function '{symbol}'")[1].split("Compiling entry function")[0]
    units = ("registers", "bytes stack frame", "bytes spill stores", "bytes smem")
    return Resources(*(int(found[1]) if (found := re.search(rf"(\d+) {unit}", report)) else 0 for unit in units))
