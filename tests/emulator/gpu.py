"""The way into the emulator. The ``emulator`` fixture wraps a test in `emulated_gpu`."""

import contextlib
import functools
import sys

import pytest

from augscope_ops import _self_check, devices
from augscope_ops._cuda import OPTIONS
from augscope_ops._launches import SharedKernels
from tests.emulator.cupy_stand_in import cupy
from tests.emulator.launch import RawModule
from tests.emulator.state import GPU

find_fault = _self_check.find_fault
call = SharedKernels.call
_passed = set()


def _find_fault_until_passed(operator):
    """The self-check takes over a second here, and many tests ask for it."""
    fault = None if operator in _passed else find_fault(operator)
    if fault is None:
        _passed.add(operator)
    return fault


def _checked_call(kernels, function, threads, *arguments, **options):
    """A shared launch takes its arguments as bytes, so their types are checked before they are packed."""
    _body(kernels, function).check_arguments(arguments)
    call(kernels, function, threads, *arguments, **options)


@functools.cache
def _body(kernels, function):
    module = RawModule(code=kernels.source(), options=OPTIONS, name_expressions=kernels.names)
    return module.get_body(f"calls<{function}>")


@contextlib.contextmanager
def emulated_gpu():
    """Make this process believe that it has a GPU, and yield that GPU's counters (`EmulatedGpu`).

    ``import cupy`` gives the stand-in, and ``devices.gpu_status()`` runs its real self-check on it, once a process.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setattr(devices, "_driver_version", lambda: 13000)
        patch.setattr(devices, "_status", None)
        patch.setattr(_self_check, "find_fault", _find_fault_until_passed)
        patch.setattr(SharedKernels, "call", _checked_call)
        patch.setattr(GPU, "memory_limit", None)
        GPU.reset_counters()
        yield GPU


def exhaust_memory():
    """Inside `emulated_gpu`: let the self-check pass, then make every further allocation fail."""
    assert devices.gpu_status().usable, devices.gpu_status().reason
    GPU.memory_limit = 0
