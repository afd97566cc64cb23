"""One test body for the CPU, the emulator and a real GPU."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest

from augscope_ops import devices
from augscope_ops._arrays import is_device_array


@dataclass(frozen=True)
class Backend:
    """Where a test runs: ``"cpu"``, ``"emulator"`` or ``"gpu"``."""

    name: str

    @property
    def on_device(self):
        return self.name != "cpu"

    def put(self, array):
        """Place a NumPy array on this backend. Slice the result to get a strided array there."""
        return devices.to_gpu(array) if self.on_device else np.asarray(array)

    def get(self, array):
        """Fetch a result as a NumPy array, checking that it had stayed on this backend."""
        assert is_device_array(array) if self.on_device else isinstance(array, np.ndarray | np.generic)
        return devices.to_host(array)


@functools.cache
def _why_no_gpu():
    # A GPU that fails the self-check is tested all the same: the failures will say more than the check does.
    status = devices.gpu_status()
    return None if status.checks else status.reason


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and _why_no_gpu():
        pytest.skip(_why_no_gpu())


def _enter(request):
    if request.param == "emulator":
        request.getfixturevalue("emulator")
    return Backend(request.param)


DEVICES = ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture(params=["cpu", *DEVICES])
def backend(request):
    """Each of the three backends in turn."""
    return _enter(request)


@pytest.fixture(params=DEVICES)
def device_backend(request):
    """The emulator and a real GPU, for what has no meaning on the CPU."""
    return _enter(request)
