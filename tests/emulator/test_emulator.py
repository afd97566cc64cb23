"""The emulator computes what a GPU would, and reports the bugs that one would hide."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from augscope_ops import devices, nms, soft_nms
from augscope_ops._cuda import Kernels, cp
from augscope_ops.suppression import gpu
from benchmarks import workloads
from tests.emulator import cupy_stand_in
from tests.emulator.gpu import emulated_gpu, exhaust_memory
from tests.emulator.state import KernelError

BUGS = {
    "missing_barrier": "race on shared memory: thread 0 wrote it",
    "tile_reused_too_soon": r"race on shared memory: thread \d+ read it",
    "warp_barrier_for_a_block": "race on shared memory",
    "missing_atomic": "race on global memory",
    "return_before_barrier": "divergent barrier",
    "divergent_ballot": "divergent warp operation",
    "read_past_the_end": "out-of-bounds read of 4 bytes",
    "write_before_the_start": "out-of-bounds write of 4 bytes",
    "write_to_the_input": "write to a const argument",
    "shared_array_too_short": "out-of-bounds index",
    "shared_left_by_another_block": "read of unwritten shared memory",
    "misaligned_vector": "misaligned address",
    "shift_by_the_width": "shift out of range",
    "index_overflow": "signed overflow",
}
SOUND = ["sound_reversal", "sound_warp_exchange", "sound_count", "sound_arithmetic", "copy_by_address"]
PLANTED = Kernels(__file__, "planted.cu", [*BUGS, *SOUND])
N = np.int32(128)
BARRIER = "__syncthreads();"


def arrays():
    return cp.arange(N, dtype=np.int32), cp.zeros(N, np.int32)


def run(name):
    x, y = arrays()
    PLANTED.launch(name, 2, 64, x, y, N)
    return y.get()


def test_barriers_shuffles_and_atomics_compute_what_cuda_defines(emulator):
    assert_array_equal(run("sound_reversal"), np.arange(N).reshape(2, 64)[:, ::-1].ravel())
    lanes = np.arange(N)
    assert_array_equal(run("sound_warp_exchange"), np.where(lanes % 32 < 30, lanes + 2, lanes) ^ 1)
    assert run("sound_count")[:3].tolist() == [128, 32, 32]


def test_denormals_are_zero_and_nothing_is_fused_inside_a_kernel_only(emulator):
    assert run("sound_arithmetic")[:2].tolist() == [0, 0]
    assert np.float32(1e-40) * np.float32(2) > 0


def test_bytes_moved_are_counted(emulator):
    run("sound_reversal")
    [launch] = emulator.launches
    assert (launch.name, launch.bytes_read, launch.bytes_written) == ("sound_reversal", 512, 512)
    assert (emulator.uploads, emulator.downloads, emulator.bytes_downloaded) == (0, 1, 512)


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_reported_with_its_line(emulator, name):
    lines = PLANTED.path.read_text().splitlines()
    place = next((f" planted.cu:{n}" for n, line in enumerate(lines, 1) if line.endswith(f"// {name}")), "")
    with pytest.raises(KernelError, match=f"^{name}{place}: {BUGS[name]}"):
        run(name)
    assert run("sound_count")[0] == 128  # A fault leaves nothing behind.


LAUNCH_BUGS = {
    "argument 2 must be int, got numpy.int64": lambda x, y: (2, 64, x, y, np.int64(N)),
    "argument 2 must be int, got numpy.float32": lambda x, y: (2, 64, x, y, np.float32(N)),
    "argument 2 must be int, got builtins.int": lambda x, y: (2, 64, x, y, 128),
    r"argument 0 must be const int\*, got .* uint32": lambda x, y: (2, 64, x.view(np.uint32), y, N),
    r"argument 0 must be const int\*, got numpy.ndarray": lambda x, y: (2, 64, x.get(), y, N),
    "argument 1 is not contiguous": lambda x, y: (1, 64, x, y[::2], N),
    "takes 3 arguments, got 2": lambda x, y: (2, 64, x, y),
    r"cannot launch a grid of \(0,\)": lambda x, y: (0, 64, x, y, N),
    r"cannot launch a grid of \(1, 65536\)": lambda x, y: ((1, 65536), 64, x, y, N),
    r"with blocks of \(64, 32\)": lambda x, y: (1, (64, 32), x, y, N),
    "read of unwritten global memory": lambda x, y: (2, 64, cp.empty(N, np.int32), y, N),
    "out-of-bounds write": lambda x, y: (2, 64, x, y[:-1], N),
}


@pytest.mark.parametrize("message", LAUNCH_BUGS)
def test_a_wrong_launch_is_reported(emulator, message):
    with pytest.raises(KernelError, match=message):
        PLANTED.launch("sound_reversal", *LAUNCH_BUGS[message](*arrays()))


def test_a_grid_that_is_too_short_is_noticed_when_the_result_is_read(emulator):
    y = cp.empty(N, np.int32)
    PLANTED.launch("sound_reversal", 1, 64, arrays()[0], y, N)
    assert y[:64].get()[0] == 63
    with pytest.raises(KernelError, match="elements that nothing wrote"):
        y.get()


def test_an_array_is_reachable_by_its_address_until_it_is_freed(emulator):
    x, y = arrays()
    table = cp.asarray(np.int64([x[64:].data.ptr]))
    PLANTED.launch("copy_by_address", 1, 64, table, y)
    assert y.get()[:2].tolist() == [64, 65]
    del x
    with pytest.raises(KernelError, match="out-of-bounds read"):
        PLANTED.launch("copy_by_address", 1, 64, table, y)


@pytest.mark.parametrize("barrier", range(gpu.KERNELS.source().count(BARRIER)))
def test_suppression_fails_without_any_one_of_its_barriers(emulator, monkeypatch, barrier):
    parts = gpu.KERNELS.source().split(BARRIER)
    mutant = Kernels(
        gpu.__file__, gpu.KERNELS.path.name, [n for n in gpu.KERNELS.names if "ByBoxes" in n or "<" not in n]
    )
    monkeypatch.setattr(
        mutant, "source", lambda: BARRIER.join(parts[: barrier + 1]) + BARRIER.join(parts[barrier + 1 :])
    )
    for name, value in {"KERNELS": mutant, "BLOCK": 128, "CHUNK": 256, "MAX_SHARES": 1}.items():
        monkeypatch.setattr(gpu, name, value)
    boxes, scores = map(cp.asarray, workloads.detections(500, per_object=1))
    with pytest.raises(KernelError, match=r"race on shared memory|read of unwritten shared memory"):
        nms(boxes[:128], scores[:128])
        soft_nms(boxes[:64], scores[:64])
        nms(boxes, scores)


@pytest.mark.parametrize(
    "mistake",
    [np.asarray, np.sqrt, lambda x: x + np.ones(N), lambda x: x.ctypes, lambda x: cp.argsort(x, kind="mergesort")],
)
def test_a_device_array_cannot_pass_for_a_numpy_array(emulator, mistake):
    with pytest.raises((TypeError, AttributeError, ValueError)):
        mistake(arrays()[0])


def test_memory_runs_out_at_the_limit_and_comes_back(emulator):
    emulator.memory_limit = emulator.memory_in_use + 1000
    first = cp.zeros(600, np.uint8)
    with pytest.raises(MemoryError) as raised:
        cp.zeros(600, np.uint8)
    assert devices.is_out_of_memory(raised.value)
    del first
    assert cp.zeros(1000, np.uint8).size == 1000


def test_an_exhausted_gpu_is_usable_but_takes_nothing_and_all_is_undone_afterwards():
    before = sys.modules.get("cupy"), devices.gpu_status()
    with emulated_gpu():
        exhaust_memory()
        assert devices.gpu_status().name == cupy_stand_in.DEVICE_NAME
        with pytest.raises(MemoryError):
            devices.to_gpu(np.ones(1))
    assert (sys.modules.get("cupy"), devices.gpu_status()) == before
    with emulated_gpu():
        assert devices.to_gpu(np.ones(1)).shape == (1,)


def test_the_stand_in_has_nothing_that_cupy_lacks():
    import cupy

    def compare(ours, real):
        for name, value in vars(ours).items():
            if not name.startswith("_"):
                assert hasattr(real, name), f"{real} has no {name}"
                if isinstance(value, type(cupy_stand_in.cupy.cuda)):
                    compare(value, getattr(real, name))

    compare(cupy_stand_in.cupy, cupy)
    compare(cupy_stand_in.cupy.ndarray, cupy.ndarray)
