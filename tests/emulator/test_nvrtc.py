"""NVIDIA's compiler builds every kernel for every supported GPU. This needs CuPy and NVRTC, but no driver."""

import re
from pathlib import Path

import pytest

import augscope_ops
from tests.emulator.nvrtc import ARCHITECTURES, CompileError, compile_kernels, shipped_kernels

KERNELS = shipped_kernels()


def test_every_kernel_of_every_source_file_is_listed():
    assert set(KERNELS) == {path.name for path in Path(augscope_ops.__file__).parent.rglob("*.cu")}
    for kernels in KERNELS.values():
        defined = re.findall(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", kernels.source())
        assert set(defined) == {name.partition("<")[0] for name in kernels.names}
        shared = re.findall(r"(?m)^(?!\s).*__device__ void (\w+)", kernels.source()) if defined == ["calls"] else []
        assert set(shared) == set(re.findall(r"calls<(\w+)", " ".join(kernels.names)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("file", KERNELS)
def test_kernels_compile_with_no_warning_and_no_spill(file, architecture):
    resources, log = compile_kernels(KERNELS[file].source(), KERNELS[file].names, architecture)
    assert "warning" not in log
    assert all(used.registers > 0 for used in resources.values())
    assert {name for name, used in resources.items() if used.spilled} == set()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("#include <stdint.h>\n__global__ void k() {}", "stdint.h"),
        ("__global__ void k(int* y) { __shared__ volatile int s[20000]; s[*y] = 1; *y = s[0]; }", "too much shared"),
    ],
)
def test_a_host_header_and_too_much_shared_memory_are_refused(source, message):
    with pytest.raises(CompileError, match=message):
        compile_kernels(source, ["k"], 75)
