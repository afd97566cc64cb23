"""The operators on a GPU, beside PyTorch, torchvision, a device copy and one CPU thread.

Run ``python -m benchmarks.gpu``. It needs CuPy, Numba, NumPy, and PyTorch and torchvision built for CUDA. Each result
is compared with the CPU's before it is timed.
"""

import importlib
import itertools
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import augscope_ops as ops
from augscope_ops._cuda import cp
from augscope_ops.devices import gpu_status, to_gpu, to_host
from benchmarks import workloads
from benchmarks.timing import best_time, duration, processor, ratio, table, threads, verdict

FRAMES = 32
VOLUME_SIDE = 512
NMS_TARGETS = {1000: 1, 10_000: 2, 100_000: 5}
SOFT_NMS_BOXES = 10_000
DRAWS = 1_000_000
CALLS_PER_TIMING, TIMINGS = 10, 7


@dataclass
class Race:
    """One operator on one input. It should be `target` times as fast as `peer`, which by default is one CPU thread."""

    work: str
    operator: Callable[..., Any]
    inputs: tuple[np.ndarray, ...]
    target: float | None
    peer_name: str = "one CPU thread"
    peer: Callable[..., Callable[[], object]] | None = None
    """Takes the inputs on the device, and gives the call to time."""
    writes_into_out: bool = False


def as_tensor(array: Any) -> Any:
    return importlib.import_module("torch").from_dlpack(array)


def device_copy(frames: Any) -> Callable[[], object]:
    return partial(cp.copyto, cp.empty_like(frames), frames)


def nonzero_and_index(mask: Any) -> Callable[[], object]:
    tensor, rng = as_tensor(mask), np.random.default_rng(0)

    def draw() -> Any:
        positions = tensor.nonzero()
        return positions[int(rng.integers(len(positions)))]

    return draw


def torchvision_nms(boxes: Any, scores: Any) -> Callable[[], object]:
    call = partial(importlib.import_module("torchvision").ops.nms, as_tensor(boxes), as_tensor(scores), 0.5)
    # Its kernel fuses multiplies and adds, which may decide a pair at the very threshold differently.
    ours = to_host(ops.nms(boxes, scores))
    assert len(np.setxor1d(ours, call().cpu().numpy())) <= len(ours) / 1000, "nms: torchvision's output differs"
    return call


def races() -> Iterator[Race]:
    frames, grid, mosaic = workloads.frames(FRAMES), workloads.GRID, workloads.mosaic(FRAMES)
    turn = {"matrix": workloads.TURN, "size": frames.shape[1:3]}
    on_frames: list[tuple[str, dict[str, Any], float]] = [
        ("grid_mask", grid, 0.7),
        ("multi_paste", mosaic, 0.7),
        ("warp", turn, 0.5),
        ("adjust_color", workloads.COLOR, 0.5),
    ]
    for name, keywords, share in on_frames:
        work, operator = f"`{name}`, {FRAMES} frames of 1080p", partial(getattr(ops, name), **keywords)
        yield Race(work, operator, (frames,), share, "a device copy", device_copy, True)

    work = f"`random_mask_pixel`, one foreground draw from {VOLUME_SIDE}³"
    operator = partial(ops.random_mask_pixel, foreground=True, seed=1)
    yield Race(work, operator, (workloads.ball(VOLUME_SIDE),), 5, "`torch.nonzero`", nonzero_and_index)

    for count, target in NMS_TARGETS.items():
        yield Race(
            f"`nms`, {count:,} boxes", ops.nms, workloads.detections(count), target, "torchvision", torchvision_nms
        )
    operator = partial(ops.soft_nms, score_threshold=0.001)
    yield Race(f"`soft_nms`, {SOFT_NMS_BOXES:,} boxes", operator, workloads.detections(SOFT_NMS_BOXES), None)

    settings: dict[str, Any] = {**workloads.CROP, "seed": 1, "count": DRAWS}
    operator = partial(ops.sample_distorted_bounding_box, workloads.CROP_IMAGE_SIZE, **settings)
    boxes = np.array(workloads.CROP_BOXES, np.float32)
    yield Race(f"`sample_distorted_bounding_box`, {DRAWS:,} draws", operator, (boxes,), 20)


def device_time(calls: list[Callable[[], object]]) -> float:
    """Seconds a call, between two events on the default stream, which PyTorch uses too. The calls take turns."""
    for call in calls:
        call()
    turns, start, end, times = itertools.cycle(calls), cp.cuda.Event(), cp.cuda.Event(), []
    for _ in range(TIMINGS):
        start.record()
        for call in itertools.islice(turns, CALLS_PER_TIMING):
            call()
        end.record()
        end.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, end) / 1000 / CALLS_PER_TIMING)
    return statistics.median(times)


def fetch(result: Any) -> list[np.ndarray]:
    return [to_host(part) for part in (result if isinstance(result, tuple | list) else [result])]


def measure(race: Race) -> list[str]:
    def host_to_host() -> list[np.ndarray]:
        return fetch(race.operator(*map(to_gpu, race.inputs)))

    def ready_call(*inputs: Any, like: Callable[[Any], Any]) -> Callable[[], object]:
        return partial(race.operator, *inputs, **({"out": like(inputs[0])} if race.writes_into_out else {}))

    for found, expected in zip(host_to_host(), fetch(race.operator(*race.inputs)), strict=True):
        assert np.array_equal(found, expected), f"{race.work}: the GPU's output differs from the CPU's"

    # Three copies of the large inputs are several times the L2 cache.
    copies = [[to_gpu(array) for array in race.inputs] for _ in range(3)]
    ours = device_time([ready_call(*inputs, like=cp.empty_like) for inputs in copies])
    with threads(1):
        on_cpu = best_time(ready_call(*race.inputs, like=np.empty_like))
    peer = device_time([race.peer(*inputs) for inputs in copies]) if race.peer else on_cpu
    return [
        race.work,
        duration(ours),
        f"{race.peer_name} {duration(peer)}",
        ratio(peer / ours),
        f"{race.target}x: {verdict(peer / ours >= race.target)}" if race.target else "none",
        duration(best_time(host_to_host)),
        duration(on_cpu),
    ]


def nms_memory(count: int) -> str:
    inputs, pool = [to_gpu(array) for array in workloads.detections(count)], cp.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.total_bytes()
    ops.nms(*inputs)
    taken = pool.total_bytes() - before
    return (
        f"`nms` of {count:,} boxes takes {taken / 1e6:.1f} MB; a bit for each pair would be {count**2 / 8e6:,.1f} MB."
    )


def main() -> None:
    status = gpu_status()
    if not status.usable:
        sys.exit(f"This benchmark needs a GPU. {status.reason}")
    print(f"{status.name}; {processor()}. Host to host includes both transfers, from and to ordinary memory.\n")
    header = ["Work", "On the device", "Peer", "Gain", "Target", "Host to host", "One CPU thread"]
    print(table(header, map(measure, races())))
    print(f"\n{nms_memory(max(NMS_TARGETS))}")


if __name__ == "__main__":
    main()
