"""Finding a GPU, saying why there is none, and moving arrays."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import augscope_ops
import benchmarks.gpu
from augscope_ops import _self_check, devices
from augscope_ops._cuda import cp
from tests.emulator.gpu import find_fault
from tests.emulator.nvrtc import shipped_kernels

ROOT = Path(__file__).parents[2]
OPERATORS = {name for name in augscope_ops.__all__ if type(getattr(augscope_ops, name)) is type(find_fault)}
CHECKED = OPERATORS | {"shared launches"}


@pytest.fixture
def driver(monkeypatch):
    """Install a make-believe NVIDIA driver. A capability of None is a machine with no card."""

    def install(version, capability=(8, 6)):
        def answer(pointer, value):
            pointer._obj.value = value
            return 0

        library = SimpleNamespace(
            cuDriverGetVersion=lambda pointer: answer(pointer, version),
            cuInit=lambda flags: 0 if capability else 100,
            cuDeviceGet=answer,
            cuDeviceGetAttribute=lambda pointer, attribute, device: answer(pointer, capability[attribute - 75]),
        )
        monkeypatch.setattr(devices, "_driver", lambda: library if version else None)
        monkeypatch.setattr(devices, "_status", None)

    return install


@pytest.mark.parametrize(
    ("version", "capability", "extra"),
    [
        (None, None, None),
        (11080, (8, 6), None),
        (12000, (8, 6), "cuda12"),
        (13000, (7, 5), "cuda13"),
        (14010, (12, 0), "cuda13"),
        (13000, (7, 0), "cuda12"),
        (13000, None, "cuda13"),
    ],
)
def test_the_extra_suits_the_driver_and_the_card(driver, version, capability, extra):
    driver(version, capability)
    assert devices.cupy_extra() == extra


def test_without_a_driver_nothing_is_imported_or_compiled():
    program = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from augscope_ops import devices
    devices._driver = lambda: None
    print(devices.gpu_status().reason, len(compiled.buffer), {"cupy", "streamlit"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT / "ops", text=True)
    assert printed == "No NVIDIA driver was found. 0 set()\n"


def test_an_old_driver_is_named(driver):
    driver(11040)
    assert devices.gpu_status().reason == "The NVIDIA driver supports CUDA 11.4, and 12.0 or later is needed."


@pytest.mark.parametrize("major", [12, 13])
def test_missing_cupy_comes_with_the_command_that_installs_the_extra(driver, monkeypatch, major):
    driver(1000 * major)
    monkeypatch.setitem(sys.modules, "cupy", None)
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][f"cuda{major}"]
    status = devices.gpu_status()
    assert not status.usable
    assert status.reason.endswith("pip install " + " ".join(f'"{package}"' for package in extra))


@pytest.mark.parametrize("version", ["13.6.0", "14.0.1", "14.1.0"])
def test_an_old_cupy_is_not_used(emulator, monkeypatch, version):
    monkeypatch.setattr(sys.modules["cupy"], "__version__", version)
    assert devices.gpu_status().reason.startswith(f"CuPy {version} is too old. To use the GPU, run: pip install")


def test_a_driver_with_no_card_is_reported(emulator, monkeypatch):
    def no_device():
        raise cp.cuda.runtime.CUDARuntimeError(100)

    monkeypatch.setattr(cp.cuda.runtime, "getDevice", no_device)
    assert devices.gpu_status() == devices.GpuStatus(False, reason="CuPy could not reach a GPU: CUDA error 100")


def test_a_sound_gpu_passes_the_check_of_every_operator_once(device_backend):
    status = devices.gpu_status()
    assert (status.usable, status.reason, status.checks) == (True, None, dict.fromkeys(CHECKED, True))
    assert status.name and devices.gpu_status() is status


def test_the_check_launches_every_kernel_and_gives_what_is_recorded(emulator):
    """After a change of results or checks: python -c "from augscope_ops._self_check import record; record()"."""
    found = {operator: _self_check.digest(operator, cp.asarray) for operator in _self_check.CHECKS}
    shipped = {name for kernels in shipped_kernels().values() for name in kernels.names}
    assert {launch.name for launch in emulator.launches} == shipped
    assert found == json.loads(_self_check.DIGESTS.read_bytes())


def test_a_wrong_result_or_an_error_fails_the_check(emulator, monkeypatch):
    def broken(place):
        raise RuntimeError("no kernel image")

    checks = {"right": lambda place: [place(np.ones(2))], "wrong": lambda place: [place(np.array(place is np.asarray))]}
    monkeypatch.setattr(_self_check, "CHECKS", {**checks, "broken": broken})
    monkeypatch.setattr(_self_check, "find_fault", find_fault)
    status = devices.gpu_status()
    assert (status.usable, status.checks) == (False, {"right": True, "wrong": False, "broken": False})
    assert status.reason == "The GPU failed its self-check: wrong gave a different result from the CPU."
    assert find_fault("broken") == "broken raised RuntimeError: no kernel image"


def test_arrays_travel_unchanged_and_are_not_copied_needlessly(device_backend):
    array = np.arange(24, dtype=">u2").reshape(4, 6)[::-1, ::2]
    moved = devices.to_gpu(array)
    assert devices.to_gpu(moved) is moved
    back = devices.to_host(moved)
    assert_array_equal(back, array)
    assert devices.to_host(back) is back


def test_only_the_gpus_memory_errors_count_as_out_of_memory(emulator):
    assert devices.is_out_of_memory(cp.cuda.runtime.CUDARuntimeError(2))
    assert not devices.is_out_of_memory(cp.cuda.runtime.CUDARuntimeError(700))
    with pytest.raises(MemoryError) as on_the_host:
        np.empty(1 << 60, np.uint8)
    assert not devices.is_out_of_memory(on_the_host.value)


def test_a_sort_that_runs_out_of_memory_counts_too(emulator):
    keys = cp.zeros(1000, np.int64)
    emulator.memory_limit = emulator.memory_in_use
    with pytest.raises(MemoryError) as raised:
        keys.sort()
    assert raised.type is MemoryError and devices.is_out_of_memory(raised.value)


@pytest.mark.gpu
def test_a_real_gpu_that_runs_out_of_memory_is_recognised():
    with pytest.raises(MemoryError) as raised:
        cp.empty(1 << 44, np.uint8)
    assert devices.is_out_of_memory(raised.value)


def test_the_gpu_benchmark_says_why_it_cannot_run(driver):
    driver(None)
    with pytest.raises(SystemExit, match=r"^This benchmark needs a GPU\. No NVIDIA driver was found\.$"):
        benchmarks.gpu.main()
