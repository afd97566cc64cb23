"""The way into the emulator. The ``emulator`` fixture wraps a test in `emulated_gpu`."""

import contextlib
import sys

import pytest

from augscope_ops import _self_check, devices
from tests.emulator.cupy_stand_in import cupy
from tests.emulator.state import GPU

find_fault = _self_check.find_fault
_passed = set()


def _find_fault_until_passed(operator):
    """The self-check takes over a second here, and many tests ask for it."""
    fault = None if operator in _passed else find_fault(operator)
    if fault is None:
        _passed.add(operator)
    return fault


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
        patch.setattr(GPU, "memory_limit", None)
        GPU.reset_counters()
        yield GPU


def exhaust_memory():
    """Inside `emulated_gpu`: let the self-check pass, then make every further allocation fail."""
    assert devices.gpu_status().usable, devices.gpu_status().reason
    GPU.memory_limit = 0
